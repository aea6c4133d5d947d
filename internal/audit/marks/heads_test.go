package marks

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/ledger"
)

func TestJudge(t *testing.T) {
	hash := func(text string) ledger.Digest { return ledger.Sum([]byte(text)) }
	seen := ledger.Position{Line: 2, Hash: hash("b")}
	heads := Heads{byLog: map[ledger.Digest]ledger.Position{hash("a"): seen, hash("new"): {}}}
	for _, c := range []struct {
		heads Heads
		log   string // a word for each record
		want  Finding
	}{
		{Heads{}, "a b", Finding{State: Unbound}},
		{heads, "a b", Finding{Intact, seen}},
		{heads, "a b c", Finding{Intact, seen}},
		{heads, "new", Finding{State: Intact}},
		{heads, "a", Finding{CutShort, seen}},
		{heads, "a x c", Finding{Rewritten, seen}},
		{heads, "x b", Finding{State: OtherLog}},
		{heads, "", Finding{Emptied, seen}},
	} {
		records := strings.Fields(c.log)
		hashAt := func(line int64) (ledger.Digest, bool) {
			if line > int64(len(records)) {
				return ledger.Digest{}, false
			}
			return hash(records[line-1]), true
		}
		id, _ := hashAt(1)
		if got := c.heads.Judge(id, hashAt); got != c.want {
			t.Errorf("log %q: got %+v, want %+v", c.log, got, c.want)
		}
	}
}
