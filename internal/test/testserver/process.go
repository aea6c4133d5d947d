// Package testserver gives tests and benchmarks real PostgreSQL, Redis and S3 servers on loopback. Start with
// [UsePostgres] and [UseS3], or with [StartScratchPostgres] and [StartRedis] for a database that a test records and
// then stops. Where a server is not installed the test is skipped, or fails under REPRISE_CI=1.
package testserver

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testenv"
)

// ErrNotInstalled means that a server's program was not found.
var ErrNotInstalled = errors.New("not installed")

// Process is a server that was started here, with its data in a temporary directory.
type Process struct {
	dir        string
	command    func() *exec.Cmd
	ready      func(context.Context) error
	stopSignal os.Signal
	leftovers  []string // files that it may leave outside dir

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts the server again after [Process.Stop], on the same ports and data, and waits until it answers.
func (p *Process) Start() error {
	logPath := filepath.Join(p.dir, "server.log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := p.command()
	exited := make(chan struct{})
	cmd.Dir = p.dir
	cmd.Stdout = log
	cmd.Stderr = log
	dieWithParent(cmd, p.stopSignal)
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd = cmd
	p.exited = exited
	go func() {
		_ = cmd.Wait() // its log says more than its status
		close(exited)
	}()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		err = p.ready(ctx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			deadline = time.Time{}
		case <-time.After(50 * time.Millisecond):
		}
	}
	p.Stop()
	text, _ := os.ReadFile(logPath)
	return fmt.Errorf("%s did not start: %w\n%s", cmd.Path, err, text[max(len(text)-4000, 0):])
}

// Stop ends the server as a crash would.
func (p *Process) Stop() {
	if p.cmd != nil {
		if p.cmd.Process.Signal(p.stopSignal) != nil {
			_ = p.cmd.Process.Kill() // it has ended already, or this system has no such signal
		}
		<-p.exited
		p.cmd = nil
	}
}

// Close stops the server and deletes its data.
func (p *Process) Close() error {
	p.Stop()
	for _, path := range p.leftovers {
		_ = os.Remove(path)
	}
	return os.RemoveAll(p.dir)
}

// publicTempDir makes a temporary directory that any user can enter, to reach a socket or a certificate.
func publicTempDir(prefix string) (string, error) {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// FreePorts returns ports from below the range that the system hands out by
// itself, so that nothing takes them before the server does, or while it is stopped.
func FreePorts(n int) (ports []int, err error) {
	for range 100 * n {
		port := 12000 + rand.IntN(18000)
		var l net.Listener
		if l, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			defer l.Close()
			ports = append(ports, port)
			if len(ports) == n {
				return ports, nil
			}
		}
	}
	return nil, err
}

// closeAtEnd closes a launched server when the test ends. If err is not nil, it skips or fails the test instead.
func closeAtEnd[S interface{ Close() error }](t testing.TB, server S, err error) S {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) {
		testenv.Lacks(t, err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

// uniqueName returns a name that is valid for a database and for a bucket.
func uniqueName() string { return fmt.Sprintf("reprisetest%016x", rand.Uint64()) }
