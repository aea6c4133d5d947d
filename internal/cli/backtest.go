package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
	page "github.com/reprise/reprise/internal/render/htmlreport"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

type backtestCommand struct {
	*app
	logName            string // for messages, once the log is open
	filters            filterFlags
	distribute         distributeFlags
	journal            string
	lines, csv         string
	html               htmlPage
	json, failOnChange bool
}

func newBacktestCommand(a *app) *cobra.Command {
	c := &backtestCommand{app: a}
	cmd := &cobra.Command{
		Use:   "backtest DRAFT LOG",
		Short: "Show what a draft would have done to a rule's recorded runs",
		Long: `Runs the draft on the input of every journaled run that has its id. Nothing is live and
nothing is written: effects are answered from each run's own tape, by request and under
the draft's permissions. A run whose draft reads what was never recorded, or moves a read
past a write, is inconclusive. A write that is changed, added, dropped or moved is a change.

Exits 8 if a run was inconclusive or none was judged, and 6 if the log or a journal does
not verify. Changes exit 0, or 1 with --fail-on-change.`,
		Example: `  reprise backtest pricing.dvl audit.jsonl --since 30d
  reprise backtest pricing.dvl audit.jsonl --where input.region=islands --csv changes.csv
  reprise backtest refactored.dvl audit.jsonl --fail-on-change --html backtest.html`,
		Args: arguments("the draft", "the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.html.title = "Backtest of " + args[0]
			c.html.fact("Draft", args[0])
			c.html.options(cmd.Flags(), "rule", "label", "since", "until", "outcome", "where", "lines", "distribute", "fail-on-change")
			return c.html.save(c.run(cmd.Context(), args[0], args[1]))
		},
	}
	flags := cmd.Flags()
	c.addFlags(flags)
	flags.StringVar(&c.lines, "lines", "", linesUsage)
	c.distribute.add(flags)
	flags.StringVar(&c.csv, "csv", "", "write a row for each difference and each inconclusive run to this `file`")
	flags.StringVar(&c.html.path, "html", "", htmlUsage)
	flags.BoolVar(&c.json, "json", false, "print the report, with every changed run, as one JSON object")
	flags.BoolVar(&c.failOnChange, "fail-on-change", false, "exit 1 if any run changed")
	return cmd
}

// addFlags adds the flags that say which runs to try.
func (c *backtestCommand) addFlags(flags *pflag.FlagSet) {
	c.filters.add(flags)
	flags.StringVar(&c.journal, "journal", "", journalUsage)
}

func (c *backtestCommand) filtered() bool {
	f := &c.filters
	return f.rule+f.since+f.until+f.outcome != "" || f.labels != nil || f.where != nil
}

func (c *backtestCommand) run(ctx context.Context, path, location string) error {
	var opts reprise.BacktestOptions
	settings, err := c.ruleOptions()
	if err != nil {
		return err
	}
	if opts.Scan, err = parseLines(c.lines); err != nil {
		return err
	}
	draft, err := rule.CompileFile(path, settings.Limits.Limits)
	if err != nil {
		return err
	}
	inputs := logInputs(location, c.journal)
	for _, source := range draft.Sources() {
		inputs = append(inputs, source.Name)
	}
	if err := c.checkPage(&c.html, append(inputs, path), reportFile{"csv", c.csv}); err != nil {
		return err
	}
	rows, err := newChangeRows(c.csv)
	if err != nil {
		return outcome.Exit(outcome.ExitStorage, err)
	}
	defer rows.abort()
	list := new(changeList)
	if c.json {
		list.out = c.startReport("changes")
	}
	if c.json || rows != nil {
		opts.Report = func(run *reprise.BacktestRun) error {
			if c.json {
				return cmp.Or(rows.add(run), list.add(run))
			}
			return rows.add(run)
		}
	}
	report, err := c.backtest(ctx, draft, location, opts)
	if err == nil {
		err = rows.commit()
	}
	if err != nil {
		return err
	}
	return c.finish(report, list)
}

// backtest opens a log and its journal, and tries the draft on the runs that the flags pick.
func (c *backtestCommand) backtest(ctx context.Context, draft *rule.Program, location string, opts reprise.BacktestOptions) (_ *reprise.BacktestReport, err error) {
	if opts.Filter, err = c.filters.filter(); err != nil {
		return nil, err
	} else if opts.Filter.RuleID == "" && !draft.Header().Governed() {
		return nil, fmt.Errorf("%w, or name the runs with --rule", release.ErrUngoverned)
	}
	log, err := c.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return nil, err
	}
	defer log.Close()
	c.logName = log.String()
	c.html.fact("Log", log.String())
	journal, err := c.openJournal(ctx, c.journal, location, ledger.Options{})
	if errors.Is(err, errNoJournal) {
		if !c.distribute.on {
			c.notef("%v", err)
		}
	} else if err != nil {
		return nil, err
	} else {
		defer journal.Close()
		c.html.fact("Journal", journal.String())
	}
	bar := c.progress("backtesting", 0)
	defer bar.stop()
	opts.Scan.Progress = bar.set
	if c.distribute.on {
		queue, err := c.distribute.open(ctx, c.app, location, log, journal)
		if err != nil {
			return nil, err
		}
		defer queue.Close()
		report, err := queue.Backtest(ctx, draft, opts)
		return report, readingError(err)
	}
	report, err := reprise.Backtest(ctx, draft, log, journal, opts)
	return report, readingError(err)
}

// finish prints the report and returns the exit code.
func (c *backtestCommand) finish(report *reprise.BacktestReport, list *changeList) (err error) {
	caveats := backtestCaveats(report)
	if report.Torn > 0 {
		c.notef("%s", tornNote)
		caveats = append(caveats, tornNote)
	}
	if report.Reached > 0 {
		caveats = append(caveats, marks.DescribeCutShort(c.logName, report.Reached))
	}
	c.html.page = page.Backtest{BacktestReport: report, Caveats: caveats}
	if c.json {
		err = list.finish(report)
	} else {
		err = outputError(printBacktest(c.stdout, report))
	}
	if err != nil {
		return err
	}
	n := report.Counts
	if c.failOnChange && n.Changed > 0 {
		return outcome.Exit(outcome.ExitRuleFailed, nil)
	}
	var reason error // unless the report has given it
	if n.Same+n.Changed+n.Inconclusive == 0 {
		reason = fmt.Errorf("no run of %s was there to try, so nothing was checked", report.RuleID)
	} else if report.Reached > 0 {
		reason = errors.New(marks.DescribeCutShort(c.logName, report.Reached))
	}
	return outcome.Exit(report.Verdict().ExitCode(), reason)
}
