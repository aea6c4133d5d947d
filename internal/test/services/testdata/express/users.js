const crypto = require("node:crypto");
const { promisify } = require("node:util");
const db = require("./db");

const scrypt = promisify(crypto.scrypt);
const hash = async (password, salt) => (await scrypt(String(password), salt, 32)).toString("hex");

exports.create = async (name, password, role) => {
  const salt = crypto.randomBytes(16).toString("hex");
  const values = [name, role, salt, await hash(password, salt)];
  await db.rows("INSERT INTO users (name, role, salt, password_hash) VALUES ($1, $2, $3, $4)", values);
};

exports.check = async (name, password) => {
  const user = await db.row("SELECT * FROM users WHERE name = $1", [name]);
  if (!user || user.password_hash !== (await hash(password, user.salt))) return undefined;
  await db.rows("UPDATE users SET last_sign_in = $2 WHERE id = $1", [user.id, new Date()]);
  return user;
};

exports.find = (id) => db.row("SELECT id, name, role FROM users WHERE id = $1", [id]);
