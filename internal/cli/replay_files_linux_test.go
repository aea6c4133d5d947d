package cli

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise/reprise/internal/test/sandboxtest"
	"github.com/reprise/reprise/internal/test/testenv"
)

func TestFileScripts(t *testing.T) {
	t.Parallel()
	sandboxtest.Need(t)
	testenv.Need(t, "python3")
	runScripts(t, "testdata/files", scriptCommands{
		// "record-posts FLAGS... -- COMMAND..." records two POST requests, and prints what reprise said.
		"record-posts": func(ts *testscript.TestScript, _ bool, args []string) {
			cmd := commandIn(t, ts.MkAbs("."), append([]string{"reprise", "record"}, args...)...)
			cmd.Env = append(cmd.Env, "REPRISE_KEY="+ts.Getenv("REPRISE_KEY"))
			cmd.Stdout = ts.Stdout()
			url, stop := startAnnounced(t, cmd, "listening on ")
			for range 2 {
				resp, err := http.Post(url, "text/plain", strings.NewReader("a note"))
				ts.Check(err)
				_, err = io.Copy(io.Discard, resp.Body)
				ts.Check(errors.Join(err, resp.Body.Close()))
			}
			ts.Check(stop())
		},
		// "each-file DIR TEXT" replaces the content of every file in a directory.
		"each-file": func(ts *testscript.TestScript, _ bool, args []string) {
			paths, err := filepath.Glob(ts.MkAbs(args[0]) + "/*")
			ts.Check(err)
			for _, path := range paths {
				ts.Check(os.WriteFile(path, []byte(args[1]), 0o600))
			}
		},
	})
}
