"""Usage: psycopg.py URL CONNECTIONS. Prints all that it sees."""
import datetime
import decimal
import io
import itertools
import os
import sys

import psycopg2
import psycopg2.extras

url, size = sys.argv[1], int(sys.argv[2])
connections = itertools.cycle([psycopg2.connect(url) for _ in range(size)])


def ask(cursor, sql, *args):
    try:
        cursor.execute(sql, args or None)
        rows = cursor.fetchall() if cursor.description else []
        print(cursor.statusmessage, [[bytes(v) if isinstance(v, memoryview) else v for v in row] for row in rows])
    except psycopg2.Error as e:
        print(type(e).__name__, e.pgcode, e.diag.message_primary)


for i in range(3):
    with next(connections) as db, db.cursor() as c:
        savepoint = f'"s{os.getpid()}_x{i}"'
        ask(c, "INSERT INTO orders (name, total, placed, tags, data, raw) VALUES (%s, %s, %s, %s, %s, %s) RETURNING *",
            f"o'n\\{i}é", decimal.Decimal("-1.50"), datetime.datetime(2024, 1, 2, tzinfo=datetime.timezone.utc),
            ["a", "b"], psycopg2.extras.Json({"total": i}), b"\0\xff")
        ask(c, f"SAVEPOINT {savepoint}")
        ask(c, "UPDATE orders SET count = %s", -1)
        ask(c, "SELECT count(*) FROM orders")
        ask(c, f"ROLLBACK TO SAVEPOINT {savepoint}")
        ask(c, f"RELEASE SAVEPOINT {savepoint}")

# Two cursors with the same FETCH, read in an order that depends on the number of connections.
read = {}
for least in sorted([1, 2], reverse=size > 2):
    with next(connections) as db, db.cursor(f"_curs_{os.getpid()}_{least}") as c:
        c.itersize = 2
        c.execute("SELECT id FROM orders WHERE id >= %s ORDER BY id", [least])
        read[least] = list(c)
print(sorted(read.items()))

with next(connections) as db, db.cursor() as c:
    ask(c, f"PREPARE p{os.getpid()} (int, text) AS UPDATE orders SET name = $2 WHERE id = $1 RETURNING name")
    ask(c, f"EXECUTE p{os.getpid()} (%s, %s)", 1, "first")
    ask(c, f"DEALLOCATE p{os.getpid()}")
    c.copy_from(io.StringIO("1\tone\n2\t\\N\n"), "lines")
    out = io.StringIO()
    c.copy_expert("COPY (SELECT * FROM lines) TO STDOUT WITH CSV HEADER", out)
    print(out.getvalue())

db = next(connections)
db.set_session(isolation_level="REPEATABLE READ", readonly=True)
ask(db.cursor(), "DELETE FROM lines")
db.reset()

db = psycopg2.connect(url, client_encoding="LATIN1" if size == 2 else "UTF8")
ask(db.cursor(), "SELECT name AS é FROM orders WHERE name = %s", "o'n\\1é")
db.rollback()
db.set_client_encoding("WIN1251")
ask(db.cursor(), "SELECT upper(%s)", "я")
db.rollback()
ask(db.cursor(), "SET standard_conforming_strings = off")
ask(db.cursor(), r"SELECT lower('A\'; B')")
