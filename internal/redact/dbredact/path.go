package dbredact

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
)

const columnRoot = "column"

// A decision is what the user's paths say of a value.
type decision uint8

const (
	undecided decision = iota
	show               // a keep path names it
	hide               // a redact path names it
)

// anyRow is an index that only [*] matches.
var anyRow = value.Step{Kind: value.StepIndex, Index: -1}

func (p *Pass) hasSettings() bool { return p.pass.HasPaths() || p.pass.HasKeeps() }

// decide applies the user's paths to a cell.
func (p *Pass) decide(c Column, at func() value.Path) decision {
	if !p.hasSettings() {
		return undecided
	}
	byColumn, ok := p.decisions[c]
	if !ok {
		if p.decisions == nil {
			p.decisions = map[Column]decision{}
		}
		byColumn = p.decideColumn(c, nil)
		p.decisions[c] = byColumn
	}
	if byColumn == hide {
		return hide
	}
	return max(byColumn, p.decidePath(at()))
}

// decideColumn applies the paths that name a column, or what lies at inner in its JSON. A path that names it in the
// rows or in the parameters names it in both, since the other would give its values away.
func (p *Pass) decideColumn(c Column, inner value.Path) decision {
	rest := inner
	if c.name != "" {
		rest = slices.Concat(value.Path{{Key: c.name}}, inner)
	}
	if c.table == "" && len(rest) > 0 && p.pass.MatchesColumn(columnRoot, rest) {
		return hide
	}
	var starts []value.Path
	if c.table != "" {
		starts = append(starts, value.Path{{Key: columnRoot}, {Key: c.table}})
	}
	if len(rest) > 0 {
		starts = append(starts, value.Path{{Key: columnRoot}})
	}
	found := undecided
	for _, start := range starts {
		found = max(found, p.decidePath(slices.Concat(start, rest)))
	}
	for _, root := range []string{"rows", "params"} {
		// A path that names all of them says nothing of a column.
		all := value.Path{{Key: root}, anyRow}
		if len(rest) > 0 && p.decidePath(all) == undecided {
			found = max(found, p.decidePath(slices.Concat(all, rest)))
		}
	}
	return found
}

func (p *Pass) decidePath(at value.Path) decision {
	switch {
	case len(at) == 0:
	case p.pass.MatchesPath(at):
		return hide
	case p.pass.Keeps(at):
		return show
	}
	return undecided
}
