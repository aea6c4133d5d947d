package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestRecordScripts(t *testing.T) {
	runScripts(t, "testdata/record", scriptCommands{
		// replace FILE OLD NEW changes every OLD in a file.
		"replace": func(ts *testscript.TestScript, _ bool, args []string) {
			changed := strings.ReplaceAll(ts.ReadFile(args[0]), args[1], args[2])
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(changed), 0o600))
		},
	})
}
