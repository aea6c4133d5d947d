package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// PostgresPassword is the superuser's password on the servers that are started here.
const PostgresPassword = "open-sesame-4711"

const initdbArgs = "--no-sync --encoding=UTF8 --locale=C --username=reprise --auth=scram-sha-256 --pwfile=password"

// Postgres is a PostgreSQL server.
type Postgres struct {
	*Process        // nil unless it was started here
	URL      string // of a database, for a user who may create others
}

// UsePostgres returns the server at the URL in $REPRISE_TEST_POSTGRES, or else starts one for this test.
func UsePostgres(t testing.TB) *Postgres {
	t.Helper()
	if location := os.Getenv("REPRISE_TEST_POSTGRES"); location != "" {
		return &Postgres{URL: location}
	}
	return StartPostgres(t)
}

// StartPostgres starts a server for this test alone, which may then stop and start it.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	server, err := LaunchPostgres()
	return closeAtEnd(t, server, err)
}

// LaunchPostgres starts a server with the default settings for durability. The caller must close it.
func LaunchPostgres() (*Postgres, error) {
	return launchPostgres("initdb", strings.Fields(initdbArgs)...)
}

// launchPostgres starts a server on the data directory that one of PostgreSQL's programs makes.
func launchPostgres(program string, args ...string) (_ *Postgres, err error) {
	bin, err := postgresPrograms()
	if err != nil {
		return nil, err
	}
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	p := &Process{stopSignal: syscall.SIGQUIT}
	if p.dir, err = os.MkdirTemp("", "reprise-postgres"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	asUser, err := createCluster(p.dir, filepath.Join(bin, program), append(args, "-D", "data"))
	if err != nil {
		return nil, err
	}
	location := fmt.Sprintf("postgres://reprise:%s@127.0.0.1:%d/postgres?sslmode=disable", PostgresPassword, ports[0])
	server := &Postgres{Process: p, URL: location}
	p.command = func() *exec.Cmd {
		return asUser(exec.Command(filepath.Join(bin, "postgres"), "-D", "data", "-p", fmt.Sprint(ports[0]),
			"-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories="))
	}
	p.ready = func(ctx context.Context) error { return Exec(ctx, server.URL, "SELECT") }
	return server, p.Start()
}

// createCluster runs the program that makes a data directory in dir. It returns what [notAsRoot] does.
func createCluster(dir, program string, args []string) (func(*exec.Cmd) *exec.Cmd, error) {
	asUser, err := notAsRoot(dir)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "password"), []byte(PostgresPassword), 0o644); err != nil {
		return nil, err
	}
	create := asUser(exec.Command(program, args...))
	create.Dir = dir
	if out, err := create.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return asUser, nil
}

// StartStandby starts a streaming standby of a server that was started here, and makes it synchronous.
// The standby has no standby of its own to wait for once it is promoted.
func (p *Postgres) StartStandby(t testing.TB) *Postgres {
	t.Helper()
	standby, err := launchPostgres("pg_basebackup", "--dbname="+p.URL, "--write-recovery-conf",
		"--checkpoint=fast", "--no-sync")
	closeAtEnd(t, standby, err)
	for _, sql := range []string{`ALTER SYSTEM SET synchronous_standby_names = '*'`, `SELECT pg_reload_conf()`} {
		if err := Exec(t.Context(), p.URL, sql); err != nil {
			t.Fatal(err)
		}
	}
	Await(t, p.URL, `SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')`)
	return standby
}

// Await repeats a query until it gives true.
func Await(t testing.TB, location, query string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		var holds bool
		if err := conn.QueryRow(t.Context(), query).Scan(&holds); err != nil {
			t.Fatal(err)
		} else if holds {
			return
		}
	}
	t.Fatal("never came true: " + query)
}

// postgresPrograms also looks where Debian keeps them, which is not on the path.
func postgresPrograms() (dir string, err error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(paths) > 0 {
		return filepath.Dir(paths[len(paths)-1]), nil
	}
	return "", fmt.Errorf("PostgreSQL is %w: install it (Debian: postgresql) with initdb on the path", ErrNotInstalled)
}

// Exec runs SQL on a connection of its own.
func Exec(ctx context.Context, location, sql string) error {
	conn, err := pgx.Connect(ctx, location)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}

// NewDatabase returns the URL of a new, empty database. The URL has a query, so "&log=NAME" can be added.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := uniqueName()
	u, err := url.Parse(p.URL)
	if err != nil {
		t.Fatal("REPRISE_TEST_POSTGRES is not a URL")
	}
	if err := Exec(t.Context(), p.URL, "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	if p.Process == nil {
		t.Cleanup(func() {
			if err := Exec(context.Background(), p.URL, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
				t.Error(err)
			}
		})
	}
	query := u.Query()
	query.Set("application_name", "reprise-test")
	u.Path = "/" + name
	u.RawQuery = query.Encode()
	return u.String()
}
