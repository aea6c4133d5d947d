package backtest

import (
	"bytes"
	"context"
	"errors"
	"math/bits"
	"reflect"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Options configure a backtest. The zero value tries every run of the draft's rule.
type Options struct {
	// Filter selects runs. If its RuleID is empty, the draft's id is used.
	Filter runs.Filter
	// Scan limits the backtest, and the check of the chain, to a range of lines. See [Report.Merge].
	Scan ledger.ScanOptions
	// Report is called in order for each run that changed or was inconclusive. The run is valid
	// until Report returns; see [RunResult.Clone]. An error ends the backtest.
	Report func(*RunResult) error
}

// Run tries a draft on the input of each recorded run of its rule, and reports what would have changed. It
// makes no live effects and writes nothing. store may be nil, which leaves every run inconclusive.
func Run(ctx context.Context, draft *rule.Program, log *ledger.Log, store ledger.Store, opts Options) (*Report, error) {
	header := draft.Header()
	if opts.Filter.RuleID == "" {
		if !header.Governed() {
			return nil, errors.New("the draft has no Rule: header, so there is no id to find its runs by")
		}
		opts.Filter.RuleID = header.ID
	}
	var tallies []*tally
	shared := &draftChanges{draft: draft, byVersion: map[ledger.Digest]*versionChanges{}}
	q := runs.Query{Log: log, Store: store, Range: opts.Scan, Depth: runs.WithArtifact, Filter: &opts.Filter}
	scanned, err := runs.Scan(ctx, q, func() runs.Handler[int] {
		w := newBacktester(shared, &opts)
		tallies = append(tallies, w.tally)
		return w.handler(ctx)
	})
	if err != nil {
		return nil, err
	}

	report := &Report{RuleID: opts.Filter.RuleID, RuleVersion: header.Version, Artifact: draft.Hash(), Torn: scanned.Torn}
	if scanned.First != 0 {
		report.From = scanned.First
		report.To = scanned.Head.Line
		report.Prev = scanned.Prev
		report.Head = scanned.Head.Hash
	}
	if err := NoteLostRecords(ctx, report, log, store, opts.Scan); err != nil {
		return nil, err
	}
	all := newTally()
	for _, t := range tallies {
		var part Report
		t.fill(&part)
		if err := all.merge(&part); err != nil {
			return nil, err
		}
	}
	all.fill(report)
	return report, nil
}

// A backtester tries the draft on one goroutine.
type backtester struct {
	*Options
	record *record.Record // of the current run

	shared        *draftChanges
	draft         *versionRunner // nil until there is a run to try
	recorded      recordedRun
	versions      map[ledger.Digest]*recordedVersion
	version       *recordedVersion // of the last run
	recentChanges uint8            // a bit for each of the last 8 runs, set if it changed
	parting       firstDifference

	comparison
	results []RunResult // of this batch, for Report
}

// recordedVersion is a version of the rule that runs were recorded with, prepared for comparison with the draft.
type recordedVersion struct {
	count       *versionTally
	changes     *versionChanges
	runner      *versionRunner
	forDraft    role // for running the draft on this version's tapes
	forItself   role // for running this version again
	pair        *versionPair
	divergences map[cause]*knownDivergence
}

type knownDivergence struct {
	Divergence
	count *runCount
}

func newBacktester(shared *draftChanges, opts *Options) *backtester {
	return &backtester{
		Options:    opts,
		shared:     shared,
		versions:   map[ledger.Digest]*recordedVersion{},
		comparison: comparison{tally: newTally()},
	}
}

// handler returns w's part of a scan. What it emits is an index into w.results.
func (w *backtester) handler(ctx context.Context) runs.Handler[int] {
	return runs.Handler[int]{
		Begin: func() {
			w.results = w.results[:0]
			w.resetDifferences()
		},
		Examine: func(run *runs.Run) (int, bool, error) {
			next := len(w.results)
			err := w.examine(ctx, run)
			return next, len(w.results) > next, err
		},
		Emit: func(_ *ledger.Record, i *int) error { return w.Report(&w.results[*i]) },
	}
}

// examine counts one run. If it is to be reported, it is added to w.results.
func (w *backtester) examine(ctx context.Context, run *runs.Run) error {
	w.record = &run.Record
	switch {
	case run.State == runs.Malformed:
		return run.Err
	case run.State == runs.NotRun || w.record.RuleID != w.Filter.RuleID:
		return nil
	case run.State == runs.Excluded || run.State == runs.Erased:
		w.tally.counts.Skipped++
		return nil
	case w.record.Journal.IsZero():
		w.inconclusive(archive.ErrNoJournal.Error(), "")
	case run.State == runs.NoStore:
		w.inconclusive("there is no store to read the run's journal from", "")
	case run.State == runs.Newer || run.State == runs.UnknownRuntime:
		w.inconclusive(run.Err.Error(), "")
	case run.State != runs.Available:
		return run.Err
	case run.Contents.Program == nil:
		w.inconclusive("it is the run of a Go function, whose effects are not a rule's", "")
	default:
		return w.try(ctx, w.versionOf(run.Contents.Program), run.Contents.Journal)
	}
	return nil
}

// versionOf returns the current run's version, from a cache if it can.
func (w *backtester) versionOf(program *rule.Program) *recordedVersion {
	artifact := w.record.Artifact
	if w.version != nil && w.version.count.Artifact == artifact {
		return w.version
	}
	w.version = w.versions[artifact]
	if w.version != nil {
		return w.version
	}
	if w.draft == nil {
		w.draft = newVersionRunner(w.shared.draft)
	}
	const maxCached = 16
	if len(w.versions) >= maxCached {
		clear(w.versions)
	}
	runner := newVersionRunner(program)
	old := host.PermitsOf(program.Header())
	draft := host.PermitsOf(w.shared.draft.Header())
	v := &recordedVersion{
		count:       w.tally.version(w.record.RuleVersion, artifact),
		changes:     w.shared.against(program),
		runner:      runner,
		forDraft:    role{permissions: permissions{old: old, draft: draft, same: reflect.DeepEqual(old, draft)}},
		forItself:   role{permissions: permissions{old: old, draft: old, same: true}},
		pair:        newVersionPair(runner, w.draft),
		divergences: map[cause]*knownDivergence{},
	}
	v.count.setChanges(v.changes.Set)
	if len(v.changes.Tables) > 0 {
		v.forDraft.changedRows = v.changes.draftRows
		v.forItself.changedRows = v.changes.oldRows
	}
	w.versions[artifact] = v
	w.version = v
	return v
}

// try runs the draft on the current run's journal, and counts the outcome.
func (w *backtester) try(ctx context.Context, v *recordedVersion, j *journal.Journal) error {
	if err := w.recorded.load(j); err != nil {
		return journal.Mismatchf("the archived run cannot be repeated: %v", err)
	}
	// A changed run needs a trace. When most runs change, tracing at once is cheaper than running twice.
	traced := bits.OnesCount8(w.recentChanges) > 4
	w.recentChanges <<= 1
	draft := w.draft
	if err := draft.run(ctx, &w.recorded, &v.forDraft, traced); err != nil {
		return err
	}
	v.count.Runs++
	if draft.assumed {
		w.tally.assumed++
	}
	writes := draft.changedWrites()
	switch {
	case len(writes) > 0, draft.refusal != nil:
		// A different write is a change, whatever the output is, and so is having no run at all.
	case draft.result == nil:
		if err := w.leaveOut(w.record.Line, notKnown, j.Output); err != nil {
			return journal.Mismatchf("the archived output cannot be read: %v", err)
		}
		w.inconclusive(draft.stopReason, draft.stoppedAt)
		return nil
	case bytes.Equal(draft.output, v.runner.comparableOutput(j.Output, draft)):
		w.tally.counts.Same++
		return w.countRowsOfSameRun(ctx, v)
	}

	w.recentChanges |= 1
	if !traced {
		if err := draft.run(ctx, &w.recorded, &v.forDraft, true); err != nil {
			return err
		}
		writes = draft.changedWrites()
	}
	return w.countChange(ctx, v, j, writes)
}

// countRowsOfSameRun counts the changed rows that a run used, although its result is the same.
func (w *backtester) countRowsOfSameRun(ctx context.Context, v *recordedVersion) error {
	if v.forItself.changedRows == nil {
		return nil
	}
	if err := v.runner.run(ctx, &w.recorded, &v.forItself, false); err != nil {
		return err
	}
	w.countRows(v, false)
	return nil
}

// countRows counts the changed rows that either version matched in its last run.
func (w *backtester) countRows(v *recordedVersion, changed bool) {
	v.count.countRows(w.record.Line, changed, v.runner.lookUps.changed, v.changes.oldRows)
	v.count.countRows(w.record.Line, changed, w.draft.lookUps.changed, v.changes.draftRows)
}

// countChange describes and counts a run that the draft changes. The draft's last run must have been traced.
func (w *backtester) countChange(ctx context.Context, v *recordedVersion, j *journal.Journal, writes []writeChange,
) error {
	if err := v.runner.run(ctx, &w.recorded, &v.forItself, true); err != nil {
		return err
	}
	if v.runner.result == nil || !bytes.Equal(v.runner.output, j.Output) {
		return journal.Mismatchf("the archived rule does not give the recorded output; see reprise replay")
	}
	draft := w.draft
	w.begin(w.newRun(Changed, draft.stopReason, draft.stoppedAt))
	var err error
	switch {
	case draft.refusal != nil:
		err = w.compareRefusal(v.runner, draft.refusal)
	case draft.result == nil:
		w.tally.unfinished++
		err = w.leaveOut(w.record.Line, notKnown, j.Output)
	default:
		err = w.compareOutputs(v.runner, draft)
	}
	if err != nil {
		return err
	}
	w.addWrites(writes)
	w.countRows(v, true)
	if w.run.Divergence, err = w.divergence(ctx, v); err != nil {
		return err
	}
	w.finish()
	v.count.Changed++
	w.tally.counts.Changed++
	if w.Report != nil {
		w.results = append(w.results, w.run)
	} else {
		w.resetDifferences()
	}
	return nil
}

// divergence counts the first difference between the two runs that were just traced. It may run them again.
func (w *backtester) divergence(ctx context.Context, v *recordedVersion) (_ *Divergence, err error) {
	var at cause
	switch {
	case w.draft.refusal != nil:
		at = v.pair.refusalCause()
	case !v.pair.firstDifference(&w.parting):
		return nil, nil
	default:
		if at, err = w.causeOf(ctx, v, &w.parting); err != nil {
			return nil, err
		}
	}
	known := v.divergences[at]
	if known == nil {
		known = &knownDivergence{Divergence: v.describe(at, w.record.RuleVersion)}
		known.count = countOf(w.tally.divergences, known.Divergence)
		v.divergences[at] = known
	}
	known.count.add(1, w.record.Line)
	return &known.Divergence, nil
}

func (w *backtester) newRun(result outcome.Outcome, reason, request string) RunResult {
	return RunResult{
		Line:        w.record.Line,
		Outcome:     result,
		Version:     w.record.RuleVersion,
		Labels:      w.record.Labels,
		Reason:      reason,
		Request:     request,
		Differences: []Difference{},
	}
}

// inconclusive counts the current run as inconclusive.
func (w *backtester) inconclusive(reason, request string) {
	w.tally.counts.Inconclusive++
	countOf(w.tally.causes, reason).add(1, w.record.Line)
	if w.Report != nil {
		w.results = append(w.results, w.newRun(outcome.Inconclusive, reason, request))
	}
}
