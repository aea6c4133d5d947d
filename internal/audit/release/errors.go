package release

import "fmt"

// RefusalError is the error for a step or a run that is not allowed.
type RefusalError struct{ Reason string }

func (e *RefusalError) Error() string { return e.Reason }

func refuse(format string, args ...any) error { return &RefusalError{fmt.Sprintf(format, args...)} }

// InvalidError is the error for evidence or a registry that could be read but does not verify.
type InvalidError struct {
	Line   int64 // of a registry
	Reason string
}

func (e *InvalidError) Error() string {
	if e.Line == 0 {
		return e.Reason
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Reason)
}

func invalid(format string, args ...any) error {
	return &InvalidError{Reason: fmt.Sprintf(format, args...)}
}
