package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/release"
	"github.com/reprise/reprise/ledger"
)

func today() string { return release.Day(time.Now()) }

// labelsOnly returns what to say of a registry's names, or "".
func labelsOnly(r *release.Registry) string {
	if r.HasKeys() {
		return ""
	}
	return release.LabelsOnly
}

func printNote(w io.Writer, note string) {
	if note != "" {
		fmt.Fprintln(w, faint(printable(note)))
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
				if versions = registry.Versions(args[0]); versions == nil {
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
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%.12s\n", printable(v.String()), status, printable(v.Dates()),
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
			return printable(e.By + " (signed by " + e.Signer + ")")
		} else if e.Action == action {
			return printable(e.By)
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
		text := file.Text
		if file.Name != "" {
			text = fmt.Sprintf("\n# --- imported as %q ---\n%s", file.Name, text)
		}
		if isTerminal(c.stdout) {
			text = printableLines(text)
		}
		if _, err := io.WriteString(c.stdout, text); err != nil {
			return outputError(err)
		}
	}
	return nil
}

func printVersion(w io.Writer, v *release.Version, hasKeys bool) {
	fmt.Fprintln(w, heading(printable(fmt.Sprintf("%v: %s, effective %s", v.Identity, v.Status, v.Dates()))))
	for _, e := range v.History {
		text := fmt.Sprintf("line %d  %s  %s", e.Line, e.Time.Format(time.RFC3339), e.Action)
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
				text += part.text
			}
		}
		fmt.Fprintln(w, "  "+printable(text))
	}
	if v.Untrusted != "" && v.Status != release.Proposed {
		fmt.Fprintln(w, bad("untrusted:"), "it", v.Untrusted)
	}
	for _, p := range v.Program.Header().Permissions {
		fmt.Fprintln(w, printable(fmt.Sprintf("permission: %s %s", p.Kind, cmp.Or(p.Scope, "(any)"))))
	}
	printEvidence(w, v.Evidence, v.Program)
}

// registryReport is the result of release verify. OK is true exactly when it exits 0.
type registryReport struct {
	OK         bool           `json:"ok"`
	Records    int64          `json:"records"`
	Head       *ledger.Digest `json:"head"`
	Versions   int            `json:"versions"`
	Signatures bool           `json:"signatures_checked"`
	Line       int64          `json:"line,omitzero"`
	Error      string         `json:"error,omitzero"`
	NotChecked []string       `json:"not_checked"`
}

func (c *releaseCommand) newVerify() *cobra.Command {
	var anchors []string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check a registry's chain, artifacts, evidence and signatures",
		Long: `Holds every record against the rules of release, as every reader of a registry does.
With --trusted-keys, each version that was approved must be signed by two different ones.

Exits 6 if a check fails, and 8 if the registry is empty or its last line is torn.`,
		Example: "  reprise release verify\n  reprise release verify --trusted-keys trusted.keys --anchor \"$(cat registry.hash)\"",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := new(registryReport)
			registry, err := c.readRegistry(cmd.Context(), c.registry, c.trusted)
			if err == nil {
				err = report.check(registry, anchors)
			}
			if e, ok := errors.AsType[*exitError](err); err != nil && (!ok || e.code == exitUsage) {
				return err
			}
			if report.OK = err == nil; err != nil {
				report.Error = err.Error()
				if report.Line, _ = faultLine(err); report.Line == 0 {
					if invalid, ok := errors.AsType[*release.InvalidError](err); ok {
						report.Line = invalid.Line
					}
				}
			}
			if c.json {
				return cmp.Or(c.printJSON(report), err)
			} else if err == nil {
				report.print(c.stdout)
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&anchors, "anchor", nil, "fail unless the record with this `hash` is in the registry (repeatable)")
	return cmd
}

func (r *registryReport) check(registry *release.Registry, anchors []string) error {
	if r.Records, r.Versions, r.Signatures = registry.Head.Line, len(registry.All()), registry.HasKeys(); r.Records > 0 {
		r.Head = &registry.Head.Hash
	}
	faults, anchored := registry.CheckSignatures(), int64(0)
	for _, text := range anchors {
		anchor, err := ledger.ParseDigest(text)
		if err != nil {
			return usagef("--anchor: %v", err)
		}
		line := registry.LineOf(anchor)
		if anchored = max(anchored, line); line == 0 {
			faults = append(faults, &release.InvalidError{Reason: fmt.Sprintf("no record has the anchor's hash %v: the registry was cut or rewritten", anchor)})
		}
	}
	if anchored == 0 {
		r.NotChecked = append(r.NotChecked, "that the tail was not cut or replaced; keep the latest hash elsewhere and give it as --anchor")
	} else {
		r.NotChecked = append(r.NotChecked, fmt.Sprintf("that records after line %d were not cut or replaced", anchored))
	}
	if !registry.HasKeys() {
		r.NotChecked = append(r.NotChecked, "signatures, so names are only labels; give --trusted-keys")
	} else if n := registry.UnsignedSteps(); n > 0 {
		r.NotChecked = append(r.NotChecked, fmt.Sprintf("who published or retired, in %s with no trusted signature; those steps take --key too", counted(n, "record")))
	}
	r.NotChecked = append(r.NotChecked, `that the cases and backtests were run as the evidence says; "reprise evidence --verify" runs the cases again`)
	switch {
	case faults != nil:
		return releaseError(errors.Join(faults...))
	case registry.Torn > 0:
		return exit(exitInconclusive, fmt.Errorf("line %d of %s is torn, as after a crash or a full disk; the %s before it verified, and the next step sets it aside",
			r.Records+1, registry.Path, counted(r.Records, "record")))
	case r.Records == 0:
		return exit(exitInconclusive, fmt.Errorf("%s has no records, so nothing was checked", registry.Path))
	}
	return nil
}

func (r *registryReport) print(w io.Writer) {
	fmt.Fprintf(w, "%s the chain of %s is intact, with the artifacts and evidence of %s\nlatest hash: %v\n",
		good("ok:"), counted(r.Records, "record"), counted(r.Versions, "version"), r.Head)
	if r.Signatures {
		fmt.Fprintln(w, "every version that was approved is signed by two different trusted keys")
	}
	for _, line := range r.NotChecked {
		printNote(w, "not checked: "+line)
	}
}
