package engine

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

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

var (
	// ErrNotPaused means that the run to be resumed did not pause.
	ErrNotPaused = errors.New("it is not a paused run")
	// ErrResumed means that the run has already been resumed, whether or not that left a record.
	ErrResumed = errors.New("a run resumes only once")
	// ErrNoCredential means that a credential that the run could use is missing. The resume can be retried.
	ErrNoCredential = errors.New("a credential is missing")
	// ErrDiverged means that the paused run does not replay.
	ErrDiverged = errors.New("the paused run does not replay")
	// ErrKeyInUse means that a key's first run has no record yet: it is still
	// running, or was killed after it had begun to write.
	ErrKeyInUse = errors.New("the first request with this key has no decision yet")
)

// A Resumer resumes runs of one log. It remembers what it has verified of the log, and so reads each
// record once. The zero Resumer is ready, and it is safe for concurrent use.
type Resumer struct {
	mu        sync.Mutex
	from      int64                   // the first line that has been read
	to        ledger.Position         // and the last
	resumedBy map[ledger.Digest]int64 // for each paused record's hash, the line in that range that resumes it
}

// Resume continues the paused run at a line, with req.Input as the answer to its checkpoint.
//
// A run resumes only once, so everything that can be checked is checked first. Then a durable claim is
// taken, and the rule runs again with its earlier effects answered from the journal.
func (r *Resumer) Resume(ctx context.Context, line int64, req Request, s Settings) (*Result, error) {
	if err := marks.Bind(ctx, s.Log, s.Store); err != nil {
		return nil, &StorageError{err}
	}
	paused, err := r.findPaused(ctx, s.Log, line)
	if err != nil {
		return nil, err
	}
	erasures := runs.NewErasures(s.Log, s.Store)
	if err := erasures.CheckNotErased(ctx, line); err != nil {
		return nil, err
	}
	contents, err := openPaused(ctx, s.Store, paused, req.Reserve)
	if err != nil {
		return nil, err
	}
	answered, err := withAnswer(contents.Journal, req.Input, s.Limits.InputBytes)
	if err != nil {
		return nil, err
	}
	e, err := newResumingEngine(paused, contents, s)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{}
	maps.Copy(labels, s.Labels)
	maps.Copy(labels, req.Labels)
	template, err := record.NewTemplate(e.Template.Record, labels)
	if err != nil {
		return nil, &rule.InputError{Err: err}
	}

	input := bytes.Clone(contents.Journal.Input)
	claim := marks.NewUnrecorded(marks.ClaimName(paused.Hash), &template.Record, input)
	if req.Key != nil {
		claim.KeyHash, _ = req.Key.Hashes()
	}
	if err := e.Committer.claim(ctx, claim, line); err != nil {
		return nil, err
	}
	// Check again now that the claim exists. An erasure that comes later sees the claim, and warns of it.
	if err := erasures.CheckNotErased(ctx, line); err != nil {
		return nil, errors.Join(err, s.Store.Unmark(context.WithoutCancel(ctx), claim.Mark))
	}
	w := e.NewWorker()
	w.earlier = answered.Play()
	w.key = req.Key
	w.Reserve = req.Reserve
	return w.runAlone(ctx, template, input)
}

// openPaused loads a paused run, and checks that it replays.
func openPaused(ctx context.Context, store ledger.Store, paused *record.Record, reserve func(int64) error,
) (archive.Contents, error) {
	a := archive.New(store.NewReader())
	a.Reserve = reserve
	contents, err := a.Open(ctx, paused)
	if err != nil {
		return contents, fmt.Errorf("line %d cannot be resumed: %w", paused.Line, err)
	}
	v, err := a.ReplayContents(ctx, paused, contents, nil)
	if err == nil && v.Outcome != outcome.Passed {
		err = fmt.Errorf("line %d: %w: %s", paused.Line, ErrDiverged, v.Reason)
	}
	return contents, err
}

// newResumingEngine returns an engine that has the settings that the paused run had, where those must not change.
func newResumingEngine(paused *record.Record, contents archive.Contents, s Settings) (*Engine, error) {
	before := cmp.Or(contents.Header.Paused, new(journal.PausedSettings))
	s.Limits = contents.Journal.Limits
	s.Salted = s.Salted || paused.Salted
	s.Labels = paused.Labels
	s.AsOf = paused.AsOf
	s.Registry = paused.Registry
	s.Host.Dir = cmp.Or(s.Host.Dir, before.Dir)
	s.Host.Protected = slices.Concat(s.Host.Protected, before.Protected)
	e, err := newEngine(contents.Program, s, paused.Hash)
	if err != nil {
		return nil, err
	}
	e.dates.resumes = paused

	// A run can be resumed only once, so check the credentials before taking the claim.
	set, missing := e.host.Secrets()
	for _, name := range before.Secrets {
		if !slices.Contains(set, name) {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("line %d was not resumed: %w: it needs %s, "+
			"both bound in the settings and set in the environment",
			paused.Line, ErrNoCredential, missing[0])
	}
	return e, nil
}

// findPaused reads the record at a line, and verifies the log from there on to see that nothing resumes it.
func (r *Resumer) findPaused(ctx context.Context, log *ledger.Log, line int64) (*record.Record, error) {
	stored, err := log.Record(ctx, line)
	if err != nil {
		return nil, err
	}
	paused := new(record.Record)
	if paused.Read(&stored) != nil || !paused.Paused || !record.RuntimeOf(paused).HasArtifact {
		return nil, fmt.Errorf("line %d cannot be resumed: %w", line, ErrNotPaused)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.extend(ctx, log, line); err != nil {
		r.resumedBy = nil
		return nil, err
	}
	if by := r.resumedBy[paused.Hash]; by != 0 {
		return nil, fmt.Errorf("line %d has already been resumed, by line %d: %w", line, by, ErrResumed)
	}
	return paused, nil
}

// extend reads whatever has not been read yet, from a line to the end of the log.
func (r *Resumer) extend(ctx context.Context, log *ledger.Log, line int64) error {
	const maxCached = 1 << 18
	startOver := r.resumedBy == nil || len(r.resumedBy) > maxCached
	if !startOver {
		// If the log was cut or replaced, what was read before no longer applies.
		last, err := log.Record(ctx, r.to.Line)
		startOver = err != nil || last.Hash != r.to.Hash
	}
	if startOver {
		r.from = line
		r.to = ledger.Position{Line: line}
		r.resumedBy = map[ledger.Digest]int64{}
	}
	note := func(records []ledger.Record) error {
		for i := range records {
			if resumes, ok := record.ResumesOf(&records[i]); ok && r.resumedBy[resumes] == 0 {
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
func withAnswer(j *journal.Journal, answer []byte, maxBytes int64) (*tape.Tape, error) {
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
	asking := args.Field("asking")
	isAsked := func(key string, asked value.Value) bool { return key == asked.Text() }
	if !slices.EqualFunc(given.Keys(), asking.Items(), isAsked) {
		err := fmt.Errorf("the answer must have exactly the keys %v, but it has %.200q", asking, given.Keys())
		return nil, &rule.InputError{Err: err}
	}
	return tape.New(entries)
}

// claim stores the claim on the paused run at a line. It fails if another resume has claimed that run.
func (c *Committer) claim(ctx context.Context, u marks.Unrecorded, line int64) error {
	u.Resumes = line
	err := AsStorageError(marks.WriteUnrecorded(ctx, c.Marks(), u))
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	earlier, _, _ := marks.ReadUnrecorded(ctx, c.Store, u.Mark) // it only makes the message better
	if !u.KeyHash.IsZero() && earlier.KeyHash == u.KeyHash {
		return fmt.Errorf("%w: it claimed line %d at %s, and is still running or was killed (%w)",
			ErrKeyInUse, line, earlier.Started.Format(time.RFC3339), ErrResumed)
	}
	return fmt.Errorf("line %d was claimed at %s by a resume that is still going or ended without a record, "+
		"and whose effects may have happened: %w",
		line, earlier.Started.Format(time.RFC3339), ErrResumed)
}
