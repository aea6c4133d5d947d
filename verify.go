package reprise

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/reprise/reprise/ledger"
)

// VerifyOptions says what [Verify] checks besides the chain.
type VerifyOptions struct {
	// Anchors are hashes of records, kept elsewhere, that must be in the chain.
	Anchors []ledger.Digest
	// Journal, if set, has every attachment checked, and each journal held against its record.
	Journal ledger.Store
	// Also has more checks share the scan: each is called for a worker on every goroutine.
	Also     []func() ledger.Worker
	Progress func(done, total int64)
}

// Verification is what [Verify] checked.
type Verification struct {
	ledger.Summary
	Anchors []int64 // the line of each anchor

	// Unrecorded are the runs that began to write and have no record.
	Unrecorded []Unrecorded
	// Reached is the line that the journal, or the log's own marks, have seen the log reach, if it now
	// ends before that. It was cut, or is a copy that is unfinished or older than its journal.
	Reached int64
	// MarksDenied says that the log's own marks may not be read, so those two may not be the whole truth.
	MarksDenied bool

	// These are set only with a journal.
	Journals       int64 // runs whose attachments are whole and their own
	Unjournaled    int64 // runs that were recorded without any
	Erased         int64
	Unerased       []int64 // runs whose journals an erasure has yet to remove
	UnknownRuntime int64   // runs of which it is not known what was archived
	Unexplained    int64   // runs that lack their journals, which an erasure after the log's end may account for
	OtherLog       bool    // the journal is bound to a log that begins with another record
}

// Conclusive reports whether a verification that found no fault also left no doubt.
func (v *Verification) Conclusive() bool {
	return v.Records > 0 && v.Torn == 0 && len(v.Unrecorded)+len(v.Unerased) == 0 &&
		v.Reached+v.UnknownRuntime+v.Unexplained == 0 && !v.OtherLog && !v.MarksDenied
}

// VerifyError is a check, other than of the chain's links, that failed.
type VerifyError struct {
	Line int64 // 0 if it is about no one record
	Err  error
}

func (e *VerifyError) Error() string {
	if e.Line == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("line %d: %v", e.Line, e.Err)
}

func (e *VerifyError) Unwrap() error { return e.Err }

// Verify checks a log in one pass, and stops at the first fault, which is a
// [*ledger.BrokenError] or a [*VerifyError]. Any other error is a failure to read.
// What is only in doubt, such as a torn last line, is no error: see [Verification.Conclusive].
//
// A chain alone cannot show that its tail was cut or replaced, nor that its host
// recorded truthful inputs or ran in a protected environment.
func Verify(ctx context.Context, log *ledger.Log, opts VerifyOptions) (Verification, error) {
	v := &verifier{VerifyOptions: opts, erased: newErasures(log), marks: map[string]ledger.MarkStore{}, paused: map[ledger.Digest]bool{}}
	v.short = sync.OnceValues(func() (bool, error) { return fallsShort(ctx, log, opts.Journal) })
	v.result.Anchors = make([]int64, len(opts.Anchors))
	// The marks are read first, so that a run that ends during the scan is not taken for a lost one.
	err := v.readMarks(ctx, log.Marks())
	v.result.MarksDenied = errors.Is(err, fs.ErrPermission)
	if err != nil && !v.result.MarksDenied {
		return v.result, err
	}
	if opts.Journal != nil {
		if err := v.readMarks(ctx, opts.Journal); err != nil {
			return v.result, err
		}
		if v.mayBeShared, err = mayBeShared(ctx, opts.Journal); err != nil {
			return v.result, err
		}
	}
	if v.result.Summary, err = log.ScanParallel(ctx, ledger.ScanOptions{Progress: opts.Progress}, func() ledger.Worker { return v.newWorker(ctx) }); err != nil {
		return v.result, err
	}
	if i := slices.Index(v.result.Anchors, 0); i >= 0 {
		return v.result, &VerifyError{Err: fmt.Errorf("no record has the anchor's hash %v: the log was cut or rewritten, or the anchor is another log's", opts.Anchors[i])}
	}
	v.judgeWitnesses()
	if err := v.findUnrecorded(ctx); err != nil || opts.Journal == nil {
		return v.result, err
	}
	err = v.checkStore(ctx)
	return v.result, err
}

type verifier struct {
	VerifyOptions
	result Verification
	erased *erasures
	short  func() (bool, error)        // see fallsShort
	marks  map[string]ledger.MarkStore // those that no record has accounted for yet, and where they are
	paused map[ledger.Digest]bool      // the paused records that none has resumed yet

	id          ledger.Digest // of the log
	witnesses   []witness
	mayBeShared bool // of the journal
	hasErasure  bool
}

func (v *verifier) newWorker(ctx context.Context) ledger.Worker {
	workers := []ledger.Worker{{Visit: v.checkMarks}}
	if len(v.Anchors) > 0 {
		workers = append(workers, ledger.Worker{Visit: v.findAnchors})
	}
	if v.Journal != nil {
		w := &journalChecker{verifier: v, archive: NewArchive(v.Journal.NewSnapshotReader())}
		workers = append(workers, ledger.Worker{Prepare: func(lines []ledger.Record) error { return w.prepare(ctx, lines) }, Visit: w.visit})
	}
	for _, also := range v.Also {
		workers = append(workers, also())
	}
	each := func(step func(ledger.Worker) func([]ledger.Record) error) func([]ledger.Record) error {
		return func(lines []ledger.Record) error {
			for _, w := range workers {
				if f := step(w); f != nil {
					if err := f(lines); err != nil {
						return err
					}
				}
			}
			return nil
		}
	}
	return ledger.Worker{
		Prepare: each(func(w ledger.Worker) func([]ledger.Record) error { return w.Prepare }),
		Visit:   each(func(w ledger.Worker) func([]ledger.Record) error { return w.Visit }),
	}
}

func (v *verifier) findAnchors(lines []ledger.Record) error {
	for n, anchor := range v.Anchors {
		for i := range lines {
			if lines[i].Hash == anchor {
				v.result.Anchors[n] = lines[i].Line
			}
		}
	}
	return nil
}

// checkStore looks at what no record names.
func (v *verifier) checkStore(ctx context.Context) (err error) {
	if v.hasErasure {
		if v.result.Unerased, err = v.erased.unfinished(ctx, v.Journal); err != nil {
			return err
		}
	}
	return v.Journal.Walk(ctx, func(hash ledger.Digest, data []byte) error {
		if data == nil {
			return &VerifyError{Err: fmt.Errorf("attachment %v is %w", hash, ledger.ErrDamaged)}
		}
		return nil
	})
}

// journalChecker checks the attachments of a batch of records.
type journalChecker struct {
	*verifier
	archive *Archive
	record  Record

	journals, unjournaled, erasedRuns int64
	unknown, unexplained              int64
	markers                           []string
	fault                             error
}

func (w *journalChecker) prepare(ctx context.Context, lines []ledger.Record) error {
	w.journals, w.unjournaled, w.erasedRuns, w.markers, w.fault = 0, 0, 0, nil, nil
	w.unknown, w.unexplained = 0, 0
	for i := range lines {
		if !lines[i].IsKind(KindRun) {
			continue
		}
		if err := w.check(ctx, &lines[i]); isDisproof(err) {
			w.fault = &VerifyError{lines[i].Line, err}
			break
		} else if err != nil {
			return fmt.Errorf("line %d: %w", lines[i].Line, err)
		}
	}
	return nil
}

func (w *journalChecker) check(ctx context.Context, line *ledger.Record) error {
	if err := w.record.Read(line); err != nil {
		return err
	}
	_, j, err := w.archive.open(ctx, &w.record)
	_, unknown := errors.AsType[unknownRuntimeError](err)
	switch {
	case unknown:
		w.unknown++
		return nil
	case err == nil && j.ending() != w.record.Ending():
		return badJournal("its output has the outcome %s, but the record says %s", j.ending(), w.record.Ending())
	case err == nil:
		w.journals++
		if j.header.Marker != "" {
			w.markers = append(w.markers, j.header.Marker)
		}
	case errors.Is(err, ErrNoJournal):
		w.unjournaled++
		return nil
	case erasable(err):
		if by, _ := w.erased.of(ctx, line.Line); by != 0 { // if the log cannot be read, this scan says so too
			w.erasedRuns++
			return nil
		}
		if short, _ := w.short(); short { // if that cannot be told, the journal is just missing
			w.unexplained++
			return nil
		}
	}
	return err
}

func (w *journalChecker) visit(lines []ledger.Record) error {
	w.result.Journals += w.journals
	w.result.Unjournaled += w.unjournaled
	w.result.Erased += w.erasedRuns
	w.result.UnknownRuntime += w.unknown
	w.result.Unexplained += w.unexplained
	if w.fault != nil {
		return w.fault
	}
	for _, name := range w.markers {
		delete(w.marks, name)
	}
	for i := range lines {
		w.hasErasure = w.hasErasure || lines[i].IsKind(KindErasure)
		if resumes, ok := lines[i].Digest("resumes"); ok {
			if !w.paused[resumes] {
				return &VerifyError{lines[i].Line, errors.New("it resumes a run that is not paused earlier in the log, or that was resumed before")}
			}
			delete(w.paused, resumes)
			delete(w.marks, claimPrefix+resumes.String())
		}
		if string(lines[i].Member("paused")) == "true" {
			w.paused[lines[i].Hash] = true
		}
	}
	return nil
}
