package reprise

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/reprise/reprise/internal/backtest"
	"github.com/reprise/reprise/internal/host"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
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
// permissions. A read with no recorded answer makes the run inconclusive. A write that is
// changed, added or dropped is a change. A paused run and its resumption count as two.
//
// A broken chain gives a [*ledger.BrokenError], and a journal that is missing or
// not its record's own a [*VerifyError].
func Backtest(ctx context.Context, draft *rule.Program, log *ledger.Log, journal ledger.Store, opts BacktestOptions) (*BacktestReport, error) {
	header := draft.Header()
	if opts.Filter.RuleID == "" {
		if opts.Filter.RuleID = header.ID; !header.Governed() {
			return nil, errors.New("the draft has no Rule: header, so there is no id to find its runs by")
		}
	}
	// The stored form names no path of this machine, so every machine gives one report.
	draft, err := rule.Load(draft.Artifact())
	if err != nil {
		return nil, err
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
	if report.Torn = scanned.Torn; report.From != 0 {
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

	draft, tracedDraft rehearsal
	player             backtest.Player
	frames             func(ability string) *tape.Frame
	versions           map[ledger.Digest]*recordedVersion
	version            *recordedVersion // of the last run
	streak             int              // how many runs in a row have changed

	comparison
	runs []BacktestRun // of this batch, for Report
}

// recordedVersion is an artifact that runs were recorded with, set beside the draft.
type recordedVersion struct {
	artifact ledger.Digest
	traced   rehearsal
	may, own backtest.Permissions // for the draft, and for itself
	sources  *backtest.Pair
	partings map[[2]rule.Position]*knownParting
}

type knownParting struct {
	Parting
	count *runCount
}

// A rehearsal is a program with a runner that has the limits of the run at hand.
type rehearsal struct {
	program *rule.Program
	trace   *backtest.Trace // nil if it is not traced
	runner  *rule.Runner
	limits  rule.Limits
}

func newBacktester(draft *rule.Program, journal ledger.Store, opts *BacktestOptions, erased *erasures) *backtester {
	w := &backtester{
		BacktestOptions: opts, erased: erased, versions: map[ledger.Digest]*recordedVersion{},
		draft: rehearsal{program: draft}, tracedDraft: rehearsal{program: draft, trace: new(backtest.Trace)},
		comparison: comparison{tally: newTally()},
	}
	if w.frames = host.StandIn(w.player.Answer); journal != nil {
		w.archive = NewArchive(journal.NewReader())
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
	case !w.Filter.MatchesRecord(r):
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
	case !w.Filter.MatchesJournal(j):
		w.tally.counts.Skipped++
		return nil
	case p == nil:
		return w.inconclusive("it is the run of a Go function, whose effects are not a rule's", "")
	}
	return w.try(ctx, w.versionOf(p), j)
}

func (w *backtester) versionOf(p *archived) *recordedVersion {
	artifact := w.record.Artifact
	if w.version != nil && w.version.artifact == artifact {
		return w.version
	}
	if w.version = w.versions[artifact]; w.version == nil {
		old, draft := host.PermitsOf(p.program.Header()), host.PermitsOf(w.draft.program.Header())
		w.version = &recordedVersion{
			artifact: artifact, traced: rehearsal{program: p.program, trace: new(backtest.Trace)},
			may: backtest.Permissions{Old: old, New: draft, Same: reflect.DeepEqual(old, draft)}, own: backtest.Permissions{Old: old, New: old, Same: true},
			sources: backtest.NewPair(p.program, w.draft.program), partings: map[[2]rule.Position]*knownParting{},
		}
		const kept = 16
		if len(w.versions) >= kept {
			clear(w.versions)
		}
		w.versions[artifact] = w.version
	}
	return w.version
}

// rehearse runs a program on a journal's input and answers. With no result and no error, the player says why it stopped.
func (w *backtester) rehearse(ctx context.Context, r *rehearsal, j *Journal, entries []tape.Entry, may *backtest.Permissions) (_ *rule.Result, err error) {
	if r.runner == nil || r.limits != j.Limits {
		opts := rule.Options{Limits: j.Limits, Frames: w.frames}
		if r.limits = j.Limits; r.trace != nil {
			opts.Trace = r.trace.Note
		}
		if r.runner, err = r.program.NewRunner(opts); err != nil {
			return nil, err
		}
	}
	w.player.Start(entries, may)
	if w.player.Trace = r.trace; r.trace != nil {
		r.trace.Reset()
		defer r.trace.End()
	}
	result, err := r.runner.Run(ctx, j.Input)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil && w.player.Stopped == "" {
		w.player.Stopped = "the draft cannot be run on what was recorded: " + err.Error()
	}
	return result, nil
}

func (w *backtester) try(ctx context.Context, v *recordedVersion, j *Journal) error {
	var entries []tape.Entry
	if j.Tape.Len() > 0 {
		entries = j.Tape.Entries()
	}
	// A changed run needs a trace, so when most change it is cheaper to trace the first time.
	first, streak := &w.draft, w.streak
	if w.streak = 0; streak >= 3 {
		first = &w.tracedDraft
	}
	result, err := w.rehearse(ctx, first, j, entries, &v.may)
	if err != nil {
		return err
	}
	if w.player.Assumed {
		w.tally.assumed++
	}
	writes := w.player.Writes()
	switch {
	case len(writes) > 0:
	case result == nil:
		return w.inconclusive(w.player.Stopped, w.player.Request)
	case bytes.Equal(result.Output, j.Output):
		w.tally.counts.Same++
		return nil
	}

	run := w.newRun(Changed, w.player.Stopped, w.player.Request)
	w.begin(&run)
	if result == nil {
		w.tally.unfinished++
	} else if err := w.outputs(j.Output, result.Output); err != nil {
		return err
	}
	w.writes(writes)
	if w.streak = streak + 1; first != &w.tracedDraft {
		if _, err := w.rehearse(ctx, &w.tracedDraft, j, entries, &v.may); err != nil {
			return err
		}
	}
	if run.Parting, err = w.part(ctx, v, j, entries); err != nil {
		return err
	}
	w.finish()
	if w.tally.counts.Changed++; w.Report != nil {
		w.runs = append(w.runs, run)
	} else {
		w.release()
	}
	return nil
}

// part runs the recorded version again, traced, and counts the place where it parts from the draft.
func (w *backtester) part(ctx context.Context, v *recordedVersion, j *Journal, entries []tape.Entry) (*Parting, error) {
	again, err := w.rehearse(ctx, &v.traced, j, entries, &v.own)
	if err != nil {
		return nil, err
	} else if again == nil || !bytes.Equal(again.Output, j.Output) {
		return nil, badJournal("the archived rule does not give the recorded output; see reprise replay")
	}
	oldAt, newAt, found := v.sources.Part(v.traced.trace, w.tracedDraft.trace)
	if !found {
		return nil, nil
	}
	known := v.partings[[2]rule.Position{oldAt, newAt}]
	if known == nil {
		line := func(side *backtest.Side, at rule.Position) SourceLine {
			file, text := side.Line(at)
			return SourceLine{file, at.Line, fmt.Sprintf("%.200s", text)}
		}
		known = &knownParting{Parting: Parting{w.record.RuleVersion, line(&v.sources.Old, oldAt), line(&v.sources.New, newAt)}}
		known.count = countOf(w.tally.partings, known.Parting)
		v.partings[[2]rule.Position{oldAt, newAt}] = known
	}
	known.count.add(1, w.record.Line)
	return &known.Parting, nil
}

func (w *backtester) newRun(outcome Outcome, reason, request string) BacktestRun {
	return BacktestRun{
		Line: w.record.Line, Outcome: outcome, Version: w.record.RuleVersion, Labels: w.record.Labels,
		Reason: reason, Request: request, Paths: []string{}, Differences: []Difference{},
	}
}

func (w *backtester) inconclusive(reason, request string) error {
	w.tally.counts.Inconclusive++
	if countOf(w.tally.causes, reason).add(1, w.record.Line); w.Report != nil {
		w.runs = append(w.runs, w.newRun(Inconclusive, reason, request))
	}
	return nil
}
