package batch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// UnrecordedError is an input of a batch that was not run, because an earlier run of it began to write
// and has no record. Once that run's marker has been deleted, the batch runs it.
type UnrecordedError struct{ Run marks.Unrecorded }

func (e *UnrecordedError) Error() string {
	return fmt.Sprintf("it was not run again: a run of it began to write at %s and has no record, "+
		"so its effects may have happened (marker %s)",
		e.Run.Started.Format(time.RFC3339), e.Run.Mark)
}

// unrecordedRuns are the runs in batches of one rule that began to write and have no record.
type unrecordedRuns struct {
	markers    map[ledger.Digest][]marks.Unrecorded // by input
	tombstones []marks.Unrecorded                   // of the markers that were erased
	used       map[string]bool                      // the marks that have been matched with an input
	withheld   bool                                 // an input was refused because of one
}

func (r *contentMatcher) readMarkers(ctx context.Context) error {
	r.markers = map[ledger.Digest][]marks.Unrecorded{}
	r.tombstones = nil
	if r.opts.Restart {
		return nil
	}
	markers, err := r.readUnrecorded(ctx, marks.MarkerPrefix)
	if err != nil {
		return err
	}
	for _, u := range markers {
		r.markers[u.InputHash()] = append(r.markers[u.InputHash()], u)
	}
	r.tombstones, err = r.readUnrecorded(ctx, marks.TombstonePrefix)
	return err
}

// readUnrecorded returns the marks with a prefix that stand for runs of this rule in a batch.
func (r *contentMatcher) readUnrecorded(ctx context.Context, prefix string) (found []marks.Unrecorded, err error) {
	for _, markStore := range r.engine.Committer.AllMarks() {
		err := markStore.EachMark(ctx, prefix, func(name string) error {
			u, there, err := marks.ReadUnrecorded(ctx, markStore, name)
			if there && u.BatchID != "" && u.RuleID == r.engine.Template.RuleID {
				found = append(found, u)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// clearMarker removes the marker of a run that was killed just after its record was appended.
func (r *contentMatcher) clearMarker(ctx context.Context, owner *earlierAttempt, ordinal int64, input ledger.Digest,
) error {
	for _, u := range r.markers[input] {
		if u.BatchID == owner.id && u.BatchInput == ordinal {
			r.used[u.Mark] = true
			return engine.AsStorageError(owner.marks.Unmark(ctx, u.Mark))
		}
	}
	return nil
}

func (d *unrecordedRuns) refuse(answer *Answer, u marks.Unrecorded) {
	answer.Refused = &UnrecordedError{Run: u}
	d.used[u.Mark] = true
	d.withheld = true
}

// withhold refuses an input for which a killed batch has left a marker.
func (r *contentMatcher) withhold(ctx context.Context, answer *Answer, input ledger.Digest) error {
	for _, u := range r.markers[input] {
		if r.used[u.Mark] {
			continue
		}
		if owner := r.find(u.BatchID); owner != nil && !owner.adopted {
			if dead, err := r.checkDead(ctx, owner); err != nil {
				return err
			} else if !dead {
				continue
			}
			if err := r.fence(ctx, owner); err != nil {
				return &engine.StorageError{Err: err}
			}
		}
		r.refuse(answer, u)
		break
	}
	return nil
}

// withholdErased refuses an input whose marker was erased. The tombstone identifies it only by its position.
func (r *contentMatcher) withholdErased(ctx context.Context, answer *Answer) error {
	for _, u := range r.tombstones {
		owner := r.find(u.BatchID)
		if owner == nil || r.used[u.Mark] || u.BatchInput != answer.ordinal+r.indexes[owner].shift {
			continue
		}
		before, err := r.predecessorOf(ctx, owner)
		if err != nil {
			return &engine.StorageError{Err: err}
		}
		unknown := owner.count == 0 && before == nil // no record tells which batch it was
		if unknown && !r.opts.CarryOn {
			return fmt.Errorf("%w: the batch that began at %s began to write for an input that was erased (marker %s)",
				ErrBatchChanged, owner.Started.Format(time.RFC3339), u.Mark)
		}
		if unknown || owner.adopted || before != nil && before.adopted {
			r.refuse(answer, u)
			break
		}
	}
	return nil
}

func (d *unrecordedRuns) hasTombstone(owner *earlierAttempt) bool {
	return slices.ContainsFunc(d.tombstones, func(u marks.Unrecorded) bool { return u.BatchID == owner.id })
}
