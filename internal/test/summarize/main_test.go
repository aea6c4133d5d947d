package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

const subject = `package subject

import (
	"os"
	"testing"
)

func TestPasses(t *testing.T) { t.Log("chatter\n--- SKIP: TestQuoted") }
func TestSkips(t *testing.T)  { t.Run("part", func(t *testing.T) { t.Skip("no such program") }) }
func TestFails(t *testing.T)  { t.Error("got 1, want 2") }
func TestDies(t *testing.T)   { t.Log("last words"); os.Exit(3) }
`

func TestOnWhatGoTestPrints(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod": "module subject\n", "subject_test.go": subject, "untested/a.go": "package untested\n",
		"untested/broken.go": "//go:build broken\n\npackage untested\n\nvar _ = absent\n",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ flags, prints, fault string }{
		{"-run=Passes", "1 tests passed", "<nil>"},
		{"-run=Passes|Skips", "no such program", "skipped, which CI does not allow: subject TestSkips/part"},
		{"-run=Passes|Fails", "got 1, want 2", "failed: subject TestFails"},
		{"-run=Passes|Dies", "last words", "failed: subject"},
		{"-run=Passes -tags=broken", "undefined: absent", "failed: subject/untested"},
		{"-run=None", "no tests to run", "no test ran"},
	} {
		cmd := exec.Command(testenv.Need(t, "go"), append([]string{"test", "./...", "-json"}, strings.Fields(c.flags)...)...)
		cmd.Dir = dir
		events, _ := cmd.Output() // most of them fail
		var out strings.Builder
		err := summarize(bytes.NewReader(events), &out)
		if !strings.Contains(fmt.Sprint(err), c.fault) || !strings.Contains(out.String(), c.prints) ||
			strings.Contains(out.String(), "chatter") {
			t.Errorf("%s: %v\n%s", c.flags, err, &out)
		}
	}
}
