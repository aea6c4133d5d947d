// Package release governs a rule's life: the evidence that it passes its cases, and
// the registry that says which versions were proposed, approved and published.
//
// For evidence, start with [ReadCases] and [RunCases]. To change a registry, use a
// [Writer]. To use one, [Read] it and ask [Registry.InForce] for a version.
package release

import "fmt"

// RefusalError is something that the rules of release do not allow.
type RefusalError struct{ Reason string }

func (e *RefusalError) Error() string { return e.Reason }

func refuse(format string, args ...any) error { return &RefusalError{fmt.Sprintf(format, args...)} }

// InvalidError is a bundle of evidence or a registry that was read, and does not verify.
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
