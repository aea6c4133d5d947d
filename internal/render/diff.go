package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/audit/diff"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/tape"
)

// Diff writes how two executions differ. Unless all is set, it shows only the start of the first divergence.
func Diff(w io.Writer, a, b diff.Execution, r *diff.Report, all bool) {
	bothRuns := a.Run != nil && b.Run != nil
	if bothRuns && a.Run.Program != b.Run.Program {
		fmt.Fprintln(w, escapef("A ran %s and B ran %s", a.Run.Program, b.Run.Program))
	} else if bothRuns && a.Run.Artifact != b.Run.Artifact {
		fmt.Fprintln(w, escapef("A and B ran different artifacts of %s", a.Run.Program))
	}
	writeChanges(w, "  ", r.Changes)
	if len(r.Divergences) == 0 {
		writeNoDifference(w, r, a.Tape.Len(), bothRuns)
		return
	}
	for i, d := range r.Divergences {
		if i > 0 && !all {
			fmt.Fprintf(w, "%s; --all shows everything\n", text.Count(len(r.Divergences)-1, "more divergence"))
			return
		}
		writeDivergence(w, d, all)
	}
}

func writeNoDifference(w io.Writer, r *diff.Report, effects int, bothRuns bool) {
	compared := text.Count(effects, "effect")
	if bothRuns {
		compared = "the input, " + compared + " and the output"
	}
	if r.ByMeaning {
		compared += " (HTTP by meaning; --exact compares it as stored)"
	}
	verdict := green("the same:")
	if r.Verdict() == outcome.Inconclusive {
		verdict = yellow("no difference found:")
	} else if slices.ContainsFunc(r.Hits, func(hits int) bool { return hits > 0 }) {
		verdict = green("the same, except for what is ignored:")
	}
	fmt.Fprintln(w, verdict, compared)
}

func writeDivergence(w io.Writer, d diff.Divergence, all bool) {
	effect := fmt.Sprint("effect ", d.Seq)
	switch {
	case d.Part != diff.PartEffect:
		fmt.Fprintln(w, red("the "+d.Part+" differs"))
	case d.B == nil:
		fmt.Fprintln(w, red(effect+" is only in A:"), d.A.Request())
	case d.A == nil:
		fmt.Fprintln(w, red(effect+" is only in B:"), d.B.Request())
	case d.A.Ability != d.B.Ability || d.A.Op != d.B.Op:
		fmt.Fprintf(w, "%s\n  A: %s\n  B: %s\n", red(effect+" differs"), d.A.Request(), d.B.Request())
		return
	default:
		fmt.Fprintln(w, red(effect+" differs:"), d.A.Request())
	}
	const shownPaths = 10
	for i, difference := range d.Differences {
		if i == shownPaths && !all {
			fmt.Fprintf(w, "  and %d more\n", len(d.Differences)-i)
			return
		}
		fmt.Fprintf(w, "  %s\n", difference)
	}
}

type diffJSON struct {
	Same          bool             `json:"same"`
	HTTPByMeaning bool             `json:"http_by_meaning"`
	Unchecked     []int            `json:"unchecked,omitzero"`
	Divergences   []divergenceJSON `json:"divergences"`
	Changes       *changes.Set     `json:"changes,omitzero"`
}

type divergenceJSON struct {
	Part        string           `json:"part"`
	Seq         *int             `json:"seq,omitzero"`
	OnlyIn      string           `json:"only_in,omitzero"`
	Paths       []string         `json:"paths"`
	Differences []differenceJSON `json:"differences"`
}

// A differenceJSON omits the side that has nothing at its path.
type differenceJSON struct {
	Path string      `json:"path"`
	A    *tape.Value `json:"a,omitzero"`
	B    *tape.Value `json:"b,omitzero"`
}

// DiffJSON is the JSON form of [Diff]. It has every divergence.
func DiffJSON(r *diff.Report) any {
	out := diffJSON{Same: r.Verdict() == outcome.Passed, Unchecked: r.Unchecked, HTTPByMeaning: r.ByMeaning}
	out.Changes = r.Changes
	for _, d := range r.Divergences {
		j := divergenceJSON{Part: d.Part}
		if d.Part == diff.PartEffect {
			j.Seq = &d.Seq
		}
		if d.A != nil && d.B == nil {
			j.OnlyIn = "a"
		} else if d.A == nil && d.B != nil {
			j.OnlyIn = "b"
		}
		for _, difference := range d.Differences {
			j.Paths = append(j.Paths, difference.Path)
			j.Differences = append(j.Differences, differenceJSON{
				Path: difference.Path,
				A:    sideJSON(difference.A),
				B:    sideJSON(difference.B),
			})
		}
		out.Divergences = append(out.Divergences, j)
	}
	return out
}

// sideJSON returns one side of a difference as JSON, or as a string if it is not valid JSON.
func sideJSON(s string) *tape.Value {
	if s == "" {
		return nil
	}
	v, err := tape.JSON([]byte(s))
	if err != nil {
		v, _ = tape.Marshal(text.Escape(s)) // cannot fail, because escaped text is UTF-8
	}
	return &v
}
