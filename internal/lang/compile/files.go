package compile

import (
	"errors"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/value"
)

// Files gives the compiler what a rule names besides its source.
type Files interface {
	// Table returns the table that is declared in the source file at the path from, and any notes on how it was read.
	// The table must have passed its Validate, and have no Conflicts.
	Table(from string, declared *syntax.Table) (_ *table.Table, notes []string, _ error)

	// Read returns the Value that belongs in wanted, and any notes on how it was read. It must not go outside the
	// plain scopes. Its error is a [*FormError] if the file was read and is not in the form that is wanted.
	Read(wanted *bytecode.DataFile, within *bytecode.Scopes) (_ value.Value, notes []string, _ error)

	// Walk calls visit with the path of wanted, if that exists, and with each path under it. It may leave out what
	// could not be read in the form of wanted. It goes into a directory only if visit returns true.
	Walk(wanted *bytecode.DataFile, within *bytecode.Scopes, visit func(path string, isDir bool) (enter bool)) error
}

// ErrPrivate is matched by the error for a file that holds a secret or belongs to the audit trail.
var ErrPrivate = errors.New("it cannot be part of a version")

// FormError reports a file that is not the text, JSON or CSV that it was read as.
type FormError struct{ Err error }

func (e *FormError) Error() string { return e.Err.Error() }
func (e *FormError) Unwrap() error { return e.Err }
