package reprise

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"reflect"

	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// BacktestOptions limit and watch a backtest. The zero value tries every run of the draft's rule.
type BacktestOptions struct {
	// Filter picks runs. Unless it names a rule, it takes the draft's id.
	Filter Filter
	// Scan limits the backtest, and the check of the chain, to a range of lines. See [BacktestReport.Merge].
	Scan ledger.ScanOptions
	// Report is told of each run that changed or was inconclusive, in order. The run lasts
	// until it returns; see [BacktestRun.Clone]. An error from it ends the backtest.
	Report func(*BacktestRun) error
}

// Backtest runs a draft on the input of each recorded run of its rule, with nothing
// live and nothing written, and reports what it would have changed. journal may be nil,
// which leaves every run inconclusive.
//
// Effects are answered from the run's own tape, by request and under the draft's
// permissions. A read with no recorded answer, or one that follows other writes than it did, makes the
// run inconclusive. A write that is changed, added, dropped or moved is a change. A paused run and its
// resumption count as two.
//
// A broken chain gives a [*ledger.BrokenError], and a journal that is missing or
// not its record's own a [*VerifyError].
func Backtest(ctx context.Context, draft *rule.Program, log *ledger.Log, journal ledger.Store, opts BacktestOptions) (*BacktestReport, error) {
	header := draft.Header()
	if opts.Filter.RuleID == "" {
		opts.Filter.RuleID = header.ID
		if !header.Governed() {
			return nil, errors.New("the draft has no Rule: header, so there is no id to find its runs by")
		}
	}
	report := &BacktestReport{RuleID: opts.Filter.RuleID, RuleVersion: header.Version, Artifact: draft.Hash()}
	erased := newErasures(log)
	var workers []*backtester
	scanned, err := log.ScanParallel(ctx, opts.Scan, func() ledger.Worker {
		w := newBacktester(draft, journal, &opts, erased)
		workers = append(workers, w)
		return ledger.Worker{
			Prepare: func(lines []ledger.Record) error { return w.prepare(ctx, lines) },
			Visit: func(lines []ledger.Record) error {
				if report.From == 0 {
					report.From, report.Prev = lines[0].Line, lines[0].Prev()
				}
				return w.report()
			},
		}
	})
	if err != nil {
		return nil, err
	}
	report.Torn = scanned.Torn
	if report.From != 0 {
		report.To, report.Head = scanned.Head.Line, scanned.Head.Hash
	}
	all := newTally()
	for _, w := range workers {
		var part BacktestReport
		w.tally.fill(&part)
		if err := all.absorb(&part); err != nil {
			return nil, err
		}
	}
	all.fill(report)
	return report, nil
}

// A backtester tries the draft on one goroutine.
type backtester struct {
	*BacktestOptions
	archive *Archive // nil if there is no journal
	erased  *erasures
	record  Record

	program  *rule.Program   // the draft
	draft    *backtest.Stage // nil until there is a run to try
	scene    backtest.Scene
	versions map[ledger.Digest]*recordedVersion
	version  *recordedVersion // of the last run
	changes  uint8            // a bit for each of the last runs, set if it changed

	comparison
	runs []BacktestRun // of this batch, for Report
}

// recordedVersion is an artifact that runs were recorded with, set beside the draft.
type recordedVersion struct {
	count    *VersionCount
	stage    *backtest.Stage
	may, own backtest.Permissions // for the draft, and for itself
	pair     *backtest.Pair
	partings map[backtest.Parting]*knownParting
}

type knownParting struct {
	Parting
	count *runCount
}

func newBacktester(draft *rule.Program, journal ledger.Store, opts *BacktestOptions, erased *erasures) *backtester {
	w := &backtester{
		BacktestOptions: opts, erased: erased, versions: map[ledger.Digest]*recordedVersion{},
		program: draft, comparison: comparison{tally: newTally()},
	}
	if journal != nil {
		w.archive = NewArchive(journal.NewSnapshotReader())
	}
	return w
}

func (w *backtester) prepare(ctx context.Context, lines []ledger.Record) error {
	w.runs = w.runs[:0]
	w.release()
	for i := range lines {
		if !lines[i].IsKind(KindRun) {
			continue
		}
		if err := w.judge(ctx, &lines[i]); isDisproof(err) {
			return &VerifyError{lines[i].Line, err}
		} else if err != nil {
			return fmt.Errorf("line %d: %w", lines[i].Line, err)
		}
	}
	return nil
}

func (w *backtester) report() error {
	for i := range w.runs {
		if err := w.Report(&w.runs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *backtester) judge(ctx context.Context, line *ledger.Record) error {
	r := &w.record
	if err := r.Read(line); err != nil || r.RuleID != w.Filter.RuleID {
		return err
	}
	switch {
	case !w.Filter.matchesRecord(r):
		w.tally.counts.Skipped++
		return nil
	case r.Journal.IsZero():
		return w.inconclusive(ErrNoJournal.Error(), "")
	case w.archive == nil:
		return w.inconclusive("there is no journal to read the run from", "")
	}
	p, j, err := w.archive.open(ctx, r)
	if erasable(err) {
		if by, _ := w.erased.of(ctx, r.Line); by != 0 { // if the log cannot be read, this scan says so too
			w.tally.counts.Skipped++
			return nil
		}
	}
	switch {
	case errors.Is(err, ledger.ErrNewerFormat):
		return w.inconclusive(err.Error(), "")
	case err != nil:
		return err
	case !w.Filter.matchesJournal(j):
		w.tally.counts.Skipped++
		return nil
	case p == nil:
		return w.inconclusive("it is the run of a Go function, whose effects are not a rule's", "")
	}
	v, err := w.versionOf(p.program)
	if err != nil {
		return err
	}
	return w.try(ctx, v, j)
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
		if w.draft, err = backtest.NewStage(w.program); err != nil {
			return nil, err
		}
	}
	stage, err := backtest.NewStage(program)
	if err != nil {
		return nil, err
	}
	const kept = 16
	if len(w.versions) >= kept {
		clear(w.versions)
	}
	old, draft := host.PermitsOf(program.Header()), host.PermitsOf(w.program.Header())
	w.version = &recordedVersion{
		count: w.tally.version(w.record.RuleVersion, artifact),
		stage: stage, pair: backtest.NewPair(stage, w.draft), partings: map[backtest.Parting]*knownParting{},
		may: backtest.Permissions{Old: old, New: draft, Same: reflect.DeepEqual(old, draft)}, own: backtest.Permissions{Old: old, New: old, Same: true},
	}
	w.versions[artifact] = w.version
	return w.version, nil
}

func (w *backtester) try(ctx context.Context, v *recordedVersion, j *Journal) error {
	if err := w.scene.Set(j.Input, j.Tape, j.Limits); err != nil {
		return badJournal("the archived run cannot be repeated: %v", err)
	}
	// A changed run needs a trace, so when most change it is cheaper to trace the first time.
	draft, traced := w.draft, bits.OnesCount8(w.changes) > 4
	w.changes <<= 1
	if err := draft.Run(ctx, &w.scene, &v.may, traced); err != nil {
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
			return badJournal("the archived output cannot be read: %v", err)
		}
		return w.inconclusive(draft.Stopped, draft.Request)
	case bytes.Equal(draft.Output, v.stage.Comparable(j.Output, draft)):
		w.tally.counts.Same++
		return nil
	}

	w.changes |= 1
	if !traced {
		if err := draft.Run(ctx, &w.scene, &v.may, true); err != nil {
			return err
		}
		writes = draft.Writes()
	}
	if err := v.stage.Run(ctx, &w.scene, &v.own, true); err != nil {
		return err
	} else if v.stage.Outcome == nil || !bytes.Equal(v.stage.Output, j.Output) {
		return badJournal("the archived rule does not give the recorded output; see reprise replay")
	}
	w.begin(w.newRun(Changed, draft.Stopped, draft.Request))
	w.run.Parting = w.parting(v)
	var err error
	if draft.Outcome == nil {
		w.tally.unfinished++
		err = w.leaveOut(w.record.Line, notKnown, j.Output)
	} else {
		err = w.outputs(v.stage, draft)
	}
	if err != nil {
		return err
	}
	w.writes(writes)
	w.finish()
	v.count.Changed++
	w.tally.counts.Changed++
	if w.Report != nil {
		w.runs = append(w.runs, w.run)
	} else {
		w.release()
	}
	return nil
}

// parting counts the place where the two runs that were just traced first part.
func (w *backtester) parting(v *recordedVersion) *Parting {
	at, found := v.pair.Part()
	if !found {
		return nil
	}
	known := v.partings[at]
	if known == nil {
		line := func(l *backtest.Line) SourceLine { return SourceLine{l.File, l.Number, fmt.Sprintf("%.200s", l.Text)} }
		known = &knownParting{Parting: Parting{w.record.RuleVersion, line(at.Old), line(at.New)}}
		known.count = countOf(w.tally.partings, known.Parting)
		v.partings[at] = known
	}
	known.count.add(1, w.record.Line)
	return &known.Parting
}

func (w *backtester) newRun(outcome Outcome, reason, request string) BacktestRun {
	return BacktestRun{
		Line: w.record.Line, Outcome: outcome, Version: w.record.RuleVersion, Labels: w.record.Labels,
		Reason: reason, Request: request, Differences: []Difference{},
	}
}

func (w *backtester) inconclusive(reason, request string) error {
	w.tally.counts.Inconclusive++
	countOf(w.tally.causes, reason).add(1, w.record.Line)
	if w.Report != nil {
		w.runs = append(w.runs, w.newRun(Inconclusive, reason, request))
	}
	return nil
}
