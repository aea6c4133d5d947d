package release

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/rule"
)

func TestWhichVersionAnotherIsComparedWith(t *testing.T) {
	fresh := newDatedFixture(t)
	for _, c := range []struct{ steps, version, want string }{
		{"", "1.0.0", "none"},
		{"publish 1.0.0", "1.0.0", "none"},
		{"publish 1.0.0", "1.0.1", "1.0.0 in_force 2030-06-01"},
		{"publish 1.0.0, publish 2.0.0", "1.0.1", "1.0.0 in_force 2030-06-01"},
		{"publish 1.0.0, publish 2.0.0", "3.0.0", "2.0.0 in_force 2050-01-01"},
		{"publish 1.0.0, replace 1.0.1, retire 1.0.1", "1.1.0", "1.0.1 last_published"},
		{"publish 1.0.0, replace 1.0.1, replace 1.1.0", "1.0.1", "1.0.0 followed"},
		{"publish 1.0.0, publish 2.0.0, replace 1.0.1", "1.0.1", "1.0.0 followed"},
		{"publish 1.0.0, replace 1.0.1, replace 1.0.0", "1.0.0", "none"},
		{"publish 1.0.0, replace 1.0.1, replace 1.0.0", "1.1.0", "1.0.0 in_force 2030-06-01"},
	} {
		d := fresh()
		if c.steps != "" {
			d.all(strings.Split(c.steps, ", ")...)
		}
		registry := d.read()
		got := "none"
		if b := must(registry.Compare(registry.Version(id(c.version)), "2030-06-01")).Against; b != nil {
			got = strings.TrimSpace(fmt.Sprint(b.Version, " ", b.Why, " ", b.Day))
		}
		if got != c.want {
			t.Errorf("%s after %q: got %s, want %s", c.version, c.steps, got, c.want)
		}
	}
}

func TestTheEvidenceOfALargeTableIsSmall(t *testing.T) {
	dir := t.TempDir()
	var sheet strings.Builder
	sheet.WriteString("n,rate\n")
	for n := range 5000 {
		fmt.Fprintf(&sheet, "%d,1\n", n)
	}
	const source = "Rule:\n  id: t.rule\n  version: 1.0.0\n" +
		"Table t from \"t.csv\" by n\nRespond with rate of look up t for 0\n"
	must(0, os.WriteFile(filepath.Join(dir, "t.csv"), []byte(sheet.String()), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "t.dvl"), []byte(source), 0o600))
	e, _ := try(t, must(rule.CompileFile(filepath.Join(dir, "t.dvl"), rule.Limits{})), passing)
	c := must(ParseEvidence(e.JSON())).Coverage.Tables[0]
	if c.Rows != (Ratio{1, 5000}) || c.NeverHit[0] != 3 || len(e.JSON()) > 2000 {
		t.Errorf("got %s", e.JSON())
	}
}
