package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/receipt"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

func newReceiptCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "receipt",
		Short: "Prove one record to someone who has no access to the log",
		Example: `  reprise receipt create audit.jsonl --line 3 --seal monday.seal --with-journal > order.receipt
  reprise receipt verify order.receipt --key audit.pub`,
		// Without Args and RunE, a mistyped "verify" would print the help and exit 0.
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error { return usagef(`"receipt" is followed by "create" or "verify"`) },
	}
	cmd.AddCommand(newReceiptCreateCommand(a), newReceiptVerifyCommand(a))
	return cmd
}

type receiptCreateCommand struct {
	*app
	line        int64
	seal, store string
	withJournal bool
	disclose    []string
	output      outputFlags
}

func newReceiptCreateCommand(a *app) *cobra.Command {
	c := &receiptCreateCommand{app: a}
	cmd := &cobra.Command{
		Use:   "create LOG --line N --seal FILE",
		Short: "Print the receipt for one record",
		Long: `Prints one self-contained file: the record, the seal, and the proof that the seal covers
the record. It contains only hashes of the other records.

--with-journal adds the rule with its source, tables and own files, and the run's input,
effects and output, so that whoever gets the receipt can replay the run. If the rule has
tables or files, or the run read files, called anything or had a checkpoint answered, that
data may be other people's. The command then lists it, and makes the receipt only if
--disclose names every item.

Exits 4 if an item is not named, 6 if the log does not match the seal, and 8 if the journal
was never made or was erased.`,
		Example: `  reprise receipt create audit.jsonl --line 3 --seal monday.seal > order.receipt
  reprise receipt create audit.jsonl --line 3 --seal monday.seal --with-journal --disclose file:rates.json`,
		Args: arguments("the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.Var((*lineFlag)(&c.line), "line", "the `number` of the record")
	flags.StringVar(&c.seal, "seal", "", "the `file` of a seal that covers the record")
	flags.BoolVar(&c.withJournal, "with-journal", false, "include the artifact and the journal")
	flags.StringVar(&c.store, "journal", "",
		"the log's store: "+storeForms+" (default LOG.attachments); implies --with-journal")
	flags.StringArrayVar(&c.disclose, "disclose", nil,
		"agree to include all the data of the file or call of this `name` (repeatable)")
	c.output.add(flags)
	flags.Bool("json", false, "print an error as JSON too; a receipt is always one JSON object")
	return cmd
}

func (c *receiptCreateCommand) run(cmd *cobra.Command, location string) error {
	ctx := cmd.Context()
	withJournal := c.withJournal || c.store != ""
	switch {
	case c.line < 1:
		return usagef(`--line is missing; "reprise log LOG" lists the records`)
	case c.seal == "":
		return usagef(`--seal is missing; "reprise seal" makes one`)
	case c.disclose != nil && !withJournal:
		return usagef("--disclose is for --with-journal")
	}
	claim, err := seal.ReadClaim(c.seal)
	if err != nil {
		return err
	}
	log, err := c.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	opts := receipt.Options{Disclose: c.disclose}
	if withJournal {
		if opts.Store, err = openOptionalStore(ctx, location, c.store); err != nil {
			return err
		}
		if opts.Store == nil {
			return outcome.Exit(outcome.ExitInconclusive, errNoStore)
		}
		defer opts.Store.Close()
	}

	bar := c.progress("proving", 0)
	opts.Progress = bar.set
	data, err := receipt.Create(ctx, log, claim, c.line, opts)
	bar.stop()
	if refused, ok := errors.AsType[*receipt.DisclosureError](err); ok {
		return c.explainDisclosure(refused, cmd.Flags(), log.String())
	}
	if errors.Is(err, reprise.ErrErased) {
		return outcome.Exit(outcome.ExitInconclusive, withHint(err, "a receipt without the journal can still be made"))
	} else if err != nil {
		return readErrors.classify(err)
	}
	return c.write(data)
}

func (c *receiptCreateCommand) write(data []byte) error {
	if c.output.path != "" {
		return c.output.write(data, c.seal)
	}
	if isTerminal(c.stdout) {
		return c.printJSONText(data)
	}
	// Escaping control characters would change the sealed record, so it is done only for a terminal.
	c.printedJSON.Store(true)
	_, err := c.stdout.Write(data)
	return outcome.Storage(err)
}

// explainDisclosure returns an error that lists what the journal would disclose, and the command that agrees to it.
func (c *receiptCreateCommand) explainDisclosure(e *receipt.DisclosureError, flags *pflag.FlagSet, log string) error {
	var out strings.Builder
	code := outcome.ExitRefused
	if len(e.Unknown) > 0 {
		code = outcome.ExitUsage
		fmt.Fprintf(&out, "--disclose %s names nothing that the run on line %d read or its rule holds",
			shellWord(text.Escape(e.Unknown[0])), c.line)
		if len(e.Sources) == 0 {
			return usagef("%s; its journal needs no --disclose", out.String())
		}
		out.WriteString("; they have:\n")
	} else {
		fmt.Fprintf(&out, "no receipt was made: with the journal of line %d it would hold all of the following, "+
			"which may be other people's data:\n", c.line)
	}

	create := append([]string{"reprise receipt create", shellWord(log)}, givenFlagsExcept(flags, "disclose")...)
	for _, s := range e.Sources {
		about := humanize.IBytes(uint64(s.Bytes)) + " " + s.Where()
		if slices.Contains(c.disclose, s.Name) {
			about += ", already named"
		}
		fmt.Fprintf(&out, "  %s  (%s)\n", shellWord(s.Name), about)
		create = append(create, "--disclose", shellWord(s.Name))
	}

	show := fmt.Sprintf("reprise show %s --line %d", shellWord(log), c.line)
	if c.store != "" {
		show += " --journal " + shellWord(c.store)
	}
	out.WriteString("hint: no part can be left out, but a receipt without the journal still proves the record\n")
	if slices.ContainsFunc(e.Sources, func(s receipt.Source) bool { return s.InRule }) {
		out.WriteString("hint: a file in the rule is included whole, as it was in that version, whatever the run used\n")
	}
	if slices.ContainsFunc(e.Sources, func(s receipt.Source) bool { return s.Calls > 0 }) {
		fmt.Fprintf(&out, "hint: to see the data of the calls: %s\n", show)
	}
	fmt.Fprintf(&out, "hint: to disclose all of it: %s", strings.Join(create, " "))
	return outcome.Exit(code, errors.New(out.String()))
}

// givenFlagsExcept returns the flags that were given, as the words of a command line.
func givenFlagsExcept(flags *pflag.FlagSet, except string) (words []string) {
	flags.Visit(func(f *pflag.Flag) {
		switch {
		case f.Name == except:
		case f.Value.Type() != "bool":
			words = append(words, "--"+f.Name, shellWord(f.Value.String()))
		case f.Value.String() == "true":
			words = append(words, "--"+f.Name)
		}
	})
	return words
}
