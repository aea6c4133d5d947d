"""A warehouse whose SQL changes with $PLANT, for replays against a real database."""
import datetime
import hashlib
import http.server
import json
import os
import secrets
import sys
import threading
import time
import uuid

import psycopg2
import redis

PLANTED = set(os.environ.get("PLANT", "").split(","))
cache = redis.Redis.from_url(os.environ["REDIS_URL"])

SCHEMA = """
DROP SCHEMA IF EXISTS app CASCADE;
CREATE SCHEMA app;
CREATE TABLE users (id serial PRIMARY KEY, name text, password_hash text, api_token text, secret_key bytea);
CREATE TABLE products (id int PRIMARY KEY, name text, stock int, listed bool DEFAULT true);
CREATE TABLE orders (id serial PRIMARY KEY, owner_id int, reference uuid, total numeric, paid bool,
    placed timestamptz);
CREATE TABLE lines (id serial PRIMARY KEY, order_id int, product_id int);
CREATE TABLE picks (line_id int);
CREATE TABLE events (order_id int, kind text);
CREATE TABLE holds (until timestamptz);
INSERT INTO products SELECT n, 'product ' || n, 100 FROM generate_series(1, 20) n;
"""


def connect():
    env = os.environ
    return psycopg2.connect(
        host=env["DB_HOST"], port=env["DB_PORT"],
        dbname=env["DB_NAME"], user=env["DB_USER"], password=env["DB_PASSWORD"])


def now():
    return datetime.datetime.now(datetime.timezone.utc)


def rows(db, sql, *params):
    db.execute(sql, params)
    return db.fetchall() if db.description else []


def add_user(db, body):
    salt = secrets.token_hex(8)
    digest = hashlib.sha256((salt + body["password"]).encode()).hexdigest()
    stored = body["password"] if "clear-password" in PLANTED else f"sha256${salt}${digest}"
    [[user]] = rows(db, "INSERT INTO users (name, password_hash) VALUES (%s, %s) RETURNING id", body["name"], stored)
    rows(db, "UPDATE users SET secret_key = %s WHERE id = %s", b"\xff" + secrets.token_bytes(23), user)
    if "token" in PLANTED:
        rows(db, "UPDATE users SET name = %s, api_token = 'plum-7' WHERE id = %s", "guest", user)
    else:
        rows(db, "UPDATE users SET name = %s WHERE id = %s", body["name"].title(), user)
    return {"id": user}


def add_order(db, body):
    products = body["products"]
    total = f"{len(products) * (2.49 if 'value' in PLANTED else 2.5):.2f}"
    reference = str(uuid.uuid4())
    if "respell" in PLANTED:
        [[order]] = rows(
            db, """insert into "orders" ("paid", "placed", "total", "reference", "owner_id", "id")"""
            f""" values ('f', %s, {total}, %s::uuid, %s, default) returning "id" """,
            now().strftime("%Y-%m-%d %H:%M:%S.%f+00"), reference, str(body["user_id"]))
        lines = rows(db, "INSERT INTO lines (product_id, order_id) SELECT unnest(%s), %s RETURNING id", products, order)
        rows(db, "UPDATE products p SET stock = (p.stock - 1) WHERE p.id = ANY(%s) AND listed = true", products)
        rows(db, "INSERT INTO picks (line_id) VALUES " + ", ".join(["(%s)"] * len(lines)), *[n for [n] in lines])
    else:
        column, mark = (", channel", ", 'web'") if "migrate" in PLANTED else ("", "")
        [[order]] = rows(
            db, f"INSERT INTO orders (owner_id, reference, total, paid, placed{column})"
            f" VALUES (%s, %s, %s, %s, %s{mark}) RETURNING id", body["user_id"], reference, total, False, now())
        for product in products:
            [[line]] = rows(db, "INSERT INTO lines (order_id, product_id) VALUES (%s, %s) RETURNING id", order, product)
            rows(db, "INSERT INTO picks (line_id) VALUES (%s)", line)
            listed = "" if "condition" in PLANTED else " AND listed"
            rows(db, "UPDATE products SET stock = stock - 1 WHERE id = %s" + listed, product)
    if "drop" not in PLANTED:
        rows(db, "INSERT INTO events (order_id, kind) VALUES (%s, 'placed')", order)
    cache.set(f"order:{order}", "placed", ex=600)
    return {"id": order}


def pay(db, order):
    rows(db, "SAVEPOINT pay")
    rows(db, "UPDATE orders SET paid = true WHERE id = %s", order)
    rows(db, "ROLLBACK TO SAVEPOINT pay" if "savepoint" in PLANTED else "RELEASE SAVEPOINT pay")
    for _ in range(2 if "double" in PLANTED else 1):
        rows(db, "INSERT INTO events (order_id, kind) VALUES (%s, 'paid')", order)
    if "redis" not in PLANTED:
        (cache.unlink if "respell" in PLANTED else cache.delete)(f"order:{order}")
    return {}


def cancel(db, order):
    rows(db, "DELETE FROM lines WHERE order_id = %s", order)
    if "rollback" in PLANTED:
        db.connection.rollback()
    return {}


def restock(db):
    rows(db, "UPDATE products SET stock = 100 WHERE id > 15")
    if "new" in PLANTED:
        rows(db, "DELETE FROM events")
    return {}


def list_products(db):
    if "n-plus-one" in PLANTED:
        ids = rows(db, "SELECT id FROM products WHERE id <= 20 ORDER BY id")
        return [rows(db, "SELECT name FROM products WHERE id = %s", n)[0][0] for [n] in ids]
    table = '"products"' if "respell" in PLANTED else "products"
    return [name for [name] in rows(db, f"SELECT name FROM {table} WHERE id <= 20 ORDER BY id")]


def show_order(db, order):
    """This has always asked for each product by itself."""
    sql = "SELECT name FROM products WHERE id = %s"
    if "respell" in PLANTED:
        sql = "SELECT p.name FROM products p WHERE p.id = %s"
    lines = rows(db, "SELECT product_id FROM lines WHERE order_id = %s ORDER BY id", order)
    return [rows(db, sql, product)[0][0] for [product] in lines]


class Handler(http.server.BaseHTTPRequestHandler):
    def serve(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        connection = connect()
        with connection, connection.cursor() as db:
            match [self.command, *self.path.split("/")[1:]]:
                case "POST", "users":
                    answer = add_user(db, body)
                case "POST", "orders":
                    answer = add_order(db, body)
                case "POST", "orders", order, "pay":
                    answer = pay(db, int(order))
                case "DELETE", "orders", order:
                    answer = cancel(db, int(order))
                case "POST", "restock":
                    answer = restock(db)
                case "GET", "orders", order:
                    answer = show_order(db, int(order))
                case _:
                    answer = list_products(db)
        connection.close()
        # A request that lingers takes its ids before the next one does, and is replayed after it.
        time.sleep(body.get("linger", 0))
        data = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *args):
        pass


def poll(db):
    table = '"holds"' if "respell" in PLANTED else "holds"
    while True:
        rows(db, f"DELETE FROM {table} WHERE until < %s", now())
        time.sleep(0.05)


connection = connect()
connection.autocommit = True
db = connection.cursor()
if sys.argv[1] == "reset":
    db.execute(SCHEMA)
    cache.flushall()
    sys.exit()
if "migrate" in PLANTED:
    db.execute("ALTER TABLE orders ADD channel text; CREATE TABLE versions (n int); INSERT INTO versions VALUES (2)")
if "rows" in PLANTED:
    db.execute("INSERT INTO products VALUES (21, 'another', 0)")
threading.Thread(target=poll, args=[db], daemon=True).start()
http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
