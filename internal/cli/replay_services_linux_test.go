package cli

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

// Each service takes an order, which it charges $CHARGES times at $PAY, and gives it back by its id.
var otherServices = map[string][]string{
	"python3": {"-c", `
import json, os, time, urllib.request, uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
orders = {}
class Handler(BaseHTTPRequestHandler):
    def reply(self, order):
        self.send_response(200 if order else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(order).encode())
    def do_GET(self):
        self.reply(orders.get(self.path))
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        order = {"id": str(uuid.uuid4()), "at": time.time()}
        for _ in range(int(os.environ["CHARGES"])):
            charge = json.dumps({"order": order["id"]}).encode()
            try:
                order["receipt"] = urllib.request.urlopen(os.environ["PAY"], charge).read().decode()
            except OSError:
                pass
        orders["/orders/" + order["id"]] = order
        self.reply(order)
ThreadingHTTPServer(("127.0.0.1", 0), Handler).serve_forever()`},
	"node": {"-e", `
const orders = {};
require("http").createServer(async (req, res) => {
  let order = orders[req.url];
  if (req.method === "POST") {
    order = { id: require("crypto").randomUUID(), at: Date.now() };
    for (let i = 0; i < process.env.CHARGES; i++) {
      const paid = await fetch(process.env.PAY, { method: "POST", body: JSON.stringify({ order: order.id }) });
      if (paid.ok) order.receipt = await paid.text();
    }
    orders["/orders/" + order.id] = order;
  }
  res.writeHead(order ? 200 : 404, { "Content-Type": "application/json" }).end(JSON.stringify(order));
}).listen(0);`},
}

func TestServicesInOtherLanguagesReplay(t *testing.T) {
	t.Parallel()
	for program, args := range otherServices {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			service := append([]string{"--", testenv.Need(t, program)}, args...)
			needIsolation(t)
			var charges atomic.Int64
			provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, "no. ", charges.Add(1))
			}))
			defer provider.Close()
			dir := t.TempDir()
			roots := filepath.Join(dir, "roots.pem")
			certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw})
			if err := os.WriteFile(roots, certificate, 0o600); err != nil {
				t.Fatal(err)
			}
			record := []string{"reprise", "record", "--name", "r", "--listen", "127.0.0.1:0"}
			recorder := commandIn(t, dir, append(record, service...)...)
			recorder.Env = append(recorder.Env, "SSL_CERT_FILE="+roots, "PAY="+provider.URL, "CHARGES=1")
			relay, stop := startAnnounced(t, recorder, "listening on ")
			visit := commandIn(t, dir, "sh", "-ec",
				`for n in 1 2; do curl -sSf $0/orders/$(curl -sSf $0/orders -d n=$n | cut -d'"' -f4); done`, relay)
			if out, err := visit.CombinedOutput(); errors.Join(err, stop()) != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			for times, want := range map[string]string{"1": "PASSED: 4 passed", "2": "FAILED: 4 passed, 2 failed"} {
				replay := []string{"reprise", "replay", "r", "--allow-write", "--ignore", "body.at", "--settle", "0"}
				cmd := commandIn(t, dir, append(replay, service...)...)
				cmd.Env = append(cmd.Env, "PAY="+provider.URL, "CHARGES="+times)
				if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), want) {
					t.Errorf("charging %s times:\n%s", times, out)
				}
			}
			if n := charges.Load(); n != 2 {
				t.Errorf("the provider got %d charges, of which 2 were recorded", n)
			}
		})
	}
}
