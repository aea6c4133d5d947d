package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"

	"github.com/fatih/color"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/reprise/reprise/internal/visible"
)

// Colours for stdout. They turn themselves off under NO_COLOR and when it is not a terminal.
var (
	good    = color.New(color.FgGreen).SprintFunc()
	bad     = color.New(color.FgRed, color.Bold).SprintFunc()
	doubt   = color.New(color.FgYellow).SprintFunc()
	faint   = color.New(color.Faint).SprintFunc()
	heading = color.New(color.Bold).SprintFunc()
)

// notef writes a message to stderr. It may have several lines; other control characters are escaped.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintf(a.stderr, "reprise: %s\n", printableLines(hidePasswords(fmt.Sprintf(format, args...))))
}

// printJSON writes a command's one JSON object to stdout.
func (a *app) printJSON(report any) error {
	text, err := json.Marshal(report, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return a.printJSONText(text)
}

// printJSONText writes JSON text to stdout as a line.
func (a *app) printJSONText(text []byte) error {
	if isTerminal(a.stdout) {
		text = []byte(printableJSON(string(text)))
	}
	if _, err := a.stdout.Write(append(text, '\n')); err != nil {
		return exit(exitStorage, err)
	}
	return nil
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// printable escapes recorded text so that a terminal shows it, on one line, and does not obey it.
func printable(s string) string { return visible.Line(s) }

// printableLines is printable for text whose line breaks and tabs are our own.
func printableLines(s string) string { return visible.Lines(s) }

// printableJSON is printable for JSON text, which still means the same afterwards.
func printableJSON(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r < ' ' || !visible.Steers(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// counted gives "1 record" or "2 records".
func counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
