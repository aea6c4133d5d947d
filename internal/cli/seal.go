package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/ledger"
)

type sealCommand struct {
	*app
	keyPath, origin string
	output          outputFlags
	json            bool
}

func newSealCommand(a *app) *cobra.Command {
	c := &sealCommand{app: a}
	cmd := &cobra.Command{
		Use:   "seal LOG --key FILE",
		Short: "Sign the size and Merkle root of an audit log",
		Long: `Verifies the chain and prints a seal, in the C2SP tlog-checkpoint format, that covers
every record that is safely stored. Give it to someone who cannot change the log.
With it, "reprise audit-verify --seal" detects a truncated log, a changed last record
and a completely rewritten chain. The chain alone cannot show those.

Exits 6 if the chain is broken, or if the log has lost records that its writers saw or
that the seal to be replaced by --overwrite covers. Exits 8 if the log is empty.`,
		Example: `  reprise keygen audit
  reprise seal audit.jsonl --key audit.key --output monday.seal
  reprise audit-verify audit.jsonl --seal monday.seal --key audit.pub`,
		Args: arguments("the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.keyPath, "key", "", "sign with the private key in this `file`")
	flags.StringVar(&c.origin, "origin", "",
		"the log's `name` in the seal; set it if one key seals several logs (default the key's name)")
	c.output.add(flags)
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
		return readErrors.classify(fmt.Errorf("%s was not sealed: %w", log, err))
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
		return c.printJSON(render.SealJSON(claim))
	}
	_, err = io.WriteString(c.stdout, claim.Text())
	return outcome.Storage(err)
}

// checkEarlierStates refuses a log that does not extend the seal that --output would replace, or the heads that
// its writers saved as marks. A new seal would otherwise vouch for a truncated or rewritten log.
func (c *sealCommand) checkEarlierStates(ctx context.Context, log *ledger.Log, location, origin string) error {
	if err := c.checkReplacedSeal(ctx, log, origin); err != nil {
		return err
	}
	if err := checkSavedHeads(ctx, log, log.Marks()); err != nil {
		return err
	}
	store, _, err := openStoreToCheck(ctx, location, "") // sealing does not require access to the store
	if store == nil {
		return err
	}
	defer store.Close()
	return checkSavedHeads(ctx, log, store)
}

func (c *sealCommand) checkReplacedSeal(ctx context.Context, log *ledger.Log, origin string) error {
	if !c.output.overwrite {
		return nil
	}
	if err := checkOutputPath("output", c.output.path); err != nil { // it may be a pipe, which must not be read
		return err
	}
	old, _ := seal.ReadClaim(c.output.path) // a file that is not a seal has no origin
	if old.Origin != origin {
		return nil
	}
	err := seal.CheckExtends(ctx, log, old)
	if hasType[*seal.ProofError](err) {
		err = fmt.Errorf("%s was not sealed, since it does not extend the seal in %s: %w", log, c.output.path, err)
		err = withHint(err, "keep that seal as evidence; if it is of another log, choose another --output or --origin")
	}
	return readErrors.classify(err)
}

func checkSavedHeads(ctx context.Context, log *ledger.Log, markStore ledger.MarkStore) error {
	err := seal.CheckHeads(ctx, log, markStore)
	if hasType[*seal.ProofError](err) {
		err = withHint(fmt.Errorf("%s was not sealed: %w", log, err),
			"if it was rotated, truncated or restored, put its records back; "+
				"to seal it as it is, copy it to another name")
	}
	return readErrors.classify(err)
}
