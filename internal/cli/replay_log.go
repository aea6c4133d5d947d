package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/fleet"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/render/htmlreport"
	"github.com/reprise/reprise/ledger"
)

// logReplay is "reprise replay LOG".
type logReplay struct {
	*replayCommand
	line         int64
	lines, store string
	distribute   distributeFlags

	out      *render.LogReplay
	page     *htmlreport.LogReplay // nil without --html
	lastLine int64                 // of the latest verdict
}

var errFirstFailure = errors.New("stopped at the first failure")

func (r *logReplay) addFlags(flags *pflag.FlagSet) {
	flags.Var((*lineFlag)(&r.line), "line", "replay only the record with this `number`")
	addLinesFlag(flags, &r.lines)
	r.distribute.add(flags)
	addStoreFlag(flags, &r.store)
}

func (r *logReplay) run(ctx context.Context) error {
	if r.line != 0 && (r.lines != "" || r.distribute.on) {
		return usagef("--line is one record, so it cannot be combined with --lines or --distribute")
	}
	scan, err := parseLines(r.lines)
	if err != nil {
		return err
	}
	if err := r.prepareReports(&r.html, pathsRead(r.subject, r.store)); err != nil {
		return err
	}
	log, err := r.openLog(ctx, r.subject, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	r.html.addFact("Log", log.String())
	store, err := openOptionalStore(ctx, r.subject, r.store)
	if err != nil {
		return err
	}
	if store != nil {
		defer store.Close()
		r.html.addFact("Store", store.String())
	} else if !r.distribute.on {
		r.notef("%v", errNoStore)
	}
	r.html.addFlagFacts(r.flags, "line", "lines", "distribute")
	var queue *fleet.Queue
	if r.distribute.on {
		if queue, err = r.distribute.open(ctx, r.app, r.subject, log, store); err != nil {
			return err
		}
		defer queue.Close()
	}

	r.out = render.NewLogReplay(r.stdout, r.startReportIf(r.json, "results"))
	if r.html.enabled {
		r.page = new(htmlreport.LogReplay)
	}
	bar := r.progress("replaying", 0)
	scan.Progress = bar.set
	var summary reprise.ReplaySummary
	if queue != nil {
		summary, err = queue.Replay(ctx, scan, r.onVerdict)
	} else {
		opts := reprise.ReplayOptions{Line: r.line, Scan: scan, Report: r.onVerdict}
		summary, err = reprise.Replay(ctx, log, store, opts)
	}
	bar.stop()
	return r.finish(ctx, log, scan, summary, err)
}

// onVerdict reports a verdict, and stops the replay if --fail-fast says to.
func (r *logReplay) onVerdict(v reprise.Verdict) error {
	if err := r.addVerdict(v); err != nil {
		return err
	}
	if r.failFast && v.Outcome == reprise.Failed {
		return errFirstFailure
	}
	return nil
}

func (r *logReplay) addVerdict(v reprise.Verdict) error {
	r.lastLine = v.Line
	if r.page != nil {
		r.page.Add(v)
	}
	return r.out.Add(v)
}

// finish completes the reports of a replay that ended with replayErr, and returns an error with its exit code.
func (r *logReplay) finish(
	ctx context.Context, log *ledger.Log, scan ledger.ScanOptions, summary reprise.ReplaySummary, replayErr error,
) error {
	var stopped string // why the replay ended early, if it did
	var caveats []string
	note := func(caveat string) {
		r.notef("%s", caveat)
		caveats = append(caveats, caveat)
	}
	end := summary.Log.Head
	broken, isBroken := errors.AsType[*ledger.BrokenError](replayErr)
	switch {
	case isBroken:
		stopped = "the chain is broken, and no later record was replayed: " + broken.Error()
		if err := r.addVerdict(reprise.Verdict{Line: broken.Line, Outcome: reprise.Failed, Reason: stopped}); err != nil {
			return err
		}
	case errors.Is(replayErr, errFirstFailure):
		stopped = fmt.Sprintf("no record after line %d was replayed, because of --fail-fast", r.lastLine)
		end = ledger.Position{Line: r.lastLine}
		caveats = append(caveats, stopped)
	case replayErr != nil:
		_ = r.out.Flush() // replayErr matters more
		return readErrors.classify(replayErr)
	case r.lines != "" && summary.Log.Records == 0:
		return fmt.Errorf("--lines %s is past the end of %s", r.lines, log)
	case r.lines != "":
		note(fmt.Sprintf("only lines %d-%d were replayed, and only their part of the chain was verified",
			end.Line-summary.Log.Records+1, end.Line))
	}
	if summary.Log.Torn > 0 {
		note(tornLogNote)
	}

	// The page is completed before the summary is printed, because it reads the log again and may fail.
	if r.page != nil {
		if r.line != 0 && r.line <= end.Line {
			end = ledger.Position{Line: r.line}
			caveats = append(caveats, fmt.Sprintf("only line %d was replayed", r.line))
		}
		if err := r.page.Finish(ctx, log, summary.Counts, max(scan.From, r.line, 1), end); err != nil {
			return readErrors.classify(err)
		}
		r.page.Caveats = caveats
		r.html.page = r.page
	}
	if stopped != "" {
		r.stoppedEarly = errors.New(stopped)
	}
	if err := r.out.Finish(summary); err != nil {
		return outcome.Storage(err)
	}
	return outcome.Exit(summary.Verdict(r.strict).ExitCode(), nil)
}
