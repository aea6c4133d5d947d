package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reprise/reprise/rule"
)

// A rule's hash covers every cell of its tables, and nothing else of the workbook.
func TestTheCommittedWorkbookHasTheseTables(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("..")); err != nil {
		t.Fatal(err)
	}
	hash := func() [32]byte {
		p, err := rule.CompileFile(filepath.Join(dir, "insurance.dvl"), rule.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		return p.Hash()
	}
	committed := hash()
	if err := write(filepath.Join(dir, "rates.xlsx")); err != nil {
		t.Fatal(err)
	}
	if hash() != committed {
		t.Error(`rates.xlsx has other tables; run "go run ./workbook" beside it`)
	}
}
