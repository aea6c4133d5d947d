package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// Options says what [Log] checks besides the chain.
type Options struct {
	// Anchors are hashes of records, kept elsewhere, that must be in the chain.
	Anchors []ledger.Digest
	// Store, if set, has every attachment checked, and each journal verified against its record.
	Store ledger.Store
	// Also adds checks to the same scan. Each function is called once per goroutine to make a worker.
	Also     []func() ledger.Worker
	Progress func(done, total int64)
}

// Verification is what [Log] checked.
type Verification struct {
	ledger.Summary
	Anchors []int64 // the line of each anchor

	// Unrecorded are the runs that began to write and have no record.
	Unrecorded []marks.Unrecorded
	// Reached is set if the log ends before a line that its store, or its own marks, saw it reach, and is that
	// line. The log was cut, or is a backup that is unfinished or older than its store.
	Reached int64
	// MarksDenied says that the log's own marks could not be read for lack of permission,
	// so Unrecorded and Reached may be incomplete.
	MarksDenied bool

	// These are set only with a store.
	Journals       int64 // runs whose attachments match their hashes and their records
	Unjournaled    int64 // runs that were recorded without a journal
	Erased         int64
	Unerased       []int64 // runs whose journals an erasure has yet to remove
	UnknownRuntime int64   // runs of an unknown runtime, whose attachments cannot be checked
	Unexplained    int64   // runs that lack their journals, which a lost erasure record may explain
	OtherLog       bool    // the store is bound to a log that begins with another record
}

// Log verifies a log in one pass, and stops at the first fault, which is a [*ledger.BrokenError] or a
// [*runs.VerifyError]. Any other error is a failure to read. What only leaves the result
// inconclusive, such as a torn last line, is no error: see [Verification.Conclusive].
func Log(ctx context.Context, log *ledger.Log, opts Options) (Verification, error) {
	v := &verifier{
		Options:    opts,
		log:        log,
		result:     Verification{Anchors: make([]int64, len(opts.Anchors))},
		unrecorded: map[string]ledger.MarkStore{},
		paused:     map[ledger.Digest]bool{},
	}
	err := v.verify(ctx)
	return v.result, err
}

type verifier struct {
	Options
	log    *ledger.Log
	result Verification

	unrecorded map[string]ledger.MarkStore // the markers and claims that no record has named yet, and where they are
	paused     map[ledger.Digest]bool      // the paused records that none has resumed yet

	id          ledger.Digest // of the log
	heads       []marks.Heads // from the log's own marks, and then from the store
	mayBeShared bool          // of the store
	hasErasure  bool
}

func (v *verifier) verify(ctx context.Context) error {
	// The marks are read first, so that a run that ends during the scan is not taken for a lost one.
	if err := v.readAllMarks(ctx); err != nil {
		return err
	}
	if err := v.scan(ctx); err != nil {
		return err
	}
	if i := slices.Index(v.result.Anchors, 0); i >= 0 {
		return &runs.VerifyError{Err: fmt.Errorf("no record has the anchor's hash %v: "+
			"the log was cut or rewritten, or the anchor is another log's", v.Anchors[i])}
	}
	v.judgeHeads()
	if err := v.findUnrecorded(ctx); err != nil || v.Store == nil {
		return err
	}
	return v.checkStore(ctx)
}

// scan makes the one pass over the log that all checks share.
func (v *verifier) scan(ctx context.Context) (err error) {
	checks := []func() ledger.Worker{inOrder(v.checkMarks), inOrder(v.findAnchors)}
	if v.Store != nil {
		checks = append(checks, v.journalWorkers(ctx), inOrder(v.checkResumes))
	}
	checks = append(checks, v.Also...)
	v.result.Summary, err = v.log.ScanParallel(ctx, ledger.ScanOptions{Progress: v.Progress}, func() ledger.Worker {
		var all workers
		for _, newWorker := range checks {
			all = append(all, newWorker())
		}
		return ledger.Worker{Prepare: all.prepare, Visit: all.visit}
	})
	return err
}

// inOrder returns a check that has no work to do in parallel.
func inOrder(visit func([]ledger.Record) error) func() ledger.Worker {
	return func() ledger.Worker { return ledger.Worker{Visit: visit} }
}

// workers are one goroutine's workers. Each batch of records passes through them in order.
type workers []ledger.Worker

func (all workers) prepare(lines []ledger.Record) error {
	for _, w := range all {
		if w.Prepare == nil {
			continue
		}
		if err := w.Prepare(lines); err != nil {
			return err
		}
	}
	return nil
}

func (all workers) visit(lines []ledger.Record) error {
	for _, w := range all {
		if w.Visit == nil {
			continue
		}
		if err := w.Visit(lines); err != nil {
			return err
		}
	}
	return nil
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

// checkStore looks for unfinished erasures, and verifies the attachments that no record names.
func (v *verifier) checkStore(ctx context.Context) (err error) {
	if v.hasErasure {
		if v.result.Unerased, err = runs.NewErasures(v.log, v.Store).Unfinished(ctx); err != nil {
			return err
		}
	}
	return v.Store.Walk(ctx, func(hash ledger.Digest, data []byte) error {
		if data == nil {
			return &runs.VerifyError{Err: fmt.Errorf("attachment %v is %w", hash, ledger.ErrDamaged)}
		}
		return nil
	})
}
