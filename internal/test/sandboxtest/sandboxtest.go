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
