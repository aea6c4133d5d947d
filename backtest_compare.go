package reprise

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/backtest"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// A comparison finds the parts in which a run changed, and counts them.
type comparison struct {
	tally *tally

	run   *BacktestRun
	first int         // where its differences begin
	size  value.Value // of its largest delta

	// These hold the parts of every run since the last release.
	differences []Difference
	paths       []string

	decoder value.Decoder
	arena   value.Arena
	text    []byte
	known   []knownPath
}

// knownPath saves spelling a path for each run.
type knownPath struct {
	steps         value.Path
	text, pattern string
}

func (c *comparison) release() { c.differences, c.paths = c.differences[:0], c.paths[:0] }

func (c *comparison) begin(run *BacktestRun) {
	c.run, c.first, c.size = run, len(c.differences), value.Int(0)
}

func (c *comparison) finish() {
	c.run.Differences, c.run.Paths = slices.Clip(c.differences[c.first:]), slices.Clip(c.paths[c.first:])
	c.tally.rank(c.run, c.size)
}

func (c *comparison) add(d *Difference) {
	const mostParts = 100
	if c.run.Parts++; c.run.Parts <= mostParts {
		c.differences, c.paths = append(c.differences, *d), append(c.paths, d.Path)
	}
}

func statusOf(output value.Value) rule.Status {
	switch {
	case output.Field("responded").Bool():
		return rule.Responded
	case output.Field("paused").Bool():
		return rule.Paused
	case output.Field("success").Bool():
		return rule.Finished
	}
	return rule.Failed
}

func (c *comparison) outputs(recorded, draft []byte) error {
	c.arena.Reset()
	a, err := c.decoder.Decode(recorded, &c.arena)
	if err != nil {
		return badJournal("its output is not JSON")
	}
	b, err := c.decoder.Decode(draft, &c.arena)
	if err != nil {
		return err
	}
	// Outputs of two kinds have nothing in common to compare, but a failure's message tells why.
	if was, is := statusOf(a), statusOf(b); was != is {
		c.part("ending", "ending", &value.Difference{A: value.Text(string(was)), B: value.Text(string(is)), InA: true, InB: true})
		d := value.Difference{A: a.Field("error"), B: b.Field("error"), InA: was == rule.Failed, InB: is == rule.Failed}
		if d.InA || d.InB {
			c.part("output.error", "output.error", &d)
		}
		return nil
	}
	differences := value.Diff(a, b)
	for i := range differences {
		known := c.spell(differences[i].Path)
		c.part(known.text, known.pattern, &differences[i])
	}
	return nil
}

func (c *comparison) spell(steps value.Path) knownPath {
	for i := range c.known {
		if slices.Equal(c.known[i].steps, steps) {
			return c.known[i]
		}
	}
	whole := steps
	if len(steps) == 0 || steps[0].Key != "response" {
		whole = append(value.Path{}.Key("output"), steps...)
	}
	known := knownPath{slices.Clone(steps), whole.String(), whole.AnyIndex().String()}
	const kept = 32
	if len(c.known) < kept {
		for i := range known.steps {
			known.steps[i].Key = strings.Clone(steps[i].Key)
		}
		c.known = append(c.known, known)
	}
	return known
}

func (c *comparison) part(path, pattern string, found *value.Difference) {
	d := Difference{Path: path, Old: c.brief(found.A, found.InA), New: c.brief(found.B, found.InB)}
	var delta value.Value
	if found.A.Kind() == value.KindNumber && found.B.Kind() == value.KindNumber {
		// A delta too large to be a number counts as a transition.
		if n, err := value.Sub(found.B, found.A); err == nil && n.Sign() != 0 {
			delta, d.Delta = n, c.brief(n, true)
			if size := value.Abs(n); value.Compare(size, c.size) > 0 {
				c.size, c.run.LargestDelta = size, d.Delta
			}
		}
	}
	c.tally.difference(c.run.Line, pattern, &d, delta)
	c.add(&d)
}

func (c *comparison) writes(writes []backtest.Write) {
	for _, w := range writes {
		d := Difference{Path: "effects." + w.Effect, Old: c.brief(w.Old, !w.Old.IsNil()), New: c.brief(w.New, !w.New.IsNil()), Write: w.How}
		c.tally.writes[WriteChanges{Path: d.Path, How: w.How}]++
		c.add(&d)
	}
}

func (c *comparison) brief(v value.Value, present bool) Value {
	const mostBytes = 200
	if !present {
		return ""
	}
	if v.Kind() == value.KindNumber {
		c.text = value.AppendNumber(c.text[:0], v)
		return Value(c.text)
	}
	c.text = value.AppendBrief(c.text[:0], v, mostBytes)
	if c.text[len(c.text)-1] == '.' {
		shortened := string(c.text)
		if v.Kind() == value.KindText {
			shortened = strings.ToValidUTF8(v.Text()[:min(v.Len(), mostBytes)], "") + "..."
		}
		c.text = value.AppendString(c.text[:0], strings.ToValidUTF8(shortened, ""))
	}
	return Value(c.text)
}
