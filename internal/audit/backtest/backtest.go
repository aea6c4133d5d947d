package backtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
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

// Options limit and watch a backtest. The zero value tries every run of the draft's rule.
type Options struct {
	// Filter picks runs. Unless it names a rule, it takes the draft's id.
	Filter runs.Filter
	// Scan limits the backtest, and the check of the chain, to a range of lines. See [Report.Merge].
	Scan ledger.ScanOptions
	// Report is told of each run that changed or was inconclusive, in order. The run lasts
	// until it returns; see [RunResult.Clone]. An error from it ends the backtest.
	Report func(*RunResult) error
}

// Run tries a draft on the input of each recorded run of its rule, with nothing live and nothing
// written, and reports what it would have changed. store may be nil, which leaves every run inconclusive.
func Run(ctx context.Context, draft *rule.Program, log *ledger.Log, store ledger.Store, opts Options) (*Report, error) {
	header := draft.Header()
	if opts.Filter.RuleID == "" {
		if !header.Governed() {
			return nil, errors.New("the draft has no Rule: header, so there is no id to find its runs by")
		}
		opts.Filter.RuleID = header.ID
	}
	var tallies []*tally
	q := runs.Query{Log: log, Store: store, Range: opts.Scan, Depth: runs.WithArtifact, Filter: &opts.Filter}
	scanned, err := runs.Scan(ctx, q, func() runs.Handler[int] {
		w := newBacktester(draft, &opts)
		tallies = append(tallies, w.tally)
		return w.handler(ctx)
	})
	if err != nil {
		return nil, err
	}

	report := &Report{RuleID: opts.Filter.RuleID, RuleVersion: header.Version, Artifact: draft.Hash(), Torn: scanned.Torn}
	if scanned.First != 0 {
		report.From, report.To = scanned.First, scanned.Head.Line
		report.Prev, report.Head = scanned.Prev, scanned.Head.Hash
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
	record *record.Record // of the run under way

	program  *rule.Program  // the draft
	draft    *versionRunner // nil until there is a run to try
	given    recordedRun
	versions map[ledger.Digest]*recordedVersion
	version  *recordedVersion // of the last run
	changes  uint8            // a bit for each of the last runs, set if it changed

	comparison
	results []RunResult // of this batch, for Report
}

// recordedVersion is an artifact that runs were recorded with, set beside the draft.
type recordedVersion struct {
	count       *VersionCount
	runner      *versionRunner
	may, own    permissions // for the draft, and for itself
	pair        *versionPair
	divergences map[linePair]*knownDivergence
}

type knownDivergence struct {
	Divergence
	count *runCount
}

func newBacktester(draft *rule.Program, opts *Options) *backtester {
	return &backtester{
		Options:    opts,
		program:    draft,
		versions:   map[ledger.Digest]*recordedVersion{},
		comparison: comparison{tally: newTally()},
	}
}

// handler returns w's part of a scan. What it emits is an index into w.results.
func (w *backtester) handler(ctx context.Context) runs.Handler[int] {
	return runs.Handler[int]{
		Begin: func() {
			w.results = w.results[:0]
			w.release()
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
		return w.inconclusive(archive.ErrNoJournal.Error(), "")
	case run.State == runs.NoStore:
		return w.inconclusive("there is no journal to read the run from", "")
	case run.State == runs.Newer || run.State == runs.UnknownRuntime:
		return w.inconclusive(run.Err.Error(), "")
	case run.State != runs.Available:
		return run.Err
	case run.Contents.Program == nil:
		return w.inconclusive("it is the run of a Go function, whose effects are not a rule's", "")
	}
	v, err := w.versionOf(run.Contents.Program)
	if err != nil {
		return err
	}
	return w.try(ctx, v, run.Contents.Journal)
}

func (w *backtester) versionOf(program *rule.Program) (v *recordedVersion, err error) {
	artifact := w.record.Artifact
	if w.version != nil && w.version.count.Artifact == artifact {
		return w.version, nil
	}
	w.version = w.versions[artifact]
	if w.version != nil {
		return w.version, nil
	}
	if w.draft == nil {
		if w.draft, err = newVersionRunner(w.program); err != nil {
			return nil, err
		}
	}
	runner, err := newVersionRunner(program)
	if err != nil {
		return nil, err
	}
	const kept = 16
	if len(w.versions) >= kept {
		clear(w.versions)
	}
	old, draft := host.PermitsOf(program.Header()), host.PermitsOf(w.program.Header())
	w.version = &recordedVersion{
		count:  w.tally.version(w.record.RuleVersion, artifact),
		runner: runner, pair: newVersionPair(runner, w.draft), divergences: map[linePair]*knownDivergence{},
		may: permissions{Old: old, New: draft, Same: reflect.DeepEqual(old, draft)}, own: permissions{Old: old, New: old, Same: true},
	}
	w.versions[artifact] = w.version
	return w.version, nil
}

func (w *backtester) try(ctx context.Context, v *recordedVersion, j *journal.Journal) error {
	if err := w.given.Set(j.Input, j.Tape, j.Limits); err != nil {
		return journal.Mismatchf("the archived run cannot be repeated: %v", err)
	}
	// A changed run needs a trace, so when most change it is cheaper to trace the first time.
	draft, traced := w.draft, bits.OnesCount8(w.changes) > 4
	w.changes <<= 1
	if err := draft.Run(ctx, &w.given, &v.may, traced); err != nil {
		return err
	}
	v.count.Runs++
	if draft.Assumed {
		w.tally.assumed++
	}
	writes := draft.Writes()
	switch {
	case len(writes) > 0:
	case draft.Outcome == nil:
		if err := w.leaveOut(w.record.Line, notKnown, j.Output); err != nil {
			return journal.Mismatchf("the archived output cannot be read: %v", err)
		}
		return w.inconclusive(draft.Stopped, draft.Request)
	case bytes.Equal(draft.Output, v.runner.Comparable(j.Output, draft)):
		w.tally.counts.Same++
		return nil
	}

	w.changes |= 1
	if !traced {
		if err := draft.Run(ctx, &w.given, &v.may, true); err != nil {
			return err
		}
		writes = draft.Writes()
	}
	if err := v.runner.Run(ctx, &w.given, &v.own, true); err != nil {
		return err
	} else if v.runner.Outcome == nil || !bytes.Equal(v.runner.Output, j.Output) {
		return journal.Mismatchf("the archived rule does not give the recorded output; see reprise replay")
	}
	w.begin(w.newRun(Changed, draft.Stopped, draft.Request))
	w.run.Divergence = w.divergence(v)
	var err error
	if draft.Outcome == nil {
		w.tally.unfinished++
		err = w.leaveOut(w.record.Line, notKnown, j.Output)
	} else {
		err = w.outputs(v.runner, draft)
	}
	if err != nil {
		return err
	}
	w.writes(writes)
	w.finish()
	v.count.Changed++
	w.tally.counts.Changed++
	if w.Report != nil {
		w.results = append(w.results, w.run)
	} else {
		w.release()
	}
	return nil
}

// divergence counts the first difference between the two runs that were just traced.
func (w *backtester) divergence(v *recordedVersion) *Divergence {
	at, found := v.pair.firstDifference()
	if !found {
		return nil
	}
	known := v.divergences[at]
	if known == nil {
		line := func(l *Line) SourceLine { return SourceLine{l.File, l.Number, fmt.Sprintf("%.200s", l.Text)} }
		known = &knownDivergence{Divergence: Divergence{w.record.RuleVersion, line(at.Old), line(at.New)}}
		known.count = countOf(w.tally.divergences, known.Divergence)
		v.divergences[at] = known
	}
	known.count.add(1, w.record.Line)
	return &known.Divergence
}

func (w *backtester) newRun(result outcome.Outcome, reason, request string) RunResult {
	return RunResult{
		Line: w.record.Line, Outcome: result, Version: w.record.RuleVersion, Labels: w.record.Labels,
		Reason: reason, Request: request, Differences: []Difference{},
	}
}

func (w *backtester) inconclusive(reason, request string) error {
	w.tally.counts.Inconclusive++
	countOf(w.tally.causes, reason).add(1, w.record.Line)
	if w.Report != nil {
		w.results = append(w.results, w.newRun(outcome.Inconclusive, reason, request))
	}
	return nil
}
