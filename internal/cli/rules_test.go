package cli

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestRuleScripts(t *testing.T) {
	runScripts(t, "testdata/rules", scriptCommands{
		// substitute FILE OLD NEW changes the last OLD in a file.
		"substitute": func(ts *testscript.TestScript, _ bool, args []string) {
			text := ts.ReadFile(args[0])
			at := strings.LastIndex(text, args[1])
			if at < 0 {
				ts.Fatalf("%s has no %q", args[0], args[1])
			}
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text[:at]+args[2]+text[at+len(args[1]):]), 0o600))
		},
		// shorten FILE cuts off the second half of the last line, or with "line" all of it.
		"shorten": func(ts *testscript.TestScript, _ bool, args []string) {
			text := strings.TrimSuffix(ts.ReadFile(args[0]), "\n")
			keep := strings.LastIndex(text, "\n") + 1
			if len(args) == 1 {
				keep += (len(text) - keep) / 2
			}
			ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(keep)))
		},
		// head NAME keeps the latest hash that audit-verify has just printed.
		"head": func(ts *testscript.TestScript, _ bool, args []string) {
			_, hash, _ := strings.Cut(ts.ReadFile("stdout"), "latest hash: ")
			ts.Setenv(args[0], hash[:64])
		},
		// attachment NAME DIR TEXT finds the loose attachment that holds some text.
		"attachment": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(filepath.WalkDir(ts.MkAbs(args[1]), func(path string, _ os.DirEntry, err error) error {
				if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(args[2])) {
					ts.Setenv(args[0], path)
				}
				return err
			}))
		},
		// bureau starts the loan example's service, and puts its URL in $BUREAU.
		"bureau": func(ts *testscript.TestScript, _ bool, _ []string) {
			program := ts.MkAbs("bureau.exe")
			ts.Check(exec.Command("go", "build", "-o", program, "../../examples/loan/bureau").Run())
			cmd := exec.Command(program, "-listen", "127.0.0.1:0")
			out, err := cmd.StdoutPipe()
			ts.Check(err)
			ts.Check(cmd.Start())
			ts.Defer(func() {
				_ = cmd.Process.Kill()
				_ = cmd.Wait()
			})
			line, err := bufio.NewReader(out).ReadString('\n')
			ts.Check(err)
			ts.Setenv("BUREAU", strings.Fields(line)[2])
		},
	})
}
