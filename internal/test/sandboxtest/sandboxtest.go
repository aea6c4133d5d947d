// Package sandboxtest is for tests that run an isolated copy.
package sandboxtest

import (
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// Need skips or fails the test, as testenv.Lacks does, unless this machine can isolate a copy.
func Need(t testing.TB) {
	t.Helper()
	box, err := sandbox.New(sandbox.Options{Isolate: true})
	if err != nil {
		testenv.Lacks(t, "allow unprivileged user namespaces to run this test: "+err.Error())
	}
	box.Stop(0)
}

// WithClock returns a sandbox, not isolated, whose clock can be moved. It skips or fails the test if there is none.
func WithClock(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.New(sandbox.Options{MoveClock: true})
	if err == nil {
		t.Cleanup(func() { box.Stop(0) })
		err = box.ClockErr()
	}
	if err != nil {
		testenv.Lacks(t, "allow seccomp and ptrace to run this test: "+err.Error())
	}
	return box
}
