package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/fatih/color"
	"golang.org/x/term"

	"github.com/reprise/reprise/internal/text"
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
	fmt.Fprintf(a.stderr, "reprise: %s\n", printableMessage(hidePasswords(fmt.Sprintf(format, args...))))
}

// printableMessage is printableLines for a message that may quote an argument,
// such as a file's name. The line breaks and tabs in that are not our own.
func printableMessage(message string) string {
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

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
