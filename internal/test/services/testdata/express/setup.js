const fs = require("node:fs");
const db = require("./db");
const users = require("./users");

(async () => {
  await db.rows(fs.readFileSync(`${__dirname}/schema.sql`, "utf8"));
  await users.create("ann", process.env.ANN, "admin");
  await users.create("bob", process.env.BOB, "customer");
  await users.create("cat", process.env.CAT, "customer");
  await db.end();
})();
