package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang/host"
)

// The parts of a large file are turned back into JSON as it is read, and must be scrubbed before that.
func TestNoPartOfALargeFileKeepsASecret(t *testing.T) {
	const secret, rows = "k3y-of-the-partner", 20000
	t.Setenv("TEST_KEY", secret)
	var fields strings.Builder
	for i := range rows {
		fmt.Fprintf(&fields, `"%d":[%q],`, i, secret)
	}
	list := "[" + strings.Repeat(`{"key":"`+secret+`"},`, rows-1) + `"` + secret + `"]`
	s := tree(t, map[string]string{
		"list.json":   list,
		"nested.json": `["` + secret + `",` + list + `,"` + secret + `"]`,
		"record.json": "{" + fields.String() + `"` + secret + `":0}`,
		"rows.csv":    "key\n" + strings.Repeat(secret+"\n", rows),
	})
	s.Credentials = []host.Credential{{Env: "TEST_KEY", Header: "x-partner", Scope: "https://partner.example"}}
	for source, want := range map[string]int{
		`Read JSON from "list.json" as x|Respond with count of x`:               rows,
		`Read JSON from "nested.json" as x|Respond with count of (item 2 of x)`: rows,
		`Read JSON from "record.json" as x|Respond with count of (keys of x)`:   rows + 1,
		`Read CSV from "rows.csv" as x|Respond with count of x`:                 rows,
	} {
		got, journal := run(t, s, source)
		if got != fmt.Sprint(want) {
			t.Errorf("%s gives %.200s, want %d", source, got, want)
		}
		if strings.Contains(journal, secret) {
			t.Errorf("%s leaves the secret in the journal", source)
		}
	}
}
