const crypto = require("node:crypto");

const { PLANT, PAYMENTS_URL, PAYMENTS_KEY } = process.env;
const DAY = 24 * 3600 * 1000;
const prices = { kettle: 3450, teapot: 1899, mug: 725 };
const all = [];

exports.all = all;
exports.prices = prices;

exports.create = (owner, item, quantity) => {
  const net = prices[item] * quantity;
  const round = PLANT === "tax" ? Math.floor : Math.round;
  const now = Date.now();
  const order = {
    id: crypto.randomUUID(),
    number: all.length + 1,
    owner,
    item,
    quantity,
    total: net + round(net * 0.19),
    status: "open",
    created_at: new Date(now).toISOString(),
    pay_by: new Date(now + (PLANT === "pay-by" ? 6 : 7) * DAY).toISOString().slice(0, 10),
  };
  all.push(order);
  return order;
};

exports.pay = async (order, paymentToken) => {
  const reference = `pay-${crypto.randomUUID()}`;
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${PAYMENTS_KEY}` };
  if (PLANT !== "idempotency") headers["Idempotency-Key"] = crypto.randomUUID();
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
  order.status = "paid";
  order.payment = { charge: charge.id, reference: charge.reference, paid_at: Math.floor(Date.now() / 1000) };
  return true;
};
