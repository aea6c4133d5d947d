package cli

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// runError gives its exit code to the error of a run that has no result.
func runError(err error) error {
	if _, ok := errors.AsType[*reprise.StorageError](err); ok {
		return outcome.Exit(outcome.ExitStorage, err)
	}
	if errors.Is(err, reprise.ErrBatchChanged) {
		return outcome.Exit(outcome.ExitRefused, fmt.Errorf("%w\nhint: if this is that batch again, add --carry-on; if it is a new one, add --restart", err))
	}
	if errors.Is(err, reprise.ErrBatchRunning) {
		return outcome.Exit(outcome.ExitRefused, fmt.Errorf("%w\nhint: wait for it; --restart runs every input here too, and repeats their writes", err))
	}
	if errors.Is(err, reprise.ErrNotInForce) {
		return outcome.Exit(outcome.ExitRefused, fmt.Errorf("%w\nhint: its last day ended during the batch; give the remaining inputs to the next version, or keep to one day with --as-of", err))
	}
	return err
}

// reportRun prints a run's result and returns its exit code. log names the audit log on a command line.
func (a *app) reportRun(result *reprise.Result, log string, asJSON bool) error {
	a.printOutputs(result.Prints)
	for _, c := range result.Checks {
		if !c.Passed && !c.Validation {
			fmt.Fprintln(a.stderr, printableMessage(result.Program.Describe(c.At, fmt.Sprintf("the expectation %q was not met", c.Label)).String()))
		}
	}
	var start []byte
	s := result.Output
	switch {
	case asJSON:
		start, s = splitAnswer(nil, &reprise.Answer{Output: result.Output, Record: result.Record})
	case result.Status == rule.Responded:
		s = result.Response
	case result.Status == rule.Failed:
		s = nil
	}
	if s != nil {
		if err := a.printLargeJSON(start, s); err != nil && result.Record.Line != 0 {
			return outcome.Exit(outcome.ExitStorage, fmt.Errorf("the run happened and is line %d of the audit log, but its result could not be printed: %w", result.Record.Line, err))
		} else if err != nil {
			return err
		}
	}
	switch result.Status {
	case rule.Failed:
		fmt.Fprintln(a.stderr, printableMessage(result.Program.Describe(result.At, "the rule failed: "+text.Escape(shortened(result.Error))).String()))
		if result.Record.Line != 0 {
			a.notef("the failed run is line %d of the audit log", result.Record.Line)
		}
		return outcome.Exit(outcome.ExitRuleFailed, nil)
	case rule.Paused:
		return outcome.Exit(outcome.ExitPaused, fmt.Errorf("paused: %s\nhint: %s", text.Escape(shortened(result.Prompt)), resumeHint(result, log)))
	}
	return nil
}

// shortened cuts a rule's message that is far too long to read.
func shortened(message string) string {
	const longest = 64 << 10
	if len(message) <= longest {
		return message
	}
	return text.Truncate(message, longest) + "... (--json prints it whole)"
}

// printOutputs shows what a rule printed: text as it is, and anything else as JSON.
func (a *app) printOutputs(prints [][]byte) {
	for _, s := range prints {
		// A long one goes in pieces, since escaping it and ending its line would each make a copy.
		rest := textOf(s)
		for len(rest) > pieceBytes {
			piece := text.Truncate(rest, pieceBytes)
			fmt.Fprint(a.stderr, text.EscapeLines(piece))
			rest = rest[len(piece):]
		}
		fmt.Fprintln(a.stderr, text.EscapeLines(rest))
	}
}

// resumeHint is given an empty log for a run that has no journal.
func resumeHint(result *reprise.Result, log string) string {
	if log == "" || result.Record.Line == 0 {
		return "only a governed rule run with --audit-log and --journal can be resumed"
	}
	var answer []string
	for _, key := range result.Asking {
		answer = append(answer, fmt.Sprintf("%q: ...", key))
	}
	return fmt.Sprintf("reprise resume %s --line %d --input '{%s}'", log, result.Record.Line, strings.Join(answer, ", "))
}

// splitAnswer gives a run's output with the line of its input, and the line and hash of its record. It
// appends those to dst, and returns apart the rest of the output, which may be large.
func splitAnswer(dst []byte, a *reprise.Answer) (start, rest []byte) {
	dst = append(dst, '{')
	if a.Number != 0 {
		dst = append(strconv.AppendInt(append(dst, `"input_line":`...), a.Number, 10), ',')
	}
	if a.Refused != nil {
		dst = value.AppendString(append(dst, `"error":`...), text.EscapeInvalid(a.Refused.Error()))
		return append(dst, `,"refused":true,"success":false}`...), nil
	}
	if a.Earlier {
		dst = append(dst, `"earlier":true,`...)
	}
	if a.Record.Line != 0 {
		dst = strconv.AppendInt(append(dst, `"line":`...), a.Record.Line, 10)
		dst = append(hex.AppendEncode(append(dst, `,"sha256":"`...), a.Record.Hash[:]), `",`...)
	}
	return dst, a.Output[1:]
}

// textOf returns JSON text as it is, except that a string loses its quotes. The result may share memory with json.
func textOf(json []byte) string {
	text := value.AsString(json)
	if !strings.HasPrefix(text, `"`) {
		return text
	}
	if v, err := value.ParseString(text); err == nil {
		return v.Text()
	}
	return text
}
