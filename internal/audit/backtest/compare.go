package backtest

import (
	"errors"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// A comparison finds the parts in which a run changed, and counts them.
type comparison struct {
	tally *tally

	run   RunResult
	first int         // where its differences begin
	size  value.Value // of its largest delta

	differences []Difference // of every run since the last release

	differ value.Differ
	text   []byte
	known  []knownPath
}

// knownPath saves spelling a path for each run.
type knownPath struct {
	root          string
	steps         value.Path
	text, pattern string
}

func (c *comparison) release() { c.differences = c.differences[:0] }

func (c *comparison) begin(run RunResult) {
	c.run, c.first, c.size = run, len(c.differences), value.Int(0)
}

func (c *comparison) finish() {
	c.run.Differences = slices.Clip(c.differences[c.first:])
	c.tally.rank(&c.run, c.size)
}

func (c *comparison) add(d *Difference) {
	const mostParts = 100
	c.run.Parts++
	if c.run.Parts <= mostParts {
		c.differences = append(c.differences, *d)
	}
}

var endings = map[vm.Status]rule.Status{vm.Responded: rule.Responded, vm.Failed: rule.Failed, vm.Paused: rule.Paused, vm.Finished: rule.Finished}

func (c *comparison) outputs(old, draft *versionRunner) error {
	was, is := old.Outcome, draft.Outcome
	// Outputs of two kinds have nothing in common to compare, but a failure's message tells why.
	if was.Status != is.Status {
		c.part("ending", "ending", &value.Difference{A: value.Text(string(endings[was.Status])), B: value.Text(string(endings[is.Status])), InA: true, InB: true})
		d := value.Difference{A: value.Text(was.Message), B: value.Text(is.Message), InA: was.Status == vm.Failed, InB: is.Status == vm.Failed}
		if d.InA || d.InB {
			c.part("output.error", "output.error", &d)
		}
		return c.leaveOutEndings(c.run.Line, old, draft)
	}
	root, a, b := "response", was.Response, is.Response
	if was.Status != vm.Responded {
		var errA, errB error
		a, errA = value.Parse(old.Comparable(old.Output, draft))
		b, errB = value.Parse(draft.Output)
		root = "output"
		if errA != nil || errB != nil {
			return errors.Join(errA, errB)
		}
	}
	differences := c.differ.Diff(a, b)
	for i := range differences {
		known := c.spell(root, differences[i].Path)
		c.part(known.text, known.pattern, &differences[i])
	}
	return nil
}

func (c *comparison) spell(root string, steps value.Path) *knownPath {
	for i := range c.known {
		if known := &c.known[i]; known.root == root && slices.Equal(known.steps, steps) {
			return known
		}
	}
	whole := append(value.Path{}.Key(root), steps...)
	known := &knownPath{root, slices.Clone(steps), whole.String(), whole.AnyIndex().String()}
	const kept = 32
	if len(c.known) < kept {
		for i := range known.steps {
			known.steps[i].Key = strings.Clone(steps[i].Key)
		}
		c.known = append(c.known, *known)
	}
	return known
}

func (c *comparison) part(path, pattern string, found *value.Difference) {
	d := Difference{Path: path, Old: c.brief(found.A, found.InA), New: c.brief(found.B, found.InB)}
	var delta value.Value
	if found.A.Kind() == value.KindNumber && found.B.Kind() == value.KindNumber {
		delta = value.AddExactly(found.B, value.Neg(found.A))
		d.Delta = c.brief(delta, true)
		if size := value.Abs(delta); value.Compare(size, c.size) > 0 {
			c.size, c.run.LargestDelta = size, d.Delta
		}
	}
	c.tally.difference(c.run.Line, pattern, &d, delta)
	c.add(&d)
}

func (c *comparison) writes(writes []Write) {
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
