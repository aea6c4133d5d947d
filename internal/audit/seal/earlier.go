package seal

import (
	"context"
	"errors"
	"io/fs"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// A new seal over a log that was cut or rewritten would make the change look legitimate. So before signing, a
// command verifies that the log extends every earlier state that it can find.

// CheckExtends returns a [*ProofError] unless a log begins with the records under an earlier seal.
func CheckExtends(ctx context.Context, log *ledger.Log, earlier Claim) error {
	_, err := Prove(ctx, log, earlier, earlier.Size, nil)
	return err
}

// CheckHeads returns a [*ProofError] unless a log still has the head that its writers noted in a store or in its own
// marks. Marks that may not be read are skipped, because whoever seals a log need not have access to its journals.
func CheckHeads(ctx context.Context, log *ledger.Log, place ledger.MarkStore) error {
	heads, err := marks.ReadHeads(ctx, place)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	found, err := heads.JudgeLog(ctx, log)
	if err != nil {
		return err
	}
	switch found.State {
	case marks.Unbound, marks.Intact:
		return nil
	case marks.OtherLog, marks.Emptied:
		// A store that was shared before it was bound learns of each of its logs only at that log's next write.
		shared, err := marks.Has(ctx, place, marks.SharedMark)
		if err != nil || shared {
			return err
		}
		return proofErrorf("%s belongs to a log that begins with another record", place)
	}
	return proofErrorf("%s has seen a record at line %d that the log no longer has", place, found.Seen.Line)
}
