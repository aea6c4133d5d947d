package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/receipt"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

func newReceiptCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "receipt",
		Short: "Prove one record to someone who has no access to the log",
		Example: `  reprise receipt create audit.jsonl --line 3 --seal monday.seal --with-journal > order.receipt
  reprise receipt verify order.receipt --key audit.pub`,
		// Without these a mistyped "verify" would print the help and exit 0.
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error { return usagef(`"receipt" is followed by "create" or "verify"`) },
	}
	cmd.AddCommand(newReceiptCreateCommand(a), newReceiptVerifyCommand(a))
	return cmd
}

type receiptCreateCommand struct {
	*app
	line          int64
	seal, journal string
	withJournal   bool
	disclose      []string
	output        outputFile
}

func newReceiptCreateCommand(a *app) *cobra.Command {
	c := &receiptCreateCommand{app: a}
	cmd := &cobra.Command{
		Use:   "create LOG --line N --seal FILE",
		Short: "Print the receipt for one record",
		Long: `Prints one self-contained file: the record, the seal, and the proof that the record is
under the seal. Of other records it holds only hashes.

--with-journal adds the rule with its source, and the run's input, effects and output, so
that whoever gets the receipt can replay the run. If the run read files, called anything or
had a checkpoint answered, that data may be other people's. The command then lists it, and
makes the receipt only if --disclose names every item.

Exits 4 if an item is not named, 6 if the log is not the sealed one, and 8 if the journal
was never made or was erased.`,
		Example: `  reprise receipt create audit.jsonl --line 3 --seal monday.seal > order.receipt
  reprise receipt create audit.jsonl --line 3 --seal monday.seal --with-journal --disclose file:rates.json -o order.receipt`,
		Args: arguments("the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.Var((*lineFlag)(&c.line), "line", "the `number` of the record")
	flags.StringVar(&c.seal, "seal", "", "the `file` of a seal that covers the record")
	flags.BoolVar(&c.withJournal, "with-journal", false, "put the artifact and the journal inside")
	flags.StringVar(&c.journal, "journal", "", "as --with-journal, from this `directory` and not LOG.attachments")
	flags.StringArrayVar(&c.disclose, "disclose", nil, "hand out what the run read from the file or call of this `name` (repeatable)")
	c.output.addFlags(flags)
	flags.Bool("json", false, "print an error as JSON too; a receipt is always one JSON object")
	return cmd
}

func (c *receiptCreateCommand) run(cmd *cobra.Command, location string) error {
	ctx := cmd.Context()
	switch {
	case c.line < 1:
		return usagef(`--line is missing; "reprise log LOG" lists the records`)
	case c.seal == "":
		return usagef(`--seal is missing; "reprise seal" makes one`)
	case c.disclose != nil && !c.withJournal && c.journal == "":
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
	if c.withJournal || c.journal != "" {
		if opts.Journal, err = c.openJournal(ctx, c.journal, location, ledger.Options{}); errors.Is(err, errNoJournal) {
			return outcome.Exit(outcome.ExitInconclusive, err)
		} else if err != nil {
			return err
		}
		defer opts.Journal.Close()
	}
	bar := c.progress("proving", 0)
	opts.Progress = bar.set
	file, err := receipt.Create(ctx, log, claim, c.line, opts)
	bar.stop()
	if refused, ok := errors.AsType[*receipt.DisclosureError](err); ok {
		return c.refuseDisclosure(refused, cmd.Flags(), log.String())
	}
	if errors.Is(err, reprise.ErrErased) {
		return outcome.Exit(outcome.ExitInconclusive, fmt.Errorf("%w\nhint: a receipt without the journal can still be made", err))
	} else if err != nil {
		return readingError(err)
	}
	if c.output.path != "" {
		return c.output.write(file, c.seal)
	}
	if isTerminal(c.stdout) {
		return c.printJSONText(file[:len(file)-1])
	}
	return c.printExactJSON(file[:len(file)-1]) // an escape would change the sealed record
}
