package replay

import (
	"testing"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/answer"
)

func TestAQueryPerRowIsOneGroupWhateverTheNumberOfRows(t *testing.T) {
	c := newCollector(&Plan{})
	for _, request := range []struct {
		seq     Seq
		queries int
	}{{9, 4}, {2, 21}, {5, 11}} {
		cause := Cause{Outcome: outcome.Failed, Request: "GET /orders"}
		cause.Reason = answer.Repetition(1, request.queries, "query")
		c.addToGroup(&finding{cause: cause, seq: request.seq, count: 1})
	}
	if len(c.groups) != 1 {
		t.Fatalf("got %d groups, want 1", len(c.groups))
	}
	const want = "made 1 query and now makes 21, and other such requests make more than they did too"
	for _, g := range c.groups {
		if g.Reason != want || g.Count != 3 {
			t.Errorf("got %d times %q, want 3 times %q", g.Count, g.Reason, want)
		}
	}
}
