package reprise_test

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

func TestFunctions(t *testing.T) {
	s := audittest.NewSite(t)
	liveRate := func(context.Context, string) (int, error) { return 12, nil }
	function := func(version string, key string, markup int) *reprise.Func[int, int] {
		do := func(ctx context.Context, deck tape.Deck, n int) (int, error) {
			rate, _ := tape.Func(deck, "rates", "get", liveRate)(ctx, key)
			if n < 0 {
				return 0, io.ErrUnexpectedEOF
			}
			return rate/n + markup, nil
		}
		return &reprise.Func[int, int]{ID: "f", Version: version, Do: do}
	}
	f := function("1", "eur", 0)
	out, _, err := f.Run(t.Context(), 4, s.Options)
	_, failed, failure := f.Run(t.Context(), -1, s.Options)
	_, _, panicked := f.Run(t.Context(), 0, s.Options)
	record, stored := s.Record(1)
	executable := ledger.Sum(must(os.ReadFile(must(os.Executable()))))
	if out != 3 || err != nil || failed.Line != 2 || !errors.Is(failure, io.ErrUnexpectedEOF) ||
		!strings.HasPrefix(panicked.Error(), "panic:") ||
		record.Runtime != "go" || string(stored.Member("instruction_count")) != "null" ||
		record.Artifact != executable || s.Verify().Journals != 3 || s.Verify().Unrecorded != nil {
		t.Fatal(out, err, failed, failure, panicked, string(stored.Raw))
	}
	for name, c := range map[string]struct {
		f    reprise.Function
		want outcome.Counts
	}{
		"the same":                     {f, outcome.Counts{Passed: 3}},
		"another version":              {function("2", "eur", 0), outcome.Counts{Unsupported: 3}},
		"another result":               {function("1", "eur", 1), outcome.Counts{Passed: 2, Failed: 1}},
		"a miss that the code ignores": {function("1", "usd", 0), outcome.Counts{Failed: 3}},
	} {
		if got, _ := s.Replay(c.f); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
