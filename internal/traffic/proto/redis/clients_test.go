package redis

import (
	"crypto/tls"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

const serverPassword = "made-up-password"

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Env = append(cmd.Environ(), "REDIS_PASSWORD="+serverPassword, "REDISCLI_AUTH="+serverPassword)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// A client returns the command that uses the server at an address, through so many connections.
type client func(addr, connections string) *exec.Cmd

// recordAndAnswer records a client, and requires the same output from it with the server stopped.
func recordAndAnswer(t *testing.T, run client, lastWords string) {
	server := testserver.StartRedis(t, testserver.RedisOptions{Password: serverPassword})
	addr, finish := relayTo(t, server.Addr)
	want := output(t, run(addr, "2"))
	ops := finish()
	server.Stop()
	if !strings.Contains(want, lastWords) {
		t.Fatalf("the client did not print %q:\n%s", lastWords, want)
	}
	for _, op := range ops {
		text := storedForm(exchangeOf(op))
		if op.State != recording.Complete || strings.Contains(text, serverPassword) {
			t.Errorf("%s (%s): %s", op.State, op.Reason, text)
		}
	}
	b := newBook(t, ops)
	addr, stop := respondWith(t, b, nil)
	if got := output(t, run(addr, "5")); got != want {
		t.Errorf("with answers the client printed\n%s\nand with the server\n%s", got, want)
	}
	stop()
	b.check(t)
}

func TestGoRedis(t *testing.T) {
	program := filepath.Join(t.TempDir(), "goredis")
	output(t, exec.Command(testenv.Need(t, "go"), "build", "-C", "testdata/goredis", "-buildvcs=false", "-o", program))
	for _, version := range []string{"2", "3"} {
		t.Run("RESP"+version, func(t *testing.T) {
			recordAndAnswer(t, func(addr, connections string) *exec.Cmd {
				return exec.Command(program, addr, connections, version)
			}, "Message<news: hello>")
		})
	}
}

func TestNodeRedis(t *testing.T) {
	for _, version := range []string{"2", "3"} {
		t.Run("RESP"+version, func(t *testing.T) {
			recordAndAnswer(t, func(addr, connections string) *exec.Cmd {
				cmd := exec.Command(testenv.Need(t, "node"), "testdata/client.js", addr, connections, version)
				cmd.Env = append(os.Environ(), "NODE_PATH="+testenv.Installed(t, "express/node_modules"))
				return cmd
			}, `[1,"hello"]`)
		})
	}
}

func TestRedisPy(t *testing.T) {
	testenv.NeedFile(t, "/usr/lib/python3/dist-packages/redis", "install python3-redis")
	recordAndAnswer(t, func(addr, connections string) *exec.Cmd {
		return exec.Command("/usr/bin/python3", "testdata/client.py", addr, connections)
	}, "b'hello'")
}

func redisCLI(t *testing.T, addr string, args ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(addr)
	return exec.Command(testenv.Need(t, "redis-cli"), append([]string{"-h", host, "-p", port}, args...)...)
}

func TestRedisCLI(t *testing.T) {
	recordAndAnswer(t, func(addr, _ string) *exec.Cmd {
		cmd := redisCLI(t, addr, "-3", "--no-raw")
		cmd.Stdin = strings.NewReader("HSET h a 1\nMULTI\nHGETALL h\nINCR h\nEXEC\nCLIENT ID\nECHO done\n")
		return cmd
	}, "done")
}

func TestAnswersOverTLS(t *testing.T) {
	withCertificate := httptest.NewTLSServer(nil)
	withCertificate.Close()
	b := newBook(t, decode(wire("GET a"), "$5\r\nhello\r\n"))
	addr, stop := respondWith(t, b, &tls.Config{Certificates: withCertificate.TLS.Certificates})
	if got := output(t, redisCLI(t, addr, "--tls", "--insecure", "GET", "a")); got != "hello\n" {
		t.Errorf("got %q", got)
	}
	stop()
	b.check(t)
}
