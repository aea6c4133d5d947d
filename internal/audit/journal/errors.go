package journal

import (
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// FailsVerification reports whether err shows that what is stored is not what was recorded.
func FailsVerification(err error) bool {
	return errors.Is(err, ErrBadJournal) || errors.Is(err, record.ErrNotRun) ||
		errors.Is(err, ledger.ErrMissing) || errors.Is(err, ledger.ErrDamaged)
}

// ErrBadJournal means that an attachment is not a journal, or does not match its record.
var ErrBadJournal = errors.New("the journal does not belong to the record")

// Mismatchf returns an error that matches [ErrBadJournal].
func Mismatchf(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{ErrBadJournal}, args...)...)
}
