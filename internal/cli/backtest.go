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
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/render/htmlreport"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

type backtestCommand struct {
	*app
	filters            filterFlags
	distribute         distributeFlags
	store              string
	lines, csv         string
	html               htmlPage
	json, failOnChange bool

	logName string // for messages, once the log is open
}

func newBacktestCommand(a *app) *cobra.Command {
	c := &backtestCommand{app: a}
	cmd := &cobra.Command{
		Use:   "backtest DRAFT LOG",
		Short: "Show what a draft would have done to a rule's recorded runs",
		Long: `Runs the draft on the input of every run that has its id and a journal. Nothing is live and
nothing is written: each effect is answered from the run's own tape, by matching its request,
and under the draft's permissions. A run is inconclusive if the draft reads something that
was not recorded, or moves a read past a write. A write that is changed, added, dropped or
moved counts as a change, and so does an input that the draft's types refuse.

The draft uses its own tables and files. The report lists how they and its input types differ
from each recorded version's, and how many runs used each changed row.

Exits 8 if a run was inconclusive or none was compared, and 6 if the log or a journal does
not verify. Changes exit 0, or 1 with --fail-on-change.`,
		Example: `  reprise backtest pricing.dvl audit.jsonl --since 30d
  reprise backtest pricing.dvl audit.jsonl --where input.region=islands --csv changes.csv
  reprise backtest refactored.dvl audit.jsonl --fail-on-change --html backtest.html`,
		Args: arguments("the draft", "the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.html.title = "Backtest of " + args[0]
			c.html.addFact("Draft", args[0])
			c.html.addFlagFacts(cmd.Flags(),
				"rule", "label", "since", "until", "outcome", "where", "lines", "distribute", "fail-on-change")
			return c.html.save(c.run(cmd.Context(), args[0], args[1]))
		},
	}
	flags := cmd.Flags()
	c.addSelectionFlags(flags)
	addLinesFlag(flags, &c.lines)
	c.distribute.add(flags)
	flags.StringVar(&c.csv, "csv", "", "write a row for each difference and each inconclusive run to this `file`")
	c.html.addFlag(flags)
	flags.BoolVar(&c.json, "json", false, "print the report, with every changed run, as one JSON object")
	flags.BoolVar(&c.failOnChange, "fail-on-change", false, "exit 1 if any run changed")
	return cmd
}

// addSelectionFlags adds the flags that select the runs. "release propose" takes them too.
func (c *backtestCommand) addSelectionFlags(flags *pflag.FlagSet) {
	c.filters.add(flags)
	addStoreFlag(flags, &c.store)
}

func (c *backtestCommand) run(ctx context.Context, draftPath, location string) error {
	settings, err := c.ruleOptions()
	if err != nil {
		return err
	}
	var opts reprise.BacktestOptions
	if opts.Scan, err = parseLines(c.lines); err != nil {
		return err
	}
	draft, err := rule.CompileFileWith(draftPath, compileOptions(&settings))
	if err != nil {
		return err
	}
	read := append(pathsRead(location, c.store), filesOf(draft)...)
	if err := c.prepareReports(&c.html, append(read, draftPath), reportFile{"csv", c.csv}); err != nil {
		return err
	}

	var rows *csvFile
	if c.csv != "" {
		if rows, err = beginCSVFile(c.csv); err != nil {
			return err
		}
		defer rows.file.Abort()
		opts.Report = rows.add
	}
	var changes *render.BacktestJSON
	if c.json {
		changes = render.NewBacktestJSON(c.startReport("changes"))
		opts.Report = changes.Add
	}
	if rows != nil && changes != nil {
		opts.Report = func(run *reprise.BacktestRun) error { return cmp.Or(rows.add(run), changes.Add(run)) }
	}

	report, err := c.backtest(ctx, draft, location, opts)
	if err == nil && rows != nil {
		err = rows.commit()
	}
	if err != nil {
		return err
	}
	return c.finish(report, changes)
}

// backtest opens a log and its store, and tries the draft on the runs that the flags select.
func (c *backtestCommand) backtest(
	ctx context.Context, draft *rule.Program, location string, opts reprise.BacktestOptions,
) (_ *reprise.BacktestReport, err error) {
	if opts.Filter, err = c.filters.parse(); err != nil {
		return nil, err
	}
	if opts.Filter.RuleID == "" && !draft.Header().Governed() {
		return nil, fmt.Errorf("%w, or name the runs with --rule", release.ErrUngoverned)
	}
	log, err := c.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return nil, err
	}
	defer log.Close()
	c.logName = log.String()
	c.html.addFact("Log", log.String())
	store, err := openOptionalStore(ctx, location, c.store)
	if err != nil {
		return nil, err
	}
	if store != nil {
		defer store.Close()
		c.html.addFact("Store", store.String())
	} else if !c.distribute.on {
		c.notef("%v", errNoStore)
	}

	bar := c.progress("backtesting", 0)
	defer bar.stop()
	opts.Scan.Progress = bar.set
	if !c.distribute.on {
		report, err := reprise.Backtest(ctx, draft, log, store, opts)
		return report, readErrors.classify(err)
	}
	queue, err := c.distribute.open(ctx, c.app, location, log, store)
	if err != nil {
		return nil, err
	}
	defer queue.Close()
	report, err := queue.Backtest(ctx, draft, opts)
	return report, readErrors.classify(err)
}

// finish prints the report, and returns an error with the exit code of its verdict. changes is nil without --json.
func (c *backtestCommand) finish(report *reprise.BacktestReport, changes *render.BacktestJSON) (err error) {
	caveats := render.BacktestCaveats(report)
	if report.Torn > 0 {
		c.notef("%s", tornLogNote)
		caveats = append(caveats, tornLogNote)
	}
	var reason error // nil if the report explains the verdict
	if report.Reached > 0 {
		reason = errors.New(marks.DescribeCutShort(c.logName, report.Reached))
		caveats = append(caveats, reason.Error())
	}
	c.html.page = htmlreport.Backtest{BacktestReport: report, Caveats: caveats}
	if changes != nil {
		err = changes.Finish(report)
	} else {
		err = outcome.Storage(render.Backtest(c.stdout, report))
	}
	if err != nil {
		return err
	}

	n := report.Counts
	if c.failOnChange && n.Changed > 0 {
		return outcome.Exit(outcome.ExitRuleFailed, nil)
	}
	if n.Same+n.Changed+n.Inconclusive == 0 {
		reason = fmt.Errorf("no run of %s was there to try, so nothing was checked", report.RuleID)
	}
	return outcome.Exit(report.Verdict().ExitCode(), reason)
}

// A csvFile is the file of --csv. It gets its name only when it is committed.
type csvFile struct {
	file *durable.Pending
	rows *render.BacktestCSV
}

func beginCSVFile(path string) (*csvFile, error) {
	file, err := durable.Begin(path)
	if err != nil {
		return nil, outcome.Storage(err)
	}
	return &csvFile{file, render.NewBacktestCSV(file)}, nil
}

func (f *csvFile) add(run *reprise.BacktestRun) error { return csvError(f.rows.Add(run)) }

func (f *csvFile) commit() error {
	if err := f.rows.Flush(); err != nil {
		return csvError(err)
	}
	return csvError(f.file.Commit())
}

func csvError(err error) error {
	if err == nil {
		return nil
	}
	return outcome.Storage(&reportFileError{"csv", err})
}
