package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/receipt"
)

// refuseDisclosure lists what a journal would disclose, and gives the command that consents to it.
func (c *receiptCreateCommand) refuseDisclosure(e *receipt.DisclosureError, flags *pflag.FlagSet, log string) error {
	var text strings.Builder
	code := exitRefused
	if len(e.Unknown) > 0 {
		code = exitUsage
		fmt.Fprintf(&text, "--disclose %s names nothing that the run on line %d read", shellWord(printable(e.Unknown[0])), c.line)
		if len(e.Sources) == 0 {
			return usagef("%s; its journal needs no --disclose", text.String())
		}
		text.WriteString("; it read:\n")
	} else {
		fmt.Fprintf(&text, "no receipt was made: the journal of line %d holds all that the run read, which may be other people's data:\n", c.line)
	}

	create := []string{"reprise receipt create", shellWord(log)}
	flags.Visit(func(f *pflag.Flag) {
		switch {
		case f.Name == "disclose":
		case f.Value.Type() != "bool":
			create = append(create, "--"+f.Name, shellWord(f.Value.String()))
		case f.Value.String() == "true":
			create = append(create, "--"+f.Name)
		}
	})
	for _, s := range e.Sources {
		fmt.Fprintf(&text, "  %s  (%s in %s", shellWord(s.Name), humanize.IBytes(uint64(s.Bytes)), counted(s.Calls, "call"))
		if slices.Contains(c.disclose, s.Name) {
			text.WriteString(", already named")
		}
		text.WriteString(")\n")
		create = append(create, "--disclose", shellWord(s.Name))
	}

	show := fmt.Sprintf("reprise show %s --line %d", shellWord(log), c.line)
	if c.journal != "" {
		show += " --journal " + shellWord(c.journal)
	}
	fmt.Fprintf(&text, "hint: a journal cannot be cut, but a receipt without it still proves the record. To see the data: %s\n", show)
	fmt.Fprintf(&text, "hint: to hand all of it out: %s", strings.Join(create, " "))
	return exit(code, errors.New(text.String()))
}
