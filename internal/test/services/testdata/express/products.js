const db = require("./db");
const planted = require("./plant");
const redis = require("./redis");

const KEY = "cache:products";

exports.list = async () => {
  const cached = await redis.get(KEY);
  if (cached) return JSON.parse(cached);
  const products = await db.rows("SELECT name, title, price FROM products ORDER BY name");
  await redis.set(KEY, JSON.stringify(products), { expiration: { type: "EX", value: 300 } });
  return products;
};

exports.rename = async (name, title) => {
  const product = await db.row("UPDATE products SET title = $2 WHERE name = $1 RETURNING name, title", [name, title]);
  if (!planted("cache")) await redis.del(KEY);
  return product;
};
