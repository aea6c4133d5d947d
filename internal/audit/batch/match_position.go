package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// positionMatcher is the matcher for a rule that cannot write. Running an input again then costs only a second
// record, so it compares inputs at the same position only, in constant memory. An attempt is adopted if it
// had the same settings and its first record has the same input.
type positionMatcher struct {
	*earlierAttempts
	ahead    []*earlierAttempt // those with records at positions that this batch has not reached yet
	obsolete []*earlierAttempt
}

func newPositionMatcher(attempts *earlierAttempts) *positionMatcher {
	return &positionMatcher{earlierAttempts: attempts, ahead: slices.Clone(attempts.all)}
}

func (r *positionMatcher) findEarlier(ctx context.Context, answer *Answer, raw []byte) error {
	for _, earlier := range slices.Clone(r.ahead) {
		run, err := earlier.seek(ctx, answer.ordinal)
		if err != nil {
			return err
		}
		if run == nil {
			r.drop(earlier)
			if earlier.diedWithoutRecords() {
				r.obsolete = append(r.obsolete, earlier)
			}
		} else if run.ordinal == answer.ordinal {
			if err := r.match(ctx, earlier, &run.Record, answer, raw); err != nil || answer.Earlier {
				return err
			}
		}
	}
	return nil
}

func (r *positionMatcher) drop(earlier *earlierAttempt) {
	r.ahead = slices.DeleteFunc(r.ahead, func(other *earlierAttempt) bool { return other == earlier })
}

// match answers an input from an earlier attempt's run at the same ordinal, if that had the same input.
func (r *positionMatcher) match(ctx context.Context, earlier *earlierAttempt, run *record.Record,
	answer *Answer, raw []byte,
) error {
	input := r.canonical(answer, raw)
	if input == nil {
		return nil
	}
	ran, _, err := r.inputOf(ctx, run)
	if err != nil && !errors.Is(err, errInputUnknown) && !r.opts.Restart {
		return err
	}
	same := ran == ledger.Sum(input)
	if !earlier.adopted {
		if err := r.adoptOrDrop(ctx, earlier, same); err != nil || !earlier.adopted {
			return err
		}
	}
	// An erased input is assumed to match, which is better than storing it again.
	if same || errors.Is(err, errInputUnknown) {
		return r.answerFrom(ctx, run, answer)
	}
	return nil
}

// adoptOrDrop decides from an attempt's first run whether it was running this batch.
func (r *positionMatcher) adoptOrDrop(ctx context.Context, earlier *earlierAttempt, sameInput bool) error {
	if sameInput && earlier.Settings == r.settings {
		alive, err := earlier.isAlive(ctx)
		if err != nil {
			return err
		}
		if !alive {
			r.obsolete = append(r.obsolete, earlier)
			earlier.adopted = !r.opts.Restart
		}
	}
	if !earlier.adopted {
		r.drop(earlier)
	}
	return nil
}

func (*positionMatcher) noteStored(context.Context, bool) {}

func (r *positionMatcher) finish(context.Context) ([]*earlierAttempt, bool, error) {
	return r.obsolete, true, nil
}
