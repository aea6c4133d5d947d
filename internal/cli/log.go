package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

type logCommand struct {
	*app
	filterFlags
	journal, lines string
	json           bool

	out    *bufio.Writer // it keeps its first error for Flush
	listed int64
}

func newLogCommand(a *app) *cobra.Command {
	c := &logCommand{app: a}
	cmd := &cobra.Command{
		Use:   "log LOG",
		Short: "List the records of an audit log",
		Long: `Lists records, oldest first, verifying the chain as it goes. LOG defaults to $` + auditLogEnv + `.

--where reads each run's journal. If a run has none, or if no journal has a value at the
path, which is then likely misspelt, the command says so and exits 8.`,
		Example: `  reprise log audit.jsonl --rule shop.pricing --since 2027-03-01 --outcome failed
  reprise log audit.jsonl --where input.customer.id=42`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if fallback := os.Getenv(auditLogEnv); len(args) == 0 && fallback != "" {
				args = []string{fallback}
			}
			if err := arguments("the audit log")(cmd, args); err != nil {
				return err
			}
			return c.run(cmd.Context(), args[0])
		},
	}
	c.add(cmd.Flags())
	cmd.Flags().StringVar(&c.lines, "lines", "", linesUsage)
	cmd.Flags().StringVar(&c.journal, "journal", "", journalUsage)
	cmd.Flags().BoolVar(&c.json, "json", false, "print the records, each with its line and hash, in one JSON object")
	return cmd
}

func (c *logCommand) run(ctx context.Context, location string) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	scan, err := parseLines(c.lines)
	if err != nil {
		return err
	}
	log, err := c.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	var journal ledger.Store
	if filter.Where != nil {
		if journal, err = c.openJournal(ctx, c.journal, location, ledger.Options{}); err != nil {
			return err
		}
		defer journal.Close()
	}

	c.out = bufio.NewWriterSize(c.stdout, 64<<10)
	if c.json {
		c.startReport("records")
	}
	bar := c.progress("reading", 0)
	scan.Progress = bar.set
	listing, err := reprise.List(ctx, log, journal, filter, scan, func(line *ledger.Record, run *reprise.Record) error {
		if c.listed == 0 && isTerminal(c.stdout) {
			bar.stop()
		}
		if c.json {
			c.listed++
			return c.report.addText(fmt.Appendf(nil, `{"line":%d,"sha256":"%v","record":%s}`, line.Line, line.Hash, line.Raw))
		}
		c.print(line, run)
		return nil
	})
	bar.stop()
	if c.json {
		err = cmp.Or(err, c.report.summarize(map[string]int64{"erased": listing.Erased, "unjournaled": listing.Unjournaled}))
	}
	if err := cmp.Or(readingError(err), outputError(c.out.Flush())); err != nil {
		return err
	}
	code := listing.Verdict().ExitCode()
	if listing.UnseenPaths != nil {
		return outcome.Exit(code, fmt.Errorf("no journal has a value at %s; check the path against \"reprise show\"", strings.Join(listing.UnseenPaths, " or ")))
	}
	if listing.Matched == 0 && c.lines != "" {
		c.notef("none of the %s in lines %s matches", text.Count(listing.Records, "record"), c.lines)
	} else if listing.Matched == 0 {
		c.notef("none of its %s matches", text.Count(listing.Records, "record"))
	}
	if listing.Erased > 0 {
		c.notef("--where could not be applied to %s", text.Count(listing.Erased, "erased run"))
	}
	if listing.Unjournaled > 0 {
		return outcome.Exit(code, fmt.Errorf("--where could not be applied to %s recorded without a journal", text.Count(listing.Unjournaled, "run")))
	}
	return outcome.Exit(code, nil)
}

func (c *logCommand) print(line *ledger.Record, run *reprise.Record) {
	const row = "%6v  %-20s  %-7s  %s\n"
	c.listed++
	if c.listed == 1 {
		fmt.Fprint(c.out, faint(fmt.Sprintf(row, "LINE", "TIME", "OUTCOME", "RULE")))
	}
	outcome, what := "-", "("+line.Kind()+" record)"
	if run != nil {
		outcome, what = string(run.Ending()), strings.TrimSpace(run.RuleID+"@"+run.RuleVersion+"  "+text.Labels(run.Labels))
		if !record.RuntimeOf(run).HasArtifact {
			what += "  (" + run.Runtime + ")"
		}
		if !run.Resumes.IsZero() {
			what += "  (resumed)"
		}
	}
	fmt.Fprintf(c.out, row, line.Line, line.Time().UTC().Format(time.RFC3339), outcome, text.Escape(what))
}
