package backtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// What a tally leaves out never depends on the order of the runs, so tallies of parts add up to that of the whole.
const (
	mostPaths       = 256
	mostTransitions = 256
	mostLargest     = 10
)

// A tally sums up the runs of a backtest.
type tally struct {
	counts              Counts
	unfinished, assumed int64

	versions    map[ledger.Digest]*VersionCount
	paths       shortestPaths[*pathTally]
	leftOut     shortestPaths[leftOutSums]
	writes      map[WriteChanges]int64
	largest     []rankedRun
	divergences map[Divergence]*runCount
	causes      map[string]*runCount
}

type pathTally struct {
	runs, lastLine int64
	transitions    map[Transition]int64 // nil once there are too many
	deltas         deltaSum
}

type runCount struct{ runs, first int64 }

func (c *runCount) add(runs, line int64) {
	c.runs += runs
	if c.first == 0 || line < c.first {
		c.first = line
	}
}

func countOf[K comparable](counts map[K]*runCount, key K) *runCount {
	c := counts[key]
	if c == nil {
		c = new(runCount)
		counts[key] = c
	}
	return c
}

type rankedRun struct {
	RunResult
	size value.Value // of its largest delta
}

func newTally() *tally {
	return &tally{
		versions: map[ledger.Digest]*VersionCount{}, writes: map[WriteChanges]int64{},
		divergences: map[Divergence]*runCount{}, causes: map[string]*runCount{},
	}
}

func (t *tally) version(name string, artifact ledger.Digest) *VersionCount {
	if t.versions[artifact] == nil {
		t.versions[artifact] = &VersionCount{Version: name, Artifact: artifact}
	}
	return t.versions[artifact]
}

func shorterPath(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// shortestPaths has something for each of the mostPaths shortest paths that it has been asked for.
type shortestPaths[T any] struct {
	byPath  map[string]T
	longest string // the one to go next, once it is full
	more    bool   // some have been left out
}

// get returns what there is for a path, creating it if need be. It reports false if the path is not among the shortest.
func (s *shortestPaths[T]) get(path string, create func() T) (T, bool) {
	item, found := s.byPath[path]
	if found {
		return item, true
	}
	if len(s.byPath) == mostPaths {
		s.more = true
		if shorterPath(path, s.longest) > 0 {
			return item, false
		}
		delete(s.byPath, s.longest)
	}
	if s.byPath == nil {
		s.byPath = map[string]T{}
	}
	item = create()
	s.byPath[path] = item
	if len(s.byPath) == mostPaths {
		s.longest = slices.MaxFunc(slices.Collect(maps.Keys(s.byPath)), shorterPath)
	}
	return item, true
}

// path returns the tally of a path, or nil if it is not among the shortest.
func (t *tally) path(name string) *pathTally {
	p, _ := t.paths.get(name, func() *pathTally { return &pathTally{transitions: map[Transition]int64{}} })
	return p
}

func (p *pathTally) transition(from, to Value, count int64) {
	if p.transitions == nil {
		return
	}
	p.transitions[Transition{Old: from, New: to}] += count
	if len(p.transitions) > mostTransitions {
		p.transitions = nil
	}
}

// difference counts one part of the output of the run at a line. delta is null unless both sides are numbers.
func (t *tally) difference(line int64, pattern string, d *Difference, delta value.Value) {
	p := t.path(pattern)
	if p == nil {
		return
	}
	if p.lastLine != line {
		p.runs, p.lastLine = p.runs+1, line
	}
	if delta.IsNil() {
		p.transition(d.Old, d.New, 1)
	} else {
		p.deltas.Add(delta, string(d.Delta), line)
	}
}

func (r *rankedRun) changedLessThan(run *RunResult, size value.Value) bool {
	return cmp.Or(value.Compare(r.size, size), r.Parts-run.Parts, cmp.Compare(run.Line, r.Line)) < 0
}

// rank keeps a copy of a run if it is among those that changed most.
func (t *tally) rank(run *RunResult, size value.Value) {
	at := len(t.largest)
	for at > 0 && t.largest[at-1].changedLessThan(run, size) {
		at--
	}
	if at < mostLargest {
		t.largest = slices.Insert(t.largest[:min(len(t.largest), mostLargest-1)], at, rankedRun{run.Clone(), size})
	}
}

// Clone returns a copy that shares nothing with r.
func (r *RunResult) Clone() RunResult {
	c := *r
	c.Labels, c.Differences = maps.Clone(r.Labels), slices.Clone(r.Differences)
	if r.Divergence != nil {
		c.Divergence = new(*r.Divergence)
	}
	return c
}

func (v Value) number() value.Value {
	if n, _ := value.Parse([]byte(v)); n.Kind() == value.KindNumber {
		return n
	}
	return value.Int(0)
}

// merge adds all that a report sums up.
func (t *tally) merge(r *Report) error {
	c := &t.counts
	*c = Counts{c.Same + r.Counts.Same, c.Changed + r.Counts.Changed, c.Inconclusive + r.Counts.Inconclusive, c.Skipped + r.Counts.Skipped}
	t.unfinished, t.assumed, t.paths.more = t.unfinished+r.Unfinished, t.assumed+r.Assumed, t.paths.more || r.MorePaths
	t.mergeLeftOut(r)
	for i := range r.Paths {
		if p := t.path(r.Paths[i].Path); p != nil {
			if err := p.merge(&r.Paths[i]); err != nil {
				return fmt.Errorf("the report on %s: %w", r.Paths[i].Path, err)
			}
		}
	}
	for _, v := range r.Versions {
		sum := t.version(v.Version, v.Artifact)
		sum.Runs, sum.Changed = sum.Runs+v.Runs, sum.Changed+v.Changed
	}
	for _, w := range r.Writes {
		t.writes[WriteChanges{Path: w.Path, How: w.How}] += w.Count
	}
	for i := range r.Largest {
		t.rank(&r.Largest[i], value.Abs(r.Largest[i].LargestDelta.number()))
	}
	for _, p := range r.Divergences {
		countOf(t.divergences, p.Divergence).add(p.Runs, p.FirstLine)
	}
	for _, cause := range r.Causes {
		countOf(t.causes, cause.Reason).add(cause.Runs, cause.FirstLine)
	}
	return nil
}

func (p *pathTally) merge(c *PathChanges) error {
	p.runs += c.Runs
	if c.Varied {
		p.transitions = nil
	}
	for _, t := range c.Transitions {
		p.transition(t.Old, t.New, t.Count)
	}
	d := c.Deltas
	if d == nil {
		return nil
	}
	var bars []histogramBar
	for _, b := range d.Histogram {
		bars = append(bars, histogramBar{From: string(b.From), To: string(b.To), Count: b.Count})
	}
	return p.deltas.Merge(string(d.Total), extreme{Delta: d.Min.number(), Line: d.MinLine}, extreme{Delta: d.Max.number(), Line: d.MaxLine}, bars)
}

// fill sets all of a report but the draft and the lines that it is about.
func (t *tally) fill(r *Report) {
	r.Counts, r.Unfinished, r.Assumed, r.MorePaths = t.counts, t.unfinished, t.assumed, t.paths.more
	r.Paths, r.Writes, r.Largest, r.Divergences, r.Causes = []PathChanges{}, []WriteChanges{}, []RunResult{}, []DivergenceCount{}, []Cause{}
	r.Versions = []VersionCount{}
	for _, v := range t.versions {
		r.Versions = append(r.Versions, *v)
	}
	slices.SortFunc(r.Versions, func(a, b VersionCount) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), slices.Compare(a.Artifact[:], b.Artifact[:]))
	})
	for name, p := range t.paths.byPath {
		r.Paths = append(r.Paths, p.changes(name))
	}
	t.fillLeftOut(r)
	for w, count := range t.writes {
		r.Writes = append(r.Writes, WriteChanges{w.Path, w.How, count})
	}
	for _, ranked := range t.largest {
		r.Largest = append(r.Largest, ranked.RunResult)
	}
	for divergence, c := range t.divergences {
		r.Divergences = append(r.Divergences, DivergenceCount{divergence, c.runs, c.first})
	}
	for reason, c := range t.causes {
		r.Causes = append(r.Causes, Cause{reason, c.runs, c.first})
	}
	slices.SortFunc(r.Paths, func(a, b PathChanges) int { return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.Path, b.Path)) })
	slices.SortFunc(r.Writes, func(a, b WriteChanges) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Path, b.Path), cmp.Compare(a.How, b.How))
	})
	slices.SortFunc(r.Divergences, func(a, b DivergenceCount) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.FirstLine, b.FirstLine))
	})
	slices.SortFunc(r.Causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.FirstLine, b.FirstLine))
	})
}

func (p *pathTally) changes(name string) PathChanges {
	c := PathChanges{Path: name, Runs: p.runs, Transitions: []Transition{}, Varied: p.transitions == nil}
	for t, count := range p.transitions {
		c.Transitions = append(c.Transitions, Transition{t.Old, t.New, count})
	}
	slices.SortFunc(c.Transitions, func(a, b Transition) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Old, b.Old), cmp.Compare(a.New, b.New))
	})
	if d := &p.deltas; d.Count > 0 {
		total, mean := d.Sums()
		c.Deltas = &Deltas{
			Count: d.Count, Total: Value(total), Mean: Value(mean),
			Min: Value(d.Min.Delta.String()), MinLine: d.Min.Line, Max: Value(d.Max.Delta.String()), MaxLine: d.Max.Line,
		}
		for _, bar := range d.Histogram() {
			c.Deltas.Histogram = append(c.Deltas.Histogram, Bucket{Value(bar.From), Value(bar.To), bar.Count})
		}
	}
	return c
}
