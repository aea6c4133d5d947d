package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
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
	store, err := c.openJournal(ctx, "", location, ledger.Options{})
	if errors.Is(err, errNoJournal) || errors.Is(err, fs.ErrPermission) { // whoever seals need not see the journals
		return nil
	} else if err != nil {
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
	_, err := seal.Prove(ctx, log, old, old.Size, nil)
	if _, disproved := errors.AsType[*seal.ProofError](err); disproved {
		err = fmt.Errorf("%s was not sealed, since it does not extend the seal in %s: %w\n"+
			"hint: keep that seal as evidence; if it is of another log, choose another --output or --origin", log, c.output.path, err)
	}
	return readingError(err)
}

func checkNotedHead(ctx context.Context, log *ledger.Log, place ledger.MarkStore) error {
	heads, err := marks.ReadHeads(ctx, place)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return readingError(err)
	}
	found, err := heads.JudgeLog(ctx, log)
	if err != nil {
		return readingError(err)
	}
	refuse := func(why string, args ...any) error {
		return outcome.Exit(outcome.ExitVerifyFailed, fmt.Errorf("%s was not sealed: %s %s\n"+
			"hint: if it was rotated, cut or restored, put its records back; to seal it as it is, copy it to another name",
			log, place, fmt.Sprintf(why, args...)))
	}
	switch found.State {
	case marks.Unbound, marks.Intact:
		return nil
	case marks.OtherLog, marks.Emptied:
		// A store from before stores were bound learns of each of its logs only at that log's next write.
		if shared, err := marks.Has(ctx, place, marks.SharedMark); err != nil || shared {
			return readingError(err)
		}
		return refuse("belongs to a log that begins with another record")
	default:
		return refuse("has seen a record at line %d that the log no longer has", found.Seen.Line)
	}
}
