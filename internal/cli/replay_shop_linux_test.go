package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/sandboxtest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// shopRegressions are planted in one copy of the shop's source, each behind "if planted".
var shopRegressions = []struct{ name, before, bug, caught string }{
	{
		name:   "free shipping starts a cent later",
		before: "q.Total = q.Subtotal",
		bug:    "if q.Subtotal == freeShippingFrom { q.Shipping = shippingFee }",
		caught: "GET /quote  the response differs: body.shipping",
	},
	{
		name:   "a missing product is 200",
		before: `refuse(w, http.StatusNotFound, "no such product")`,
		bug:    `refuse(w, 200, "no such product"); return`,
		caught: "from 404 to 200",
	},
	{
		name:   "a price becomes text",
		before: "reply(w, http.StatusOK, p)",
		bug: `reply(w, 200, map[string]any{"sku": p.SKU, "name": p.Name, ` +
			`"price": strconv.Itoa(p.Price)}); return`,
		caught: "body.price changed from number to string",
	},
	{
		name:   "the catalogue is reordered",
		before: "mux := http.NewServeMux()",
		bug:    "slices.Reverse(products)",
		caught: "body has the same items in another order",
	},
	{
		name:   "a header changes",
		before: "w.WriteHeader(status)",
		bug:    `w.Header().Set("Content-Type", "text/plain")`,
		caught: "header.content-type differs",
	},
	{
		name:   "Location names another order",
		before: "reply(w, http.StatusCreated, o)",
		bug:    `w.Header().Set("Location", "/orders/"+newID("ord"))`,
		caught: "header.location differs",
	},
	{
		name:   "a time becomes a number",
		before: "reply(w, http.StatusOK, o)",
		bug:    "reply(w, 200, struct{ order; At int `json:\"created_at\"` }{o, 1}); return",
		caught: "body.created_at changed from string to number",
	},
	{
		name:   "the order is not stored",
		before: "s.orders = append",
		bug:    "defer func() { s.orders = nil }()",
		caught: "GET /orders/{id}  the response differs: its status changed from 200 to 404",
	},
	{
		name:   "every order has one id",
		before: "if s.payments != nil {",
		bug:    `o.ID = "ord_00000000000000000001"`,
		caught: "body.id differs",
	},
	{
		name:   "people see each other's orders",
		before: "return slices.DeleteFunc(",
		bug:    "return s.orders, nil",
		caught: "GET /orders  the response differs",
	},
	{
		name:   "it charges twice",
		before: `o.Status = "paid"`,
		bug:    "_, _ = s.payments.charge(o)",
		caught: "more often than in the recording",
	},
	{
		name:   "it charges again after answering",
		before: `o.Status = "paid"`,
		bug:    "time.AfterFunc(100*time.Millisecond, func() { _, _ = s.payments.charge(o) })",
		caught: "more often than in the recording",
	},
	{
		name:   "it does not charge",
		before: "if s.payments != nil {",
		bug:    `p := s.payments; s.payments, o.Status = nil, "paid"; defer func() { s.payments = p }()`,
		caught: "the recorded call is no longer made",
	},
	{
		name:   "it charges another amount",
		before: "body, err := json.Marshal(charge{",
		bug:    "o.Total++",
		caught: "the nearest differs in body.amount",
	},
	{
		name:   "it makes up the charge's id",
		before: `o.Status = "paid"`,
		bug:    `o.ChargeID = newID("ch")`,
		caught: "body.charge_id differs",
	},
	{
		name:   "it stops asking for the currency",
		before: "a, err := call[account]",
		bug:    `return "EUR", nil`,
		caught: "/v1/account  the recorded call is no longer made",
	},
	{
		name:   "it calls something new",
		before: "reply(w, http.StatusOK, q)",
		bug:    `_, _ = call[account](s.payments, "POST", "/v1/track", nil)`,
		caught: "/v1/track  the call matches none",
	},
	{
		name:   "it crashes",
		before: "reply(w, http.StatusOK, q)",
		bug:    `log.Fatal("index out of range")`,
		caught: "| shop: index out of range",
	},
}

// needIsolation also needs curl, which drives the services.
func needIsolation(t *testing.T) {
	t.Helper()
	sandboxtest.Need(t)
	testenv.Need(t, "curl")
}

// shopModule copies the shop into a module of its own, and returns that and the shop's directory in it.
func shopModule(t *testing.T) (root, source string) {
	t.Helper()
	needIsolation(t)
	root = t.TempDir()
	source = filepath.Join(root, "examples", "shop")
	err := os.CopyFS(source, os.DirFS("../../examples/shop"))
	for _, name := range []string{"go.mod", "go.sum"} {
		text, readErr := os.ReadFile(filepath.Join("../..", name))
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(root, name), text, 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return root, source
}

func commandIn(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	// With the tests' own flags, a build finds the shop's dependencies compiled already.
	cmd.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=false",
		"GORACE=atexit_sleep_ms=0", "REPRISE_DATA_DIR=", "no_proxy=*", "PORT=")
	return cmd
}

func buildShop(t *testing.T, root, name string) {
	t.Helper()
	if out, err := commandIn(t, root, "go", "build", "-o", name, "./examples/shop").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func plantShopRegressions(t *testing.T, source string) {
	t.Helper()
	files := map[string]string{"planted.go": "package main\nimport \"os\"\nvar planted = os.Getenv(\"PLANTED\")\n"}
	for _, name := range []string{"shop.go", "store.go", "payments.go"} {
		text, err := os.ReadFile(filepath.Join(source, name))
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(text)
	}
	for _, r := range shopRegressions {
		places := 0
		for name, text := range files {
			places += strings.Count(text, "\t"+r.before)
			planted := fmt.Sprintf("if planted == %q { %s }\n\t%s", r.name, r.bug, r.before)
			files[name] = strings.Replace(text, "\t"+r.before, planted, 1)
		}
		if places != 1 {
			t.Fatalf("%s: the shop has %q in %d places", r.name, r.before, places)
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(source, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// startAnnounced starts cmd and returns the URL that follows words on its stderr, and a function that stops it.
func startAnnounced(t *testing.T, cmd *exec.Cmd, words string) (url string, stop func() error) {
	t.Helper()
	stderr, err := cmd.StderrPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	var said bytes.Buffer
	for lines := bufio.NewScanner(io.TeeReader(stderr, &said)); lines.Scan(); {
		if _, rest, ok := strings.Cut(lines.Text(), words); ok {
			return strings.Fields(rest)[0], func() error {
				_ = cmd.Process.Signal(syscall.SIGINT)
				_, _ = io.Copy(io.Discard, stderr)
				return cmd.Wait()
			}
		}
	}
	t.Fatalf("%s did not start:\n%s", cmd, &said)
	return "", nil
}

// visitShop sends the requests of a guest and two customers.
func visitShop(t *testing.T, origin string) {
	t.Helper()
	client := &http.Client{Transport: new(http.Transport)}
	defer client.CloseIdleConnections()
	ask := func(token, method, path, body string) (answer struct{ Token, ID string }) {
		req, _ := http.NewRequest(method, origin+path, strings.NewReader(body))
		if token != "" {
			req.Header.Set("Authorization", "Bearer "+token)
		}
		resp, err := client.Do(req)
		if err != nil || resp.StatusCode >= 500 {
			t.Fatalf("%s %s: %v, %v", method, path, resp, err)
		}
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		_ = json.Unmarshal(text, &answer, json.MatchCaseInsensitiveNames(true)) // a list has neither
		return answer
	}
	for _, path := range []string{
		"/products", "/products/cup", "/products/spoon", "/quote?sku=cup&quantity=4", "/quote?sku=sencha&quantity=1",
	} {
		ask("", "GET", path, "")
	}
	for _, user := range []string{"", "alice", "bob"} {
		token := ""
		if user != "" {
			token = ask("", "POST", "/login", `{"user":"`+user+`","password":"open-sesame"}`).Token
		}
		ask(token, "GET", "/orders/"+ask(token, "POST", "/orders", `{"sku":"teapot","quantity":2}`).ID, "")
		ask(token, "GET", "/orders", "")
	}
}

func TestShopRegressionsAreCaught(t *testing.T) {
	t.Parallel()
	root, source := shopModule(t)
	buildShop(t, root, "shop")
	plantShopRegressions(t, source)
	buildShop(t, root, "broken")

	payments := commandIn(t, root, "./shop", "payments", "-listen", "127.0.0.1:0")
	provider, stopProvider := startAnnounced(t, payments, "serving ")
	recorder := commandIn(t, root, "reprise", "record", "--name", "shop", "--listen", "127.0.0.1:0",
		"--", "./shop", "-payments", provider)
	recorder.Env = append(recorder.Env, "SSL_CERT_FILE="+filepath.Join(root, "payments.pem"))
	relay, stopRecorder := startAnnounced(t, recorder, "listening on ")
	visitShop(t, relay)
	if err := stopRecorder(); err != nil {
		t.Fatal(err)
	}
	_ = stopProvider() // it dies of the signal; from here on the dependency is down

	replayShop := func(t *testing.T, build, planted string, flags ...string) (stdout, stderr string, code int) {
		args := append([]string{"reprise", "replay", "shop", "--allow-write", "--allow-sign-in"}, flags...)
		cmd := commandIn(t, root, append(args, "--", build, "-payments", provider)...)
		var messages bytes.Buffer
		cmd.Env = append(cmd.Env, "PLANTED="+planted, "PASSWORD=open-sesame")
		cmd.Stderr = &messages
		out, _ := cmd.Output()
		return string(out), messages.String(), cmd.ProcessState.ExitCode()
	}

	// Do as a new user would: supply the secret that the hint asks for, and then calibrate.
	out, messages, code := replayShop(t, "./shop", "", "--settle", "0")
	if code != 8 || !strings.Contains(messages, `the secret of the user "alice" is lacking`) {
		t.Fatalf("with no password: exit %d\n%s\n%s", code, out, messages)
	}
	withPassword := func(flags ...string) []string { return append(flags, "--secret-env", "PASSWORD") }
	if out, messages, code := replayShop(t, "./shop", "", withPassword("--calibrate", "--settle", "0")...); code != 0 {
		t.Fatalf("the calibration: exit %d\n%s\n%s", code, out, messages)
	}

	for i := range 20 {
		t.Run(fmt.Sprint("unchanged ", i), func(t *testing.T) {
			t.Parallel()
			out, messages, code := replayShop(t, "./shop", "", withPassword("--json", "--settle", "0")...)
			var report replay.Report
			if err := json.Unmarshal([]byte(out), &report); err != nil || code != 0 || !report.Isolated ||
				report.Counts != (outcome.Counts{Passed: 16}) || report.Dependencies.Answered != 4 {
				t.Errorf("exit %d, %v\n%s\n%s", code, err, out, messages)
			}
		})
	}
	t.Run("nothing planted", func(t *testing.T) {
		t.Parallel()
		if out, messages, code := replayShop(t, "./broken", "", withPassword("--settle", "0")...); code != 0 {
			t.Errorf("exit %d\n%s\n%s", code, out, messages)
		}
	})
	for _, r := range shopRegressions {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			settle := "0"
			if strings.Contains(r.bug, "AfterFunc") {
				settle = "2s"
			}
			out, messages, code := replayShop(t, "./broken", r.name, withPassword("--settle", settle)...)
			if code != 6 || !strings.Contains(out+messages, r.caught) {
				t.Errorf("exit %d, want 6 and %q\n%s\n%s", code, r.caught, out, messages)
			}
		})
	}
}
