"""A service that answers GET /NAME with the output of the shell command in $STEP_NAME."""
import os, subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        env = dict(os.environ, SELF="127.0.0.1:%d" % self.server.server_port)
        output = subprocess.run(os.environ["STEP_" + self.path[1:]], shell=True, env=env,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", len(output))
        self.end_headers()
        self.wfile.write(output)

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", 0), Handler).serve_forever()
