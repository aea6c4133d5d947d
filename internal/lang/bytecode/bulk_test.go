package bytecode_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/rule"
)

// Decode does not encode the bulk again, so this checks that it still accepts only what Encode writes.
func TestWhateverDecodesWithTablesAndDataEncodesToTheSameBytes(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"r.dvl": {Data: []byte("Rule:\n  id: t\n  version: 1.0.0\nPermissions:\n  Read files\n" +
			"Table fees from \"t.csv\" by age\nRead JSON from \"d.json\" as d\nRead CSV from \"t.csv\" as rows\n")},
		"t.csv":  {Data: []byte("age,fee\n< 18,1.5\n>= 18,10\n")},
		"d.json": {Data: []byte(`{"a": [1.0, "\u0041"], "rows": null, "value": {"b": 20}}`)},
	}); err != nil {
		t.Fatal(err)
	}
	program, err := rule.CompileFile(filepath.Join(dir, "r.dvl"), rule.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	stored := program.Artifact()
	accepted := 0
	isNearBulk := func(at int) bool {
		inData := bytes.Index(stored, []byte(`"data":`)) <= at && at < bytes.Index(stored, []byte(`"files":`))
		return inData || bytes.Index(stored, []byte(`"tables":`)) <= at && at < bytes.Index(stored, []byte(`"variables":`))
	}
	for at := range stored {
		if !isNearBulk(at) {
			continue
		}
		for _, replacement := range []string{"", " ", "0", ".0", "z", ",", "[]", "null", string(stored[at])} {
			for _, kept := range []int{at, at + 1} {
				altered := bytes.Join([][]byte{stored[:at], stored[kept:]}, []byte(replacement))
				a, err := bytecode.Decode(altered)
				if err != nil {
					continue
				}
				accepted++
				if again, err := a.Encode(); err != nil || !bytes.Equal(again, altered) {
					t.Fatalf("%s\nencodes as\n%s (%v)", altered, again, err)
				}
			}
		}
	}
	if accepted < 100 {
		t.Errorf("only %d were accepted", accepted)
	}
}
