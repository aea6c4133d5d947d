const crypto = require("node:crypto");
const { RedisStore } = require("connect-redis");
const cookieParser = require("cookie-parser");
const { csrfSync } = require("csrf-sync");
const express = require("express");
const session = require("express-session");
const db = require("./db");
const orders = require("./orders");
const planted = require("./plant");
const redis = require("./redis");
const users = require("./users");

const secret = "made-up-cookie-secret";
const pages = (module.exports = express.Router());

pages.use(express.urlencoded());
pages.use(cookieParser(secret));
pages.use(session({
  secret,
  store: new RedisStore({ client: redis }),
  resave: false,
  saveUninitialized: false,
  cookie: { maxAge: 8 * 3600 * 1000, sameSite: planted("samesite") ? false : "lax" },
}));
const csrf = csrfSync({ getTokenFromRequest: (req) => req.body?._csrf ?? req.get("X-CSRF-Token") });
pages.use(csrf.csrfSynchronisedProtection);

const escape = (text) => String(text).replace(/[&<>"]/g, (c) => `&#${c.charCodeAt(0)};`);
const form = (req, action, fields) => `<form method="post" action="${action}">
  <input type="hidden" name="_csrf" value="${req.csrfToken()}">${fields}<button>Send</button></form>`;

function render(req, res, content) {
  const nonce = crypto.randomBytes(16).toString("base64");
  const user = req.session.user;
  res.set("Content-Security-Policy", `script-src 'self' 'nonce-${nonce}'`);
  res.send(`<!DOCTYPE html>
<html><head><title>Tea shop</title>
<meta name="csrf-token" content="${req.csrfToken()}">
<link rel="stylesheet" href="/shop.css"><script src="/shop.js" defer></script>
<script nonce="${nonce}">window.shop = ${JSON.stringify({ user: user?.id, renderedAt: Date.now() })};</script>
</head><body class="${escape(req.signedCookies.theme ?? "light")}">
<nav><a href="/orders">Orders</a> ${user ? `Hello, ${user.name}. ${form(req, "/logout", "")}` : ""}</nav>
${content}
</body></html>`);
}

const signedIn = (req, res, next) => (req.session.user ? next() : res.redirect("/login"));
const loginForm = (req) => form(req, "/login", '<input name="username"><input type="password" name="password">');

pages.get("/", (req, res) => render(req, res, "<h1>Everything for tea</h1>"));
pages.get("/login", (req, res) => render(req, res, loginForm(req)));

pages.post("/login", async (req, res, next) => {
  const user = await users.check(req.body.username, req.body.password);
  if (!user) return render(req, res.status(401), `<p class="error">Wrong name or password.</p>${loginForm(req)}`);
  req.session.regenerate((err) => {
    if (err) return next(err);
    req.session.user = { id: user.id, name: user.name, role: user.role };
    res.redirect("/orders");
  });
});

pages.post("/logout", (req, res) => req.session.destroy(() => res.clearCookie("connect.sid").redirect("/")));

pages.post("/theme", (req, res) => {
  res.cookie("theme", req.body.theme, { signed: true, maxAge: 365 * 24 * 3600 * 1000 }).sendStatus(204);
});

pages.get("/orders", signedIn, async (req, res) => {
  const rows = (await orders.withTitles(req.session.user.id)).map(({ id, number, title, status }) =>
    `<li><a href="/orders/${id}">Order ${number}</a>, ${escape(title)}, is ${status}</li>`);
  render(req, res, `<ul>${rows.join("\n")}</ul>${form(req, "/orders", '<input name="item"><input name="quantity">')}`);
});

pages.post("/orders", signedIn, async (req, res) => {
  const order = await orders.create(req.session.user.id, req.body.item, Number(req.body.quantity));
  res.redirect(`/orders/${order.id}`);
});

pages.param("id", async (req, res, next, id) => {
  const order = await orders.find(id);
  if (order?.owner === req.session.user?.id) req.order = order;
  return req.order ? next() : render(req, res.status(404), "<p>No such order.</p>");
});

pages.get("/orders/:id", (req, res) => {
  const { id, number, total, created_at, pay_by, payment } = req.order;
  const payForm = form(req, `/orders/${id}/pay`, '<input name="payment_token">');
  render(req, res, `<h1>Order ${number}</h1>
<p>${(total / 100).toFixed(2)} EUR,
placed <time datetime="${created_at}">${new Date(created_at).toUTCString()}</time></p>
${payment ? `<p>Paid with reference ${payment.reference}.</p>` : `<p>Pay by ${pay_by}.</p>${payForm}`}`);
});

pages.post("/orders/:id/pay", async (req, res) => {
  if (await orders.pay(req.order, req.body.payment_token)) return res.redirect(`/orders/${req.order.id}`);
  render(req, res.status(402), '<p class="error">The card was declined.</p>');
});

pages.get("/admin", signedIn, async (req, res) => {
  if (req.session.user.role !== "admin") return render(req, res.status(403), "<p>Admins only.</p>");
  const counts = await db.row("SELECT (SELECT count(*) FROM users) AS users, (SELECT count(*) FROM orders) AS orders");
  render(req, res, `<p>${counts.users} users have placed ${counts.orders} orders.</p>`);
});
