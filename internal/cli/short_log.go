package cli

import (
	"context"
	"fmt"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// describeShortLog says how a log ends before the line that its writers saw, or returns "". journal may be nil.
func describeShortLog(ctx context.Context, log *ledger.Log, journal ledger.Store) (string, error) {
	reached, err := marks.Reached(ctx, log, journal)
	if err != nil || reached == 0 {
		return "", readingError(err)
	}
	return fmt.Sprintf("%s was seen to reach line %d, and ends before that: it was rotated or cut, "+
		"or is a copy that is unfinished or older than its journal", log, reached), nil
}
