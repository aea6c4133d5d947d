const crypto = require("node:crypto");
const fs = require("node:fs");

const file = `${process.env.STATE}/users.json`;
const all = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file)) : [];
const hash = (password, salt) => crypto.scryptSync(String(password), salt, 32).toString("hex");

exports.all = all;

exports.create = (name, password, role) => {
  const salt = crypto.randomBytes(16).toString("hex");
  all.push({ id: crypto.randomUUID(), name, role, salt, hash: hash(password, salt) });
  fs.writeFileSync(file, JSON.stringify(all));
};

exports.check = (name, password) => all.find((user) => user.name === name && user.hash === hash(password, user.salt));
