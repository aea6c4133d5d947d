package runs

import (
	"context"
	"fmt"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// Depth is how much of each run a scan reads.
type Depth int

// The depths.
const (
	RecordOnly Depth = iota
	WithJournal
	WithArtifact // and the journal
)

// A Query says which runs of a log to scan, and how much to read of each.
type Query struct {
	Log   *ledger.Log
	Store ledger.Store // may be nil
	Range ledger.ScanOptions
	Depth Depth

	// Skip, if set, is called before a line is decoded. The handler never sees a line for which it is true.
	Skip func(*ledger.Record) bool
	// Filter, if set, gives runs the state [Excluded]. Its Where is applied to the journals that are read.
	Filter *Filter
	// Paths, if set, is shown each journal that is read.
	Paths *PathCoverage
}

// A Run is one line of a log, with what was read for it. It is valid until [Handler.Examine] returns.
type Run struct {
	Stored *ledger.Record
	Record record.Record // not valid in the states NotRun and Malformed
	Diagnosis

	// Contents is set in the state Available. [WithJournal] sets only its Journal.
	Contents archive.Contents
	// Archive is the goroutine's own. It is nil if the query has no store or asks only for records.
	Archive *archive.Archive
}

// A Handler does one goroutine's share of a scan. The scan gives it the log a batch of lines at a time.
type Handler[T any] struct {
	// Begin, if set, is called before each batch. The results of the last one have been emitted by then.
	Begin func()
	// Examine is called for each line, at the same time as other handlers' methods. An error ends the
	// scan once the earlier lines' results have been emitted. The scan adds the line's number to it,
	// as a [*VerifyError] if it is a failure of verification.
	Examine func(run *Run) (result T, emit bool, err error)
	// Emit is called for one result at a time, in the order of the log. An error ends the scan as it is.
	Emit func(line *ledger.Record, result *T) error
}

// Summary is what a scan covered.
type Summary struct {
	ledger.Summary
	First int64         // the first line that was read, or 0
	Prev  ledger.Digest // the hash that it links to
}

// Scan verifies the chain and passes every line in the query's range to a handler. It calls
// newHandler once for each goroutine, one call at a time.
func Scan[T any](ctx context.Context, q Query, newHandler func() Handler[T]) (Summary, error) {
	var summary Summary
	noteFirst := func(lines []ledger.Record) {
		if summary.First == 0 {
			summary.First = lines[0].Line
			summary.Prev = lines[0].Prev()
		}
	}
	newWorker := Workers(ctx, q, newHandler)
	scanned, err := q.Log.ScanParallel(ctx, q.Range, func() ledger.Worker {
		w := newWorker()
		visit := func(lines []ledger.Record) error {
			noteFirst(lines)
			return w.Visit(lines)
		}
		return ledger.Worker{Prepare: w.Prepare, Visit: visit}
	})
	summary.Summary = scanned
	return summary, err
}

// Workers is [Scan] for a caller that shares one [ledger.Log.ScanParallel] with other work. q.Range is not used.
func Workers[T any](ctx context.Context, q Query, newHandler func() Handler[T]) func() ledger.Worker {
	erasures := NewErasures(q.Log, q.Store)
	return func() ledger.Worker {
		w := &worker[T]{handler: newHandler(), reader: reader{query: &q, erasures: erasures}}
		if q.Store != nil && q.Depth != RecordOnly {
			w.run.Archive = archive.New(q.Store.NewSnapshotReader())
		}
		prepare := func(lines []ledger.Record) error {
			w.failure = w.examine(ctx, lines)
			return nil
		}
		return ledger.Worker{Prepare: prepare, Visit: w.emit}
	}
}

// A worker keeps the results of a batch until the earlier batches have been emitted. It reuses its buffers.
type worker[T any] struct {
	reader
	handler Handler[T]

	results []T
	indexes []int // of each result's line in the batch
	failure error // at the line after those
}

func (w *worker[T]) examine(ctx context.Context, lines []ledger.Record) error {
	w.results = w.results[:0]
	w.indexes = w.indexes[:0]
	if w.handler.Begin != nil {
		w.handler.Begin()
	}
	for i := range lines {
		line := &lines[i]
		if w.query.Skip != nil && w.query.Skip(line) {
			continue
		}
		w.read(ctx, line)
		result, emit, err := w.handler.Examine(&w.run)
		switch {
		case err != nil && journal.FailsVerification(err):
			return &VerifyError{Line: line.Line, Err: err}
		case err != nil:
			return fmt.Errorf("line %d: %w", line.Line, err)
		case emit:
			w.results = append(w.results, result)
			w.indexes = append(w.indexes, i)
		}
	}
	return nil
}

func (w *worker[T]) emit(lines []ledger.Record) error {
	for i, index := range w.indexes {
		if err := w.handler.Emit(&lines[index], &w.results[i]); err != nil {
			return err
		}
	}
	return w.failure
}

// A reader reads one line after another into its run.
type reader struct {
	query    *Query
	erasures *Erasures
	run      Run
}

func (r *reader) read(ctx context.Context, line *ledger.Record) {
	run := &r.run
	run.Stored = line
	run.Contents = archive.Contents{}
	run.Diagnosis = Diagnosis{Err: run.Record.Read(line)}
	switch {
	case run.Err != nil && !line.IsKind(record.KindRun):
		run.State = NotRun
	case run.Err != nil:
		run.State = Malformed
	case r.query.Filter != nil && !r.query.Filter.matchesRecord(&run.Record):
		run.State = Excluded
	case r.query.Depth == RecordOnly:
		run.State = NotRead
	case run.Archive == nil:
		run.State = NoStore
	default:
		r.readContents(ctx)
	}
}

func (r *reader) readContents(ctx context.Context) {
	run := &r.run
	var err error
	if r.query.Depth == WithArtifact {
		run.Contents, err = run.Archive.Open(ctx, &run.Record)
	} else {
		run.Contents.Journal, err = run.Archive.Journal(ctx, &run.Record)
	}
	if err != nil {
		run.Diagnosis = r.erasures.Diagnose(ctx, run.Record.Line, err)
		return
	}
	if r.query.Paths != nil {
		r.query.Paths.Note(run.Contents.Journal)
	}
	run.State = Available
	if r.query.Filter != nil && !r.query.Filter.MatchesJournal(run.Contents.Journal) {
		run.State = Excluded
	}
}
