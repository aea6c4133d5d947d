package reprise

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/ledger"
)

// InDoubtError is an input of a batch that was not run, because an earlier run of it began to write
// and has no record. Once that run's marker has been deleted, the batch runs it.
type InDoubtError struct{ Run Unrecorded }

func (e *InDoubtError) Error() string {
	return fmt.Sprintf("it was not run again: a run of it began to write at %s and has no record, so its effects may have happened (marker %s)",
		e.Run.Started.Format(time.RFC3339), e.Run.Mark)
}

// doubts are the runs in batches of one rule that began to write and have no record.
type doubts struct {
	markers    map[ledger.Digest][]Unrecorded // by input
	tombstones []Unrecorded                   // of the markers that were erased
	spent      map[string]bool                // the marks that have each accounted for one input
	withheld   bool                           // an input was kept from running
}

func (r *inputRecaller) readDoubts(ctx context.Context) error {
	r.markers, r.tombstones = map[ledger.Digest][]Unrecorded{}, nil
	if r.engine.restart {
		return nil
	}
	markers, err := r.readUnrecorded(ctx, markerPrefix)
	if err != nil {
		return err
	}
	for _, u := range markers {
		r.markers[u.inputHash()] = append(r.markers[u.inputHash()], u)
	}
	r.tombstones, err = r.readUnrecorded(ctx, tombstonePrefix)
	return err
}

// readUnrecorded returns the marks with a prefix that stand for runs of this rule in a batch.
func (r *inputRecaller) readUnrecorded(ctx context.Context, prefix string) (found []Unrecorded, err error) {
	for _, marks := range r.engine.trail.allMarks() {
		err := marks.EachMark(ctx, prefix, func(name string) error {
			u, there, err := readMark(ctx, marks, name)
			if there && u.BatchID != "" && u.RuleID == r.engine.stamp.RuleID {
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

// clearMarker removes the marker of a run that was killed just after it had its record.
func (r *inputRecaller) clearMarker(ctx context.Context, owner *earlierAttempt, ordinal int64, input ledger.Digest) error {
	for _, u := range r.markers[input] {
		if u.BatchID == owner.id && u.BatchInput == ordinal {
			r.spent[u.Mark] = true
			return storageError(owner.marks.Unmark(ctx, u.Mark))
		}
	}
	return nil
}

func (d *doubts) refuse(answer *Answer, u Unrecorded) {
	answer.Refused, d.spent[u.Mark], d.withheld = &InDoubtError{u}, true, true
}

// withhold refuses an input for which a killed batch has left a marker.
func (r *inputRecaller) withhold(ctx context.Context, answer *Answer, input ledger.Digest) error {
	for _, u := range r.markers[input] {
		if r.spent[u.Mark] {
			continue
		}
		if owner := r.find(u.BatchID); owner != nil && !owner.adopted {
			if dead, err := r.checkDead(ctx, owner); err != nil {
				return err
			} else if !dead {
				continue
			}
			if err := r.fence(ctx, owner); err != nil {
				return &StorageError{err}
			}
		}
		r.refuse(answer, u)
		break
	}
	return nil
}

// withholdErased refuses an input whose marker was erased. Only its place in its batch is left to know it by.
func (r *inputRecaller) withholdErased(ctx context.Context, answer *Answer) error {
	for _, u := range r.tombstones {
		owner := r.find(u.BatchID)
		if owner == nil || r.spent[u.Mark] || u.BatchInput != answer.ordinal+r.indexes[owner].shift {
			continue
		}
		before, err := r.predecessorOf(ctx, owner)
		if err != nil {
			return &StorageError{err}
		}
		unknown := owner.count == 0 && before == nil // no record tells which batch it was
		if unknown && !r.engine.carryOn {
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

func (d *doubts) hasTombstone(owner *earlierAttempt) bool {
	return slices.ContainsFunc(d.tombstones, func(u Unrecorded) bool { return u.BatchID == owner.id })
}

// predecessorOf returns the attempt that one took over from, or nil.
func (r *inputRecaller) predecessorOf(ctx context.Context, later *earlierAttempt) (predecessor *earlierAttempt, _ error) {
	for _, earlier := range r.all {
		if successor, err := r.successorOf(ctx, earlier); err != nil {
			return nil, err
		} else if successor == later {
			predecessor = earlier
		}
	}
	return predecessor, nil
}
