package baseline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/value"
)

// A Finding is one place in one message that varied under calibration, or that did not although it looks fresh.
type Finding struct {
	Kind Kind
	Path value.Path
	// Lengths has, for each index in Path, the length of its list.
	Lengths []int
	Context
	Shape Shape
	// Shared is true for a place that the responses of many routes may have from one source: a header, or markup.
	Shared bool
	// ByForm is true for a fresh value that needs no entry, since its form proves it fresh.
	ByForm bool
	// Value is what was stable: a recorded value, or the label of a secret.
	Value string
}

// These bound a learner's memory, and the length of an entry.
const (
	maxFindings         = 200_000
	maxStableValues     = 200_000
	maxValuesOfOneEntry = 1000
)

// A Learner gathers findings. It is safe for concurrent use. The zero value is ready.
type Learner struct {
	mu     sync.Mutex
	found  map[Place]*found
	bound  map[Place]bool // the places, with wildcards for their indexes, at which a value was bound
	skips  map[Skip]bool
	habits map[string]Habit
	makers map[Maker]bool
	// unsettled is nil unless [Learner.NoteOrder] has been called.
	unsettled []int
	values    int // in all of found
	overflow  bool
}

// A Place is an [Entry] that can be a map's key.
type Place struct {
	Route string
	Kind  Kind
	Path  string
	Context
	Shape Shape
}

type found struct {
	Place
	path    value.Path
	lengths []int
	shared  bool
	count   int64
	values  map[string]bool // that were stable
	only    []string        // see [Entry.Only]
}

// Add takes the findings of one message, which it may keep.
func (l *Learner) Add(route string, findings []Finding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.found == nil {
		l.found = map[Place]*found{}
		l.bound = map[Place]bool{}
	}
	for _, f := range findings {
		if f.Kind == Stable || f.ByForm {
			f.Path = f.Path.AnyIndex()
		}
		p := f.place(route)
		switch known := l.found[p]; {
		case len(l.found)+len(l.bound) >= maxFindings && known == nil:
			l.overflow = true
		case f.ByForm:
			l.bound[Place{Route: route, Path: p.Path}] = true
		case known == nil:
			l.found[p] = &found{Place: p, path: f.Path, lengths: f.Lengths, shared: f.Shared, count: 1}
			l.addValue(l.found[p], f.Value)
		default:
			known.merge(f.Lengths, 1)
			l.addValue(known, f.Value)
		}
	}
}

// HasFound reports whether a route has already had a finding.
func (l *Learner) HasFound(route string, f Finding) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.found[f.place(route)] != nil
}

func (f Finding) place(route string) Place {
	return Place{Route: route, Kind: f.Kind, Path: FormatPath(f.Path), Context: f.Context, Shape: f.Shape}
}

func (l *Learner) addValue(f *found, stable string) {
	if stable == "" || f.values[stable] || len(f.values) >= maxValuesOfOneEntry || l.values >= maxStableValues {
		return
	}
	if f.values == nil {
		f.values = map[string]bool{}
	}
	f.values[strings.Clone(stable)] = true
	l.values++
}

func (f *found) merge(lengths []int, count int64) {
	f.count += count
	for i := range min(len(f.lengths), len(lengths)) {
		f.lengths[i] = max(f.lengths[i], lengths[i])
	}
}

// AddSkip accepts a skipped write.
func (l *Learner) AddSkip(s Skip) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.skips == nil {
		l.skips = map[Skip]bool{}
	}
	l.skips[s] = true
}

// AddHabit notes a habit of the statements that have a text.
func (l *Learner) AddHabit(text string, habit Habit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.habits == nil {
		l.habits = map[string]Habit{}
	}
	if slices.Index(habits, habit) > slices.Index(habits, l.habits[text]) {
		l.habits[text] = habit
	}
}

// AddMaker notes that the requests of a route make a statement. See [Maker].
func (l *Learner) AddMaker(text, route string) {
	const maxMakers = 4096
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.makers == nil {
		l.makers = map[Maker]bool{}
	}
	if !l.makers[Maker{Route: route, Text: text}] && len(l.makers) < maxMakers {
		l.makers[Maker{Route: strings.Clone(route), Text: strings.Clone(text)}] = true
	}
}

// NoteOrder takes a request whose outcome may depend on the order of writes that overlapped. See [Baseline.Unsettled].
func (l *Learner) NoteOrder(seq int, passed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unsettled == nil {
		l.unsettled = []int{}
	}
	if !passed {
		l.unsettled = append(l.unsettled, seq)
	}
}

// A Counted is a place, and the number of times that it was found.
type Counted struct {
	Place
	Count int64
}

// Places returns the findings, route by route, with a wildcard for an index where the whole list varied.
func (l *Learner) Places() []Counted {
	var places []Counted
	for _, f := range l.merged() {
		places = append(places, Counted{Place: f.Place, Count: f.count})
	}
	return places
}

func (l *Learner) merged() []*found {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []*found
	deepest := 0
	for _, f := range l.found {
		copied := *f
		copied.lengths = slices.Clone(f.lengths)
		// A place that has had a new value must stay open to one.
		if f.Kind == Stable && l.bound[Place{Route: f.Route, Path: f.Path}] {
			if len(f.values) == 0 {
				continue
			}
			copied.only = slices.Sorted(maps.Keys(f.values))
		}
		all = append(all, &copied)
		deepest = max(deepest, len(f.path))
	}
	for step := deepest - 1; step >= 0; step-- {
		all = mergeItems(all, step)
	}
	slices.SortFunc(all, func(a, b *found) int { return a.compare(b.Place) })
	return all
}

func (p Place) compare(q Place) int {
	return cmp.Or(cmp.Compare(p.Route, q.Route), cmp.Compare(p.Kind, q.Kind), cmp.Compare(p.Path, q.Path),
		cmp.Compare(p.After, q.After), cmp.Compare(p.Before, q.Before), cmp.Compare(p.Shape, q.Shape))
}

// mergeItems joins the findings that differ only in the index at one step of their paths, if they cover nine
// items in ten. In a long list, a few values that vary are the same in two runs by chance.
func mergeItems(all []*found, step int) (merged []*found) {
	groups := map[Place][]*found{}
	for _, f := range all {
		if step >= len(f.path) || f.path[step].Kind != value.StepIndex {
			merged = append(merged, f)
			continue
		}
		key := f.Place
		key.Path = FormatPath(withAnyIndex(f.path, step))
		groups[key] = append(groups[key], f)
	}
	for key, group := range groups {
		whole := &found{Place: key, path: withAnyIndex(group[0].path, step), shared: group[0].shared}
		whole.lengths = slices.Clone(group[0].lengths)
		for _, f := range group {
			whole.merge(f.lengths, f.count)
		}
		if 10*len(group) < 9*whole.lengths[indexesBefore(whole.path, step)] {
			merged = append(merged, group...)
		} else {
			merged = append(merged, whole)
		}
	}
	return merged
}

func withAnyIndex(p value.Path, step int) value.Path {
	p = slices.Clone(p)
	p[step] = value.Step{Kind: value.StepAnyIndex}
	return p
}

func indexesBefore(p value.Path, step int) (n int) {
	for _, s := range p[:step] {
		if s.Kind == value.StepIndex || s.Kind == value.StepAnyIndex {
			n++
		}
	}
	return n
}

// Baseline returns what has been learned about the recording with the given digest.
//
// A value that varies can be the same in two runs by chance, as the time taken to render a page often is. So a
// shared place that varies on several routes is taken to vary on all of them, and so is one that holds a duration.
func (l *Learner) Baseline(recordingSHA256 string) (*Baseline, error) {
	l.mu.Lock()
	overflow := l.overflow
	skips := slices.Collect(maps.Keys(l.skips))
	b := &Baseline{Format: format, RecordingSHA256: recordingSHA256, Unsettled: slices.Clone(l.unsettled)}
	for _, text := range slices.Sorted(maps.Keys(l.habits)) {
		b.Statements = append(b.Statements, Statement{Habit: l.habits[text], Text: text})
	}
	b.Makers = slices.SortedFunc(maps.Keys(l.makers), Maker.compare)
	l.mu.Unlock()
	slices.Sort(b.Unsettled)
	if overflow {
		return nil, fmt.Errorf("more than %d places vary, which is too many for a baseline", maxFindings)
	}
	all := l.merged()
	everywhere := func(f *found) Place {
		p := f.Place
		p.Route = AnyRoute
		return p
	}
	routes := map[Place]int{}
	for _, f := range all {
		if f.shared && f.Kind != Stable && f.Kind != Fresh && f.Shape != Word && f.Shape != Text && f.Shape != Time {
			routes[everywhere(f)]++
		}
	}
	byPlace := map[Place]*found{}
	for _, f := range all {
		p := f.Place
		if n := routes[everywhere(f)]; f.shared && (n > 1 || n == 1 && f.Shape == Duration) {
			p = everywhere(f)
		}
		byPlace[p] = f
	}

	for _, p := range slices.SortedFunc(maps.Keys(byPlace), Place.compare) {
		b.Entries = append(b.Entries, Entry{
			Route: p.Route, Kind: p.Kind, Path: p.Path, Context: p.Context, Shape: p.Shape,
			Only: byPlace[p].only, pattern: byPlace[p].path,
		})
	}
	b.Skips = slices.SortedFunc(slices.Values(skips), func(a, b Skip) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Why, b.Why))
	})
	b.index()
	return b, nil
}

// FormatPath is [value.Path.String], without quotes around the keys of markup, such as @href and #text.
func FormatPath(p value.Path) string {
	if len(p) == 0 {
		return ""
	}
	text := p.String()
	for _, step := range p {
		if len(step.Key) < 2 || step.Key[0] != '@' && step.Key[0] != '#' {
			continue
		}
		if name := step.Key[1:]; (value.Path{{Key: name}}).String() == name {
			text = strings.Replace(text, `["`+step.Key+`"]`, "."+step.Key, 1)
		}
	}
	return text
}
