package cli

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/text"
)

// notef writes a message to stderr, after the program's name. It may have several lines.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintf(a.stderr, "reprise: %s\n", escapeMessage(hidePasswords(fmt.Sprintf(format, args...))))
}

func (a *app) warn(message string) { a.notef("warning: %s", message) }

// printMessage writes a message to stderr with no prefix.
func (a *app) printMessage(message string) { fmt.Fprintln(a.stderr, escapeMessage(message)) }

// escapeMessage escapes the control characters in a message, except for its own line breaks and tabs.
// Those that came from a quoted argument, such as a file's name, are escaped too.
func escapeMessage(message string) string {
	for _, arg := range os.Args[1:] {
		if strings.HasPrefix(arg, "--") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if strings.ContainsAny(arg, "\n\t") {
			message = strings.ReplaceAll(message, arg, text.Escape(arg))
		}
	}
	return text.EscapeLines(message)
}

// shellWord quotes s if a shell would split or expand it. It is for commands that a hint suggests.
func shellWord(s string) string {
	if !strings.ContainsAny(s, " \t\n\\\"'`$&*?;|<>()[]{}#!") {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// newLogger returns the logger of a long-running command, which writes JSON lines to stderr.
func (a *app) newLogger() *slog.Logger {
	return slog.New(slog.NewJSONHandler(text.JSONWriter(a.stderr), nil))
}

// printJSON writes a command's one JSON object to stdout. If the command can still fail afterwards, in a way that
// the object does not show, use [app.startReport] instead.
func (a *app) printJSON(report any) error {
	data, err := render.Marshal(report)
	if err != nil {
		return err
	}
	return a.printJSONText(data)
}

// printJSONText is printJSON for an object that is already JSON text, with or without a final newline.
func (a *app) printJSONText(data []byte) error {
	a.printedJSON.Store(true)
	return outcome.Storage(render.JSONLine(a.stdout, nil, bytes.TrimSuffix(data, []byte("\n"))))
}

// startReport begins a JSON object that is written piece by piece, and that [app.finish] closes.
// list names the member that holds its items, or is empty if there are none.
func (a *app) startReport(list string) *render.JSONReport {
	a.report = render.NewJSONReport(a.stdout, list)
	return a.report
}

// startReportIf is startReport if asJSON is set, and otherwise returns nil.
func (a *app) startReportIf(asJSON bool, list string) *render.JSONReport {
	if !asJSON {
		return nil
	}
	return a.startReport(list)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
