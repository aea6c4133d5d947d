package cli

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestProofScripts(t *testing.T) {
	runScripts(t, "testdata/proof", scriptCommands{
		"addrecords": addRecords, "rewrite": rewriteFile, "holds": holdsText, "longfile": longFile,
	})
}

// rewriteFile is "rewrite FROM TO PATTERN REPLACEMENT". The pattern must match.
func rewriteFile(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	changed := regexp.MustCompile(args[2]).ReplaceAllString(text, args[3])
	if changed == text {
		ts.Fatalf("nothing in %s matches %s", args[0], args[2])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(changed), 0o600))
}

// longFile is "longfile FILE WORD": it repeats the word until the file is too long to stay inside a journal.
func longFile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Repeat(args[1]+" ", 70_000/len(args[1]))), 0o600))
}

// holdsText is "holds DIR TEXT": some file under the directory has the text in it.
func holdsText(ts *testscript.TestScript, negated bool, args []string) {
	var found []string
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(args[1])) {
			found = append(found, path)
		}
		return err
	}))
	if negated != (found == nil) {
		ts.Fatalf("%q is in %q", args[1], found)
	}
}
