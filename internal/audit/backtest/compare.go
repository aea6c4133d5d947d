package backtest

import (
	"errors"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// A comparison finds the parts in which a run changed, and counts them. It reuses its buffers from run to run.
type comparison struct {
	tally *tally

	run          RunResult
	first        int         // the index of run's first difference
	largestDelta value.Value // in run, as an absolute value

	differences []Difference // of every run since the last resetDifferences

	differ value.Differ
	text   []byte
	paths  []formattedPath // a cache, since most runs differ at the same few paths
}

// A formattedPath is a path with its text, and its pattern, which has [*] for each index.
type formattedPath struct {
	root          string
	steps         value.Path
	text, pattern string
}

func (c *comparison) resetDifferences() { c.differences = c.differences[:0] }

func (c *comparison) begin(run RunResult) {
	c.run = run
	c.first = len(c.differences)
	c.largestDelta = value.Int(0)
}

func (c *comparison) finish() {
	c.run.Differences = slices.Clip(c.differences[c.first:])
	c.tally.rank(&c.run, c.largestDelta)
}

func (c *comparison) add(d *Difference) {
	const maxParts = 100
	c.run.Parts++
	if c.run.Parts <= maxParts {
		c.differences = append(c.differences, *d)
	}
}

var statusNames = map[vm.Status]rule.Status{
	vm.Responded: rule.Responded,
	vm.Failed:    rule.Failed,
	vm.Paused:    rule.Paused,
	vm.Finished:  rule.Finished,
}

// compareOutputs adds the differences between the last outputs of the two versions.
func (c *comparison) compareOutputs(old, draft *versionRunner) error {
	if old.result.Status != draft.result.Status {
		c.compareEndings(old.result, draft.result)
		return c.leaveOutEndings(c.run.Line, old, draft)
	}
	if old.result.Status == vm.Responded {
		c.compareValues("response", old.result.Response, draft.result.Response)
		return nil
	}
	a, errA := value.Parse(old.comparableOutput(old.output, draft))
	b, errB := value.Parse(draft.output)
	if err := errors.Join(errA, errB); err != nil {
		return err
	}
	c.compareValues("output", a, b)
	return nil
}

// compareEndings is for runs that ended in different ways. Their outputs have nothing
// in common to compare, but a failure's message is added because it explains the change.
func (c *comparison) compareEndings(old, draft *vm.Result) {
	c.addPart("ending", "ending", &value.Difference{
		A:   value.Text(string(statusNames[old.Status])),
		B:   value.Text(string(statusNames[draft.Status])),
		InA: true,
		InB: true,
	})
	message := value.Difference{
		A:   value.Text(old.Message),
		B:   value.Text(draft.Message),
		InA: old.Status == vm.Failed,
		InB: draft.Status == vm.Failed,
	}
	if message.InA || message.InB {
		c.addPart("output.error", "output.error", &message)
	}
}

// compareRefusal is for a run whose input the draft refuses. It adds each path that does not fit.
func (c *comparison) compareRefusal(old *versionRunner, refusal *types.Misfit) error {
	replace := func(a, b string) *value.Difference {
		return &value.Difference{A: value.Text(a), B: value.Text(b), InA: true, InB: true}
	}
	c.addPart("ending", "ending", replace(string(statusNames[old.result.Status]), "refused"))
	for _, p := range refusal.Problems {
		steps, _ := value.ParsePath(p.Path) // the VM formatted it from a valid path
		path := c.format("input", steps)
		c.addPart(path.text, path.pattern, replace("accepted", "refused: it "+p.Message))
	}
	c.run.Parts += refusal.More
	return c.leaveOut(c.run.Line, nowRefused, old.output)
}

func (c *comparison) compareValues(root string, old, draft value.Value) {
	differences := c.differ.Diff(old, draft)
	for i := range differences {
		path := c.format(root, differences[i].Path)
		c.addPart(path.text, path.pattern, &differences[i])
	}
}

func (c *comparison) format(root string, steps value.Path) *formattedPath {
	for i := range c.paths {
		if path := &c.paths[i]; path.root == root && slices.Equal(path.steps, steps) {
			return path
		}
	}
	whole := append(value.Path{}.Key(root), steps...)
	path := &formattedPath{
		root:    root,
		steps:   slices.Clone(steps),
		text:    whole.String(),
		pattern: whole.AnyIndex().String(),
	}
	const maxCached = 32
	if len(c.paths) < maxCached {
		for i := range path.steps {
			path.steps[i].Key = strings.Clone(steps[i].Key) // the run's memory will be reused
		}
		c.paths = append(c.paths, *path)
	}
	return path
}

// addPart adds one part of the output that differs.
func (c *comparison) addPart(path, pattern string, found *value.Difference) {
	d := Difference{Path: path, Old: c.brief(found.A, found.InA), New: c.brief(found.B, found.InB)}
	var delta value.Value
	if found.A.Kind() == value.KindNumber && found.B.Kind() == value.KindNumber {
		delta = value.AddExactly(found.B, value.Neg(found.A))
		d.Delta = c.brief(delta, true)
		if size := value.Abs(delta); value.Compare(size, c.largestDelta) > 0 {
			c.largestDelta = size
			c.run.LargestDelta = d.Delta
		}
	}
	c.tally.difference(c.run.Line, pattern, &d, delta)
	c.add(&d)
}

func (c *comparison) addWrites(writes []writeChange) {
	for _, w := range writes {
		d := Difference{
			Path:  "effects." + w.Effect,
			Old:   c.brief(w.Old, !w.Old.IsNil()),
			New:   c.brief(w.New, !w.New.IsNil()),
			Write: w.How,
		}
		c.tally.writes[WriteChanges{Path: d.Path, How: w.How}]++
		c.add(&d)
	}
}

// brief returns v as JSON. A long value becomes text that ends in "...", so that it is still valid JSON.
func (c *comparison) brief(v value.Value, present bool) Value {
	const maxBytes = 200
	if !present {
		return ""
	}
	if v.Kind() == value.KindNumber {
		c.text = value.AppendNumber(c.text[:0], v)
		return Value(c.text)
	}
	c.text = value.AppendBrief(c.text[:0], v, maxBytes)
	if c.text[len(c.text)-1] == '.' {
		shortened := string(c.text)
		if v.Kind() == value.KindText {
			shortened = text.Truncate(v.Text(), maxBytes) + "..."
		}
		c.text = value.AppendString(c.text[:0], strings.ToValidUTF8(shortened, ""))
	}
	return Value(c.text)
}
