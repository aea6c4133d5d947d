package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/receipt"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
)

type receiptVerifyCommand struct {
	*app
	keys []string
	json bool
}

// receiptReport is the result of receipt verify. OK is true exactly when it exits 0.
type receiptReport struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitzero"`

	Line    int64          `json:"line,omitzero"`
	Record  jsontext.Value `json:"record,omitzero"`
	Origin  string         `json:"origin,omitzero"`
	Records int64          `json:"records,omitzero"` // under the seal
	Signer  string         `json:"signer,omitzero"`

	Replayed   bool             `json:"replayed"`
	Replay     *reprise.Verdict `json:"replay,omitzero"`
	Input      jsontext.Value   `json:"input,omitzero"`
	Output     jsontext.Value   `json:"output,omitzero"`
	NotChecked []string         `json:"not_checked"`
}

func newReceiptVerifyCommand(a *app) *cobra.Command {
	c := &receiptVerifyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "verify FILE --key PUB",
		Short: "Check a receipt, with no log and no network",
		Long: `Checks that the key signed the receipt's seal and that the record is under it. If the
journal is inside, replays the run with nothing live and prints its input and output.
Get the key from the log's keeper by another way than the receipt came. FILE may be -.

Exits 6 if a check fails or the run does not replay, and 8 if it takes a newer reprise to replay it.`,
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
	from := c.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		from = file
	}
	checked, err := receipt.Verify(ctx, from, keys)
	report := new(receiptReport)
	verdict := outcome.Failed
	if _, disproved := errors.AsType[*seal.ProofError](err); disproved {
		report.Error, err = err.Error(), nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else {
		verdict, report.Error = checked.Verdict()
		report.OK = verdict == outcome.Passed
		report.describe(checked)
	}
	if c.json {
		err = c.printJSON(report)
	} else if report.OK {
		err = c.print(report, checked)
	}
	if err != nil || report.OK {
		return err
	}
	if verdict == outcome.Inconclusive {
		return outcome.Exit(verdict.ExitCode(), fmt.Errorf("%s: %s", path, report.Error))
	}
	return outcome.Exit(verdict.ExitCode(), fmt.Errorf("%s failed verification: %s", path, report.Error))
}

func (r *receiptReport) describe(c *receipt.Checked) {
	r.Line = c.Record.Line
	r.Record = c.Record.Raw
	r.Origin = c.Seal.Origin
	r.Records = c.Seal.Size
	r.Signer = c.Seal.Signer.ID()
	r.Replay = c.Replay
	if !r.OK {
		return
	}
	r.Replayed = c.Replay != nil && c.Replay.Outcome == outcome.Passed
	r.NotChecked = c.NotChecked()
	if c.Journal != nil {
		r.Input = c.Journal.Input
		r.Output = c.Journal.Output
	}
}

func (c *receiptVerifyCommand) print(r *receiptReport, checked *receipt.Checked) error {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s the record is line %d of %d in %s, sealed by %s\n", good("ok:"), r.Line, r.Records, text.Escape(r.Origin), text.Escape(r.Signer))
	if r.Replayed {
		fmt.Fprintln(&out, good("ok:"), "the run was replayed, and gave the recorded output")
	}
	printRun(&out, &shownRun{
		Line: r.Line, Hash: checked.Record.Hash, Record: r.Record, Input: r.Input, Output: r.Output,
		Unavailable: "it is not in the receipt", run: checked.Run, journal: checked.Journal,
	})
	for _, line := range r.NotChecked {
		fmt.Fprintln(&out, faint("not checked: "+text.Escape(line)))
	}
	_, err := c.stdout.Write(out.Bytes())
	return outputError(err)
}
