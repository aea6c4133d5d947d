package testserver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// PostgresOptions says how a scratch server differs from the default one.
type PostgresOptions struct {
	TLS      bool     // offer TLS, on the same port
	Settings []string // such as "max_connections=200"
}

// ScratchPostgres is a PostgreSQL server that starts quickly and never syncs. Its superuser is "reprise", who signs in
// by SCRAM with [PostgresPassword], on the Unix socket too. Its URL has sslmode=disable.
type ScratchPostgres struct {
	Postgres
	Port      int
	Addr      string // 127.0.0.1:Port
	SocketDir string // what libpq takes as a host; any user may enter it
	Socket    string // SocketDir/.s.PGSQL.Port
	CAFile    string // with PostgresOptions.TLS, the authority of a certificate for localhost and 127.0.0.1
}

// StartScratchPostgres starts a server for this test alone, which may then stop and start it.
func StartScratchPostgres(t testing.TB, options PostgresOptions) *ScratchPostgres {
	t.Helper()
	server, err := LaunchScratchPostgres(options)
	return closeAtEnd(t, server, err)
}

// LaunchScratchPostgres starts a server. The caller must close it.
func LaunchScratchPostgres(options PostgresOptions) (_ *ScratchPostgres, err error) {
	bin, err := postgresPrograms()
	if err != nil {
		return nil, err
	}
	template, err := clusterTemplate()
	if err != nil {
		return nil, err
	}
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	p := &Process{stopSignal: syscall.SIGQUIT}
	if p.dir, err = publicTempDir("reprise-postgres"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	s := &ScratchPostgres{Port: ports[0], Addr: fmt.Sprint("127.0.0.1:", ports[0]), SocketDir: p.dir}
	s.Process = p
	s.URL = fmt.Sprintf("postgres://reprise:%s@%s/postgres?sslmode=disable", PostgresPassword, s.Addr)
	s.Socket = filepath.Join(p.dir, fmt.Sprint(".s.PGSQL.", s.Port))

	settings := []string{
		fmt.Sprint("port=", s.Port), "listen_addresses=127.0.0.1", "unix_socket_directories=" + p.dir,
		"fsync=off", "full_page_writes=off", "shared_buffers=16MB",
	}
	if options.TLS {
		if s.CAFile, err = writeCertificates(p.dir); err != nil {
			return nil, err
		}
		settings = append(settings, "ssl=on", "ssl_cert_file=../server.crt", "ssl_key_file=../server.key")
	}
	args := []string{"-D", "data"}
	for _, setting := range append(settings, options.Settings...) {
		args = append(args, "-c", setting)
	}
	if err := copyCluster(filepath.Join(p.dir, "data"), template); err != nil {
		return nil, err
	}
	asUser, err := notAsRoot(p.dir)
	if err != nil {
		return nil, err
	}
	p.command = func() *exec.Cmd { return asUser(exec.Command(filepath.Join(bin, "postgres"), args...)) }
	p.ready = func(ctx context.Context) error { return Exec(ctx, s.URL, "SELECT") }
	return s, p.Start()
}

// cacheDir is read before any test can change the environment.
var cacheDir, cacheDirErr = os.UserCacheDir()

// clusterTemplate returns a data directory on which no server has run. initdb takes seconds and a copy does not, so
// it is kept in the user's cache, for each build of PostgreSQL.
var clusterTemplate = sync.OnceValues(func() (string, error) {
	bin, err := postgresPrograms()
	if err := errors.Join(err, cacheDirErr); err != nil {
		return "", err
	}
	initdb := filepath.Join(bin, "initdb")
	info, err := os.Stat(initdb)
	if err != nil {
		return "", err
	}
	args := append(strings.Fields(initdbArgs), "--wal-segsize=1", "-D", "data")
	version := sha256.Sum256(fmt.Append(nil, initdb, info.ModTime().Unix(), args, PostgresPassword))
	template := filepath.Join(cacheDir, "reprise-tests", fmt.Sprintf("postgres-%x", version[:8]))
	if _, err := os.Stat(template); !errors.Is(err, fs.ErrNotExist) {
		return template, err
	}

	// initdb may run as a user who cannot enter the cache.
	work, err := os.MkdirTemp("", "reprise-postgres")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if _, err := createCluster(work, initdb, args); err != nil {
		return "", err
	}
	staging := template + "-" + uniqueName()
	defer func() { _ = os.RemoveAll(staging) }()
	if err := copyCluster(staging, filepath.Join(work, "data")); err != nil {
		return "", err
	}
	if err := os.Rename(staging, template); !errors.Is(err, fs.ErrExist) { // another process may have been quicker
		return template, err
	}
	return template, nil
})

func copyCluster(to, from string) error {
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	return os.Chmod(to, 0o700) // the server refuses anything wider
}
