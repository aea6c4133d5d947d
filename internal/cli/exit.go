package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/rule"
)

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
func ending(err error) (outcome.ExitCode, error) {
	code := outcome.CodeOf(err)
	if e, ok := errors.AsType[*outcome.Error](err); ok && e.Err == nil {
		return code, nil
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted"))
	}
	return code, err
}

// finish reports how a command ended and returns the process's exit code.
func (a *app) finish(cmd *cobra.Command, err error) int {
	code, err := ending(err)
	if failure := a.closeJSON(cmd, err); failure != nil && err == nil {
		code, err = outcome.ExitStorage, failure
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

// outputError is for a result that did not reach stdout.
func outputError(err error) error {
	if err == nil {
		return nil
	}
	return outcome.Exit(outcome.ExitStorage, err)
}
