package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/lang/inputs"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// runCommand is "reprise run". run_version.go chooses the program, and run_inputs.go runs a batch.
type runCommand struct {
	*app
	output                      string
	keep                        []string
	input, inputs, sheet        string
	log, store, dir             string
	registry, trustedKeys, asOf string
	labels, columns             []string
	restart, carryOn, json      bool
	salted                      saltFlag
}

func newRunCommand(a *app) *cobra.Command {
	c := &runCommand{app: a}
	cmd := &cobra.Command{
		Use:   "run RULE | ID --governed REGISTRY | RULE... --as-of DAY",
		Short: "Run a rule, and record the run",
		Long: `Prints the rule's response as JSON. Its Print statements go to standard error.
If the rule ends without responding, its variables are printed; if it pauses, its prompt.

With --audit-log, a rule that has a Rule: header gets a record, even if it fails, and
nothing is printed until that record is safely stored. With --journal too, the run can
be replayed.

--inputs runs the rule on each line of a JSON Lines file, or each row of a CSV file or an
.xlsx workbook, and prints a line for each, in order. The types under the rule's inputs:
decide how cells are read. A column that could be read in two ways is refused, and --column
settles it. --output writes the results as a spreadsheet instead, beside the inputs' columns.
A recorded batch that was interrupted continues when it is run again: inputs that have a
record get their earlier answers, and are not run twice.

A rule runs only if its effective dates include today in UTC, or the day of --as-of.
That flag also chooses among several files.

With --governed, which needs --audit-log, the rule is a file or an id. A file must be the
source of a published version. An id runs the version that is in force, with relative
paths resolved in the registry's directory.

Exits 1 if the rule failed, 2 if it or its input cannot be read, 3 if the record could
not be written, 4 if it is not published or not in force, and 7 if it paused at a checkpoint.`,
		Example: `  reprise run pricing.dvl --input '{"amount": 100}'
  reprise run pricing.dvl --input @order.json --label order=A-1 --audit-log audit.jsonl --journal audit.jsonl.attachments
  reprise run pricing.dvl --inputs orders.csv --column placed=day-first --output prices.csv --keep order,customer
  reprise run shop.pricing --governed registry.jsonl --as-of 2027-03-01 --input @order.json --audit-log audit.jsonl`,
		Args: c.checkArguments,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.input, "input", "{}", inputUsage)
	flags.StringVar(&c.inputs, "inputs", "",
		"run once for each input in this JSON Lines, CSV or .xlsx `file`, or - for standard input")
	flags.StringArrayVar(&c.columns, "column", nil,
		"read a column of --inputs as `name=type`: "+inputs.TypeNames+" (repeatable)")
	flags.StringVar(&c.sheet, "sheet", "", "read the sheet with this `name` from the workbook of --inputs")
	flags.StringVarP(&c.output, "output", "o", "", "write the results of --inputs to this CSV or .xlsx `file`")
	flags.StringSliceVar(&c.keep, "keep", nil, "repeat only these `columns` of --inputs in --output (default all)")
	flags.StringVar(&c.log, "audit-log", "",
		"append a record to this `log`, a file or a postgres:// URL (default $"+auditLogEnv+")")
	flags.StringVar(&c.store, "journal", "", "archive the artifact, input, effects and output in this store: "+
		storeForms+"; other commands look in LOG.attachments")
	addLabelFlag(flags, &c.labels)
	flags.BoolVar(&c.restart, "restart", false, "run all of --inputs, even those that an interrupted batch has run")
	flags.BoolVar(&c.carryOn, "carry-on", false,
		"continue the interrupted batch with --inputs, even if that was long ago or had other settings")
	c.salted.add(flags)
	flags.StringVar(&c.dir, "dir", "", "resolve the rule's relative paths in this `directory` (default the rule's own)")
	flags.BoolVar(&c.json, "json", false, "print the whole output, with the record's line and hash, even with --output")
	flags.StringVar(&c.registry, "governed", "",
		"run only a version that this `registry` has published, from its approved artifact; needs --audit-log")
	flags.StringVar(&c.asOf, "as-of", "",
		"run the version that is in force on this `day`, YYYY-MM-DD (default today in UTC)")
	addTrustedKeysFlag(flags, &c.trustedKeys)
	cmd.MarkFlagsMutuallyExclusive("input", "inputs")
	cmd.MarkFlagsMutuallyExclusive("restart", "carry-on")
	return cmd
}

func (c *runCommand) checkArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 1 && c.asOf != "":
		return nil
	case len(args) > 1 && strings.EqualFold(filepath.Ext(args[1]), ".dvl"):
		return usagef("several rules need --as-of to choose among them")
	case len(args) == 2:
		return usagef("unexpected argument %q; give an input as --input JSON, --input @FILE or --inputs FILE", args[1])
	}
	return arguments("the rule")(cmd, args)
}

func (c *runCommand) run(ctx context.Context, args []string) error {
	c.log = cmp.Or(c.log, os.Getenv(auditLogEnv))
	switch {
	case c.store != "" && c.log == "":
		return usagef("--journal needs --audit-log, whose records name the journals")
	case (c.restart || c.carryOn) && c.inputs == "":
		return usagef("--restart and --carry-on are for the batch of --inputs")
	case (c.columns != nil || c.sheet != "") && c.inputs == "":
		return usagef("--column and --sheet are for the CSV file or the workbook of --inputs")
	case c.output != "" && c.inputs == "":
		return usagef("--output is for the results of --inputs")
	case c.keep != nil && c.output == "":
		return usagef("--keep chooses the columns of --output")
	}
	if c.labels != nil && c.log == "" {
		c.notef("without --audit-log there is no record to put a --label in")
	}
	opts, err := c.ruleOptions()
	if err != nil {
		return err
	}
	if opts.Labels, err = parsePairs("label", c.labels); err != nil {
		return err
	}
	if err := c.salted.apply(&opts, c.store); err != nil {
		return err
	}
	opts.Dir = c.dir
	opts.Restart = c.restart
	opts.CarryOn = c.carryOn
	limitMemory(opts.Limits.MemoryBytes)
	program, err := c.chooseProgram(ctx, args, &opts)
	if err != nil {
		return err
	}
	if c.inputs == "" {
		return c.runOne(ctx, program, opts)
	}
	if err := c.checkOutput(append(filesOf(program), args...)); err != nil {
		return err
	}
	return c.runBatch(ctx, program, opts)
}

func (c *runCommand) runOne(ctx context.Context, program *rule.Program, opts reprise.Options) error {
	input, err := c.readInput(ctx, c.input, opts.Limits.Limits)
	if err != nil {
		return err
	}
	// Check the input before opening the log, so that a refused input leaves no new files behind.
	if err := program.CheckInput(input, opts.Limits.Limits); err != nil {
		return err
	}
	return c.withEngine(ctx, program, opts, func(engine *reprise.Engine, resumeArgs string) error {
		result, err := engine.Run(ctx, input, nil)
		if err != nil {
			return runErrors.classify(err)
		}
		err = c.finishRun(result, resumeArgs, c.json)
		if result.Status == rule.Failed {
			if absent := inputs.Absent(program.Header().Inputs, input); absent != nil {
				c.notef("the input has no %s, so the rule saw nil there", strings.Join(absent, " or "))
			}
		}
		return err
	})
}

// withEngine opens the log and the store, which shows that they can be written before any effect happens.
// It calls use with an engine and with the result of [resumeArguments], or "" if there is no store.
func (c *runCommand) withEngine(
	ctx context.Context, program *rule.Program, opts reprise.Options, use func(*reprise.Engine, string) error,
) (err error) {
	// Refuse bad options before any file is created.
	if _, err := reprise.NewEngine(program, opts); err != nil {
		return err
	}
	if c.log != "" {
		opts.Protected = append(opts.Protected, protectedPaths(c.log, c.store)...)
	}
	resumeArgs := ""
	if c.log != "" && !program.Header().Governed() {
		c.notef("the rule has no Rule: header, so it is not governed and gets no record in the audit log")
	} else if c.log != "" {
		if opts.Log, err = c.openLog(ctx, c.log, ledger.Options{Write: true}); err != nil {
			return err
		}
		defer opts.Log.Close()
		if c.store != "" {
			if opts.Journal, err = openStore(ctx, c.store, ledger.Options{Write: true}); err != nil {
				return err
			}
			defer c.closeStore(opts.Journal)
			resumeArgs = resumeArguments(opts, c.log, c.store)
		}
		if err := marks.Bind(ctx, opts.Log, opts.Journal); err != nil {
			return outcome.Exit(outcome.ExitStorage, err)
		}
	}
	engine, err := reprise.NewEngine(program, opts)
	if err != nil {
		return err
	}
	return use(engine, resumeArgs)
}

// finishRun prints the result of one run, and returns an error with the exit code of its status.
func (a *app) finishRun(result *reprise.Result, resumeArgs string, asJSON bool) error {
	render.Prints(a.stderr, result.Prints)
	for _, c := range result.Checks {
		if !c.Passed && !c.Validation {
			a.printMessage(result.Program.Describe(c.At, fmt.Sprintf("the expectation %q was not met", c.Label)).String())
		}
	}
	if err := a.printRunOutput(result, asJSON); err != nil {
		if result.Record.Line == 0 {
			return outcome.Storage(err)
		}
		return outcome.Storagef("the run happened and is line %d of the audit log, "+
			"but its result could not be printed: %w", result.Record.Line, err)
	}
	switch result.Status {
	case rule.Failed:
		a.printMessage(result.Program.Describe(result.At, "the rule failed: "+render.RuleMessage(result.Error)).String())
		if result.Record.Line != 0 {
			a.notef("the failed run is line %d of the audit log", result.Record.Line)
		}
		return outcome.Exit(outcome.ExitRuleFailed, nil)
	case rule.Paused:
		paused := errors.New("paused: " + render.RuleMessage(result.Prompt))
		return outcome.Exit(outcome.ExitPaused, withHint(paused, resumeHint(result, resumeArgs)))
	}
	return nil
}

func (a *app) printRunOutput(result *reprise.Result, asJSON bool) error {
	var start []byte
	rest := result.Output
	switch {
	case asJSON:
		start, rest = render.AnswerJSON(nil, &reprise.Answer{Output: result.Output, Record: result.Record})
	case result.Status == rule.Responded:
		rest = result.Response
	case result.Status == rule.Failed:
		return nil
	}
	a.printedJSON.Store(true)
	return render.JSONLine(a.stdout, start, rest)
}
