package redact

import (
	"strings"
	"testing"
)

func TestEscapedEchoIsFoundAcrossWindows(t *testing.T) {
	const secret, escaped = "tok/5f2b8c1d9e7a4b30", "tok%252F5f2b8c1d9e7a4b30"
	r, err := New(Options{Secrets: []string{secret}})
	if err != nil {
		t.Fatal(err)
	}
	const size = 2 * echoWindow
	for _, at := range []int{0, echoWindow - echoOverlap - 5, echoWindow - 100, echoWindow - 5, size} {
		text := strings.Repeat(" ", at) + escaped + strings.Repeat(" ", size-at)
		edits := findEchoes([]byte(text), r.search)
		if len(edits) != 1 || text[edits[0].start:edits[0].end] != escaped {
			t.Errorf("at %d: %v", at, edits)
		}
	}
}
