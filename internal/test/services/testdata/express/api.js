const crypto = require("node:crypto");
const express = require("express");
const jwt = require("jsonwebtoken");
const orders = require("./orders");
const users = require("./users");

const { PLANT } = process.env;
const secret = "made-up-signing-secret-for-tests";
const lifetime = PLANT === "token-life" ? 7200 : 3600;
const api = (module.exports = express.Router());

api.use(express.json());

api.post("/tokens", (req, res) => {
  const user = users.check(req.body.username, req.body.password);
  if (!user) return res.status(401).json({ error: "wrong name or password" });
  const expiresIn = Math.min(req.body.ttl ?? lifetime, lifetime);
  const options = { subject: user.id, jwtid: crypto.randomUUID(), expiresIn };
  res.status(201).json({ access_token: jwt.sign({ role: user.role }, secret, options), token_type: "Bearer" });
});

function verify(token) {
  try {
    return jwt.verify(token, secret, { ignoreExpiration: PLANT === "expiry" });
  } catch (err) {
    if (err.message === "invalid signature" && PLANT === "signature") return jwt.decode(token);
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

api.get("/me", (req, res) => {
  const { id, name, role } = users.all.find((user) => user.id === req.claims.sub);
  res.json({ id, name, auth: { role } });
});

api.get("/products", (req, res) => res.json(orders.prices));

api.post("/orders", (req, res) => {
  if (!orders.prices[req.body.item]) return res.status(422).json({ error: "no such item" });
  const order = orders.create(req.claims.sub, req.body.item, req.body.quantity);
  res.status(201).location(`/api/orders/${order.id}`).json(order);
});

api.get("/orders", (req, res) => {
  const own = orders.all.filter((order) => order.owner === req.claims.sub);
  const after = req.query.cursor && JSON.parse(Buffer.from(req.query.cursor, "base64url"));
  const start = after ? own.findIndex((order) => order.id === after.id) + 1 : 0;
  const items = own.slice(start, start + 2);
  const last = items.at(-1);
  let cursor = null;
  if (start + 2 < own.length) {
    cursor = Buffer.from(JSON.stringify({ id: last.id, at: last.created_at })).toString("base64url");
    res.links({ next: `${req.protocol}://${req.host}/api/orders?cursor=${cursor}` });
  }
  res.json({ items, total: own.length, next_cursor: cursor });
});

api.param("id", (req, res, next, id) => {
  req.order = orders.all.find((order) => order.id === id);
  if (!req.order) return res.status(404).json({ error: `order ${id} does not exist` });
  const allowed = req.order.owner === req.claims.sub || req.claims.role === "admin" || PLANT === "owner";
  return allowed ? next() : res.status(403).json({ error: "this is not your order" });
});

api.get("/orders/:id", (req, res) => res.json(req.order));

api.delete("/orders/:id", (req, res) => {
  orders.all.splice(orders.all.indexOf(req.order), 1);
  res.sendStatus(204);
});

api.post("/orders/:id/payments", async (req, res) => {
  if (req.order.payment) return res.status(409).json({ error: `already paid as ${req.order.payment.reference}` });
  if (!(await orders.pay(req.order, req.body.payment_token))) return res.status(402).json({ error: "declined" });
  res.status(201).json(req.order.payment);
});

api.get("/payments/:reference", (req, res) => {
  const order = orders.all.find((order) => order.payment?.reference === req.params.reference);
  return order?.owner === req.claims.sub ? res.json({ order_id: order.id, ...order.payment }) : res.sendStatus(404);
});
