package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// ReleaseStep writes a headline about a step that was taken. After a proposal or an approval it adds the evidence,
// and c if that is not nil, since they are what the step vouches for.
func ReleaseStep(w io.Writer, v *release.Version, program *rule.Program, c *release.Comparison, headline string,
	signed bool,
) {
	fmt.Fprintln(w, green(text.Escape(headline)))
	if v.Status != release.Proposed && v.Status != release.Approved {
		return
	}
	writeComparison(w, v, c)
	Evidence(w, v.Evidence, program)
	if !signed {
		writeNote(w, "not signed: without --key, names are only labels")
	}
}

// Publication returns the headline for a version that has just been published, and has replaced some others.
func Publication(v *release.Version, replaced []string) string {
	s := fmt.Sprintf("published %v (%s)", v.Identity, v.Dates())
	if v.History[len(v.History)-1].Rollback {
		s += ", which is a rollback"
	}
	if len(replaced) > 0 {
		s += ", and retired " + strings.Join(replaced, " and ")
	}
	return s
}

// DateChanges returns a clause for each other version whose effective dates the latest step on v has changed.
func DateChanges(registry *release.Registry, v *release.Version) (clauses string) {
	line := v.History[len(v.History)-1].Line
	for _, other := range registry.Versions(v.ID) {
		dates := other.DatesAt(line)
		if other.Version != v.Version && dates != other.DatesAt(line-1) {
			clauses += fmt.Sprintf("; %s is now effective %v", other.Version, dates)
		}
	}
	return clauses
}

// unverifiedNamesNote returns a warning if no trusted keys vouch for the names in a registry, and otherwise "".
func unverifiedNamesNote(r *release.Registry) string {
	if r.HasKeys() {
		return ""
	}
	return release.LabelsOnly
}

// isUntrusted reports whether a version was approved without the signatures that the trusted keys require.
func isUntrusted(v *release.Version) bool { return v.Untrusted != "" && v.Status != release.Proposed }

// Versions writes a table of some of a registry's versions.
func Versions(w io.Writer, registry *release.Registry, versions []*release.Version) error {
	table := newTable(w)
	fmt.Fprintln(table, "VERSION\tSTATUS\tEFFECTIVE\tAUTHOR\tAPPROVER\tCASES\tARTIFACT")
	for _, v := range versions {
		status := string(v.Status)
		if isUntrusted(v) {
			status += ", untrusted"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%.12s\n", text.Escape(v.String()), status, v.Dates(),
			actor(v, release.Propose), actor(v, release.Approve), v.Evidence.Totals.Total, v.Artifact.String())
	}
	err := table.Flush()
	writeNote(w, unverifiedNamesNote(registry))
	return err
}

// VersionsJSON is the JSON form of [Versions].
func VersionsJSON(registry *release.Registry, versions []*release.Version) any {
	return struct {
		Versions []*release.Version `json:"versions"`
		Note     string             `json:"note,omitzero"`
	}{versions, unverifiedNamesNote(registry)}
}

// actor names who took a step. Anyone can type a name, so it adds the signing key if that has a different one.
func actor(v *release.Version, action release.Action) string {
	for _, e := range v.History {
		if e.Action != action {
			continue
		}
		keyName, _, _ := strings.Cut(e.Signer, "+")
		if e.Signer != "" && keyName != e.By {
			return text.Escape(e.By + " (signed by " + e.Signer + ")")
		}
		return text.Escape(e.By)
	}
	return "-"
}

// Version writes a version's history, permissions, changes and evidence.
func Version(w io.Writer, registry *release.Registry, v *release.Version, program *rule.Program,
	c *release.Comparison,
) {
	fmt.Fprintln(w, bold(escapef("%v: %s, effective %s", v.Identity, v.Status, v.Dates())))
	for _, e := range v.History {
		fmt.Fprintln(w, "  "+text.Escape(describeEvent(e, registry.HasKeys())))
	}
	for _, change := range v.EndChanges {
		dates := effective.Dates{From: v.From, Until: change.Until}
		fmt.Fprintln(w, escapef("dates: %v since line %d (%s %s); its header says %v",
			dates, change.Line, change.Action, change.Version, v.DeclaredDates()))
	}
	if isUntrusted(v) {
		fmt.Fprintln(w, red("untrusted:"), "it", v.Untrusted)
	}
	for _, p := range program.Header().Permissions {
		line := escapef("permission: %s %s", p.Kind, cmp.Or(p.Scope, "(any)"))
		if p.Changing {
			line += yellow(", as it is at each run: not part of the version")
		}
		fmt.Fprintln(w, line)
	}
	writeComparison(w, v, c)
	Evidence(w, v.Evidence, program)
	writeNote(w, unverifiedNamesNote(registry))
}

func describeEvent(e release.Event, hasTrustedKeys bool) string {
	s := fmt.Sprintf("line %d  %s  %s", e.Line, e.Time.Format(time.RFC3339), e.Action)
	if e.By != "" {
		s += " by " + e.By
	}
	if e.Rollback {
		s += ", a rollback"
	}
	if e.ReplacedBy != "" {
		s += ", replaced by " + e.ReplacedBy
	}
	switch {
	case e.Signer != "":
		s += ", signed with the trusted key " + e.Signer
	case e.Signed && hasTrustedKeys:
		s += ", with no valid signature of a trusted key"
	case e.Signed:
		s += ", with a signature that was not checked"
	}
	return s
}

// Source writes a program's source, followed by that of its imports. Set escape for a terminal. Otherwise the text
// is unchanged, so that it can be compared with a file.
func Source(w io.Writer, program *rule.Program, escape bool) error {
	for _, file := range program.Sources() {
		s := file.Text
		if file.Name != "" {
			s = fmt.Sprintf("\n# --- imported as %q ---\n%s", file.Name, s)
		}
		if escape {
			s = text.EscapeLines(s)
		}
		if _, err := io.WriteString(w, s); err != nil {
			return err
		}
	}
	return nil
}

// RegistryCheck writes the report of a registry that verified.
func RegistryCheck(w io.Writer, found check.Aspect) {
	fmt.Fprintln(w, green("ok:"), strings.Join(check.Texts(found.With(outcome.Passed)), "\n"))
	writeNotChecked(w, check.Texts(found.With(outcome.Skipped)))
}

// A RegistryCheckReport is the JSON of "reprise release verify". OK is true exactly when the command exits 0.
type RegistryCheckReport struct {
	OK         bool           `json:"ok"`
	Records    int64          `json:"records"`
	Head       *ledger.Digest `json:"head"`
	Versions   int            `json:"versions"`
	Signatures bool           `json:"signatures_checked"`
	Line       int64          `json:"line,omitzero"`
	Error      string         `json:"error,omitzero"`
	NotChecked []string       `json:"not_checked"`
}

// RegistryCheckJSON returns the JSON of a check. registry is nil if it did not verify when it was read.
func RegistryCheckJSON(registry *release.Registry, found check.Aspect) *RegistryCheckReport {
	r := &RegistryCheckReport{
		OK:         found.Outcome() == outcome.Passed,
		NotChecked: check.Texts(found.With(outcome.Skipped)),
	}
	if !r.OK {
		problems := found.MostSevere()
		r.Line = problems[0].Line
		r.Error = strings.Join(check.Texts(problems), "\n")
	}
	if registry == nil {
		return r
	}
	r.Records = registry.Head.Line
	r.Versions = len(registry.All())
	r.Signatures = registry.HasKeys()
	if r.Records > 0 {
		r.Head = &registry.Head.Hash
	}
	return r
}
