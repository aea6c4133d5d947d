package answer

import "testing"

func TestALookupFollowsTheServicesWrites(t *testing.T) {
	// A letter is an answer, ! is a failure, and a space is a write.
	for recorded, want := range map[string]string{
		"aaa":     "aaaaa",
		"aa b c":  "aabcc",
		"ab":      "aaaaa",
		"! a":     "!aaaa",
		"!!a":     "aaaaa",
		"a !":     "aaaaa",
		"a b ! a": "abbaa",
	} {
		var h lookupHistory
		writes := 0
		for _, c := range recorded {
			if c == ' ' {
				writes++
				continue
			}
			h.add(lookupAnswer{offset: int64(c), hash: uint32(c), failed: c == '!'}, writes)
		}
		got := ""
		for asked := range len(want) {
			got += string(rune(h.answer(asked)))
		}
		if got != want {
			t.Errorf("%q is answered %q, want %q", recorded, got, want)
		}
	}
}
