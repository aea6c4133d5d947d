package reprise

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// InDoubtError is an input of a batch that was not run, because an earlier run of it began to write
// and has no record. Once that run's marker has been deleted, the batch runs it.
type InDoubtError struct{ Run Unrecorded }

func (e *InDoubtError) Error() string {
	return fmt.Sprintf("it was not run again: a run of it began to write at %s and has no record, so its effects may have happened (marker %s)",
		e.Run.Started.Format(time.RFC3339), e.Run.Mark)
}

// A recaller holds a batch's inputs against the unfinished attempts of its rule. An attempt is adopted,
// as one at this same batch, if its first record is of the same input at the same ordinal, or if it
// took over from one that is adopted. From then on its records answer the inputs that they are of.
type recaller struct {
	engine   *Engine
	own      string // the id of this process's attempt
	mayWrite bool
	erased   *erasures

	earlier    []*earlierAttempt              // those with records that no input has reached yet
	known      map[string]*earlierAttempt     // all that were unfinished at the start
	inDoubt    map[ledger.Digest][]Unrecorded // the markers of their runs, by input
	tombstones map[int64][]Unrecorded         // of the markers that were erased, by ordinal
	superseded []string                       // the attempts that end with this one
	withheld   bool                           // an input was in doubt, so the batch stays unfinished
}

type earlierAttempt struct {
	attemptMark
	attemptRecords
	adopted bool
	archive *Archive // nil if there is no journal
}

func (r *recaller) findEarlier(ctx context.Context, e *Engine, own string) error {
	r.engine, r.own, r.erased, r.known = e, own, newErasures(e.trail.log), map[string]*earlierAttempt{}
	r.mayWrite = slices.ContainsFunc(e.program.Header().Permissions, func(p rule.Permission) bool {
		return e.hasEffects && (p.Kind == "write" || p.Kind == "http" || p.Kind == "service")
	})
	var archive *Archive
	if e.trail.store != nil {
		archive = NewArchive(e.trail.store.NewReader())
	}
	marks := e.trail.marks()
	names, err := ledger.ListMarks(ctx, marks, attemptPrefix)
	if err != nil {
		return err
	}
	for _, name := range names {
		id := strings.TrimPrefix(name, attemptPrefix)
		if id == own || strings.Contains(id, ".") {
			continue
		}
		text, err := marks.ReadMark(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		earlier := &earlierAttempt{archive: archive}
		if json.Unmarshal(text, &earlier.attemptMark) == nil && earlier.RuleID == e.stamp.RuleID {
			earlier.attemptRecords = attemptRecords{log: e.trail.log, id: id, from: earlier.FromLine}
			r.earlier, r.known[id] = append(r.earlier, earlier), earlier
		}
	}
	return r.readMarkers(ctx)
}

func (r *recaller) readMarkers(ctx context.Context) error {
	r.inDoubt, r.tombstones = map[ledger.Digest][]Unrecorded{}, map[int64][]Unrecorded{}
	if !r.mayWrite || r.engine.restart {
		return nil
	}
	err := r.eachOfBatch(ctx, markerPrefix, func(u Unrecorded) {
		r.inDoubt[u.inputHash()] = append(r.inDoubt[u.inputHash()], u)
	})
	if err != nil {
		return err
	}
	return r.eachOfBatch(ctx, tombstonePrefix, func(u Unrecorded) {
		r.tombstones[u.BatchInput] = append(r.tombstones[u.BatchInput], u)
	})
}

// eachOfBatch visits the marks with a prefix that stand for runs of this rule in a batch.
func (r *recaller) eachOfBatch(ctx context.Context, prefix string, visit func(Unrecorded)) error {
	marks := r.engine.trail.marks()
	return marks.EachMark(ctx, prefix, func(name string) error {
		u, there, err := readMark(ctx, marks, name)
		if there && u.BatchID != "" && u.RuleID == r.engine.stamp.RuleID {
			visit(u)
		}
		return err
	})
}

func (r *recaller) recall(ctx context.Context, answer *Answer, raw []byte) error {
	var input []byte // in canonical form, which is made only when it is needed
	canonical := func() bool {
		if input == nil && answer.Refused == nil {
			parsed, err := rule.ParseInput(raw, r.engine.limits)
			if answer.Refused = err; err == nil {
				input = parsed.JSON()
			}
		}
		return input != nil
	}
	for _, earlier := range slices.Clone(r.earlier) {
		run, err := earlier.seek(ctx, answer.ordinal)
		if err != nil {
			return fmt.Errorf("reading the records of an interrupted batch: %w", err)
		}
		if run == nil {
			err = r.exhausted(ctx, earlier)
		} else if run.ordinal == answer.ordinal && canonical() {
			err = r.match(ctx, earlier, &run.Record, answer, input)
		}
		if err != nil || answer.Earlier {
			return err
		}
	}
	if err := r.withholdErased(ctx, answer); err != nil || answer.Refused != nil {
		return err
	}
	if len(r.inDoubt) == 0 || !canonical() {
		return nil
	}
	return r.withhold(ctx, answer, ledger.Sum(input))
}

func (r *recaller) drop(earlier *earlierAttempt) {
	r.earlier = slices.DeleteFunc(r.earlier, func(other *earlierAttempt) bool { return other == earlier })
}

// exhausted drops an attempt that has no more records. One that died without any is cleared away at the end.
func (r *recaller) exhausted(ctx context.Context, earlier *earlierAttempt) error {
	r.drop(earlier)
	if earlier.count > 0 || earlier.adopted {
		return nil
	}
	_, dead, err := lastBeat(ctx, r.engine.trail.marks(), earlier.id, earlier.Started)
	if dead {
		r.superseded = append(r.superseded, earlier.id)
	}
	return err
}

// match holds an input against an earlier attempt's run at the same ordinal, and answers it if they are the same.
func (r *recaller) match(ctx context.Context, earlier *earlierAttempt, run *Record, answer *Answer, input []byte) error {
	same, output, err := r.readRun(ctx, earlier.archive, run, input)
	if errors.Is(err, ErrErased) {
		// It cannot be compared any more. In this batch it is taken on trust, which is better than to run it again.
		same, output, err = earlier.adopted || r.engine.restart, lostOutput(run, ErrErased.Error()), nil
		if !same && r.mayWrite {
			return fmt.Errorf("%w, or may be: that one began at %s with line %d of the log, which was erased",
				ErrBatchChanged, earlier.Started.Format(time.RFC3339), run.Line)
		}
	}
	if err != nil && !r.engine.restart {
		return fmt.Errorf("line %d, of an interrupted batch: %w", run.Line, err)
	}
	switch {
	case !earlier.adopted && !same:
		r.drop(earlier)
		return nil
	case !earlier.adopted:
		if err := r.consider(ctx, earlier, run); err != nil || !earlier.adopted {
			return err
		}
	case !same && r.mayWrite:
		return fmt.Errorf("%w: the input at line %d is not the one that line %d of the log ran on, in the batch that began at %s",
			ErrBatchChanged, answer.Number, run.Line, earlier.Started.Format(time.RFC3339))
	case !same:
		return nil
	}
	answer.Earlier, answer.Record, answer.Output = true, run.Position, output
	answer.Status = statusOf(output)
	return r.clearMarker(ctx, earlier.id, answer.ordinal, input)
}

// readRun reports whether a run was of an input. It returns no output if running the rule again gives that.
func (r *recaller) readRun(ctx context.Context, archive *Archive, run *Record, input []byte) (same bool, output []byte, err error) {
	if run.Journal.IsZero() || archive == nil {
		if r.engine.hasEffects {
			output = lostOutput(run, "the run has no journal")
		}
		return ledger.Sum(input) == run.Input, output, nil
	}
	p, j, err := archive.open(ctx, run)
	if erasable(err) {
		if by, _ := r.erased.of(ctx, run.Line); by != 0 { // otherwise it is missing, as err says
			return false, nil, ErrErased
		}
	}
	if err != nil || p == nil {
		return false, nil, err
	}
	return bytes.Equal(j.Input, input), bytes.Clone(p.program.ForCaller(j.Output)), nil
}

// consider adopts an attempt whose first run was of the same input, unless that would be wrong.
func (r *recaller) consider(ctx context.Context, earlier *earlierAttempt, first *Record) error {
	stamp := r.engine.stamp
	sameTerms := first.Artifact == stamp.Artifact && first.AsOf == stamp.AsOf && maps.Equal(first.Labels, stamp.Labels)
	if !sameTerms && !r.mayWrite && !r.engine.restart {
		r.drop(earlier)
		return nil
	}
	alive, err := isAlive(ctx, r.engine.trail.marks(), earlier.id, earlier.Started)
	switch {
	case err != nil:
		return err
	case r.engine.restart:
		if r.drop(earlier); !alive {
			r.superseded = append(r.superseded, earlier.id)
		}
		return nil
	case alive && (!r.mayWrite || !sameTerms):
		r.drop(earlier)
		return nil
	case alive:
		return fmt.Errorf("%w, since %s", ErrBatchRunning, earlier.Started.Format(time.RFC3339))
	case !sameTerms:
		return fmt.Errorf("%w: that one began at %s with line %d of the log, and had other labels, another day or another version of the rule",
			ErrBatchChanged, earlier.Started.Format(time.RFC3339), first.Line)
	}
	if err := r.adopt(ctx, earlier); err != nil {
		return err
	}
	return r.readMarkers(ctx)
}

// adopt takes over from a dead attempt, and from those that took over from it in turn.
func (r *recaller) adopt(ctx context.Context, earlier *earlierAttempt) error {
	marks := r.engine.trail.marks()
	for !earlier.adopted {
		earlier.adopted = true
		if store := r.engine.trail.store; store != nil {
			// It adds no more journals, so those that were erased need not be looked for in every pack.
			earlier.archive = NewArchive(store.NewSnapshotReader())
		}
		r.superseded = append(r.superseded, earlier.id)
		if !slices.Contains(r.earlier, earlier) {
			r.earlier = append(r.earlier, earlier)
		}
		name := attemptPrefix + earlier.id + successorSuffix
		if err := marks.Mark(ctx, name, []byte(r.own)); !errors.Is(err, fs.ErrExist) {
			return storageError(err)
		}
		successor, err := marks.ReadMark(ctx, name)
		if err != nil {
			return &StorageError{err}
		}
		next := r.known[string(successor)]
		running := false
		if next != nil && !next.adopted {
			running, err = isAlive(ctx, marks, next.id, next.Started)
		} else if next == nil && string(successor) != r.own {
			// It began after this attempt did, or has been cleared away.
			running, err = hasMark(ctx, marks, attemptPrefix+string(successor))
		}
		if running && r.mayWrite {
			return ErrBatchRunning
		} else if err != nil || running || next == nil {
			return storageError(err)
		}
		earlier = next
	}
	return nil
}

// clearMarker removes the marker of a run that was killed just after it had its record.
func (r *recaller) clearMarker(ctx context.Context, id string, ordinal int64, input []byte) error {
	if len(r.inDoubt) == 0 {
		return nil
	}
	hash := ledger.Sum(input)
	i := slices.IndexFunc(r.inDoubt[hash], func(u Unrecorded) bool { return u.BatchID == id && u.BatchInput == ordinal })
	if i < 0 {
		return nil
	}
	return storageError(r.engine.trail.marks().Unmark(ctx, r.takeMarker(hash, i).Mark))
}

func (r *recaller) takeMarker(input ledger.Digest, i int) Unrecorded {
	u := r.inDoubt[input][i]
	if r.inDoubt[input] = slices.Delete(r.inDoubt[input], i, i+1); len(r.inDoubt[input]) == 0 {
		delete(r.inDoubt, input)
	}
	return u
}

// withhold refuses an input for which a killed batch has left a marker, wherever it stood in that batch.
func (r *recaller) withhold(ctx context.Context, answer *Answer, input ledger.Digest) error {
	for len(r.inDoubt[input]) > 0 {
		u := r.takeMarker(input, 0)
		if owner := r.known[u.BatchID]; owner != nil && !owner.adopted {
			alive, err := isAlive(ctx, r.engine.trail.marks(), owner.id, owner.Started)
			if err != nil {
				return err
			} else if alive && u.BatchInput == answer.ordinal && maps.Equal(u.Labels, r.engine.stamp.Labels) {
				return fmt.Errorf("%w, since %s", ErrBatchRunning, owner.Started.Format(time.RFC3339))
			} else if alive {
				continue
			}
		}
		answer.Refused, r.withheld = &InDoubtError{u}, true
		break
	}
	return nil
}

// withholdErased refuses an input whose marker was erased. Only its place in its batch is left to know it by.
func (r *recaller) withholdErased(ctx context.Context, answer *Answer) error {
	for _, u := range r.tombstones[answer.ordinal] {
		owner := r.known[u.BatchID]
		before, err := r.predecessor(ctx, u.BatchID)
		switch {
		case err != nil:
			return err
		case owner != nil && owner.adopted, before != nil && before.adopted:
			answer.Refused, r.withheld = &InDoubtError{u}, true
			return nil
		case owner != nil && owner.count == 0 && before == nil: // no record tells which batch it was
			return fmt.Errorf("%w, or may be: that one began to write at %s for an input that was erased (marker %s)",
				ErrBatchChanged, u.Started.Format(time.RFC3339), u.Mark)
		}
	}
	return nil
}

// predecessor returns the attempt that the one with an id took over from, or nil.
func (r *recaller) predecessor(ctx context.Context, id string) (*earlierAttempt, error) {
	for _, earlier := range r.known {
		successor, err := r.engine.trail.marks().ReadMark(ctx, attemptPrefix+earlier.id+successorSuffix)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, &StorageError{err}
		}
		if string(successor) == id {
			return earlier, nil
		}
	}
	return nil, nil
}
