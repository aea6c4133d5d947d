package cli

import "testing"

func TestParseLines(t *testing.T) {
	for s, want := range map[string][2]int64{
		"": {}, "2-5": {2, 5}, "3-3": {3, 3}, "2-": {2, 0}, "-5": {0, 5}, "2 - 010": {2, 10},
	} {
		if got, err := parseLines(s); err != nil || got.From != want[0] || got.To != want[1] {
			t.Errorf("%q: got %d-%d, %v", s, got.From, got.To, err)
		}
	}
	for _, s := range []string{"3", "-", "0-2", "1-0", "3-2", "a-b", "1-2-3"} {
		if _, err := parseLines(s); !hasType[usageError](err) {
			t.Errorf("%q: got %v, want a usage error", s, err)
		}
	}
}

func TestOutcomeTakesOnlyWhatTheHelpLists(t *testing.T) {
	for ending, valid := range map[string]bool{
		"success": true, "Failed": true, "paused": true, "ok": false, "failure": false,
	} {
		flags := filterFlags{ending: ending}
		if _, err := flags.parse(); (err == nil) != valid {
			t.Errorf("%q: %v", ending, err)
		}
	}
}
