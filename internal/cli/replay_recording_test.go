package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestReplayRecordingScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/replay_recording", scriptCommands{"serve-files": serveFiles})
}

// serveFiles is "serve-files DIR": a loopback server at $TARGET that answers with the files in DIR, and
// keeps the number of connections that it has had in the file "connections".
func serveFiles(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	counter := ts.MkAbs("connections")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body, err := os.ReadFile(filepath.Join(dir, filepath.Base(r.URL.Path)))
		if err != nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(body)
	}))
	var connections atomic.Int64
	note := func(n int64) { _ = os.WriteFile(counter, fmt.Appendln(nil, n), 0o600) }
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			note(connections.Add(1))
		}
	}
	note(0)
	server.Start()
	ts.Defer(server.Close)
	ts.Setenv("TARGET", server.URL)
	ts.Setenv("TARGET_PORT", strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port))
}
