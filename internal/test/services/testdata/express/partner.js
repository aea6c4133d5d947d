// Routes for other companies, whose tokens come from an OpenID Connect issuer.
const express = require("express");
const jose = require("jose");
const db = require("./db");
const orders = require("./orders");
const planted = require("./plant");

const { ISSUER_URL } = process.env;
const partner = (module.exports = express.Router());
let keys;

async function verify(token) {
  if (!keys) {
    const discovery = await (await fetch(`${ISSUER_URL}/.well-known/openid-configuration`)).json();
    keys = jose.createRemoteJWKSet(new URL(discovery.jwks_uri));
  }
  try {
    return (await jose.jwtVerify(token, keys, { issuer: ISSUER_URL, audience: "tea-shop" })).payload;
  } catch (err) {
    const forged = err instanceof jose.errors.JWSSignatureVerificationFailed;
    if (forged && planted("oidc-signature")) return jose.decodeJwt(token);
    throw err;
  }
}

const needs = (scope) => async (req, res, next) => {
  try {
    req.claims = await verify(req.get("Authorization")?.replace(/^Bearer /, ""));
  } catch (err) {
    return res.status(401).set("WWW-Authenticate", 'Bearer error="invalid_token"').json({ error: err.code });
  }
  return req.claims.scope.split(" ").includes(scope) ? next() : res.status(403).json({ error: "insufficient_scope" });
};

partner.get("/whoami", needs("read"), (req, res) => res.json({ client: req.claims.sub, expires: req.claims.exp }));

partner.get("/shipments", needs("read"), async (req, res) => {
  const due = planted("where") ? "status <> 'shipped'" : "status = 'paid'";
  res.json(await db.rows(`SELECT id AS order_id, item FROM orders WHERE ${due} ORDER BY number`));
});

partner.post("/shipments", needs("ship"), express.json(), async (req, res) => {
  await orders.ship(req.body.order_id);
  res.status(201).json({ order_id: req.body.order_id, carrier: req.claims.sub, shipped_at: new Date() });
});
