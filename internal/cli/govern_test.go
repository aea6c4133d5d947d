package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestGovernScripts(t *testing.T) {
	t.Setenv(trustedKeysEnv, "")
	runScripts(t, "testdata/govern", scriptCommands{
		// rewrite FROM TO OLD NEW... copies a file with some text changed.
		"rewrite": func(ts *testscript.TestScript, _ bool, args []string) {
			text := ts.ReadFile(args[0])
			changed := strings.NewReplacer(args[2:]...).Replace(text)
			if changed == text {
				ts.Fatalf("%s has no %q", args[0], args[2])
			}
			ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(changed), 0o600))
		},
	})
}
