package outcome

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

func TestPassRule(t *testing.T) {
	for _, c := range []struct {
		outcomes      []Outcome
		plain, strict ExitCode
	}{
		{nil, 8, 8},
		{[]Outcome{Passed}, 0, 0},
		{[]Outcome{Skipped}, 8, 8},
		{[]Outcome{Unsupported}, 8, 8},
		{[]Outcome{Passed, Skipped}, 0, 8},
		{[]Outcome{Passed, Unsupported}, 0, 8},
		{[]Outcome{Passed, Inconclusive}, 8, 8},
		{[]Outcome{Failed}, 6, 6},
		{[]Outcome{Passed, Failed, Inconclusive, Skipped}, 6, 6},
	} {
		var counts Counts
		for _, o := range c.outcomes {
			counts.Add(o, 1)
		}
		plain, strict := counts.Verdict(false).ExitCode(), counts.Verdict(true).ExitCode()
		if plain != c.plain || strict != c.strict || counts.OK() != (c.plain == 0) {
			t.Errorf("%v: exit %d, or %d if strict, and OK is %t; want %d and %d",
				counts, plain, strict, counts.OK(), c.plain, c.strict)
		}
	}
}

func TestCodeOf(t *testing.T) {
	full := errors.New("disk full")
	for err, want := range map[error]ExitCode{
		nil:                                     0,
		full:                                    2,
		Storage(full):                           3,
		fmt.Errorf("start: %w", Refusedf("no")): 4,
		Storage(Unreachablef("down")):           5,
		Exit(ExitVerifyFailed, Storage(full)):   6,
		Exit(ExitPaused, nil):                   7,
		Storagef("read: %w", context.Canceled):  130,
	} {
		if got := CodeOf(err); got != want {
			t.Errorf("%v: exit %d, want %d", err, got, want)
		}
	}
	if err := errors.Join(Storage(nil), Exit(ExitOK, nil)); err != nil {
		t.Errorf("no error became %v", err)
	}
}
