package cli

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts the real command on PATH as "reprise", for scripts and for other tests.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"reprise": func() { os.Exit(Main()) }})
}

func TestScripts(t *testing.T) { runScripts(t, "testdata/script", nil) }

func TestTapeScripts(t *testing.T) { runScripts(t, "testdata/tape", nil) }

// scriptCommands are commands that scripts can use, by name.
type scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string)

// runScripts runs the scripts in dir. They find the repository at $REPO and can use the extra commands.
func runScripts(t *testing.T, dir string, extra scriptCommands) {
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	cmds := scriptCommands{"exits": exits}
	maps.Copy(cmds, extra)
	testscript.Run(t, testscript.Params{
		Dir:  dir,
		Cmds: cmds,
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", repo)
			// The race detector would otherwise wait a second as each command exits.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

// exits is "exits CODE PROGRAM ARGS...": exec, for a command that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		status, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = status.ExitCode()
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}
