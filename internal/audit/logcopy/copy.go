// Package logcopy copies an audit log and its attachments from a source to a destination, which may use another
// back end. Copying again adds only what is new, so it also serves for backups. Start with [Copy].
package logcopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// Side is a log and its store. Store is nil on both sides to copy only the log.
type Side struct {
	Log   *ledger.Log
	Store ledger.Store
	// WithoutAnswers, on the source, leaves out the outputs that a server without a store keeps for retries.
	WithoutAnswers bool
}

// Report says what [Copy] did before it finished or failed.
type Report struct {
	Head        ledger.Position // of the source when copying began
	Had         int64           // records that the destination had already
	Records     int64           // records copied
	Attachments int64           // attachments copied
	Marks       int64           // marks copied
	Erased      int64           // runs whose journals were removed from the destination
	MarksDenied bool            // permission to read the source log's own marks was denied, so they were not copied
	Torn        int64           // bytes of a torn last line, which were not copied
	Reached     int64           // the line that the source's writers saw, if it now ends before that
}

// Verdict returns Inconclusive if the source is known to have lost records, and otherwise Passed.
func (r Report) Verdict() outcome.Outcome {
	if r.Reached > 0 {
		return outcome.Inconclusive
	}
	return outcome.Passed
}

// ErrDiverged means that the destination has a record that the source does not.
var ErrDiverged = errors.New("the destination is not an earlier state of the source")

// WriteError is a failure at the destination.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return e.Err.Error() }
func (e *WriteError) Unwrap() error { return e.Err }

// ErasureError means that everything was copied, but the destination may still have journals that were erased.
type ErasureError struct{ Err error }

func (e *ErasureError) Error() string {
	return "all was copied, but what the log lists as erased could not be removed from the destination: " +
		e.Err.Error()
}

func (e *ErasureError) Unwrap() error { return e.Err }

// atDestination wraps err in a [*WriteError], unless it is nil.
func atDestination(err error) error {
	if err == nil {
		return nil
	}
	return &WriteError{err}
}

// Copy brings the destination up to the source's current head, byte for byte. It writes nothing unless
// both chains verify and the source's extends the destination's. progress, which may be nil, is called
// with the number of records or attachments that have been handled since its last call.
//
// The order makes an interruption safe. Attachments are copied first, and no record is copied while any run
// lacks its journal. Then the source's head is noted at the destination, and only then are the records
// appended. So an interrupted destination is known to be unfinished: it verifies as inconclusive, nothing
// else can append to it, and calling Copy again continues. Last, Copy removes from the destination the
// journals of runs that were erased since it was last called.
func Copy(ctx context.Context, from, to Side, progress func(n int64)) (Report, error) {
	if progress == nil {
		progress = func(int64) {}
	}
	c := &copier{from: from, to: to, progress: progress}
	reached, err := marks.LostUpTo(ctx, from.Log, from.Store)
	if err != nil {
		return Report{}, err
	}
	c.report.Reached = reached
	if err := c.compare(ctx); err != nil {
		return c.report, err
	}
	if c.report.Head.Line == 0 {
		return c.report, c.copyOwnMarks(ctx)
	}
	err = c.copyAll(ctx)
	if err == nil && from.Store != nil && c.hasErasure {
		err = c.finishErasures(ctx)
	}
	return c.report, err
}

// A copier is the state of one call of [Copy].
type copier struct {
	from, to Side
	progress func(int64)
	report   Report
	id       ledger.Digest // of the log

	hasErasure bool          // the source has an erasure record up to its head
	erased     compact.Lines // the runs that those records list
	ownership  ownership
}

func (c *copier) copyAll(ctx context.Context) error {
	headMarks := c.to.Log.Marks() // where the source's head is noted
	if c.from.Store != nil {
		if err := marks.BindCopy(ctx, c.to.Store, c.id); err != nil {
			return atDestination(err)
		}
		w, err := c.to.Store.NewWriter(ctx)
		if err != nil {
			return atDestination(err)
		}
		defer w.Close()
		if err := c.copyAttachments(ctx, w); err != nil {
			return err
		}
		if err := c.checkJournals(ctx); err != nil {
			return err
		}
		if err := c.copyMarks(ctx, c.from.Store, c.to.Store); err != nil {
			return err
		}
		headMarks = c.to.Store
	}
	if err := c.copyOwnMarks(ctx); err != nil {
		return err
	}
	if err := ledger.AddBoundLog(ctx, headMarks, c.id); err != nil {
		return atDestination(err)
	}
	if err := ledger.SetBoundHead(ctx, headMarks, c.id, c.report.Head); err != nil {
		return atDestination(err)
	}
	return c.copyRecords(ctx)
}

func (c *copier) copyOwnMarks(ctx context.Context) error {
	err := c.copyMarks(ctx, c.from.Log.Marks(), c.to.Log.Marks())
	if _, isWrite := errors.AsType[*WriteError](err); !isWrite && errors.Is(err, fs.ErrPermission) {
		c.report.MarksDenied = true
		return nil
	}
	return err
}

// finishErasures removes from the destination what has been erased at the source since it was copied.
func (c *copier) finishErasures(ctx context.Context) error {
	lines, err := erase.Finish(ctx, c.to.Log, c.to.Store)
	if err != nil {
		return &ErasureError{err}
	}
	c.report.Erased = int64(len(lines))
	return nil
}

// compare verifies both chains, checks that the source extends the destination, and notes what the source names.
func (c *copier) compare(ctx context.Context) error {
	old, err := c.to.Log.Scan(ctx, ledger.ScanOptions{}, nil)
	if err != nil {
		return fmt.Errorf("%s: %w", c.to.Log, err)
	}
	// Only what is durable at the source is copied.
	if c.report.Head, err = c.from.Log.Head(ctx); err != nil {
		return fmt.Errorf("%s: %w", c.from.Log, err)
	}
	extends := old.Records == 0
	source, err := c.from.Log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		if records[0].Line == 1 {
			c.id = records[0].Hash
		}
		if i := old.Head.Line - records[0].Line; 0 <= i && i < int64(len(records)) {
			extends = records[i].Position == old.Head
		}
		for i := range records {
			c.noteRecord(&records[i])
		}
		c.progress(int64(len(records)))
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", c.from.Log, err)
	}
	if !extends {
		return fmt.Errorf("%w: line %d of %s is not that line of %s", ErrDiverged, old.Head.Line, c.to.Log, c.from.Log)
	}
	c.report.Had = old.Records
	c.report.Torn = source.Torn
	return nil
}

func (c *copier) noteRecord(r *ledger.Record) {
	if r.IsKind(record.KindErasure) && r.Line <= c.report.Head.Line {
		c.hasErasure = true
		for _, line := range runs.LinesIn(r, "lines") {
			c.erased.Add(line)
		}
	}
	if c.from.Store != nil {
		c.ownership.noteRecord(r)
	}
}

// newLines returns the lines that the destination lacks, or false if there are none.
func (c *copier) newLines() (ledger.ScanOptions, bool) {
	lines := ledger.ScanOptions{From: c.report.Had + 1, To: c.report.Head.Line}
	return lines, lines.From <= lines.To
}

// flushAt is how many bytes are collected for one write.
const flushAt = 8 << 20

func (c *copier) copyRecords(ctx context.Context) error {
	lines, ok := c.newLines()
	if !ok {
		return nil
	}
	var pending []ledger.Record
	var size int
	flush := func() error {
		if err := c.to.Log.AppendRecords(ctx, pending); err != nil {
			return atDestination(err)
		}
		c.report.Records += int64(len(pending))
		c.progress(int64(len(pending)))
		pending = pending[:0]
		size = 0
		return nil
	}
	summary, err := c.from.Log.Scan(ctx, lines, func(records []ledger.Record) error {
		for i := range records {
			pending = append(pending, records[i].Clone())
			size += len(records[i].Raw)
		}
		if size < flushAt/4 {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	if summary.Head != c.report.Head {
		broken := &ledger.BrokenError{Line: c.report.Head.Line, Reason: "changed while the log was being copied"}
		return fmt.Errorf("%s: %w", c.from.Log, broken)
	}
	return flush()
}
