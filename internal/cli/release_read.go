package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/text"
)

func today() string { return effective.Day(time.Now()) }

// labelsOnly returns what to say of a registry's names, or "".
func labelsOnly(r *release.Registry) string {
	if r.HasKeys() {
		return ""
	}
	return release.LabelsOnly
}

func printNote(w io.Writer, note string) {
	if note != "" {
		fmt.Fprintln(w, faint(text.Escape(note)))
	}
}

func (c *releaseCommand) newList() *cobra.Command {
	return &cobra.Command{
		Use:     "list [ID]",
		Short:   "List the versions of every rule, or of one",
		Example: "  reprise release list\n  reprise release list shop.pricing --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			registry, err := c.readRegistry(cmd.Context(), c.registry, c.trusted)
			if err != nil {
				return err
			}
			versions := registry.All()
			if len(args) > 0 {
				versions = registry.Versions(args[0])
				if versions == nil {
					return fmt.Errorf("%s has no rule %q", c.registry, args[0])
				}
			}
			if c.json {
				return c.printJSON(struct {
					Versions []*release.Version `json:"versions"`
					Note     string             `json:"note,omitzero"`
				}{versions, labelsOnly(registry)})
			}
			table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "VERSION\tSTATUS\tEFFECTIVE\tAUTHOR\tAPPROVER\tCASES\tARTIFACT")
			for _, v := range versions {
				status := string(v.Status)
				if v.Untrusted != "" && v.Status != release.Proposed {
					status += ", untrusted"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%.12s\n", text.Escape(v.String()), status, v.Dates(),
					actor(v, release.Propose), actor(v, release.Approve), v.Evidence.Totals.Total, v.Artifact.String())
			}
			err = table.Flush()
			printNote(c.stdout, labelsOnly(registry))
			return outputError(err)
		},
	}
}

// actor names who took a step. Anyone can type a name, so a trusted key of another name goes with it.
func actor(v *release.Version, action release.Action) string {
	for _, e := range v.History {
		if keyName, _, _ := strings.Cut(e.Signer, "+"); e.Action == action && e.Signer != "" && keyName != e.By {
			return text.Escape(e.By + " (signed by " + e.Signer + ")")
		} else if e.Action == action {
			return text.Escape(e.By)
		}
	}
	return "-"
}

func (c *releaseCommand) newShow() *cobra.Command {
	var source, bundle bool
	cmd := &cobra.Command{
		Use:   "show ID@VERSION",
		Short: "Print a version's history, permissions and evidence, or its source",
		Example: `  reprise release show shop.pricing@1.1.0
  reprise release show shop.pricing@1.0.0 --source | diff - pricing.dvl`,
		Args: arguments("the version"),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := release.ParseIdentity(args[0])
			if err != nil {
				return usageError{err}
			}
			registry, err := c.readRegistry(cmd.Context(), c.registry, c.trusted)
			if err != nil {
				return err
			}
			v, err := registry.Find(id)
			switch {
			case err != nil:
				return err
			case source:
				return c.printSource(v)
			case bundle:
				text := v.Evidence.JSON()
				return c.printJSONText(text[:len(text)-1])
			case c.json:
				return c.printJSON(v)
			}
			printVersion(c.stdout, v, registry.HasKeys())
			printNote(c.stdout, labelsOnly(registry))
			return nil
		},
	}
	cmd.Flags().BoolVar(&source, "source", false, "print the source that is in its artifact, and then that of its imports")
	cmd.Flags().BoolVar(&bundle, "evidence", false, "print its bundle of evidence")
	cmd.MarkFlagsMutuallyExclusive("source", "evidence")
	return cmd
}

func (c *releaseCommand) printSource(v *release.Version) error {
	for _, file := range v.Program.Sources() {
		s := file.Text
		if file.Name != "" {
			s = fmt.Sprintf("\n# --- imported as %q ---\n%s", file.Name, s)
		}
		if isTerminal(c.stdout) {
			s = text.EscapeLines(s)
		}
		if _, err := io.WriteString(c.stdout, s); err != nil {
			return outputError(err)
		}
	}
	return nil
}

func printVersion(w io.Writer, v *release.Version, hasKeys bool) {
	fmt.Fprintln(w, heading(text.Escape(fmt.Sprintf("%v: %s, effective %s", v.Identity, v.Status, v.Dates()))))
	for _, e := range v.History {
		s := fmt.Sprintf("line %d  %s  %s", e.Line, e.Time.Format(time.RFC3339), e.Action)
		for _, part := range []struct {
			applies bool
			text    string
		}{
			{e.By != "", " by " + e.By},
			{e.Rollback, ", a rollback"},
			{e.ReplacedBy != "", ", replaced by " + e.ReplacedBy},
			{e.Signer != "", ", signed with the trusted key " + e.Signer},
			{e.Signed && e.Signer == "" && hasKeys, ", with no good signature of a trusted key"},
			{e.Signed && !hasKeys, ", with a signature that was not checked"},
		} {
			if part.applies {
				s += part.text
			}
		}
		fmt.Fprintln(w, "  "+text.Escape(s))
	}
	for _, change := range v.EndChanges {
		dates := effective.Dates{From: v.From, Until: change.Until}
		fmt.Fprintln(w, text.Escape(fmt.Sprintf("dates: %v since line %d (%s %s); its header says %v",
			dates, change.Line, change.Action, change.Version, v.DeclaredDates())))
	}
	if v.Untrusted != "" && v.Status != release.Proposed {
		fmt.Fprintln(w, bad("untrusted:"), "it", v.Untrusted)
	}
	for _, p := range v.Program.Header().Permissions {
		fmt.Fprintln(w, text.Escape(fmt.Sprintf("permission: %s %s", p.Kind, cmp.Or(p.Scope, "(any)"))))
	}
	printEvidence(w, v.Evidence, v.Program)
}
