package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// BehindPgBouncer starts a PgBouncer in front of the server at location, and returns the URL that goes through it.
// It has the default configuration plus settings, which are lines such as "pool_mode = transaction".
func BehindPgBouncer(t testing.TB, location string, settings ...string) string {
	t.Helper()
	pooler, err := LaunchPgBouncer(location, settings...)
	return closeAtEnd(t, pooler, err).URL
}

// PgBouncer is a running PgBouncer.
type PgBouncer struct {
	*Process
	URL string // the server's, with the pooler's address
}

// LaunchPgBouncer is [BehindPgBouncer] without a test. The caller must close the result.
func LaunchPgBouncer(location string, settings ...string) (_ *PgBouncer, err error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer") // Debian's, which is not on an ordinary user's path
	}
	if err != nil {
		return nil, fmt.Errorf("pgbouncer is %w: install it (Debian: pgbouncer)", ErrNotInstalled)
	}
	u, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	p := &Process{stopSignal: syscall.SIGKILL}
	if p.dir, err = os.MkdirTemp("", "reprise-pgbouncer"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	asUser, err := notAsRoot(p.dir)
	if err != nil {
		return nil, err
	}

	password, _ := u.User.Password()
	config := append([]string{
		"[databases]", fmt.Sprintf("* = host=%s port=%s", u.Hostname(), u.Port()),
		"[pgbouncer]", "listen_addr = 127.0.0.1", fmt.Sprint("listen_port = ", ports[0]), "unix_socket_dir =",
		"auth_file = users",
	}, settings...)
	err = errors.Join(
		os.WriteFile(filepath.Join(p.dir, "users"), fmt.Appendf(nil, "%q %q\n", u.User.Username(), password), 0o644),
		os.WriteFile(filepath.Join(p.dir, "pgbouncer.ini"), []byte(strings.Join(config, "\n")+"\n"), 0o644),
	)
	if err != nil {
		return nil, err
	}

	u.Host = fmt.Sprint("127.0.0.1:", ports[0])
	p.command = func() *exec.Cmd { return asUser(exec.Command(program, "pgbouncer.ini")) }
	p.ready = func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", u.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return &PgBouncer{Process: p, URL: u.String()}, p.Start()
}
