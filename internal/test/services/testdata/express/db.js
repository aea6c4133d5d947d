const { Pool } = require("pg");

const pool = new Pool(); // configured by PGHOST and the like
pool.on("error", (err) => console.error("idle database connection:", err.message));

exports.end = () => pool.end();
exports.rows = async (text, values) => (await pool.query(text, values)).rows;
exports.row = async (text, values) => (await pool.query(text, values)).rows[0];

exports.transaction = async (work, end = "COMMIT") => {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    const result = await work(client);
    await client.query(end);
    return result;
  } catch (err) {
    await client.query("ROLLBACK");
    throw err;
  } finally {
    client.release();
  }
};
