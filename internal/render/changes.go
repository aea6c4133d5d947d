package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/text"
)

// How much of the changes between two versions a text report lists.
const (
	shownSections = 30 // tables and files
	shownChanges  = 20 // in each
)

// writeChanges writes the start of the changes between two versions, and reports whether it left any out.
func writeChanges(w io.Writer, indent string, set *changes.Set) (shortened bool) {
	outline := set.Outline(shownChanges)
	for _, section := range first(outline, shownSections) {
		fmt.Fprintln(w, indent+text.Escape(section.Title))
		for _, item := range section.Items {
			fmt.Fprintln(w, indent+"  "+describeChange(item))
		}
		if section.More > 0 {
			fmt.Fprintf(w, "%s  and %d more\n", indent, section.More)
			shortened = true
		}
	}
	if len(outline) > shownSections {
		fmt.Fprintf(w, "%sand %d more\n", indent, len(outline)-shownSections)
		shortened = true
	}
	return shortened
}

func describeChange(item changes.Item) string {
	s := item.Subject
	switch {
	case item.Old != "" && item.New != "":
		s += ": " + item.Old + " -> " + item.New
	case item.Old != "" || item.New != "":
		s += ": " + item.Old + item.New
	}
	switch {
	case item.Warning:
		return text.Escape(s) + " " + yellow(escapef("(%s)", item.Remark))
	case item.Remark != "":
		return text.Escape(s) + " " + faint(escapef("(%s)", item.Remark))
	}
	return text.Escape(s)
}

// writeComparison writes how a version differs from the published one, and what an approver cannot rely on.
func writeComparison(w io.Writer, v *release.Version, c *release.Comparison) {
	if caveat := v.Caveat(); caveat != "" {
		fmt.Fprintln(w, yellow("note:"), caveat)
	}
	switch {
	case c == nil, c.Against == nil && c.IsEmpty():
		return
	case c.Against == nil:
		fmt.Fprintln(w, "no version was published before it, so all of this is new:")
	case c.IsEmpty():
		fmt.Fprintln(w, escapef("compared with %s, %s: the same inputs, tables and files",
			c.Against.Version, c.Against.Reason()))
	default:
		fmt.Fprintln(w, escapef("compared with %s, %s:", c.Against.Version, c.Against.Reason()))
	}
	if writeChanges(w, "  ", c.Set) {
		writeNote(w, fmt.Sprintf(`  "reprise release show %v --json" lists every change`, v.Identity))
	}
	if len(c.Tables)+len(c.Files) > 0 {
		writeNote(w, fmt.Sprintf(`  "reprise release show %v --data" prints its tables and files`, v.Identity))
	}
}

// VersionJSON is the JSON form of [Version] and [ReleaseStep]. c may be nil.
func VersionJSON(v *release.Version, c *release.Comparison) any {
	return struct {
		*release.Version
		Changes *release.Comparison `json:"changes,omitzero"`
		Caveat  string              `json:"caveat,omitzero"`
	}{v, c, v.Caveat()}
}

// Contents writes the whole of a version's tables, files and time zones.
func Contents(w io.Writer, c *changes.Contents) error {
	out := bufio.NewWriter(w)
	if len(c.Tables)+len(c.Files)+len(c.Zones) == 0 {
		fmt.Fprintln(out, "the version holds no table, file or time zone")
	}
	separator := ""
	heading := func(format string, args ...any) {
		fmt.Fprintln(out, separator+bold(escapef(format, args...)))
		separator = "\n"
	}
	for _, t := range c.Tables {
		heading("table %s (%s): %s, hit policy %s", t.Name, t.File, text.Count(len(t.Rows), "row"), t.HitPolicy)
		writeTable(out, &t)
	}
	for _, f := range c.Files {
		heading("file %s: %s", f.Path, changes.SizeOf(&f))
		writeDataFile(out, &f)
	}
	for _, z := range c.Zones {
		heading("time zone %s", z.Name)
		for _, o := range z.Offsets {
			fmt.Fprintf(out, "  from %s: %s\n", o.From.Format(time.RFC3339), o.Offset)
		}
	}
	return out.Flush()
}

// writeTable writes a row to a line. It does not align the cells, since one long cell would then widen every line.
func writeTable(w io.Writer, t *changes.TableContents) {
	var headings []string
	for _, c := range t.Columns {
		headings = append(headings, c.Key)
		if c.Test {
			c.Type = "test of " + c.Type
		}
		fmt.Fprintln(w, escapef("  column %s: %s", c.Key, c.Type))
	}
	fmt.Fprintln(w, escapef("%6s | %s", "line", strings.Join(headings, " | ")))
	for _, row := range t.Rows {
		fmt.Fprintln(w, escapef("%6d | %s", row.Line, strings.Join(row.Cells, " | ")))
	}
}

// writeDataFile indents every line, so that none can be taken for a heading.
func writeDataFile(w io.Writer, f *bytecode.DataFile) {
	for _, line := range changes.LinesOf(f) {
		fmt.Fprintln(w, "  "+text.Escape(line))
	}
}
