package batch

import (
	"slices"
	"testing"

	"github.com/reprise/reprise/ledger"
)

func TestARowIsRecognizedUnderOtherTypes(t *testing.T) {
	for _, c := range []struct {
		earlier, later   string
		loose, byItsHash bool
	}{
		{`{"held":"Yes","zip":90210}`, `{"held":true,"zip":"90210"}`, true, true},
		{`{"note":""}`, `{"note":null}`, true, true},
		{`{"due":"3/4/2027","fee":"1.250,5"}`, `{"due":"2027-03-04","fee":1250.5}`, true, false},
		{`{"claim_tier":"GOLD","tags":"[1, 2]"}`, `{"claim":{"tier":"gold"},"tags":[1,2]}`, true, false},
		{`{"due":"2027-04-03"}`, `{"due":"2027-03-04"}`, false, false},
		{`{"fee":1.25}`, `{"fee":1250}`, false, false},
		{`{"a":1,"b":2}`, `{"a":2,"b":1}`, false, false},
	} {
		earlier := looseKeys([]byte(c.earlier))
		loose := slices.ContainsFunc(looseKeys([]byte(c.later)), func(k inputKey) bool { return slices.Contains(earlier, k) })
		byItsHash := slices.Contains(guessedHashes([]byte(c.later)), ledger.Sum([]byte(c.earlier)))
		if loose != c.loose || byItsHash != c.byItsHash {
			t.Errorf("%s and %s: matched loosely %t, and by the hash %t", c.earlier, c.later, loose, byItsHash)
		}
	}
}
