package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
)

// checkEarlierStates refuses a log that does not extend what is known of it here: the seal that --output
// would replace, and the heads that its writers noted. A new seal would vouch for the cut or rewritten log.
func (c *sealCommand) checkEarlierStates(ctx context.Context, log *ledger.Log, location, origin string) error {
	if err := c.checkReplacedSeal(ctx, log, origin); err != nil {
		return err
	}
	if err := checkNotedHead(ctx, log, log.Marks()); err != nil {
		return err
	}
	store, _, err := c.openStoreToCheck(ctx, "", location) // whoever seals need not see the journals
	if store == nil {
		return err
	}
	defer store.Close()
	return checkNotedHead(ctx, log, store)
}

func (c *sealCommand) checkReplacedSeal(ctx context.Context, log *ledger.Log, origin string) error {
	if !c.output.overwrite {
		return nil
	}
	if err := notAnInput("output", c.output.path); err != nil { // such as a pipe, which must not be read
		return err
	}
	old, _ := seal.ReadClaim(c.output.path) // what is no seal has no origin
	if old.Origin != origin {
		return nil
	}
	err := seal.CheckExtends(ctx, log, old)
	if _, disproved := errors.AsType[*seal.ProofError](err); disproved {
		err = fmt.Errorf("%s was not sealed, since it does not extend the seal in %s: %w\n"+
			"hint: keep that seal as evidence; if it is of another log, choose another --output or --origin", log, c.output.path, err)
	}
	return readingError(err)
}

func checkNotedHead(ctx context.Context, log *ledger.Log, place ledger.MarkStore) error {
	err := seal.CheckHeads(ctx, log, place)
	if _, disproved := errors.AsType[*seal.ProofError](err); disproved {
		err = fmt.Errorf("%s was not sealed: %w\nhint: if it was rotated, cut or restored, put its records back; "+
			"to seal it as it is, copy it to another name", log, err)
	}
	return readingError(err)
}
