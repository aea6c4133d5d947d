"""A service that calls $DEPENDENCY over HTTPS, and holds a connection to $DATABASE."""
import gzip, json, os, socket, urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

host, port = os.environ["DATABASE"].split(":")
database = socket.create_connection((host, int(port))) if os.environ.get("CONNECT") else None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = {"path": self.path, "access_token": "hunter2-issued"}
        if self.path == "/rate":
            call = urllib.request.Request(os.environ["DEPENDENCY"], headers={"X-Api-Key": "hunter2-key"})
            body["rate"] = urllib.request.urlopen(call).read().decode()
        data = gzip.compress(json.dumps(body).encode())
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", len(data))
        self.send_header("Set-Cookie", "session=hunter2-cookie")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_POST = do_HEAD = answer


ThreadingHTTPServer(("127.0.0.1", 0), Handler).serve_forever()
