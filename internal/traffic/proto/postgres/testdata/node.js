// Usage: node node.js URL CONNECTIONS. Prints all that it sees.
const { Client } = require("pg");

async function main(url, size) {
  const clients = [];
  for (let i = 0; i < size; i++) {
    const client = new Client({ connectionString: url.split("?")[0], ssl: { rejectUnauthorized: false } });
    client.on("notice", (n) => console.log("notice", n.message));
    await client.connect();
    clients.push(client);
  }
  let turn = 0;
  const next = () => clients[turn++ % size];
  const ask = async (client, ...query) => {
    try {
      for (const r of [await client.query(...query)].flat()) {
        console.log(r.command, r.rowCount, JSON.stringify(r.rows), r.fields.map((f) => f.dataTypeID).join());
      }
    } catch (e) {
      console.log("error", e.code, e.message, e.detail, e.constraint);
    }
  };
  for (let i = 0; i < 4; i++) {
    await ask(next(), {
      name: "add",
      text: "INSERT INTO orders (name, total, paid, placed, tags, data, raw) VALUES ($1, $2, $3, $4, $5, $6, $7)",
      values: ["n" + (i % 3), 1.5, true, new Date(1700000000123), ["a", "b c"], { total: i }, Buffer.from([0, 255, i])],
    });
    await ask(next(), { name: "get", text: "SELECT * FROM orders WHERE id = ANY($1) ORDER BY id", values: [[1, i]] });
    await ask(next(), { name: "bad", text: "SELECT nothing FROM orders WHERE id = $1", values: [i] });
  }
  await ask(next(), { text: "SELECT n FROM generate_series(1, $1::int) n", values: [7], rows: 3 });
  await ask(next(), { text: "SELECT id, paid FROM orders WHERE id = $1", values: [1], binary: true });
  await ask(next(), "SELECT chatty(1); UPDATE orders SET paid = false; SELECT ';' AS x -- ; no more");
  await ask(next(), "UPDATE orders SET paid = true; SELECT 1/0; DELETE FROM orders");
  await ask(next(), "INSERT INTO lines VALUES (99); SELECT 2 + 2");
  await ask(next(), "");
  const client = next();
  for (const sql of ["BEGIN", "INSERT INTO lines VALUES (99)", "COMMIT", "ROLLBACK", "SELECT 1+1 AS result"]) {
    await ask(client, sql);
  }
  await Promise.all(clients.map((c) => c.end()));
}

main(process.argv[2], Number(process.argv[3]));
