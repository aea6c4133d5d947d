// Package failure has the kinds of error that callers of recording and replay tell apart. An error of no
// kind is a mistake in what was asked.
package failure

import (
	"errors"
	"fmt"
)

// The kinds, for errors.Is.
var (
	ErrRefused     = errors.New("refused by policy")
	ErrTrouble     = errors.New("storage or launch trouble")
	ErrUnreachable = errors.New("the service could not be reached")
)

// Refused is fmt.Errorf for an error that also matches [ErrRefused].
func Refused(format string, args ...any) error {
	return kinded{fmt.Errorf(format, args...), ErrRefused}
}

// Unreachable is fmt.Errorf for an error that also matches [ErrUnreachable].
func Unreachable(format string, args ...any) error {
	return kinded{fmt.Errorf(format, args...), ErrUnreachable}
}

// Troublef is fmt.Errorf for an error that also matches [ErrTrouble].
func Troublef(format string, args ...any) error { return Trouble(fmt.Errorf(format, args...)) }

// Trouble makes err match [ErrTrouble] too, unless it is nil.
func Trouble(err error) error {
	if err == nil {
		return nil
	}
	return kinded{err, ErrTrouble}
}

// kinded has the text of its cause alone.
type kinded struct {
	error
	kind error
}

func (e kinded) Unwrap() []error { return []error{e.error, e.kind} }
