package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/rule"
)

// A usageError is a mistake on the command line. Its message is followed by a pointer to --help.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitStatus returns the exit code of a command that returned err, and the error to show the user.
// That is nil if the command's report has already said why it did not succeed.
func exitStatus(err error) (outcome.ExitCode, error) {
	code := outcome.CodeOf(err)
	if e, ok := errors.AsType[*outcome.Error](err); ok && e.Err == nil {
		return code, nil
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted"))
	}
	return code, err
}

// finish reports how a command ended, and returns the process's exit code.
func (a *app) finish(cmd *cobra.Command, err error) int {
	code, err := exitStatus(err)
	if closeErr := a.closeJSON(cmd, err); closeErr != nil && err == nil {
		code = outcome.ExitStorage
		err = closeErr
	}
	if err == nil {
		return int(code)
	}
	if hasType[*rule.CompileError](err) {
		a.printMessage(err.Error()) // it starts with a source position, which editors look for
	} else {
		a.notef("%s", render.ErrorMessage(err))
	}
	if hasType[usageError](err) {
		fmt.Fprintf(a.stderr, "hint: see %s --help\n", cmd.CommandPath())
	}
	return int(code)
}

// closeJSON makes sure that a command with --json has printed one whole object, even if it failed with cause.
func (a *app) closeJSON(cmd *cobra.Command, cause error) error {
	if a.report == nil {
		asJSON, _ := cmd.Flags().GetBool("json") // false for a command without the flag
		if !asJSON || cause == nil || a.printedJSON.Load() {
			return nil
		}
		if err := a.startReport("").SummarizeRefusal(cause); err != nil {
			return err
		}
	}
	failure := errors.Join(a.stoppedEarly, cause)
	if failure != nil {
		failure = errors.New(hidePasswords(failure.Error()))
	}
	// A check whose report file could not be saved has not passed, whatever its summary says.
	return a.report.Close(failure, hasType[*reportFileError](cause))
}
