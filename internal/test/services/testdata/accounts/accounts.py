"""An account service that keeps each usual kind of secret in PostgreSQL or Redis."""

import hashlib
import hmac
import json
import os
import secrets
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg2
import psycopg2.extras
import redis

PLANT = os.environ.get("PLANT", "").split(",")
COOKIE_KEY = b"only for this test"
cache = redis.Redis.from_url(os.environ["REDIS_URL"], decode_responses=True)


def query(sql, *params):
    env = os.environ
    conn = psycopg2.connect(
        host=env["DB_HOST"], port=env["DB_PORT"], dbname=env["DB_NAME"], user=env["DB_USER"], password=env["DB_PASSWORD"]
    )
    try:
        with conn, conn.cursor(cursor_factory=psycopg2.extras.RealDictCursor) as cursor:
            cursor.execute(sql, params or None)
            return cursor.fetchall() if cursor.description else []
    finally:
        conn.close()


def hash_password(password, salt, rounds=2000):
    return f"pbkdf2_sha256${rounds}$" + hashlib.pbkdf2_hmac("sha256", password.encode(), salt, rounds).hex()


def digest(token):
    return hashlib.sha256(token.encode()).hexdigest()


def signed(session):
    return f"s:{session}.{hmac.new(COOKIE_KEY, session.encode(), 'sha256').hexdigest()}"


def setup():
    query("""
        CREATE TABLE users (id serial PRIMARY KEY, name text UNIQUE, passwd text, salt bytea, otp text,
            recovery_codes text[], card jsonb,
            must_change_password boolean DEFAULT false, ssn text UNIQUE, salary integer, profile jsonb);
        CREATE TABLE api_tokens (token_hash text PRIMARY KEY, user_id integer);
        CREATE TABLE settings (name text PRIMARY KEY, value text);
        CREATE TABLE imported AS
            SELECT n AS id, '$2b$10$' || md5(random()::text) || md5(random()::text) AS legacy
            FROM generate_series(1, 300) n""")
    salt = os.urandom(16)
    key = f"-----BEGIN PRIVATE KEY-----\n{secrets.token_urlsafe(48)}\n-----END PRIVATE KEY-----\n"
    query(
        "INSERT INTO users (name, passwd, salt, ssn, salary, profile) VALUES ('ann', %s, %s, '078-05-1120', 61250, %s)",
        hash_password(os.environ["ANN"], salt), salt, json.dumps({"theme": "dark", "pem": key}),
    )
    query("INSERT INTO api_tokens VALUES (%s, 1)", digest(os.environ["CAT"]))
    query("INSERT INTO settings VALUES ('payments.api_key', %s), ('mail.api_key', %s), ('motto', 'Safe and sound')",
          os.environ["PAYMENTS_KEY"], secrets.token_hex(16))


def sign_up(request, body):
    salt = os.urandom(16)
    stored = body["password"] if "clear" in PLANT else hash_password(body["password"], salt)
    try:
        query("INSERT INTO users (name, passwd, salt, ssn, salary, profile) VALUES (%s, %s, %s, %s, 48000, '{}')",
              body["name"], stored, salt, body["number"])
    except psycopg2.errors.UniqueViolation as error:
        return 409, {"error": error.diag.message_detail}
    return 201, {}


def sign_in(request, body):
    for user in query("SELECT id, passwd, salt FROM users WHERE name = %s", body["name"]):
        if hmac.compare_digest(user["passwd"], hash_password(body["password"], bytes(user["salt"]))):
            session = secrets.token_urlsafe(24)
            state = {"user": 1 if "session-user" in PLANT else user["id"], "csrf_token": secrets.token_hex(16)}
            cache.set("accounts:" + session, json.dumps(state), ex=3600)
            request.cookie = signed(session)
            return 200, {}
    return 401, {"error": "wrong password"}


def me(user, body):
    key = user["profile"].get("pem", "")
    return 200, {"name": user["name"], "number": user["ssn"], "tax": user["salary"] // 5, "key_lines": key.count("\n")}


def change_password(user, body):
    salt = os.urandom(16)
    stored = hash_password(body["password"], salt, 1000 if "weaker" in PLANT else 2000)
    query("UPDATE users SET passwd = %s, salt = %s WHERE id = %s", stored, salt, user["id"])
    return 200, {}


def save(user, body):
    """Writes back what it read, as an ORM does."""
    stored = hash_password("changeme", os.urandom(16)) if "rehash" in PLANT else user["passwd"]
    salary = user["salary"] + ("salary" in PLANT)
    query("UPDATE users SET passwd = %s, salt = %s, profile = %s WHERE id = %s",
          stored, user["salt"], json.dumps(user["profile"] | body), user["id"])
    if body["theme"] == "paid":
        query("UPDATE users SET salary = %s WHERE id = %s", salary, user["id"])
    return 200, {}


def new_token(user, body):
    token = secrets.token_hex(20)
    query("INSERT INTO api_tokens (token_hash, user_id) VALUES (%s, %s)", digest(token), user["id"])
    return 201, {"token": token}


def revoke_token(user, body):
    found = digest(os.environ["CAT"] if "other-token" in PLANT else body["token"])
    query("DELETE FROM api_tokens WHERE token_hash = %s", found)
    return 200, {}


def new_code(user, body):
    code = "" if "empty" in PLANT else str(100000 + secrets.randbelow(900000))
    query("UPDATE users SET otp = %s WHERE id = %s", code, user["id"])
    query("UPDATE users SET recovery_codes = %s::text[], card = %s WHERE id = %s",
          "{%s,%s}" % (secrets.token_hex(10), secrets.token_hex(10)), json.dumps({"pin": 7391, "limit": 5}), user["id"])
    return 201, {}


def check_code(user, body):
    status = 200 if body["code"] == user["otp"] else 400
    return status, {"left": len(user["recovery_codes"]), "limit": user["card"]["limit"]}


def charge(user, body):
    settings = {row["name"]: row["value"] for row in query("SELECT name, value FROM settings ORDER BY name")}
    key = settings["mail.api_key" if "other-key" in PLANT else "payments.api_key"]
    headers = {"Authorization": "Bearer " + key, "Idempotency-Key": "one", "Content-Type": "application/json"}
    call = urllib.request.Request(os.environ["PAYMENTS_URL"] + "/v1/charges", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(call) as answer:
        return 201, {"amount": json.load(answer)["amount"], "motto": settings["motto"]}


def export(user, body):
    return 200, {"users": query("SELECT id, legacy FROM imported ORDER BY id")}


OPEN = {"POST /signup": sign_up, "POST /login": sign_in}
PRIVATE = {
    "GET /me": me, "PUT /password": change_password, "PUT /profile": save, "POST /tokens": new_token,
    "POST /revocations": revoke_token, "POST /codes": new_code, "POST /checks": check_code, "POST /charges": charge,
    "GET /export": export,
}


class Handler(BaseHTTPRequestHandler):
    def user_id(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token:
            rows = query("SELECT user_id, token_hash FROM api_tokens WHERE token_hash = %s", digest(token))
            return rows[0]["user_id"] if rows else None
        cookie = self.headers.get("Cookie", "").removeprefix("sid=")
        session = cookie[2:].partition(".")[0]
        state = cookie == signed(session) and cache.get("accounts:" + session)
        return json.loads(state)["user"] if state else None

    def serve(self):
        route = f"{self.command} {self.path}"
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.cookie = None
        if route in OPEN:
            status, answer = OPEN[route](self, body)
        elif user_id := self.user_id():
            status, answer = PRIVATE[route](query("SELECT * FROM users WHERE id = %s", user_id)[0], body)
        else:
            status, answer = 401, {"error": "sign in"}
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if self.cookie:
            self.send_header("Set-Cookie", f"sid={self.cookie}; HttpOnly; Path=/")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = serve


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
