package compare

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// A Difference is one part of a message that is not as it was recorded.
type Difference struct {
	Path string `json:"path"`
	// Pattern is Path with wildcards for its indexes and ids, which is the same for one cause.
	Pattern string `json:"-"`
	// Change says how the part differs, without its values.
	Change string `json:"change"`
	// Recorded and Replayed are the values as JSON, cut short. They are set only when asked for.
	Recorded string `json:"recorded,omitempty"`
	Replayed string `json:"replayed,omitempty"`
}

const (
	// Past maxAlike differences, one is listed only if its pattern is new.
	maxAlike       = 16
	maxDifferences = 64
	maxShown       = 200 // bytes of a value
)

// differences gathers what one comparison finds.
type differences struct {
	showValues bool
	list       []Difference
}

func (d *differences) note(at value.Path, change string) *Difference {
	pattern := general(at).String()
	if len(d.list) >= maxDifferences ||
		len(d.list) >= maxAlike && slices.ContainsFunc(d.list, func(x Difference) bool { return x.Pattern == pattern }) {
		return new(Difference)
	}
	d.list = append(d.list, Difference{Path: at.String(), Pattern: pattern, Change: change})
	return &d.list[len(d.list)-1]
}

// add notes a difference between two values that lie at root.
func (d *differences) add(root value.Path, diff value.Difference) {
	change := "differs"
	switch {
	case !diff.InA:
		change = "is new"
	case !diff.InB:
		change = "is missing"
	case jsonType(diff.A) != jsonType(diff.B):
		change = "changed from " + jsonType(diff.A) + " to " + jsonType(diff.B)
	}
	d.show(d.note(slices.Concat(root, diff.Path), change), diff)
}

func (d *differences) show(noted *Difference, diff value.Difference) {
	if !d.showValues {
		return
	}
	a, b := spell(diff.A), spell(diff.B)
	// Two long values are shown from just before the place where they part.
	from := 0
	if max(len(a), len(b)) > maxShown {
		for from < min(len(a), len(b)) && a[from] == b[from] {
			from++
		}
		from = max(0, from-maxShown/4)
	}
	if diff.InA {
		noted.Recorded = excerpt(a, from)
	}
	if diff.InB {
		noted.Replayed = excerpt(b, from)
	}
}

func spell(v value.Value) string {
	if strings.HasPrefix(v.Text(), anyOfType) {
		return "any " + jsonType(v)
	}
	return strings.ReplaceAll(v.String(), `"\u0000any `, `"any `)
}

func excerpt(s string, from int) string {
	return strings.Clone(text.Excerpt(s, from, maxShown))
}

// general returns p with a wildcard for each index, and for each key of a body that is an id.
func general(p value.Path) value.Path {
	if len(p) == 0 || p[0].Key == "path" {
		return p
	}
	p = p.AnyIndex()
	for i := range p {
		if p[0].Key == "body" && p[i].Kind == value.StepKey && strings.ContainsAny(p[i].Key, "0123456789") && route.LooksLikeID(p[i].Key) {
			p[i] = value.Step{Kind: value.StepAnyKey}
		}
	}
	return p
}
