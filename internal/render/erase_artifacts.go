package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/text"
)

// writeHoldingArtifacts lists the versions of rules that hold the value that an erasure searched for.
func writeHoldingArtifacts(w io.Writer, artifacts []erase.HoldingArtifact) {
	var likely, chance []erase.HoldingArtifact
	for _, a := range artifacts {
		if a.Likely {
			likely = append(likely, a)
		} else {
			chance = append(chance, a)
		}
	}
	if likely != nil {
		writeArtifactList(w, "the value is still stored in", likely, shownErasedRuns)
		fmt.Fprintln(w, "hint: a rule's tables and own files cannot be erased, "+
			"and a registry to which the version was proposed has them too")
		fmt.Fprintln(w, `hint: in later versions, read personal data under the permission "Read changing files", `+
			"which keeps it in journals that can be erased")
	}
	if chance != nil {
		writeArtifactList(w, "a short value or only some of the values, perhaps by chance, is in", chance, shownLines)
	}
}

func writeArtifactList(w io.Writer, title string, artifacts []erase.HoldingArtifact, limit int) {
	fmt.Fprintln(w, bold(title+" "+text.Count(len(artifacts), "rule version")+":"))
	for _, a := range first(artifacts, limit) {
		var places []string
		for _, p := range a.Places {
			places = append(places, describePlace(p))
		}
		fmt.Fprintln(w, escapef("  %s@%s (artifact %.12s): %s", a.RuleID, a.RuleVersion, a.Hash.String(),
			strings.Join(places, "; ")))
	}
	if len(artifacts) > limit {
		fmt.Fprintf(w, "  and %d more; --json lists them all\n", len(artifacts)-limit)
	}
}

func describePlace(p erase.Place) string {
	switch {
	case p.Line != 0:
		return fmt.Sprintf("%s line %d, column %s (table %s)", p.File, p.Line, p.Path, p.Table)
	case p.Path != "":
		return p.File + " at " + p.Path
	}
	return p.File
}
