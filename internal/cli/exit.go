package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/rule"
)

type exitCode int

const (
	exitOK           exitCode = 0
	exitRuleFailed   exitCode = 1 // also: diff found differences
	exitUsage        exitCode = 2 // also: a compile error or unreadable input
	exitStorage      exitCode = 3 // also: trouble starting a process
	exitRefused      exitCode = 4
	exitUnreachable  exitCode = 5
	exitVerifyFailed exitCode = 6
	exitPaused       exitCode = 7
	exitInconclusive exitCode = 8
	exitInterrupted  exitCode = 130
)

type exitError struct {
	code exitCode
	err  error
}

// exit ends a command with code. err is printed unless it is nil, for a command
// that has said all there is to say. An error returned without exit is exitUsage.
func exit(code exitCode, err error) error {
	if code == exitOK && err == nil {
		return nil
	}
	return &exitError{code, err}
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usageError is a mistake on the command line, which gets a pointer to --help.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// arguments accepts exactly the named arguments, and names the first that is missing.
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return usagef("%s is missing", names[len(args)])
		case len(args) > len(names):
			return usagef("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// ending returns the exit code of a command that returned err, and the error to report, which may be nil.
func ending(err error) (exitCode, error) {
	if err == nil {
		return exitOK, nil
	}
	code := exitUsage
	if e, ok := errors.AsType[*exitError](err); ok {
		code = e.code
		if e.err == nil {
			return code, nil
		}
	}
	if errors.Is(err, context.Canceled) {
		code = exitInterrupted
		err = errors.New(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted"))
	}
	return code, err
}

// finish reports how a command ended and returns the process's exit code.
func (a *app) finish(cmd *cobra.Command, err error) int {
	code, err := ending(err)
	if failure := a.closeJSON(cmd, err); failure != nil && err == nil {
		code, err = exitStorage, failure
	}
	if err == nil {
		return int(code)
	}
	if _, ok := errors.AsType[*rule.CompileError](err); ok {
		fmt.Fprintln(a.stderr, printableMessage(err.Error())) // it starts with a place, which editors look for
	} else {
		a.notef("%v", err)
	}
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(a.stderr, "hint: see %s --help\n", cmd.CommandPath())
	}
	return int(code)
}

// outcomeCounts is how many records or operations of a replay had each outcome.
type outcomeCounts struct{ passed, failed, inconclusive, skipped, unsupported int64 }

// exitCode passes a replay only if something passed and nothing is in doubt.
func (c outcomeCounts) exitCode(strict bool) exitCode {
	switch {
	case c.failed > 0:
		return exitVerifyFailed
	case c.passed == 0, c.inconclusive > 0, strict && c.skipped+c.unsupported > 0:
		return exitInconclusive
	}
	return exitOK
}

func (c outcomeCounts) String() string {
	return fmt.Sprintf("%d passed, %d failed, %d inconclusive, %d skipped, %d unsupported",
		c.passed, c.failed, c.inconclusive, c.skipped, c.unsupported)
}

// outputError is for a result that did not reach stdout.
func outputError(err error) error {
	if err == nil {
		return nil
	}
	return exit(exitStorage, err)
}
