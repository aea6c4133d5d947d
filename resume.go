package reprise

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

var (
	// ErrNotPaused is matched by the error of resuming a run that did not pause.
	ErrNotPaused = errors.New("it is not a paused run")
	// ErrResumed is matched by the error of resuming a run again, whether or not the first try left a record.
	ErrResumed = errors.New("a run resumes only once")
	// ErrDiverged is matched by the error of resuming a run that does not replay.
	ErrDiverged = errors.New("the paused run does not replay")
)

// Resume carries on the paused run at a line of opts.Log. answer is a JSON object with
// exactly the keys that its checkpoint asked for. The archived rule runs again with its
// earlier effects answered from opts.Journal, and goes live after the checkpoint. The new
// record names the paused one, keeps its labels, and has a journal that stands alone.
//
// Before any live effect Resume takes a durable claim that only one caller gets. If it
// then stops short of a record, [Verify] reports the claim and the run is never retried.
//
// The run keeps the limits and the salting that it began with, and its directory unless opts.Dir is set.
func Resume(ctx context.Context, line int64, answer []byte, opts Options) (*Result, error) {
	if opts.Log == nil || opts.Journal == nil {
		return nil, errors.New("resuming needs the audit log and the journal")
	}
	paused, err := findPaused(ctx, opts.Log, line)
	if err != nil {
		return nil, err
	}
	archive := NewArchive(opts.Journal.NewReader())
	p, j, err := archive.open(ctx, paused)
	if err != nil {
		return nil, fmt.Errorf("line %d cannot be resumed: %w", line, err)
	}
	if v, err := archive.replayRule(ctx, paused, p, j, nil); err != nil {
		return nil, err
	} else if v.Outcome != Passed {
		return nil, fmt.Errorf("line %d: %w: %s", line, ErrDiverged, v.Reason)
	}
	answered, err := withAnswer(j, answer, opts.Limits.InputBytes)
	if err != nil {
		return nil, err
	}

	opts.Limits.Limits, opts.Salted, opts.Dir = j.Limits, opts.Salted || paused.Salted, cmp.Or(opts.Dir, j.header.Dir)
	opts.AsOf, opts.Registry = paused.AsOf, paused.Registry
	labels := opts.Labels
	opts.Labels = paused.Labels
	e, err := newEngine(p.program, opts, paused.Hash)
	if err != nil {
		return nil, err
	}
	s, err := newStamp(e.stamp.Record, labels)
	if err != nil {
		return nil, &rule.InputError{Err: err}
	}
	input := bytes.Clone(j.Input)
	if err := e.trail.claim(ctx, s.unrecorded(claimPrefix+paused.Hash.String(), input), line); err != nil {
		return nil, err
	}
	w := e.worker()
	w.earlier = answered.Play()
	return w.runAlone(ctx, s, input)
}

// findPaused reads the record at a line, and verifies the log from there on to see that nothing resumes it.
func findPaused(ctx context.Context, log *ledger.Log, line int64) (*Record, error) {
	stored, err := log.Record(ctx, line)
	if err != nil {
		return nil, err
	}
	paused := new(Record)
	if paused.Read(&stored) != nil || !paused.Paused || paused.Runtime != RuntimeNative {
		return nil, fmt.Errorf("line %d cannot be resumed: %w", line, ErrNotPaused)
	}
	_, err = log.Scan(ctx, ledger.ScanOptions{From: line}, func(records []ledger.Record) error {
		for i := range records {
			if resumes, ok := records[i].Digest("resumes"); ok && resumes == paused.Hash {
				return fmt.Errorf("line %d has already been resumed, by line %d: %w", line, records[i].Line, ErrResumed)
			}
		}
		return nil
	})
	return paused, err
}

// withAnswer returns a paused run's tape with its last checkpoint answered.
func withAnswer(j *Journal, answer []byte, maxBytes int64) (*tape.Tape, error) {
	parsed, err := rule.ParseInput(answer, rule.Limits{InputBytes: maxBytes, Nesting: j.Limits.Nesting})
	if err != nil {
		return nil, err
	}
	entries := j.Tape.Entries()
	checkpoint := &entries[len(entries)-1]
	if checkpoint.Result, err = tape.JSON(parsed.JSON()); err != nil {
		return nil, err
	}
	// Both were canonical JSON a moment ago.
	given, _ := value.Parse(parsed.JSON())
	args, _ := value.Parse([]byte(checkpoint.Args.String()))
	if asking := args.Field("asking"); !slices.EqualFunc(given.Keys(), asking.Items(), func(key string, asked value.Value) bool { return key == asked.Text() }) {
		return nil, &rule.InputError{Err: fmt.Errorf("the answer must have exactly the keys %v, but it has %.200q", asking, given.Keys())}
	}
	return tape.New(entries)
}

func (t *trail) claim(ctx context.Context, u Unrecorded, line int64) error {
	u.Resumes = line
	err := t.mark(ctx, u)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	earlier, _, _ := readMark(ctx, t.store, u.Mark) // only its time is wanted
	return fmt.Errorf("line %d was claimed at %s by a resume that is still going or ended without a record, and whose effects may have happened: %w",
		line, earlier.Started.Format(time.RFC3339), ErrResumed)
}
