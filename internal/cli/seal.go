package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

type sealCommand struct {
	*app
	keyPath, origin string
	output          outputFile
	json            bool
}

func newSealCommand(a *app) *cobra.Command {
	c := &sealCommand{app: a}
	cmd := &cobra.Command{
		Use:   "seal LOG --key FILE",
		Short: "Sign the size and Merkle root of an audit log",
		Long: `Verifies the chain and prints a seal, in the C2SP tlog-checkpoint format, over
every record that is safely stored. Give it to someone who cannot change the log.
With it, "reprise audit-verify --seal" detects a cut tail, a changed last record
and a wholly rewritten chain, which a chain alone cannot show.

Exits 6 if the chain is broken, or if the log does not extend what its writers noted
beside it or the seal that --overwrite would replace. Exits 8 if it is empty.`,
		Example: `  reprise keygen audit
  reprise seal audit.jsonl --key audit.key --output monday.seal
  reprise audit-verify audit.jsonl --seal monday.seal --key audit.pub`,
		Args: arguments("the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.keyPath, "key", "", "sign with the private key in this `file`")
	flags.StringVar(&c.origin, "origin", "", "the log's `name` in the seal; set it if one key seals several logs (default the key's name)")
	c.output.addFlags(flags)
	flags.BoolVar(&c.json, "json", false, "print the seal and what it says as one JSON object")
	return cmd
}

func (c *sealCommand) run(ctx context.Context, location string) error {
	if c.keyPath == "" {
		return usagef(`--key is missing; "reprise keygen NAME" makes one`)
	}
	key, err := seal.ReadKey(c.keyPath)
	if err != nil {
		return err
	}
	log, err := c.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	sealer, err := seal.NewSealer(log, key, c.origin)
	if err != nil {
		return usageError{err}
	}
	bar := c.progress("sealing", 0)
	claim, err := sealer.Seal(ctx, bar.set)
	bar.stop()
	if errors.Is(err, seal.ErrEmpty) {
		return outcome.Exit(outcome.ExitInconclusive, fmt.Errorf("%s: %w", log, err))
	} else if err != nil {
		return readingError(fmt.Errorf("%s was not sealed: %w", log, err))
	}
	if err := c.checkEarlierStates(ctx, log, location, claim.Origin); err != nil {
		return err
	}
	if c.output.path != "" {
		if err := c.output.write([]byte(claim.Text())); err != nil || !c.json {
			return err
		}
	}
	if c.json {
		return c.printJSON(struct {
			Origin  string `json:"origin"`
			Records int64  `json:"records"`
			Root    string `json:"root"`
			Seal    string `json:"seal"`
		}{claim.Origin, claim.Size, claim.Root.String(), claim.Text()})
	}
	_, err = io.WriteString(c.stdout, claim.Text())
	return outputError(err)
}
