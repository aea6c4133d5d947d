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

// These bound a report's size. What a tally drops never depends on the order of the runs, so
// merging the tallies of parts gives exactly the tally of the whole.
const (
	maxPaths       = 256
	maxTransitions = 256
	maxLargest     = 10
)

// A tally accumulates the runs of a backtest.
type tally struct {
	counts              Counts
	unfinished, assumed int64

	versions    map[ledger.Digest]*versionTally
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

// A runCount is a number of runs, and the first line among them.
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
		versions:    map[ledger.Digest]*versionTally{},
		writes:      map[WriteChanges]int64{},
		divergences: map[Divergence]*runCount{},
		causes:      map[string]*runCount{},
	}
}

func (t *tally) version(name string, artifact ledger.Digest) *versionTally {
	if t.versions[artifact] == nil {
		t.versions[artifact] = &versionTally{VersionCount{Version: name, Artifact: artifact}, map[rowID]*usedRow{}}
	}
	return t.versions[artifact]
}

func shorterPath(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// shortestPaths is a map that keeps only its maxPaths shortest keys.
type shortestPaths[T any] struct {
	byPath  map[string]T
	longest string // the key to evict next, once the map is full
	more    bool   // some keys have been dropped
}

// get returns the value for a path, creating it if necessary. It reports false if the path is not among the shortest.
func (s *shortestPaths[T]) get(path string, create func() T) (T, bool) {
	item, found := s.byPath[path]
	if found {
		return item, true
	}
	if len(s.byPath) == maxPaths {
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
	if len(s.byPath) == maxPaths {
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
	if len(p.transitions) > maxTransitions {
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
		p.runs++
		p.lastLine = line
	}
	if delta.IsNil() {
		p.transition(d.Old, d.New, 1)
	} else {
		p.deltas.add(delta, string(d.Delta), line)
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
	if at < maxLargest {
		t.largest = t.largest[:min(len(t.largest), maxLargest-1)]
		t.largest = slices.Insert(t.largest, at, rankedRun{RunResult: run.Clone(), size: size})
	}
}

// Clone returns a copy that shares nothing with r.
func (r *RunResult) Clone() RunResult {
	c := *r
	c.Labels = maps.Clone(r.Labels)
	c.Differences = slices.Clone(r.Differences)
	if r.Divergence != nil {
		c.Divergence = new(*r.Divergence)
	}
	return c
}

// number returns v as a number, or 0 if it is not one.
func (v Value) number() value.Value {
	if n, _ := value.Parse([]byte(v)); n.Kind() == value.KindNumber {
		return n
	}
	return value.Int(0)
}

// merge adds everything in a report.
func (t *tally) merge(r *Report) error {
	t.counts.Same += r.Counts.Same
	t.counts.Changed += r.Counts.Changed
	t.counts.Inconclusive += r.Counts.Inconclusive
	t.counts.Skipped += r.Counts.Skipped
	t.unfinished += r.Unfinished
	t.assumed += r.Assumed
	t.paths.more = t.paths.more || r.MorePaths
	t.mergeLeftOut(r)
	for i := range r.Paths {
		if p := t.path(r.Paths[i].Path); p != nil {
			if err := p.merge(&r.Paths[i]); err != nil {
				return fmt.Errorf("the report on %s: %w", r.Paths[i].Path, err)
			}
		}
	}
	for _, v := range r.Versions {
		t.version(v.Version, v.Artifact).merge(&v)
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
	if c.Deltas == nil {
		return nil
	}
	return p.deltas.merge(c.Deltas)
}

// fill sets every field of a report except those that identify the draft and the lines.
// Its lists are never nil, so that they are arrays in JSON.
func (t *tally) fill(r *Report) {
	r.Counts = t.counts
	r.Unfinished = t.unfinished
	r.Assumed = t.assumed
	r.MorePaths = t.paths.more
	r.Versions = t.listVersions()
	r.Paths = t.listPaths()
	r.Writes = t.listWrites()
	r.Divergences = t.listDivergences()
	r.Causes = t.listCauses()
	r.Largest = []RunResult{}
	for _, ranked := range t.largest {
		r.Largest = append(r.Largest, ranked.RunResult)
	}
	t.fillLeftOut(r)
}

func (t *tally) listVersions() []VersionCount {
	list := []VersionCount{}
	for _, v := range t.versions {
		list = append(list, v.report())
	}
	slices.SortFunc(list, func(a, b VersionCount) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), slices.Compare(a.Artifact[:], b.Artifact[:]))
	})
	return list
}

func (t *tally) listPaths() []PathChanges {
	list := []PathChanges{}
	for name, p := range t.paths.byPath {
		list = append(list, p.changes(name))
	}
	slices.SortFunc(list, func(a, b PathChanges) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.Path, b.Path))
	})
	return list
}

func (t *tally) listWrites() []WriteChanges {
	list := []WriteChanges{}
	for w, count := range t.writes {
		w.Count = count
		list = append(list, w)
	}
	slices.SortFunc(list, func(a, b WriteChanges) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Path, b.Path), cmp.Compare(a.How, b.How))
	})
	return list
}

func (t *tally) listDivergences() []DivergenceCount {
	list := []DivergenceCount{}
	for divergence, c := range t.divergences {
		list = append(list, DivergenceCount{Divergence: divergence, Runs: c.runs, FirstLine: c.first})
	}
	slices.SortFunc(list, func(a, b DivergenceCount) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.FirstLine, b.FirstLine))
	})
	return list
}

func (t *tally) listCauses() []Cause {
	list := []Cause{}
	for reason, c := range t.causes {
		list = append(list, Cause{Reason: reason, Runs: c.runs, FirstLine: c.first})
	}
	slices.SortFunc(list, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.FirstLine, b.FirstLine))
	})
	return list
}

func (p *pathTally) changes(name string) PathChanges {
	c := PathChanges{
		Path:        name,
		Runs:        p.runs,
		Transitions: []Transition{},
		Varied:      p.transitions == nil,
		Deltas:      p.deltas.report(),
	}
	for t, count := range p.transitions {
		t.Count = count
		c.Transitions = append(c.Transitions, t)
	}
	slices.SortFunc(c.Transitions, func(a, b Transition) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Old, b.Old), cmp.Compare(a.New, b.New))
	})
	return c
}
