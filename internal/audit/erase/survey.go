package erase

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// A survey is what an erasure learns about a log and its store before it decides anything. It reads the
// records, then looks in the store for what they do not name, and then reads the runs' journals.
// It keeps only a few bits and a key or two for each run, since there may be millions.
//
// A run's origin is its journal or, if it resumes another run, that run's origin. Runs with
// the same origin hold the same input, and are erased together.
type survey struct {
	*Options
	store  ledger.Store
	logs   []*surveyedLog // the one that is being erased from, and then the others
	head   int64          // the last line that may be selected
	search *valueSearch

	// From the records.
	recorded    compact.Set              // journals; dropped once the store has been walked
	needed      compact.Map[referrer]    // artifacts, and whatever records of other kinds name
	origins     compact.Map[compact.Key] // of the paused runs that a record resumes, by their records' hashes
	unjournaled int64

	// From the store.
	unnamed
	artifacts *artifactSearch

	// From the journals.
	selected           compact.Set   // origins; dropped once the runs are planned
	selectedLines      compact.Lines // selected directly, by a line or a Where
	selectedResumes    compact.Lines // those of them that resume a run
	later              compact.Lines // would be selected, but are past the head
	missing            compact.Lines // the journal is missing
	damaged            compact.Lines // an attachment is missing or damaged, and the run was not erased
	withBodiesOrMarker compact.Lines // the journal names a body, or a marker that exists
	leftover           compact.Set   // the journals of runs that were erased earlier
	paths              *runs.PathCoverage
	damage             error // the first that was found
}

type surveyedLog struct {
	*ledger.Log
	erased           *runs.Erasures // its LastRead is the last line that the survey covers
	containingValues compact.Lines  // runs that have the values of the Where somewhere
	used             bool           // the store has one of this log's journals
}

// A referrer is a record that needs an attachment. It packs the line and the log's index in the survey into one word.
type referrer int64

const maxLogs = 1 << 16

func referrerAt(log int, line int64) referrer { return referrer(line*maxLogs + int64(log)) }

func (r referrer) line() int64   { return int64(r / maxLogs) }
func (r referrer) logIndex() int { return int(r % maxLogs) }

// walker is a store, or the snapshot of a removal.
type walker interface {
	Walk(ctx context.Context, visit func(hash ledger.Digest, data []byte) error) error
}

// own returns the log that is being erased from.
func (s *survey) own() *surveyedLog { return s.logs[0] }

func (s *survey) isErased(line int64) bool { return s.own().erased.Lists(line) }

func newSurvey(log *ledger.Log, store ledger.Store, head int64, opts *Options) *survey {
	s := &survey{Options: opts, store: store, head: head, search: newValueSearch(opts.Where)}
	s.artifacts = newArtifactSearch(s.search)
	s.paths = runs.NewPathCoverage(opts.Where)
	for _, l := range slices.Concat([]*ledger.Log{log}, opts.OtherLogs) {
		s.logs = append(s.logs, &surveyedLog{Log: l, erased: runs.NewErasures(l, store)})
	}
	return s
}

// take makes the survey. If mayBeShared is set, a journal that no record names may be another log's.
func (s *survey) take(ctx context.Context, snapshot walker, mayBeShared bool) error {
	if err := s.readMarkers(ctx); err != nil {
		return err
	}
	if err := s.readRecords(ctx); err != nil {
		return err
	}
	if err := s.findUnnamed(ctx, snapshot, mayBeShared); err != nil {
		return err
	}
	s.recorded = compact.Set{}
	lines := slices.Sorted(slices.Values(s.Lines))
	err := s.own().scan(s.Progress, func(covered ledger.ScanOptions) (ledger.Summary, error) {
		// The inspector reads the journals itself, since it must tolerate damage and seldom needs their bodies.
		q := runs.Query{Log: s.own().Log, Range: covered, Depth: runs.RecordOnly}
		scanned, err := runs.Scan(ctx, q, func() runs.Handler[surveyedRun] {
			w := &surveyor{inspector: s.newInspector(), lines: lines}
			return w.handler(ctx)
		})
		return scanned.Summary, err
	})
	if err != nil {
		return err
	}
	s.selectOrphans()
	return nil
}

// scan calls read with the lines that the survey covers, and checks that it reached the last.
func (l *surveyedLog) scan(progress func(done, total int64), read func(ledger.ScanOptions) (ledger.Summary, error),
) error {
	last := l.erased.LastRead()
	if last == 0 {
		return nil
	}
	summary, err := read(ledger.ScanOptions{To: last, Progress: progress})
	if err == nil && summary.Head.Line != last {
		return fmt.Errorf("%w: %s became shorter while it was being read", ledger.ErrCut, l)
	}
	return err
}

// eachRun calls visit, in order, for the runs with journals that the survey covers. It does not decode their records.
func (l *surveyedLog) eachRun(ctx context.Context, visit func(r *ledger.Record, journal ledger.Digest) error) error {
	visitBatch := func(lines []ledger.Record) error {
		for i := range lines {
			r := &lines[i]
			if journalHash, ok := record.JournalOf(r); ok && r.IsKind(record.KindRun) {
				if err := visit(r, journalHash); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return l.scan(nil, func(covered ledger.ScanOptions) (ledger.Summary, error) {
		return l.Scan(ctx, covered, visitBatch)
	})
}

// readRecords extends the survey to the present end of each log.
func (s *survey) readRecords(ctx context.Context) error {
	for logIndex, l := range s.logs {
		err := l.erased.CatchUp(ctx, func(r *ledger.Record) { s.noteRecord(logIndex, r) })
		if err != nil && logIndex > 0 {
			return fmt.Errorf("%s: %w", l, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

var hexDigest = regexp.MustCompile(`[0-9a-f]{64}`)

// noteRecord notes the attachments that a record names. In a record of an unknown kind, any hash may name one.
func (s *survey) noteRecord(log int, r *ledger.Record) {
	if r.IsKind(record.KindErasure) { // its reason may quote a hash
		return
	}
	if !r.IsKind(record.KindRun) {
		for _, text := range hexDigest.FindAll(r.Raw, -1) {
			hash, _ := ledger.ParseDigest(string(text)) // the pattern admits nothing else
			s.needed.Put(compact.KeyOf(hash), referrerAt(log, r.Line))
		}
		return
	}
	artifact, _ := record.ArtifactOf(r)
	s.needed.Put(compact.KeyOf(artifact), referrerAt(log, r.Line))
	if journal, ok := record.JournalOf(r); ok {
		s.recorded.Add(compact.KeyOf(journal))
	} else if log == 0 {
		s.unjournaled++
	}
	if resumes, ok := record.ResumesOf(r); ok && log == 0 {
		s.origins.Put(compact.KeyOf(resumes), compact.Key{}) // notePaused fills it in
	}
}

func (s *survey) origin(journal, resumes ledger.Digest) compact.Key {
	if !resumes.IsZero() {
		if origin, _ := s.origins.Get(compact.KeyOf(resumes)); origin != (compact.Key{}) {
			return origin
		}
	}
	return compact.KeyOf(journal)
}

func (s *survey) noteDamage(line int64, err error) {
	if s.damage == nil {
		s.damage = &runs.VerifyError{Line: line, Err: err}
	}
}

// A surveyor reads the journals of a batch of records.
type surveyor struct {
	*inspector
	lines []int64 // sorted
}

// A surveyedRun is what a surveyor found out about one run.
type surveyedRun struct {
	ledger.Position
	journal, resumes ledger.Digest
	input            ledger.Digest // of a selected run, hashed without salt

	paused, selected  bool
	hasBodiesOrMarker bool  // see survey.withBodiesOrMarker
	holds             bool  // it is a [Holder]
	missing           bool  // its journal is missing
	damage            error // an attachment is missing or damaged
	refusal           error // the line was selected, and has no journal
}

func (w *surveyor) handler(ctx context.Context) runs.Handler[surveyedRun] {
	return runs.Handler[surveyedRun]{
		Examine: func(run *runs.Run) (surveyedRun, bool, error) { return w.examine(ctx, run) },
		Emit: func(line *ledger.Record, run *surveyedRun) error {
			if run.refusal != nil {
				return fmt.Errorf("line %d has nothing to erase: %w", line.Line, run.refusal)
			}
			w.noteRun(run)
			return nil
		},
	}
}

func (w *surveyor) examine(ctx context.Context, run *runs.Run) (found surveyedRun, emit bool, err error) {
	_, selected := slices.BinarySearch(w.lines, run.Stored.Line)
	switch {
	case run.State == runs.Malformed:
		return found, false, run.Err
	case run.State == runs.NotRun:
		return surveyedRun{refusal: run.Err}, selected, nil
	case run.Record.Journal.IsZero():
		return surveyedRun{refusal: archive.ErrNoJournal}, selected, nil
	}
	w.record = run.Record
	r := &w.record
	found = surveyedRun{
		Position: r.Position,
		journal:  r.Journal,
		resumes:  r.Resumes,
		paused:   r.Paused,
		selected: selected,
	}
	if err := w.read(ctx, &found); journal.FailsVerification(err) {
		found.damage = err
	} else if err != nil {
		return found, false, err
	}
	if found.selected && !r.Salted {
		found.input = r.Input
	}
	return found, true, nil
}

func (w *surveyor) read(ctx context.Context, run *surveyedRun) error {
	if err := w.open(ctx); err != nil {
		run.missing = errors.Is(err, ledger.ErrMissing)
		return err
	}
	run.hasBodiesOrMarker = len(w.bodies) > 0 || w.markers[w.journal.Header.Marker] != nil
	erased := w.isErased(run.Line)
	matches, err := w.matches(ctx)
	// An interrupted erasure may have removed the body that matched. The run's orphans must still be removed.
	run.selected = run.selected || matches || erased && errors.Is(err, ledger.ErrMissing)
	if run.selected {
		run.input = ledger.Sum(w.journal.Input)
	}
	if err != nil || run.selected || erased {
		return err
	}
	run.holds, err = w.holds(ctx)
	return err
}

func (s *survey) noteRun(run *surveyedRun) {
	origin := s.origin(run.journal, run.resumes)
	erased := s.isErased(run.Line)
	if run.paused {
		s.notePaused(compact.KeyOf(run.Hash), origin)
	}
	if run.selected && run.Line <= s.head {
		s.selectRun(run, origin)
	} else if run.selected && !erased {
		s.later.Add(run.Line)
	}
	if run.missing {
		s.missing.Add(run.Line)
	} else if erased {
		s.leftover.Add(compact.KeyOf(run.journal))
	}
	if run.damage != nil && !erased {
		s.damaged.Add(run.Line)
		s.noteDamage(run.Line, run.damage)
	}
	if run.hasBodiesOrMarker {
		s.withBodiesOrMarker.Add(run.Line)
	}
	if run.holds {
		s.own().containingValues.Add(run.Line)
	}
}

// notePaused keeps the origin of a paused run if anything resumes it.
func (s *survey) notePaused(record, origin compact.Key) {
	if s.origins.Has(record) {
		s.origins.Put(record, origin)
	}
	if s.orphanOrigins.Has(record) {
		s.orphanOrigins.Put(record, origin)
	}
}

func (s *survey) selectRun(run *surveyedRun, origin compact.Key) {
	s.selectedLines.Add(run.Line)
	if !run.resumes.IsZero() {
		s.selectedResumes.Add(run.Line)
	}
	s.selected.Add(origin)
	if input := compact.KeyOf(run.input); s.inputs.Has(input) {
		s.inputs.Put(input, true)
	}
}
