package option_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// otherPrograms are flags of Node, GoReplay and systemd-run.
var otherPrograms = []string{
	"--require", "--input-raw-track-response", "--output-file-append", "--copy-buffer-size", "--input-raw-expire",
	"--user", "--scope", "--security-opt", "--cap-add",
}

func TestTrafficSpellsNoFlag(t *testing.T) {
	flag := regexp.MustCompile(`--[a-z][a-z-]*`)
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go"), strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			literal, ok := node.(*ast.BasicLit)
			if !ok {
				continue
			}
			for _, found := range flag.FindAllString(literal.Value, -1) {
				if !slices.Contains(otherPrograms, found) {
					t.Errorf("%s has %s; use option.Names in messages", path, found)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
