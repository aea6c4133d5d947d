package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// positionMatcher serves a rule that cannot write. Running an input again then costs only a second
// record, so it compares inputs by their place alone, in constant memory. An attempt is adopted if it
// had the same terms and its first record is of the same input.
type positionMatcher struct {
	*pastAttempts
	ahead []*earlierAttempt // those with records that no input has reached yet
	over  []*earlierAttempt
}

func newPositionMatcher(past *pastAttempts) *positionMatcher {
	return &positionMatcher{pastAttempts: past, ahead: slices.Clone(past.all)}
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
				r.over = append(r.over, earlier)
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

// match answers an input from an earlier attempt's run at the same ordinal, if that was of the same input.
func (r *positionMatcher) match(ctx context.Context, earlier *earlierAttempt, run *record.Record, answer *Answer, raw []byte) error {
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
		if err := r.consider(ctx, earlier, same); err != nil || !earlier.adopted {
			return err
		}
	}
	// An input that was erased is taken on trust, which is better than to store it again.
	if same || errors.Is(err, errInputUnknown) {
		return r.answerFrom(ctx, run, answer)
	}
	return nil
}

// consider adopts or drops an attempt at its first run.
func (r *positionMatcher) consider(ctx context.Context, earlier *earlierAttempt, sameInput bool) error {
	if sameInput && earlier.Terms == r.terms {
		alive, err := earlier.isAlive(ctx)
		if err != nil {
			return err
		}
		if !alive {
			r.over = append(r.over, earlier)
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
	return r.over, true, nil
}
