package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// Options says which runs [Erase] is to erase, and why. The root package's EraseOptions documents the fields.
type Options struct {
	Lines      []int64
	Where      []runs.Where
	AllOrphans bool
	Reason     string

	OtherLogs   []*ledger.Log
	NoOtherLogs bool

	Execute       bool
	DespiteDamage bool
	Progress      func(done, total int64) // called during the removal, so it must not block

	// Report and ReportHolder, if set, receive the Runs and then the Holders instead of the result, so
	// that millions take little memory. They are called after the removal has ended.
	Report       func(ErasedRun) error
	ReportHolder func(Holder) error

	alreadyRecorded bool // the log already has the erasure's record, and must not get another
}

// Check reports what is wrong with the options themselves.
func (o *Options) Check() error {
	const maxReasonBytes = 4096
	switch {
	case len(o.Lines) > 0 && len(o.Where) > 0:
		return errors.New("runs are picked by their lines or by conditions, not both")
	case len(o.Lines)+len(o.Where) == 0 && !o.AllOrphans:
		return errors.New("nothing is picked to be erased")
	case slices.ContainsFunc(o.Lines, func(line int64) bool { return line < 1 }):
		return errors.New("lines count from 1")
	case o.NoOtherLogs && len(o.OtherLogs) > 0:
		return errors.New("either there are other logs or there are none, not both")
	case len(o.OtherLogs) >= maxLogs:
		return fmt.Errorf("a store can be shared by at most %d logs", maxLogs)
	case o.Execute && strings.TrimSpace(o.Reason) == "":
		return errors.New("an erasure needs a reason")
	case len(o.Reason) > maxReasonBytes || !utf8.ValidString(o.Reason):
		return fmt.Errorf("a reason is at most %d bytes of UTF-8", maxReasonBytes)
	case slices.ContainsFunc(o.Where, func(w runs.Where) bool { return runs.IsRepeatedIn(w, o.Reason) }):
		return errors.New("the reason repeats the value to be erased, and would keep it in the log for good; " +
			"give a case number instead")
	}
	return nil
}

// Erase removes the journals of the runs that opts selects, or only reports what it would remove. After any error,
// the Records of the result tell whether the erasure was recorded. The root package's Erase documents the rest.
func Erase(ctx context.Context, log *ledger.Log, store ledger.Store, opts Options) (Result, error) {
	if err := opts.Check(); err != nil {
		return Result{}, err
	}
	if store == nil {
		return Result{}, errors.New("erasing needs the store")
	}
	if checker, ok := store.(removalChecker); ok {
		if err := checker.CheckRemoval(ctx); err != nil {
			return Result{}, err
		}
	}
	if err := marks.CheckBinding(ctx, log, store); err != nil {
		// An edited log also fails this check, and then the break in its chain is the better error.
		if _, broken := log.Scan(ctx, ledger.ScanOptions{}, nil); broken != nil {
			return Result{}, broken
		}
		return Result{}, err
	}
	mayBeShared, err := checkOtherLogs(ctx, log, store, &opts)
	if err != nil {
		return Result{}, err
	}
	// Read the head before taking the snapshot, so that the snapshot has the attachments of all runs up to it.
	head, err := log.Head(ctx)
	if err != nil {
		return Result{}, err
	}
	if len(opts.Lines) > 0 && slices.Max(opts.Lines) > head.Line {
		return Result{}, fmt.Errorf("%w: line %d is past the end of %s, which is line %d",
			ledger.ErrNoRecord, slices.Max(opts.Lines), log, head.Line)
	}
	p := &plan{survey: newSurvey(log, store, head.Line, &opts), mayBeShared: mayBeShared}
	if opts.Execute {
		err = p.execute(ctx)
	} else {
		err = p.preview(ctx)
	}
	if err == nil {
		err = p.report(ctx)
	}
	return p.result, err
}

// Finish removes the journals that a log lists as erased but its store still has, as a backup made before
// the erasure does. It also removes all orphans. It adds nothing to the log, and returns the lines of those runs.
func Finish(ctx context.Context, log *ledger.Log, store ledger.Store) ([]int64, error) {
	lines, err := runs.NewErasures(log, store).Unfinished(ctx)
	if err != nil || len(lines) == 0 {
		return nil, err
	}
	_, err = Erase(ctx, log, store, Options{
		Lines:           lines,
		AllOrphans:      true,
		Execute:         true,
		Reason:          "already recorded", // required, but not written
		alreadyRecorded: true,
	})
	return lines, err
}
