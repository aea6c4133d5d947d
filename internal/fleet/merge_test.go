package fleet

import (
	"errors"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

func TestPassingRangesMustAlsoLinkAndBeComplete(t *testing.T) {
	passing := func(prev byte, records, last int64) *findings {
		items, _ := newItemWriter().finish()
		return &findings{Items: items, Replay: reprise.ReplaySummary{
			Counts: outcome.Counts{Passed: records}, Prev: ledger.Digest{prev},
			Log: ledger.Summary{Records: records, Head: ledger.Position{Line: last, Hash: ledger.Digest{byte(last)}}},
		}}
	}
	for name, c := range map[string]struct {
		second   *findings
		brokenAt int64
	}{
		"intact":        {passing(5, 5, 10), 0},
		"another chain": {passing(99, 5, 10), 6},
		"truncated":     {passing(5, 3, 8), 9},
		"empty":         {passing(0, 0, 0), 6},
	} {
		var m replayMerger
		err := errors.Join(m.add(job{From: 1, To: 5}, passing(0, 5, 5)), m.add(job{From: 6, To: 10}, c.second))
		broken, _ := errors.AsType[*ledger.BrokenError](err)
		ok := err == nil && m.Counts.Passed == 10
		if c.brokenAt != 0 {
			ok = broken != nil && broken.Line == c.brokenAt
		}
		if !ok {
			t.Errorf("%s: got %v, %+v", name, err, m.Counts)
		}
	}
}
