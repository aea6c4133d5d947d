package compare

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// A Difference is one part of a message that is not as it was recorded.
type Difference struct {
	Path string `json:"path"`
	// Pattern is Path with wildcards for its indexes and ids, so differences with one cause have the same.
	Pattern string `json:"-"`
	// Change says how the part differs, without its values.
	Change string `json:"change"`
	// Recorded and Replayed are the values as JSON, shortened. They are set only with [Options.ShowValues].
	Recorded string `json:"recorded,omitempty"`
	Replayed string `json:"replayed,omitempty"`
}

// Options say how much a comparison reports.
type Options struct {
	ShowValues bool // put the values in each Difference
	Propose    bool // fill Result.Proposals
	// HideSecrets, if set, is applied to each value that is shown, before that is shortened.
	HideSecrets func(string) string
}

// A Result is what one comparison found. It shares no memory with the messages.
type Result struct {
	Differences []Difference
	// Unchecked says why a part that should have been compared could not be.
	Unchecked string
	// Redacted lists the paths whose values were not compared, because redaction had removed them.
	Redacted  []string
	Proposals []Proposal
}

// A Comparison builds the Result for one pair of messages, part by part.
type Comparison struct {
	Options
	Result
}

const (
	// After maxAlike differences, another is listed only if its pattern is new.
	maxAlike       = 16
	maxDifferences = 64
	maxShown       = 200 // bytes of a value
)

var differs = sync.Pool{New: func() any { return new(value.Differ) }}

// Diff adds the differences between two values at root, to which the caller has applied the scope. It reports whether
// it found any, and whether it excused any because of [MatchesRedacted].
func (c *Comparison) Diff(root value.Path, recorded, live value.Value) (found, excused bool) {
	differ := differs.Get().(*value.Differ)
	defer differs.Put(differ)
	for _, diff := range differ.Diff(recorded, live) {
		if MatchesRedacted(diff.A, diff.B) {
			excused = true
		} else {
			found = true
			c.add(root, diff)
		}
	}
	return found, excused
}

// Note adds a difference that the caller found, with no values.
func (c *Comparison) Note(at value.Path, change string) {
	c.note(at, change, value.Difference{})
}

// NoteValues is Note for a difference between two values.
func (c *Comparison) NoteValues(at value.Path, change string, recorded, live value.Value) {
	c.note(at, change, value.Difference{A: recorded, B: live, InA: true, InB: true})
}

// add describes a difference between two values at root.
func (c *Comparison) add(root value.Path, diff value.Difference) {
	change := "differs"
	switch {
	case !diff.InA:
		change = "is new"
	case !diff.InB:
		change = "is missing"
	case jsonType(diff.A) != jsonType(diff.B):
		change = "changed from " + jsonType(diff.A) + " to " + jsonType(diff.B)
	}
	c.note(slices.Concat(root, diff.Path), change, diff)
}

func (c *Comparison) note(at value.Path, change string, values value.Difference) {
	pattern := Generalize(at).String()
	samePattern := func(d Difference) bool { return d.Pattern == pattern }
	n := len(c.Differences)
	if n >= maxDifferences || n >= maxAlike && slices.ContainsFunc(c.Differences, samePattern) {
		return
	}
	d := Difference{Path: at.String(), Pattern: pattern, Change: change}
	if c.ShowValues {
		d.Recorded, d.Replayed = c.excerpts(values)
	}
	c.Differences = append(c.Differences, d)
}

// excerpts returns the two sides of diff as JSON. Long values are shown from just before their first difference.
func (o Options) excerpts(diff value.Difference) (recorded, live string) {
	a, b := format(diff.A), format(diff.B)
	if o.HideSecrets != nil {
		a = o.HideSecrets(a)
		b = o.HideSecrets(b)
	}
	from := 0
	if max(len(a), len(b)) > maxShown {
		for from < min(len(a), len(b)) && a[from] == b[from] {
			from++
		}
		from = max(0, from-maxShown/4)
	}
	if diff.InA {
		recorded = strings.Clone(text.Excerpt(a, from, maxShown))
	}
	if diff.InB {
		live = strings.Clone(text.Excerpt(b, from, maxShown))
	}
	return recorded, live
}

// format returns v as JSON, with "any number" and the like for its ignored parts.
func format(v value.Value) string {
	if strings.HasPrefix(v.Text(), ignoredPrefix) {
		return "any " + jsonType(v)
	}
	return strings.ReplaceAll(v.String(), `"\u0000any `, `"any `)
}

// Generalize returns p with a wildcard for each index, and for each key in a body that is an id.
func Generalize(p value.Path) value.Path {
	if len(p) == 0 || p[0].Key == pathRoot {
		return p
	}
	p = p.AnyIndex()
	if p[0].Key != bodyRoot {
		return p
	}
	for i, step := range p {
		if step.Kind == value.StepKey && strings.ContainsAny(step.Key, "0123456789") && route.LooksLikeID(step.Key) {
			p[i] = value.Step{Kind: value.StepAnyKey}
		}
	}
	return p
}

// MatchesRedacted reports whether recorded is a text with placeholders, and live is the same text with any word in
// the place of each. That happens when the recorder removed a secret that the replay's redactor does not know.
func MatchesRedacted(recorded, live value.Value) bool {
	const placeholder = "__redacted__"
	if !strings.Contains(recorded.Text(), placeholder) || live.Text() == "" {
		return false
	}
	parts := strings.Split(recorded.Text(), placeholder)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	pattern, err := regexp.Compile(`\A` + strings.Join(parts, `[^\s"'<>]+`) + `\z`)
	return err == nil && pattern.MatchString(live.Text())
}
