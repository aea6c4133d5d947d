const crypto = require("node:crypto");
const db = require("./db");
const planted = require("./plant");

const { PAYMENTS_URL, PAYMENTS_KEY } = process.env;
const DAY = 24 * 3600 * 1000;

const logEvent = (tx, id, kind) => tx.query("INSERT INTO order_events (order_id, kind) VALUES ($1, $2)", [id, kind]);

// A named statement is prepared once on each of the pool's connections.
exports.find = (id) => db.row({ name: "find-order", text: "SELECT * FROM orders WHERE id = $1" }, [id]);

exports.create = (owner, item, quantity) => db.transaction(async (tx) => {
  const taken = await tx.query("UPDATE products SET stock = stock - $2 WHERE name = $1 RETURNING price",
    [item, quantity]);
  if (taken.rowCount === 0) return undefined;
  const net = taken.rows[0].price * quantity;
  const round = planted("tax") ? Math.floor : Math.round;
  const now = new Date();
  const payBy = new Date(now.getTime() + (planted("pay-by") ? 6 : 7) * DAY).toISOString().slice(0, 10);
  const { rows: [order] } = await tx.query(
    `INSERT INTO orders (id, owner, item, quantity, total, created_at, pay_by)
     VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *`,
    [crypto.randomUUID(), owner, item, quantity, net + round(net * 0.19), now, payBy]);
  await logEvent(tx, order.id, "placed");
  return order;
});

exports.withTitles = async (owner) => {
  const own = await db.rows("SELECT * FROM orders WHERE owner = $1 ORDER BY number", [owner]);
  const titles = (items) => db.rows("SELECT name, title FROM products WHERE name = ANY($1)", [items]);
  const products = planted("n-plus-one")
    ? (await Promise.all(own.map((order) => titles([order.item])))).flat()
    : await titles(own.map((order) => order.item));
  return own.map((order) => ({ ...order, title: products.find(({ name }) => name === order.item).title }));
};

exports.remove = (order) => db.transaction(async (tx) => {
  await tx.query("DELETE FROM orders WHERE id = $1", [order.id]);
  if (!planted("restock")) {
    await tx.query("UPDATE products SET stock = stock + $2 WHERE name = $1", [order.item, order.quantity]);
  }
  await logEvent(tx, order.id, "removed");
});

exports.ship = (id) => db.transaction(async (tx) => {
  await tx.query("UPDATE orders SET status = 'shipped' WHERE id = $1 AND status = 'paid'", [id]);
  await logEvent(tx, id, "shipped");
}, planted("rollback") ? "ROLLBACK" : "COMMIT");

exports.pay = async (order, paymentToken) => {
  const reference = `pay-${crypto.randomUUID()}`;
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${PAYMENTS_KEY}` };
  if (!planted("idempotency")) headers["Idempotency-Key"] = crypto.randomUUID();
  const response = await fetch(`${PAYMENTS_URL}/v1/charges`, {
    method: "POST",
    headers,
    body: JSON.stringify({
      amount: order.total,
      currency: "eur",
      payment_token: paymentToken,
      reference,
      description: `Order ${order.id}`,
      requested_at: new Date().toISOString(),
    }),
  });
  if (!response.ok) return false;
  const charge = await response.json();
  order.payment = { charge: charge.id, reference: charge.reference, paid_at: Math.floor(Date.now() / 1000) };
  await db.transaction(async (tx) => {
    await tx.query("UPDATE orders SET status = 'paid', payment = $2 WHERE id = $1", [order.id, order.payment]);
    if (!planted("event")) await logEvent(tx, order.id, "paid");
  });
  return true;
};
