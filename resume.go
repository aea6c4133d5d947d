package reprise

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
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
	// ErrNoCredential is matched by the error of resuming without a credential that the run could use. It can be tried again.
	ErrNoCredential = errors.New("a credential is missing")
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
// The run keeps the limits and the protected paths that it began with, and its
// directory unless opts.Dir is set. A salted run stays salted. It keeps its day too, so it may end after its rule's effective dates have.
func Resume(ctx context.Context, line int64, answer []byte, opts Options) (*Result, error) {
	return new(Resumer).Resume(ctx, line, answer, opts)
}

// Resumer resumes many runs of one log. [Resume] verifies the log from the paused run to
// its end; a Resumer remembers what it has verified, and reads each record once. The zero
// Resumer is ready, and it is safe for concurrent use.
type Resumer struct {
	mu        sync.Mutex
	from      int64                   // the first line that has been read
	to        ledger.Position         // and the last
	resumedBy map[ledger.Digest]int64 // of the records between them
}

// Resume is the function [Resume].
func (r *Resumer) Resume(ctx context.Context, line int64, answer []byte, opts Options) (*Result, error) {
	return r.Do(ctx, line, Request{Input: answer}, opts)
}

// Do is [Resumer.Resume] for a request whose Input is the answer.
func (r *Resumer) Do(ctx context.Context, line int64, req Request, opts Options) (*Result, error) {
	if opts.Log == nil || opts.Journal == nil {
		return nil, errors.New("resuming needs the audit log and the journal")
	}
	if err := Bind(ctx, opts.Log, opts.Journal); err != nil {
		return nil, &StorageError{err}
	}
	paused, err := r.findPaused(ctx, opts.Log, line)
	if err != nil {
		return nil, err
	}
	erased := newErasures(opts.Log)
	if err := erased.refuse(ctx, line); err != nil {
		return nil, err
	}
	archive := NewArchive(opts.Journal.NewReader())
	archive.reserve = req.Reserve
	p, j, err := archive.open(ctx, paused)
	if err != nil {
		return nil, fmt.Errorf("line %d cannot be resumed: %w", line, err)
	}
	if v, err := archive.replayRule(ctx, paused, p, j, nil); err != nil {
		return nil, err
	} else if v.Outcome != Passed {
		return nil, fmt.Errorf("line %d: %w: %s", line, ErrDiverged, v.Reason)
	}
	answered, err := withAnswer(j, req.Input, opts.Limits.InputBytes)
	if err != nil {
		return nil, err
	}

	before := cmp.Or(j.header.Paused, new(pausedSetting))
	opts.Limits.Limits, opts.Unsalted = j.Limits, opts.Unsalted && !paused.Salted
	opts.Dir, opts.Protected = cmp.Or(opts.Dir, before.Dir), slices.Concat(opts.Protected, before.Protected)
	opts.AsOf, opts.Registry = paused.AsOf, paused.Registry
	labels := map[string]string{}
	maps.Copy(labels, opts.Labels)
	maps.Copy(labels, req.Labels)
	opts.Labels = paused.Labels
	e, err := newEngine(p.program, opts, paused.Hash)
	if err != nil {
		return nil, err
	}
	e.dates.resumes = paused
	// There is one try, so it must not be spent on a mistake in the set-up.
	set, missing := e.host.Secrets()
	for _, name := range before.Secrets {
		if !slices.Contains(set, name) {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("line %d was not resumed: %w: it needs %s, both bound in the settings and set in the environment", line, ErrNoCredential, missing[0])
	}
	s, err := newStamp(e.stamp.Record, labels)
	if err != nil {
		return nil, &rule.InputError{Err: err}
	}
	input := bytes.Clone(j.Input)
	claim := s.unrecorded(claimPrefix+paused.Hash.String(), input)
	if req.Key != nil {
		claim.key = req.Key.hash
	}
	if err := e.trail.claim(ctx, claim, line); err != nil {
		return nil, err
	}
	// An erasure after this look sees the claim, and warns of it.
	if err := erased.refuse(ctx, line); err != nil {
		return nil, errors.Join(err, opts.Journal.Unmark(context.WithoutCancel(ctx), claimPrefix+paused.Hash.String()))
	}
	w := e.worker()
	w.earlier, w.key, w.reserve = answered.Play(), req.Key, req.Reserve
	return w.runAlone(ctx, s, input)
}

// findPaused reads the record at a line, and verifies the log from there on to see that nothing resumes it.
func (r *Resumer) findPaused(ctx context.Context, log *ledger.Log, line int64) (*Record, error) {
	stored, err := log.Record(ctx, line)
	if err != nil {
		return nil, err
	}
	paused := new(Record)
	if paused.Read(&stored) != nil || !paused.Paused || paused.Runtime != RuntimeNative {
		return nil, fmt.Errorf("line %d cannot be resumed: %w", line, ErrNotPaused)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.cover(ctx, log, line); err != nil {
		r.resumedBy = nil
		return nil, err
	}
	if by := r.resumedBy[paused.Hash]; by != 0 {
		return nil, fmt.Errorf("line %d has already been resumed, by line %d: %w", line, by, ErrResumed)
	}
	return paused, nil
}

// cover extends what has been read, back to a line and on to the end of the log.
func (r *Resumer) cover(ctx context.Context, log *ledger.Log, line int64) error {
	const mostKept = 1 << 18
	afresh := r.resumedBy == nil || len(r.resumedBy) > mostKept
	if !afresh {
		// A log that was cut or replaced says nothing of what was read before.
		last, err := log.Record(ctx, r.to.Line)
		afresh = err != nil || last.Hash != r.to.Hash
	}
	if afresh {
		r.from, r.to, r.resumedBy = line, ledger.Position{Line: line}, map[ledger.Digest]int64{}
	}
	note := func(records []ledger.Record) error {
		for i := range records {
			if resumes, ok := records[i].Digest("resumes"); ok && r.resumedBy[resumes] == 0 {
				r.resumedBy[resumes] = records[i].Line
			}
		}
		return nil
	}
	if line < r.from {
		if _, err := log.Scan(ctx, ledger.ScanOptions{From: line, To: r.from}, note); err != nil {
			return err
		}
		r.from = line
	}
	scanned, err := log.Scan(ctx, ledger.ScanOptions{From: r.to.Line}, note)
	r.to = scanned.Head
	return err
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
	earlier, _, _ := readMark(ctx, t.store, u.Mark) // it only makes the message better
	if !u.key.IsZero() && earlier.key == u.key {
		return fmt.Errorf("%w: it claimed line %d at %s, and is still running or was killed (%w)",
			ErrKeyInUse, line, earlier.Started.Format(time.RFC3339), ErrResumed)
	}
	return fmt.Errorf("line %d was claimed at %s by a resume that is still going or ended without a record, and whose effects may have happened: %w",
		line, earlier.Started.Format(time.RFC3339), ErrResumed)
}
