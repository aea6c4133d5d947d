package ledger

import (
	"errors"
	"fmt"

	"github.com/reprise/reprise/ledger/internal/pack"
)

var (
	// ErrHeadMoved means that a conditional append found another head, and added nothing.
	ErrHeadMoved = errors.New("the log has another head than expected")
	// ErrNoRecord means that the log has no record with the line or hash asked for.
	ErrNoRecord = errors.New("no such record")
	// ErrMissing means that the store has no attachment with the hash asked for.
	ErrMissing = pack.ErrMissing
	// ErrDamaged means that an attachment's bytes do not have its hash.
	ErrDamaged = pack.ErrDamaged
	// ErrNewerFormat means that a record or a store needs a newer version of this package.
	ErrNewerFormat = pack.ErrNewerFormat
	// ErrReadOnly means that a log or a store was not opened for writing.
	ErrReadOnly = errors.New("opened for reading only")
)

// BrokenError names the first line at which a log stops being a chain.
type BrokenError struct {
	Line   int64
	Reason string // completes a sentence that begins with the line
}

func (e *BrokenError) Error() string { return fmt.Sprintf("line %d %s", e.Line, e.Reason) }

// flaw is what is wrong with a line. It has no line number, because chunks are parsed before they are numbered.
type flaw struct {
	reason string
	newer  bool // the line claims a newer format
	// nextLink is set if the line claims a newer format and the next line does not link to it. That shows that the
	// format number was edited, so the log is reported as broken and not as too new.
	nextLink *flaw
}

func flawf(format string, args ...any) *flaw { return &flaw{reason: fmt.Sprintf(format, args...)} }

// at returns the error for the flaw on the given line.
func (f *flaw) at(line int64) error {
	if f.nextLink != nil {
		return f.nextLink.at(line + 1)
	}
	if f.newer {
		return fmt.Errorf("line %d %s: %w", line, f.reason, ErrNewerFormat)
	}
	return &BrokenError{Line: line, Reason: f.reason}
}
