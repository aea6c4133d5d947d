package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestRecordScripts(t *testing.T) {
	runScripts(t, "testdata/record", map[string]func(*testscript.TestScript, bool, []string){
		"replace": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(ts.ReadFile(args[0]), args[1], args[2])), 0o600))
		},
	})
}
