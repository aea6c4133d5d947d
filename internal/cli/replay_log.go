package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/htmlreport"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

const (
	journalUsage = "the `directory` or s3:// URL of the log's attachments (default LOG.attachments)"
	tornNote     = "the log's last line is torn and is no record; see reprise audit-verify"
	matchCaveat  = "A match does not show that the rule is right for other inputs, or that a service's answer was true."
)

type logReplay struct {
	line           int64
	lines, journal string
	distribute     distributeFlags
}

func (r *logReplay) addFlags(flags *pflag.FlagSet) {
	flags.Var((*lineFlag)(&r.line), "line", "replay only the record with this `number`")
	flags.StringVar(&r.lines, "lines", "", linesUsage)
	r.distribute.add(flags)
	flags.StringVar(&r.journal, "journal", "", journalUsage)
}

func (*logReplay) help() (long, example string) {
	return `Replaying a log verifies its chain and attachments, then runs each archived rule on
its journal, with no live call. A run passes if it asks for the same effects in the
same order and has the same output and instruction count. Exits 6 if anything
differs, and 8 if a run could not be judged or none was.`,
		`  reprise replay audit.jsonl
  reprise replay audit.jsonl --line 3`
}

var errFirstFailure = errors.New("stopped at the first failure")

func (r *logReplay) run(cmd *cobra.Command, a *app, req replayRequest) error {
	if r.line != 0 && (r.lines != "" || r.distribute.on) {
		return usagef("--line is one record, so it goes with neither --lines nor --distribute")
	}
	scan, err := parseLines(r.lines)
	if err != nil {
		return err
	}
	if err := a.checkPage(req.html, logInputs(req.subject, r.journal)); err != nil {
		return err
	}
	ctx := cmd.Context()
	log, err := a.openLog(ctx, req.subject, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	req.html.fact("Log", log.String())
	journal, err := a.openJournal(ctx, r.journal, req.subject, ledger.Options{})
	if errors.Is(err, errNoJournal) {
		if !r.distribute.on {
			a.notef("%v", err)
		}
	} else if err != nil {
		return err
	} else {
		defer journal.Close()
		req.html.fact("Journal", journal.String())
	}
	req.html.options(cmd.Flags(), "line", "lines", "distribute")

	replay := reprise.Replay
	if r.distribute.on {
		queue, err := r.distribute.open(ctx, a, req.subject, log, journal)
		if err != nil {
			return err
		}
		defer queue.Close()
		replay = func(ctx context.Context, _ *ledger.Log, _ ledger.Store, opts reprise.ReplayOptions) (reprise.ReplaySummary, error) {
			return queue.Replay(ctx, opts.Scan, opts.Report)
		}
	}

	bar := a.progress("replaying", 0)
	scan.Progress = bar.set
	out := &verdictPrinter{out: bufio.NewWriter(a.stdout)}
	if req.json {
		out.json = a.startReport("results")
	}
	if req.html.ready {
		out.page = new(htmlreport.LogReplay)
	}
	summary, err := replay(ctx, log, journal, reprise.ReplayOptions{
		Line: r.line, Scan: scan,
		Report: func(v reprise.Verdict) error {
			if err := out.add(v); err != nil {
				return err
			}
			if req.failFast && v.Outcome == reprise.Failed {
				return errFirstFailure
			}
			return nil
		},
	})
	bar.stop()
	var caveats []string
	head := summary.Log.Head
	if broken, ok := errors.AsType[*ledger.BrokenError](err); ok {
		out.stopped = "the chain is broken, and no later record was replayed: " + broken.Error()
		if err := out.add(reprise.Verdict{Line: broken.Line, Outcome: reprise.Failed, Reason: out.stopped}); err != nil {
			return err
		}
	} else if errors.Is(err, errFirstFailure) {
		out.stopped = fmt.Sprintf("no record after line %d was replayed, because of --fail-fast", out.last)
		head, caveats = ledger.Position{Line: out.last}, []string{out.stopped}
	} else if err != nil {
		_ = out.out.Flush() // the verdicts so far; err is what gets reported
		return readingError(err)
	}
	note := func(text string) {
		a.notef("%s", text)
		caveats = append(caveats, text)
	}
	if n, last := summary.Log.Records, summary.Log.Head.Line; r.lines != "" && err == nil {
		if n == 0 {
			return outcome.Exit(outcome.ExitUsage, fmt.Errorf("--lines %s is past the end of %s", r.lines, log))
		}
		note(fmt.Sprintf("only lines %d-%d were replayed, and only their part of the chain was verified", last-n+1, last))
	}
	if summary.Log.Torn > 0 {
		note(tornNote)
	}
	if out.page != nil {
		if r.line != 0 && r.line <= head.Line {
			head, caveats = ledger.Position{Line: r.line}, append(caveats, fmt.Sprintf("only line %d was replayed", r.line))
		}
		if err := out.page.Finish(ctx, log, summary.Counts, max(scan.From, r.line, 1), head); err != nil {
			return readingError(err)
		}
		out.page.Caveats, req.html.page = caveats, out.page
	}
	// Last, since making the page reads the log again and may fail.
	if err := out.finish(summary); err != nil {
		return outcome.Exit(outcome.ExitStorage, err)
	}
	return outcome.Exit(summary.Verdict(req.strict).ExitCode(), nil)
}

// verdictPrinter writes verdicts as they come, so that a million of them take no memory.
type verdictPrinter struct {
	out     *bufio.Writer // it keeps its first error for Flush
	json    *jsonReport   // nil without --json
	stopped string        // why the replay ended early, if it did
	count   int64
	last    int64 // the line of the latest
	shown   map[reprise.Outcome]int
	page    *htmlreport.LogReplay // nil unless one was asked for
}

func (p *verdictPrinter) add(v reprise.Verdict) error {
	const shownOfEach = 50
	p.last = v.Line
	p.count++
	if p.page != nil {
		p.page.Add(v)
	}
	if p.json != nil {
		return p.json.add(v)
	}
	if p.shown == nil {
		p.shown = map[reprise.Outcome]int{}
	}
	p.shown[v.Outcome]++
	switch {
	case p.shown[v.Outcome] <= shownOfEach:
		fmt.Fprintln(p.out, describeVerdict(v))
	case p.shown[v.Outcome] == shownOfEach+1:
		fmt.Fprintf(p.out, "more are %s; --json lists them all\n", v.Outcome)
	}
	return nil
}

func describeVerdict(v reprise.Verdict) string {
	colour := doubt
	if v.Outcome == reprise.Failed {
		colour = bad
	}
	s := fmt.Sprintf("line %d: %s: %s", v.Line, colour(string(v.Outcome)), text.Escape(v.Reason))
	if len(v.Paths) > 0 {
		s += " at " + text.Escape(strings.Join(v.Paths, ", "))
	}
	return s
}

func (p *verdictPrinter) finish(summary reprise.ReplaySummary) error {
	counts := summary.Counts
	if p.json == nil {
		fmt.Fprintln(p.out, heading(counts.String()))
		if counts.Passed > 0 {
			fmt.Fprintln(p.out, faint(matchCaveat))
		} else if p.count == 0 {
			fmt.Fprintln(p.out, "The log has no records, so nothing was checked.")
		}
		return p.out.Flush()
	}
	if p.stopped != "" {
		p.json.markIncomplete(errors.New(p.stopped))
	}
	return p.json.summarize(map[string]any{"counts": summary.Counts, "records": summary.Log.Records, "not_shown": matchCaveat})
}
