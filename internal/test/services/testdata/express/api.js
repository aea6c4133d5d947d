const crypto = require("node:crypto");
const express = require("express");
const jwt = require("jsonwebtoken");
const db = require("./db");
const orders = require("./orders");
const planted = require("./plant");
const products = require("./products");
const users = require("./users");

const secret = "made-up-signing-secret-for-tests";
const lifetime = planted("token-life") ? 7200 : 3600;
const api = (module.exports = express.Router());

api.use(express.json());

api.post("/tokens", async (req, res) => {
  const user = await users.check(req.body.username, req.body.password);
  if (!user) return res.status(401).json({ error: "wrong name or password" });
  const expiresIn = Math.min(req.body.ttl ?? lifetime, lifetime);
  const options = { subject: user.id, jwtid: crypto.randomUUID(), expiresIn };
  res.status(201).json({ access_token: jwt.sign({ role: user.role }, secret, options), token_type: "Bearer" });
});

function verify(token) {
  try {
    return jwt.verify(token, secret, { ignoreExpiration: planted("expiry") });
  } catch (err) {
    if (err.message === "invalid signature" && planted("signature")) return jwt.decode(token);
    throw err;
  }
}

api.use((req, res, next) => {
  try {
    req.claims = verify(req.get("Authorization")?.replace(/^Bearer /, ""));
  } catch (err) {
    return res.status(401).set("WWW-Authenticate", "Bearer").json({ error: err.message, expired_at: err.expiredAt });
  }
  next();
});

api.get("/me", async (req, res) => {
  const { id, name, role } = await users.find(req.claims.sub);
  res.json({ id, name, auth: { role } });
});

api.get("/products", async (req, res) => res.json(await products.list()));

api.patch("/products/:name", async (req, res) => {
  if (req.claims.role !== "admin") return res.status(403).json({ error: "admins only" });
  res.json(await products.rename(req.params.name, req.body.title));
});

api.post("/orders", async (req, res) => {
  try {
    const order = await orders.create(req.claims.sub, req.body.item, req.body.quantity ?? 1);
    if (!order) return res.status(422).json({ error: "no such item" });
    res.status(201).location(`/api/orders/${order.id}`).json(order);
  } catch (err) {
    if (err.constraint !== "products_stock_check") throw err;
    res.status(409).json({ error: "out of stock" });
  }
});

api.get("/orders", async (req, res) => {
  const after = req.query.cursor && JSON.parse(Buffer.from(req.query.cursor, "base64url"));
  const [page, { total }] = await Promise.all([
    db.rows(
      `SELECT * FROM orders WHERE owner = $1 AND ($2::uuid IS NULL OR (created_at, id) > ($3, $2))
       ORDER BY created_at, id LIMIT 3`,
      [req.claims.sub, after?.id, after?.at]),
    db.row("SELECT count(*)::int AS total FROM orders WHERE owner = $1", [req.claims.sub]),
  ]);
  const items = page.slice(0, 2);
  const last = items.at(-1);
  let cursor = null;
  if (page.length > items.length) {
    cursor = Buffer.from(JSON.stringify({ id: last.id, at: last.created_at })).toString("base64url");
    res.links({ next: `${req.protocol}://${req.host}/api/orders?cursor=${cursor}` });
  }
  res.json({ items, total, next_cursor: cursor });
});

api.param("id", async (req, res, next, id) => {
  req.order = await orders.find(id);
  if (!req.order) return res.status(404).json({ error: `order ${id} does not exist` });
  const allowed = req.order.owner === req.claims.sub || req.claims.role === "admin" || planted("owner");
  return allowed ? next() : res.status(403).json({ error: "this is not your order" });
});

api.get("/orders/:id", (req, res) => res.json(req.order));

api.delete("/orders/:id", async (req, res) => {
  await orders.remove(req.order);
  res.sendStatus(204);
});

api.post("/orders/:id/payments", async (req, res) => {
  if (req.order.payment) return res.status(409).json({ error: `already paid as ${req.order.payment.reference}` });
  if (!(await orders.pay(req.order, req.body.payment_token))) return res.status(402).json({ error: "declined" });
  res.status(201).json(req.order.payment);
});

api.get("/payments/:reference", async (req, res) => {
  const byReference = "SELECT id, payment FROM orders WHERE payment->>'reference' = $1";
  const order = planted("where-same-rows")
    ? await db.row(byReference, [req.params.reference])
    : await db.row(`${byReference} AND owner = $2`, [req.params.reference, req.claims.sub]);
  return order ? res.json({ order_id: order.id, ...order.payment }) : res.sendStatus(404);
});
