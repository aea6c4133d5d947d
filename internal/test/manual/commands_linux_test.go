package manual

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise/reprise/internal/cli"
	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/test/sandboxtest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"reprise": func() { os.Exit(cli.Main()) },
		"my-app":  func() { log.Fatal(http.ListenAndServe("127.0.0.1:0", http.HandlerFunc(myApp))) },
	})
}

// myApp is the service that the pages record.
func myApp(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintln(w, `{"created_at":"2026-01-02T03:04:05Z","tags":["new","gift"],"total":1250}`)
}

// Each page is followed from top to bottom, in a directory that holds the pricing example and
// whatever testdata/PAGE.sh adds. Only addresses are changed. A command must exit 0, or as its comment says.
func TestThePagesCommandsRun(t *testing.T) {
	for _, p := range pages(t) {
		if steps := p.steps(); len(steps) > 0 {
			t.Run(p.name(), func(t *testing.T) {
				t.Parallel()
				r := newReader(t, p, steps)
				for _, s := range steps {
					r.follow(s)
				}
			})
		}
	}
}

// A reader follows one page.
type reader struct {
	*testing.T
	dir       string
	env       []string
	exports   string            // the page's export lines so far
	addresses map[string]string // maps an address on the page to the one that the test uses
}

func newReader(t *testing.T, p page, steps []step) *reader {
	testenv.Need(t, "sh")
	r := &reader{
		T:         t,
		dir:       t.TempDir(),
		addresses: map[string]string{"go run ./cmd/reprise": "reprise", "/backup/": "backup-"},
	}
	root, err := filepath.Abs(repo)
	r.must(err)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "REPRISE_") {
			r.env = append(r.env, variable)
		}
	}
	r.env = append(r.env, "REPO="+root, "GORACE=atexit_sleep_ms=0")
	r.must(os.CopyFS(r.dir, os.DirFS(repo+"/examples/pricing")))

	setup, _ := os.ReadFile(filepath.Join("testdata", p.name()+".sh"))
	r.provide(fmt.Sprint(steps) + string(setup))
	common, err := os.ReadFile("testdata/common.sh")
	r.must(err)
	if out, err := r.shell("set -e\n" + string(common) + string(setup)).CombinedOutput(); err != nil {
		t.Fatalf("setting up the page: %v\n%s", err, out)
	}
	variables, _ := os.ReadFile(filepath.Join(r.dir, "variables"))
	r.env = append(r.env, strings.Fields(string(variables))...)
	return r
}

// provide starts the servers, and makes the files, that some commands name.
func (r *reader) provide(commands string) {
	if strings.Contains(commands, "curl ") {
		testenv.Need(r, "curl")
	}
	if strings.Contains(commands, "my-app") {
		sandboxtest.Need(r)
		r.must(os.Symlink(testenv.Need(r, "my-app"), filepath.Join(r.dir, "my-app")))
		running := httptest.NewServer(http.HandlerFunc(myApp))
		r.Cleanup(running.Close)
		r.addresses["http://127.0.0.1:8080"] = running.URL
	}
	if strings.Contains(commands, "traffic.pcap") {
		var c packettest.Capture
		c.Dial("10.0.0.1:40000", "10.0.0.2:8080", 1, 2).
			Exchange("GET / HTTP/1.1\r\nHost: shop\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n")
		r.write("traffic.pcap", packettest.Medium{Link: packet.Cooked2}.Pcap(c.Packets, 1<<16))
	}
	if strings.Contains(commands, "cert.pem") {
		donor := httptest.NewTLSServer(nil)
		defer donor.Close()
		key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
		r.must(err)
		r.write("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
		r.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	}
	for _, database := range regexp.MustCompile(`postgres://reprise@db/\w+`).FindAllString(commands, -1) {
		if r.addresses[database] == "" {
			location := testserver.UsePostgres(r).NewDatabase(r)
			r.addresses[database] = "'" + location + "'"
			r.addresses[database+"?"] = location + "&"
		}
	}
	var s3 *testserver.S3
	for _, prefix := range regexp.MustCompile(`s3://acme/[\w-]+`).FindAllString(commands, -1) {
		if s3 == nil {
			s3 = testserver.UseS3(r)
			r.env = append(r.env, s3.Env()...)
		}
		r.addresses[prefix] = "'" + s3.NewPrefix() + "'"
	}
}

func (r *reader) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *reader) write(name string, data []byte) {
	r.must(os.WriteFile(filepath.Join(r.dir, name), data, 0o600))
}

var address = regexp.MustCompile(
	`postgres://reprise@db/\w+\??|s3://acme/[\w-]+|https?://127\.0\.0\.1:\d+|go run \./cmd/reprise|/backup/`)

func (r *reader) shell(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", r.exports+address.ReplaceAllStringFunc(script, func(written string) string {
		here, ok := r.addresses[written]
		if !ok {
			r.Fatalf("the test has no replacement for %s", written)
		}
		return here
	}))
	cmd.Dir = r.dir
	cmd.Env = r.env
	return cmd
}

var (
	staysRunning = regexp.MustCompile(`^reprise (serve|record|mock|ui|worker)\b`)
	listenFlag   = regexp.MustCompile(` --listen \S+`)
	// A page writes NAME=... where its reader supplies the value.
	placeholder = regexp.MustCompile(` \w+=\.\.\.`)
)

func (r *reader) follow(s step) {
	switch {
	case s.diff != "":
		r.edit("pricing.dvl", s.diff)
	case strings.HasPrefix(s.command, "export "):
		r.exports += placeholder.ReplaceAllString(s.command, " HOME") + "\n"
	case staysRunning.MatchString(s.command):
		r.start(s.command)
	default:
		cmd := r.shell(s.command)
		out, _ := cmd.CombinedOutput()
		code := cmd.ProcessState.ExitCode()
		if code != s.exit || s.prints != nil && !s.prints.Match(out) {
			r.Fatalf("$ %s\nexits %d with\n%s\nbut the page has exit %d and\n%v", s.command, code, out, s.exit, s.prints)
		}
	}
}

func (r *reader) edit(name, diff string) {
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	r.must(err)
	for _, edit := range regexp.MustCompile(`(?m)^-(.*)\n\+(.*)$`).FindAllStringSubmatch(diff, -1) {
		if bytes.Count(text, []byte(edit[1])) != 1 {
			r.Fatalf("%s does not have %q once", name, edit[1])
		}
		text = bytes.Replace(text, []byte(edit[1]), []byte(edit[2]), 1)
	}
	r.write(name, text)
}

// start leaves a command running until the page ends, when it must stop cleanly.
// A recorder is sent one request and then stopped at once.
func (r *reader) start(command string) {
	kind := strings.Fields(command)[1]
	script := listenFlag.ReplaceAllString(command, "")
	if kind != "worker" {
		script = staysRunning.ReplaceAllString(script, "$0 --listen 127.0.0.1:0")
	}
	output, err := os.Create(filepath.Join(r.TempDir(), "output"))
	r.must(err)
	defer output.Close()
	printed := func() string {
		text, _ := os.ReadFile(output.Name())
		return string(text)
	}
	cmd := r.shell("exec " + script)
	cmd.Stdout = output
	cmd.Stderr = output
	r.must(cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	stop := func() {
		if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), <-ended); err != nil {
			r.Errorf("$ %s\nends with %v:\n%s", command, err, printed())
		}
	}

	var ready []string
	for ; ready == nil; time.Sleep(10 * time.Millisecond) {
		if len(ended) > 0 {
			r.Fatalf("$ %s\ndoes not start:\n%s", command, printed())
		}
		ready = regexp.MustCompile(`listening on \w+://([\d.:]+)\S*\s|"msg":"working"`).FindStringSubmatch(printed())
	}
	switch kind {
	case "record":
		defer stop()
		r.visit(ready[1])
		return
	case "serve":
		r.addresses["http://127.0.0.1:8484"] = "http://" + ready[1]
	}
	r.Cleanup(stop)
}

func (r *reader) visit(host string) {
	conn, err := net.Dial("tcp", host)
	r.must(err)
	defer conn.Close()
	fmt.Fprint(conn, "GET /cart HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer a-test-password\r\n"+
		"Connection: close\r\n\r\n")
	_, err = new(bytes.Buffer).ReadFrom(conn)
	r.must(err)
}
