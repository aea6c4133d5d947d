package compile

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// A pathFinder works out what the source shows of the texts that an expression can give. It follows a variable to
// all of its assignments, wherever they are.
type pathFinder struct {
	*resolver
	binders map[string][]syntax.Stmt
	known   map[reading][]bytecode.PathPattern
	depth   int
}

// A reading is a variable, taken as text or as a list of texts.
type reading struct {
	key      string
	elements bool
}

// Beyond these, nothing is known of a text.
const (
	mostPatterns     = 256
	mostPatternBytes = 4096
	deepestVariable  = 100
)

var anyText = []bytecode.PathPattern{{}}

func (r *resolver) newPathFinder() *pathFinder {
	f := &pathFinder{resolver: r, binders: map[string][]syntax.Stmt{}, known: map[reading][]bytecode.PathPattern{}}
	syntax.Walk(r.Body, func(s syntax.Stmt) {
		for _, n := range s.Binds() {
			f.binders[n.Key] = append(f.binders[n.Key], s)
		}
	})
	return f
}

// paths returns cleaned patterns, of which any path that e gives has one.
func (f *pathFinder) paths(e syntax.Expr) (cleaned []bytecode.PathPattern) {
	for _, p := range f.texts(e) {
		if !p.Exact || p.Start != "" { // empty text is no path, and the run says so
			cleaned = either(cleaned, []bytecode.PathPattern{p.Cleaned()})
		}
	}
	return cleaned
}

func (f *pathFinder) texts(e syntax.Expr) []bytecode.PathPattern {
	switch e := e.(type) {
	case *syntax.Literal:
		if e.Value.IsNil() {
			return nil
		} else if e.Value.Kind() == value.KindText {
			return []bytecode.PathPattern{{Start: e.Value.Text(), Exact: true}}
		}
	case *syntax.Paren:
		return f.texts(e.X)
	case *syntax.Name:
		return f.ofVariable(reading{key: e.Key})
	case *syntax.Chain:
		patterns := f.texts(e.First)
		for _, step := range e.Rest {
			if step.Op != bytecode.Add {
				return anyText
			}
			patterns = joined(patterns, f.texts(step.X))
		}
		return patterns
	}
	return anyText
}

// elements is texts for the elements of a list.
func (f *pathFinder) elements(e syntax.Expr) (patterns []bytecode.PathPattern) {
	switch e := e.(type) {
	case *syntax.Paren:
		return f.elements(e.X)
	case *syntax.Name:
		return f.ofVariable(reading{key: e.Key, elements: true})
	case *syntax.List:
		for _, item := range e.Items {
			patterns = either(patterns, f.texts(item))
		}
		return patterns
	case *syntax.Call:
		if e.Op == bytecode.FindFiles {
			slash := []bytecode.PathPattern{{Start: "/", Exact: true}}
			return joined(joined(f.texts(e.Args[0]), slash), f.matches(e.Args[1]))
		}
	}
	return anyText
}

// matches returns the patterns of what a glob finds.
func (f *pathFinder) matches(glob syntax.Expr) (patterns []bytecode.PathPattern) {
	const special = `*?[]{}\`
	for _, p := range f.texts(glob) {
		if !p.Exact {
			return anyText
		}
		first := strings.IndexAny(p.Start+"*", special)
		last := strings.LastIndexAny(p.Start, special)
		patterns = append(patterns, bytecode.PathPattern{Start: p.Start[:first], End: p.Start[last+1:]})
	}
	return patterns
}

func (f *pathFinder) ofVariable(r reading) (patterns []bytecode.PathPattern) {
	if known, ok := f.known[r]; ok {
		return known
	}
	if f.variables[f.registers[r.key]].IsInput() || f.binders[r.key] == nil || f.depth == deepestVariable {
		return anyText
	}
	f.known[r] = anyText // for a variable that is made from itself
	f.depth++
	for _, s := range f.binders[r.key] {
		patterns = either(patterns, f.boundBy(s, r.elements))
	}
	f.depth--
	f.known[r] = patterns
	return patterns
}

func (f *pathFinder) boundBy(s syntax.Stmt, elements bool) []bytecode.PathPattern {
	switch s := s.(type) {
	case *syntax.Assign:
		if s.Path == nil && elements {
			return f.elements(s.Value)
		} else if s.Path == nil {
			return f.texts(s.Value)
		}
	case *syntax.ForEach:
		if !elements {
			return f.elements(s.List)
		}
	}
	return anyText
}

func either(a, b []bytecode.PathPattern) []bytecode.PathPattern {
	all := slices.Clone(a)
	for _, p := range b {
		if !slices.Contains(all, p) {
			all = append(all, p)
		}
	}
	if len(all) > mostPatterns {
		return anyText
	}
	return all
}

// joined returns the patterns of a text of left followed by one of right.
func joined(left, right []bytecode.PathPattern) (all []bytecode.PathPattern) {
	if len(left)*len(right) > mostPatterns {
		right = anyText
	}
	for _, a := range left {
		for _, b := range right {
			p := bytecode.PathPattern{Start: a.Start, End: b.End}
			if a.Exact {
				p = bytecode.PathPattern{Start: a.Start + b.Start, End: b.End, Exact: b.Exact}
			} else if b.Exact {
				p.End = a.End + b.Start
			}
			if len(p.Start)+len(p.End) > mostPatternBytes {
				return anyText
			}
			all = append(all, p)
		}
	}
	return all
}
