package testserver

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

// BehindPgBouncer starts a PgBouncer in front of the server at location, and returns the URL that goes through it.
// It has the default configuration plus settings, which are lines such as "pool_mode = transaction".
func BehindPgBouncer(t testing.TB, location string, settings ...string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = testenv.Need(t, "/usr/sbin/pgbouncer") // Debian's, which is not on an ordinary user's path
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	u, err := url.Parse(location)
	check(err)
	ports, err := FreePorts(1)
	check(err)
	p := &Process{stopSignal: syscall.SIGKILL}
	p.dir, err = os.MkdirTemp("", "reprise-pgbouncer")
	closeAtEnd(t, p, err)
	asUser, err := notAsRoot(p.dir)
	check(err)

	password, _ := u.User.Password()
	check(os.WriteFile(filepath.Join(p.dir, "users"), fmt.Appendf(nil, "%q %q\n", u.User.Username(), password), 0o644))
	config := append([]string{
		"[databases]", fmt.Sprintf("* = host=%s port=%s", u.Hostname(), u.Port()),
		"[pgbouncer]", "listen_addr = 127.0.0.1", fmt.Sprint("listen_port = ", ports[0]), "unix_socket_dir =",
		"auth_file = users",
	}, settings...)
	check(os.WriteFile(filepath.Join(p.dir, "pgbouncer.ini"), []byte(strings.Join(config, "\n")+"\n"), 0o644))

	u.Host = fmt.Sprint("127.0.0.1:", ports[0])
	p.command = func() *exec.Cmd { return asUser(exec.Command(program, "pgbouncer.ini")) }
	p.ready = func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", u.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	check(p.Start())
	return u.String()
}
