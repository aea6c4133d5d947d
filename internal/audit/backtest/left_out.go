package backtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
)

// LeftOut sums the numbers at one path in the runs whose two outputs could not be compared. Those runs
// have no delta, so without it a total of deltas would understate the change.
type LeftOut struct {
	Path string `json:"path,omitzero"` // empty in [Deltas]
	// Why is "now_fails", "now_refused", "now_ends_otherwise" or "not_known", and Sum is of the recorded numbers.
	// Or it is "ended_otherwise", for runs that only the draft ends in this way, and Sum is of the draft's.
	Why  string `json:"why"`
	Runs int64  `json:"runs"`
	Sum  Value  `json:"sum"`
}

const (
	nowFails         = "now_fails"
	nowRefused       = "now_refused"
	nowEndsOtherwise = "now_ends_otherwise"
	notKnown         = "not_known"
	endedOtherwise   = "ended_otherwise"
)

// IsRefusal reports whether the runs are those whose input the draft refuses.
func (l LeftOut) IsRefusal() bool { return l.Why == nowRefused }

// String says in words what a total leaves out.
func (l LeftOut) String() string {
	runs := text.Count(l.Runs, "run")
	fail, end := "fail", "end"
	if l.Runs == 1 {
		fail, end = "fails", "ends"
	}
	switch l.Why {
	case nowFails:
		return fmt.Sprintf("%s that now %s (recorded sum %s)", runs, fail, l.Sum)
	case nowRefused:
		return fmt.Sprintf("%s whose input is now refused (recorded sum %s)", runs, l.Sum)
	case nowEndsOtherwise:
		return fmt.Sprintf("%s that now %s in another way (recorded sum %s)", runs, end, l.Sum)
	case endedOtherwise:
		return fmt.Sprintf("%s that used to fail or end in another way (the draft's sum %s)", runs, l.Sum)
	}
	return fmt.Sprintf("%s whose new output is not known (recorded sum %s)", runs, l.Sum)
}

// leftOutSums has the sums at one path, keyed by [LeftOut.Why].
type leftOutSums map[string]*leftOutSum

type leftOutSum struct {
	runs, lastLine int64
	sum            value.Value
}

// leftOutSum returns the sum for a path and a reason, or nil if the path is not among the shortest.
func (t *tally) leftOutSum(path, why string) *leftOutSum {
	sums, kept := t.leftOut.get(path, func() leftOutSums { return leftOutSums{} })
	if !kept {
		return nil
	}
	if sums[why] == nil {
		sums[why] = &leftOutSum{sum: value.Int(0)}
	}
	return sums[why]
}

func (t *tally) mergeLeftOut(r *Report) {
	t.leftOut.more = t.leftOut.more || r.MoreLeftOut
	for _, l := range r.LeftOut {
		if s := t.leftOutSum(l.Path, l.Why); s != nil {
			s.runs += l.Runs
			s.sum = value.AddExactly(s.sum, l.Sum.number())
		}
	}
}

// list returns the sums under a path, most runs first.
func (sums leftOutSums) list(path string) (list []LeftOut) {
	for why, s := range sums {
		list = append(list, LeftOut{Path: path, Why: why, Runs: s.runs, Sum: Value(s.sum.String())})
	}
	slices.SortFunc(list, func(a, b LeftOut) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.Why, b.Why))
	})
	return list
}

func (t *tally) fillLeftOut(r *Report) {
	r.LeftOut = []LeftOut{}
	r.MoreLeftOut = t.leftOut.more
	for _, path := range slices.Sorted(maps.Keys(t.leftOut.byPath)) {
		r.LeftOut = append(r.LeftOut, t.leftOut.byPath[path].list(path)...)
	}
	for _, p := range r.Paths {
		if p.Deltas != nil {
			p.Deltas.LeftOut = t.leftOut.byPath[p.Path].list("")
		}
	}
}

// leaveOutEndings counts the numbers in both outputs of the run at a line, which the draft ends in another way.
func (c *comparison) leaveOutEndings(line int64, old, draft *versionRunner) error {
	why := nowEndsOtherwise
	if draft.result.Status == vm.Failed {
		why = nowFails
	}
	return cmp.Or(c.leaveOut(line, why, old.output), c.leaveOut(line, endedOtherwise, draft.output))
}

// leaveOut counts every number in an output, since which paths have a total is not known until the last run.
func (c *comparison) leaveOut(line int64, why string, output []byte) error {
	whole, err := value.Parse(output)
	if err != nil {
		return err
	}
	root := "output"
	if whole.Field("responded").Bool() {
		root = "response"
		whole = whole.Field("response")
	}
	c.leaveOutPart(line, why, root, make(value.Path, 0, 8), whole)
	return nil
}

func (c *comparison) leaveOutPart(line int64, why, root string, at value.Path, part value.Value) {
	switch part.Kind() {
	case value.KindRecord:
		for i, key := range part.Keys() {
			c.leaveOutPart(line, why, root, append(at, value.Step{Kind: value.StepKey, Key: key}), part.At(i))
		}
	case value.KindList:
		for _, item := range part.Items() {
			c.leaveOutPart(line, why, root, append(at, value.Step{Kind: value.StepAnyIndex}), item)
		}
	case value.KindNumber:
		s := c.tally.leftOutSum(c.format(root, at).pattern, why)
		if s == nil {
			return
		}
		if s.lastLine != line {
			s.runs++
			s.lastLine = line
		}
		s.sum = value.AddExactly(s.sum, part)
	default:
	}
}
