package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/receipt"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
)

type receiptVerifyCommand struct {
	*app
	keys []string
	json bool
}

func newReceiptVerifyCommand(a *app) *cobra.Command {
	c := &receiptVerifyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "verify FILE --key PUB",
		Short: "Check a receipt, with no log and no network",
		Long: `Checks that the key signed the receipt's seal, and that the seal covers the record. If the
journal is included, it replays the run with nothing live and prints its input and output.
Get the key from the log's owner separately from the receipt. "-" reads standard input.

Exits 6 if a check fails or the run does not replay, and 8 if replaying it needs a newer reprise.`,
		Example: `  reprise receipt verify order.receipt --key audit.pub`,
		Args:    arguments("the receipt"),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().StringArrayVar(&c.keys, "key", nil, "trust the public keys in this `file` (repeatable)")
	cmd.Flags().BoolVar(&c.json, "json", false, "print the report as one JSON object")
	return cmd
}

func (c *receiptVerifyCommand) run(ctx context.Context, path string) error {
	if c.keys == nil {
		return usagef("--key is missing; it is the .pub file of whoever seals the log")
	}
	keys, err := seal.ReadPublicKeys(c.keys...)
	if err != nil {
		return err
	}
	in := c.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}

	checked, err := receipt.Verify(ctx, in, keys)
	var report *render.ReceiptCheckReport
	var verdict outcome.Outcome
	switch {
	case err == nil:
		report = render.ReceiptCheckJSON(checked)
		verdict, _ = checked.Verdict()
	case hasType[*seal.ProofError](err):
		report = &render.ReceiptCheckReport{Error: err.Error()}
		verdict = outcome.Failed
	default:
		return fmt.Errorf("%s: %w", path, err)
	}

	if c.json {
		if err := c.printJSON(report); err != nil || report.OK {
			return err
		}
	} else if report.OK {
		return outcome.Storage(render.ReceiptCheck(c.stdout, checked))
	}
	if verdict == outcome.Inconclusive {
		return outcome.Exit(verdict.ExitCode(), fmt.Errorf("%s: %s", path, report.Error))
	}
	return outcome.Exit(verdict.ExitCode(), fmt.Errorf("%s failed verification: %s", path, report.Error))
}
