package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/cgrouptest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

// storeService keeps one connection to PostgreSQL and one to Redis. Its arguments are their URLs, its port, and the
// name of a change to make.
const storeService = `
import http.server, sys, psycopg2, redis
db, cache = psycopg2.connect(sys.argv[1]), redis.from_url(sys.argv[2])
cache.ping()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        item = int(self.path.split("/")[2])
        with db, db.cursor() as cursor:
            cursor.execute("SELECT name FROM items WHERE id = %s", [item])
            name = cursor.fetchone()[0]
            if sys.argv[4] != "drop-write":
                cursor.execute("UPDATE items SET views = views + 1 WHERE id = %s", [item])
        body = ("%s %d" % (name, cache.incr("views:%d" % item))).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
    def log_message(self, *args): pass
server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[3])), Handler)
print("ready", flush=True)
server.serve_forever()
`

// store is the service and its servers.
type store struct {
	t        *testing.T
	postgres *testserver.ScratchPostgres
	redis    *testserver.Redis
	location string // of PostgreSQL
	port     int
}

func newStore(t *testing.T, withTLS bool) *store {
	t.Helper()
	if exec.Command("/usr/bin/python3", "-c", "import psycopg2, redis").Run() != nil {
		testenv.Lacks(t, "install python3-psycopg2 and python3-redis")
	}
	s := &store{
		t:        t,
		postgres: testserver.StartScratchPostgres(t, testserver.PostgresOptions{TLS: withTLS}),
		redis:    testserver.StartRedis(t, testserver.RedisOptions{Password: packetSecret}),
	}
	s.location = strings.Replace(s.postgres.URL, "sslmode=disable", "sslmode=prefer", 1)
	const schema = `CREATE TABLE items (id int, name text, views int);
		INSERT INTO items VALUES (1, 'cup', 0), (2, 'jug', 0)`
	ports, err := testserver.FreePorts(1)
	if err := errors.Join(err, testserver.Exec(t.Context(), s.postgres.URL, schema)); err != nil {
		t.Fatal(err)
	}
	s.port = ports[0]
	return s
}

func (s *store) command(change string) []string {
	return []string{"/usr/bin/python3", "-c", storeService, s.location, s.redis.URL + "/1", fmt.Sprint(s.port), change}
}

func (s *store) start() (stop func()) {
	s.t.Helper()
	args := s.command("")
	cmd := exec.CommandContext(s.t.Context(), args[0], args[1:]...)
	out, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		s.t.Fatal(err)
	}
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		s.t.Fatal(err)
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

func (s *store) redisPort() string {
	_, port, _ := strings.Cut(s.redis.Addr, ":")
	return port
}

func (s *store) visit() {
	for _, item := range []int{1, 2, 1} {
		sendWithSecret(s.t, newClient(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/items/%d", s.port, item), "")
	}
}

// capture imports what tcpdump sees of the three ports while run runs, and returns what import printed.
func (s *store) capture(d packetDir, run func()) string {
	s.t.Helper()
	filter := fmt.Sprintf("tcp port %d or tcp port %d or tcp port %s", s.port, s.postgres.Port, s.redisPort())
	cmd := d.command("import", "-")
	cmd.Stdin = bytes.NewReader(tcpdumpWith(s.t, filter, "0", s.redis.Addr, run))
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

// replay replays the latest recording with both servers stopped.
func (s *store) replay(d packetDir, want outcome.ExitCode, change string) string {
	s.t.Helper()
	s.postgres.Stop()
	s.redis.Stop()
	return d.run(want, append([]string{"replay", "latest", "--"}, s.command(change)...)...)
}

func wantMatches(t *testing.T, got string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("no %q in:\n%s", pattern, got)
		}
	}
}

// checkWhole checks a recording that has all of a visit.
func (s *store) checkWhole(d packetDir) {
	s.t.Helper()
	d.expectNoSecret()
	wantMatches(s.t, d.run(outcome.ExitOK, "inspect", "latest", "--operations"),
		`3 inbound and 0 outbound operations, and \d+ statements: \d+ complete\n`,
		`GET /items/2 .*\n.* postgres SELECT name FROM items WHERE id = \? +\(1 row, .* ms, transaction \d\.2\)\n`+
			`.* postgres UPDATE items .*\n.* postgres COMMIT .*\n.* redis INCRBY views:`,
		`GET /items/\{id\} +3 +3 +200`,
		`statements, to postgres://`+s.postgres.Addr,
		`statements, to redis://`+s.redis.Addr)
	wantMatches(s.t, s.replay(d, outcome.ExitOK, ""), "3 passed")
	wantMatches(s.t, s.replay(d, outcome.ExitVerifyFailed, "drop-write"), "UPDATE items")
}

func TestStatementsThatTcpdumpCapturedAreAnswered(t *testing.T) {
	t.Parallel()
	s := newStore(t, false)
	d := newPacketDir(t)
	out := s.capture(d, func() {
		defer s.start()()
		s.visit()
	})
	if strings.Contains(out, "connection") {
		t.Errorf("a whole capture got a warning:\n%s", out)
	}
	s.checkWhole(d)
	wantMatches(t, d.run(outcome.ExitOK, "list"), `IN +OUT +STATEMENTS`)
	wantMatches(t, d.run(outcome.ExitUsage, "mock", "latest", "--listen", "127.0.0.1:0", "--service", s.redis.Addr),
		"a mock answers only HTTP")

	// A HAR file has the requests, and a replay of it does not pass for a replay of the recording.
	file := filepath.Join(d.dir, "store.har")
	wantMatches(t, d.run(outcome.ExitOK, "export", "latest", "--output", file), `leaves out \d+ statements`)
	d.run(outcome.ExitOK, "import", file)
	d.expect(map[string]int{"in GET 200 complete": 3, "out  0 unsupported": 2, "out  0 ambiguous-loss": 1})
	if err := errors.Join(s.postgres.Start(), s.redis.Start()); err != nil {
		t.Fatal(err)
	}
	replay := []string{"replay", "latest"}
	replay = append(replay, "--forward", fmt.Sprint(s.postgres.Port, "=", s.postgres.Addr))
	replay = append(replay, "--forward", s.redisPort()+"="+s.redis.Addr, "--")
	replay = append(replay, s.command("drop-write")...)
	wantMatches(t, d.run(outcome.ExitInconclusive, replay...), `left out \d+ statements`)
}

func TestStatementsThatTheKernelCapturedAreAnswered(t *testing.T) {
	t.Parallel()
	cgrouptest.New(t) // shows that one can be made
	s := newStore(t, false)
	d := newPacketDir(t)
	r := startKernelRecorder(d, append([]string{"--capture", "ebpf", "--"}, s.command("")...)...)
	s.visit()
	r.end(t, os.Interrupt, outcome.ExitOK)
	s.checkWhole(d)
}

func TestACaptureThatMissedThePoolsStartSaysSo(t *testing.T) {
	t.Parallel()
	s := newStore(t, false)
	d := newPacketDir(t)
	stop := s.start()
	out := s.capture(d, func() {
		s.visit()
		stop()
	})
	wantMatches(t, out, "3 inbound and 0 outbound", "missed the start of 2 database connections", "restart the service")
	// Redis's database was chosen before the capture began, so the copy's commands match none. That is no failure.
	wantMatches(t, s.replay(d, outcome.ExitInconclusive, ""),
		"missed the start", "lacks a part of what the service sent")
}

func TestACaptureOfAnEncryptedDatabaseSaysSo(t *testing.T) {
	t.Parallel()
	s := newStore(t, true)
	d := newPacketDir(t)
	out := s.capture(d, func() {
		defer s.start()()
		s.visit()
	})
	wantMatches(t, out, "3 inbound and 0 outbound", "1 unsupported",
		"1 database connection used TLS", "sslmode=disable")
	wantMatches(t, d.run(outcome.ExitOK, "inspect", "latest"),
		`\(no statement\) +\[unsupported: the connection is TLS\]`)
}
