package outcome

import (
	"context"
	"errors"
	"fmt"
)

// ExitCode is the status with which a command ends. Scripts rely on the numbers.
type ExitCode int

// The exit codes.
const (
	ExitOK           ExitCode = 0
	ExitRuleFailed   ExitCode = 1 // also: diff found differences
	ExitUsage        ExitCode = 2 // also: a compile error or unreadable input
	ExitStorage      ExitCode = 3 // also: trouble starting a process
	ExitRefused      ExitCode = 4
	ExitUnreachable  ExitCode = 5
	ExitVerifyFailed ExitCode = 6
	ExitPaused       ExitCode = 7
	ExitInconclusive ExitCode = 8
	ExitInterrupted  ExitCode = 130
)

// ExitCode returns the exit code of a check with this verdict.
func (verdict Outcome) ExitCode() ExitCode {
	switch verdict {
	case Passed:
		return ExitOK
	case Failed:
		return ExitVerifyFailed
	}
	return ExitInconclusive
}

// Error gives an error the exit code of the command that it ends. Its text is that of Err alone.
type Error struct {
	Code ExitCode
	Err  error // nil if the command has already said all there is to say
}

func (e *Error) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Exit returns an error that ends a command with code, or nil for [ExitOK] with no err.
func Exit(code ExitCode, err error) error {
	if code == ExitOK && err == nil {
		return nil
	}
	return &Error{code, err}
}

// CodeOf returns the exit code of a command that ended with err. The outermost code wins.
// An error without one is a mistake in what was asked.
func CodeOf(err error) ExitCode {
	if err == nil {
		return ExitOK
	}
	if errors.Is(err, context.Canceled) {
		return ExitInterrupted
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ExitUsage
}

// Refusedf is fmt.Errorf for something that a safety check forbids.
func Refusedf(format string, args ...any) error {
	return &Error{ExitRefused, fmt.Errorf(format, args...)}
}

// Unreachablef is fmt.Errorf for a service that could not be reached.
func Unreachablef(format string, args ...any) error {
	return &Error{ExitUnreachable, fmt.Errorf(format, args...)}
}

// Storagef is fmt.Errorf for trouble with storage, or with starting a process.
func Storagef(format string, args ...any) error { return Storage(fmt.Errorf(format, args...)) }

// Storage gives err [ExitStorage], unless it is nil or already has a more exact code.
func Storage(err error) error {
	if _, coded := errors.AsType[*Error](err); coded || err == nil {
		return err
	}
	return &Error{ExitStorage, err}
}
