package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/lang/inputs"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

const auditLogEnv = "REPRISE_AUDIT_LOG"

type runCommand struct {
	*app
	input, inputs          string
	log, journal, dir      string
	labels, columns        []string
	restart, carryOn, json bool
	salted                 saltFlag
	version                versionFlags
}

func newRunCommand(a *app) *cobra.Command {
	c := &runCommand{app: a}
	cmd := &cobra.Command{
		Use:   "run RULE | ID --governed REGISTRY | RULE... --as-of DAY",
		Short: "Run a rule, and record the run",
		Long: `Prints the rule's response as JSON. What it prints with Print goes to standard error.
A rule that runs off its end gives its variables instead, and one that pauses its prompt.

With --audit-log, a rule that has a Rule: header gets a record, even if it fails, and
nothing is printed until that record is safe. With --journal too, the run can be replayed.

--inputs runs the rule on each line of a JSON Lines file or each row of a CSV file, and
prints a line for each, in order. A CSV column is numbers if all its cells are, with no
leading zeros, and booleans if all are true or false; --column overrides that.
A recorded batch that was interrupted carries on when it is run again: inputs that have a
record get their earlier answers, and are not run twice.

A rule runs only if its effective dates include today in UTC, or the day of --as-of, which
also chooses among several files.

With --governed, which needs --audit-log, the rule is a file or an id. A file must be the
source of a published version. An id runs the version that is in force, and takes its
relative paths from the registry's directory.

Exits 1 if the rule failed, 2 if it or its input cannot be read, 3 if the record could
not be written, 4 if it is not published or not in force, and 7 if it paused at a checkpoint.`,
		Example: `  reprise run pricing.dvl --input '{"amount": 100}'
  reprise run pricing.dvl --input @order.json --label order=A-1041 --audit-log audit.jsonl --journal audit.jsonl.attachments
  reprise run pricing.dvl --inputs orders.csv --column postcode=text > prices.jsonl
  reprise run shop.pricing --governed registry.jsonl --as-of 2027-03-01 --input @order.json --audit-log audit.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.input, "input", "{}", inputUsage)
	flags.StringVar(&c.inputs, "inputs", "", "run once for each input in this JSON Lines or CSV `file`, or - for standard input")
	flags.StringArrayVar(&c.columns, "column", nil, "read a CSV column as `name=type`: text, number, decimal-comma or boolean (repeatable)")
	flags.StringVar(&c.log, "audit-log", "", "append a record to this `log`, a file or a postgres:// URL (default $"+auditLogEnv+")")
	flags.StringVar(&c.journal, "journal", "", "archive the artifact, input, effects and output in this `directory` or s3:// URL; replay looks in LOG.attachments")
	flags.StringArrayVar(&c.labels, "label", nil, labelUsage)
	flags.BoolVar(&c.restart, "restart", false, "run all of --inputs, even those that an interrupted batch has run")
	flags.BoolVar(&c.carryOn, "carry-on", false, "take --inputs for the batch that was interrupted, even if that was long ago or had other settings")
	c.salted.add(flags)
	flags.StringVar(&c.dir, "dir", "", "take the rule's relative paths from this `directory` (default the rule's own)")
	flags.BoolVar(&c.json, "json", false, "print the whole output, with the record's line and hash")
	c.version.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("input", "inputs")
	cmd.MarkFlagsMutuallyExclusive("restart", "carry-on")
	return cmd
}

func (c *runCommand) run(ctx context.Context, args []string) (err error) {
	c.log = cmp.Or(c.log, os.Getenv(auditLogEnv))
	switch {
	case c.journal != "" && c.log == "":
		return usagef("--journal needs --audit-log, whose records name the journals")
	case (c.restart || c.carryOn) && c.inputs == "":
		return usagef("--restart and --carry-on are for the batch of --inputs")
	case c.columns != nil && c.inputs == "":
		return usagef("--column is for the CSV file of --inputs")
	}
	if c.labels != nil && c.log == "" {
		c.notef("without --audit-log there is no record to put a --label in")
	}
	opts, err := c.ruleOptions()
	if err != nil {
		return err
	}
	if opts.Labels, err = pairs("label", c.labels); err != nil {
		return err
	}
	if err := c.salted.apply(&opts, c.journal); err != nil {
		return err
	}
	opts.Dir, opts.Restart, opts.CarryOn = c.dir, c.restart, c.carryOn
	limitMemory(opts.Limits.MemoryBytes)
	program, err := c.chooseProgram(ctx, c.version, args, &opts)
	if err != nil {
		return err
	}
	if c.inputs != "" {
		return c.runAll(ctx, program, opts)
	}

	input, err := c.readInput(ctx, c.input, opts.Limits.Limits)
	if err != nil {
		return err
	}
	// A refused input leaves no new files behind.
	if _, err := rule.ParseInput(input, opts.Limits.Limits); err != nil {
		return err
	}
	misspelt, absent := inputs.Compare(program.Header().Inputs, inputs.KeysOf(input))
	for _, note := range misspelt {
		c.notef("%s", note)
	}
	return c.withEngine(ctx, program, opts, func(engine *reprise.Engine, log string) error {
		result, err := engine.Run(ctx, input, nil)
		if err != nil {
			return runError(err)
		}
		if result.Status == rule.Failed && absent != nil {
			defer c.notef("the input has no %s, so the rule saw nil there", strings.Join(absent, " or "))
		}
		return c.reportRun(result, log, c.json)
	})
}

// withEngine opens the log and the journal, which shows before any effect that they
// can be written. use is told how to name them to resume, or "" if there is no journal.
func (c *runCommand) withEngine(ctx context.Context, program *rule.Program, opts reprise.Options, use func(*reprise.Engine, string) error) (err error) {
	if _, err := reprise.NewEngine(program, opts); err != nil {
		return err
	}
	resumable := ""
	if c.log != "" {
		opts.Protected = append(opts.Protected, trailPaths(c.log, c.journal)...)
	}
	if c.log != "" && !program.Header().Governed() {
		c.notef("the rule has no Rule: header, so it is not governed and gets no record in the audit log")
	} else if c.log != "" {
		if opts.Log, err = c.openLog(ctx, c.log, ledger.Options{Write: true}); err != nil {
			return err
		}
		defer opts.Log.Close()
	}
	if opts.Log != nil && c.journal != "" {
		if opts.Journal, err = c.openStore(ctx, c.journal, ledger.Options{Write: true}); err != nil {
			return err
		}
		defer c.closeStore(opts.Journal)
		resumable = trailArguments(opts, c.log, c.journal)
	}
	if opts.Log != nil {
		if err := marks.Bind(ctx, opts.Log, opts.Journal); err != nil {
			return outcome.Exit(outcome.ExitStorage, err)
		}
	}
	engine, err := reprise.NewEngine(program, opts)
	if err != nil {
		return err
	}
	return use(engine, resumable)
}

// trailArguments names an open log and its journal as a command line would.
func trailArguments(opts reprise.Options, log, journal string) string {
	if journal == "" || journal == defaultJournal(log) {
		return shellWord(opts.Log.String())
	}
	return shellWord(opts.Log.String()) + " --journal " + shellWord(opts.Journal.String())
}

// shellWord quotes a location that a shell would split or expand, as it would a URL with a query.
func shellWord(location string) string {
	if !strings.ContainsAny(location, " \t\n\\\"'`$&*?;|<>()[]{}#!") {
		return location
	}
	return "'" + strings.ReplaceAll(location, "'", `'\''`) + "'"
}

// closeStore only warns: what was acknowledged is safe without the index that closing writes.
func (a *app) closeStore(store ledger.Store) {
	if err := store.Close(); err != nil && !errors.Is(err, context.Canceled) {
		a.notef("the journal is safe, but its index was not written: %v", err)
	}
}

// localPaths returns those of some locations that are files or directories.
func localPaths(locations ...string) []string {
	return slices.DeleteFunc(locations, func(location string) bool { return location == "" || scheme(location) != "" })
}

// trailPaths returns the files and directories that belong to a log, which no rule may write.
func trailPaths(log, journal string) []string {
	return localPaths(log, log+".marks", journal, defaultJournal(log))
}
