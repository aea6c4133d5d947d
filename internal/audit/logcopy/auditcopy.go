// Package logcopy copies an audit log and its attachments between back ends.
// Start with [Copy].
package logcopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// Side is a log and its store. Store is nil on both sides to copy only the log.
type Side struct {
	Log   *ledger.Log
	Store ledger.Store
	// WithoutAnswers, on the source, leaves out the outputs that a server without a journal keeps for retries.
	WithoutAnswers bool
}

// Report says what a copy did, up to its end or its error.
type Report struct {
	Head        ledger.Position // of the source when the copy began
	Had         int64           // records that the destination had already
	Records     int64           // records copied
	Attachments int64           // attachments copied
	Marks       int64           // marks copied
	Erased      int64           // runs whose journals were removed from the destination
	MarksDenied bool            // the source's own marks may not be read, and were not copied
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

// ErasureError means that all was copied, but the destination may still have journals that the log says were erased.
type ErasureError struct{ Err error }

func (e *ErasureError) Error() string {
	return "all was copied, but what the log lists as erased could not be removed from the copy: " + e.Err.Error()
}

func (e *ErasureError) Unwrap() error { return e.Err }

func writing(err error) error {
	if err == nil {
		return nil
	}
	return &WriteError{err}
}

// Copy brings the destination up to the source's present head, byte for byte. It
// writes nothing unless both chains verify and the source's extends the
// destination's. Attachments go before records, and no record goes while a run lacks its journal.
// Before the records go, the destination is told of the head. So after an interruption the copy
// is known to be unfinished: it verifies as inconclusive, nothing else appends to it, and running Copy
// again carries on. Last, it removes the journals of runs that were erased since an earlier copy.
// progress, which may be nil, is told of each number of records or attachments dealt with.
func Copy(ctx context.Context, from, to Side, progress func(n int64)) (Report, error) {
	if progress == nil {
		progress = func(int64) {}
	}
	c := &copier{from: from, to: to, progress: progress, erased: map[int64]bool{}}
	reached, err := marks.Reached(ctx, from.Log, from.Store)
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

func (c *copier) copyAll(ctx context.Context) error {
	witness := c.to.Log.Marks()
	if c.from.Store != nil {
		if err := marks.BindCopy(ctx, c.to.Store, c.id); err != nil {
			return writing(err)
		}
		w, err := c.to.Store.NewWriter(ctx)
		if err != nil {
			return writing(err)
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
		witness = c.to.Store
	}
	if err := c.copyOwnMarks(ctx); err != nil {
		return err
	}
	if err := ledger.AddBoundLog(ctx, witness, c.id); err != nil {
		return writing(err)
	}
	if err := ledger.SetBoundHead(ctx, witness, c.id, c.report.Head); err != nil {
		return writing(err)
	}
	return c.copyRecords(ctx)
}

func (c *copier) copyOwnMarks(ctx context.Context) error {
	err := c.copyMarks(ctx, c.from.Log.Marks(), c.to.Log.Marks())
	if _, atDestination := errors.AsType[*WriteError](err); !atDestination && errors.Is(err, fs.ErrPermission) {
		c.report.MarksDenied, err = true, nil
	}
	return err
}

// finishErasures keeps an earlier copy from holding on to what has been erased since.
func (c *copier) finishErasures(ctx context.Context) error {
	lines, err := erase.Finish(ctx, c.to.Log, c.to.Store)
	if err != nil {
		return &ErasureError{err}
	}
	c.report.Erased = int64(len(lines))
	return nil
}

type copier struct {
	from, to Side
	progress func(int64)
	report   Report
	id       ledger.Digest  // of the log
	erased   map[int64]bool // of the lines that are to be copied

	hasErasure bool
	sorter     sorter
}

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
			if records[i].IsKind(record.KindErasure) && records[i].Line <= c.report.Head.Line {
				c.hasErasure = true
				c.noteErasure(&records[i], old.Records)
			}
		}
		if c.from.Store != nil {
			c.sorter.noteRecords(records)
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
	c.report.Had, c.report.Torn = old.Records, source.Torn
	return nil
}

// flushAt is how many bytes are gathered for one write.
const flushAt = 8 << 20

func (c *copier) copyRecords(ctx context.Context) error {
	if c.report.Had >= c.report.Head.Line {
		return nil
	}
	var pending []ledger.Record
	var size int
	flush := func() error {
		if err := c.to.Log.AppendRecords(ctx, pending); err != nil {
			return writing(err)
		}
		c.report.Records += int64(len(pending))
		c.progress(int64(len(pending)))
		pending, size = pending[:0], 0
		return nil
	}
	summary, err := c.from.Log.Scan(ctx, ledger.ScanOptions{From: c.report.Had + 1, To: c.report.Head.Line}, func(records []ledger.Record) error {
		for i := range records {
			pending, size = append(pending, records[i].Clone()), size+len(records[i].Raw)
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
		return fmt.Errorf("%s: %w", c.from.Log, &ledger.BrokenError{Line: c.report.Head.Line, Reason: "changed while the log was being copied"})
	}
	return flush()
}
