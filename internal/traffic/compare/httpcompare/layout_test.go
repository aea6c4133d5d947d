package httpcompare

import (
	"strings"
	"testing"
)

// Equal stretches are skipped in chunks, so each change is tried at every offset within one.
func TestALayoutIsCheckedAtEveryOffset(t *testing.T) {
	for _, c := range []struct {
		was, now string
		same     bool
	}{
		{`"k":"abc"`, `"k":"abd"`, true},
		{`"k":123456`, `"k":1234567`, true},
		{`"k":"a\":b"`, `"k":"a\":c d"`, true},
		{`"k":"a b"`, `"k":"a  b"`, true},
		{`"k":"abc"`, `"k": "abc"`, false},
		{`"key1":1,"key2":1`, `"key2":1,"key1":1`, false},
		{`"k":1,"l":1.0`, `"k":2,"l":1`, false},
	} {
		for _, filler := range []string{"x", `\"`} {
			for n := range 3 * layoutChunk {
				around := func(members string) []byte {
					return []byte(`{"a":"` + strings.Repeat(filler, n) + `",` + members + `,"z":"` + strings.Repeat("y", 99) + `"}`)
				}
				if got := sameJSONLayout(around(c.was), around(c.now), 1); got != c.same {
					t.Fatalf("%s and %s after %d of %s: got %t", c.was, c.now, n, filler, got)
				}
			}
		}
	}
}
