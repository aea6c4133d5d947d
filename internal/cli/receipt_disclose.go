package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/audit/receipt"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
)

// refuseDisclosure lists what a journal would disclose, and gives the command that consents to it.
func (c *receiptCreateCommand) refuseDisclosure(e *receipt.DisclosureError, flags *pflag.FlagSet, log string) error {
	var out strings.Builder
	code := outcome.ExitRefused
	if len(e.Unknown) > 0 {
		code = outcome.ExitUsage
		fmt.Fprintf(&out, "--disclose %s names nothing that the run on line %d read", shellWord(text.Escape(e.Unknown[0])), c.line)
		if len(e.Sources) == 0 {
			return usagef("%s; its journal needs no --disclose", out.String())
		}
		out.WriteString("; it read:\n")
	} else {
		fmt.Fprintf(&out, "no receipt was made: the journal of line %d holds all that the run read, which may be other people's data:\n", c.line)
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
		fmt.Fprintf(&out, "  %s  (%s in %s", shellWord(s.Name), humanize.IBytes(uint64(s.Bytes)), text.Count(s.Calls, "call"))
		if slices.Contains(c.disclose, s.Name) {
			out.WriteString(", already named")
		}
		out.WriteString(")\n")
		create = append(create, "--disclose", shellWord(s.Name))
	}

	show := fmt.Sprintf("reprise show %s --line %d", shellWord(log), c.line)
	if c.journal != "" {
		show += " --journal " + shellWord(c.journal)
	}
	fmt.Fprintf(&out, "hint: a journal cannot be cut, but a receipt without it still proves the record. To see the data: %s\n", show)
	fmt.Fprintf(&out, "hint: to hand all of it out: %s", strings.Join(create, " "))
	return outcome.Exit(code, errors.New(out.String()))
}
