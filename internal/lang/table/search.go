package table

import (
	"cmp"
	"slices"
)

// searchBudget bounds the steps of one call of [Table.Gaps] or [Table.Unreachable]. Whether rows cover a region is an
// NP-hard question, so some tables must go unanswered. Steps are counted, not timed, so the answer is repeatable.
const searchBudget = 12_000_000

// A search finds points of a region that none of some rows holds. It sweeps along one column, and wherever the rows
// under way change, searches the other columns with those rows.
type search struct {
	*grid
	columns []int // in the order of sweeping
	budget  int

	region     region
	found      func(point []int32) (more bool)
	point      []int32
	coversFrom []uint8 // each row's [search.coveredDepth]
	levels     []level
}

// A level is the memory of the sweep at one depth.
type level struct {
	events []event
	active []int32 // the rows under way
	places []int32 // of each row in active
}

// An event is an atom, whether a span starts or ends there, and that span's row. Events sort by atom, ends first.
type event uint64

const (
	startsBit event = 1 << 31
	regionRow       = int32(startsBit - 1) // stands for the region itself
)

func appendEvents(events []event, s set, row int32) []event {
	for _, part := range s {
		events = append(events, event(part.low)<<32|startsBit|event(row), event(part.high)<<32|event(row))
	}
	return events
}

func (e event) atom() int32 { return int32(e >> 32) }
func (e event) row() int32  { return int32(e & (startsBit - 1)) }

func newSearch(g *grid) *search {
	s := &search{
		grid:       g,
		budget:     searchBudget,
		point:      make([]int32, len(g.axes)),
		coversFrom: make([]uint8, len(g.order)),
		levels:     make([]level, len(g.axes)),
	}
	// A row is searched again for each stretch that it spans, so the columns with the narrowest tests go first.
	widths := make([]int, len(g.axes))
	for c, a := range g.axes {
		s.columns = append(s.columns, c)
		s.levels[c].places = make([]int32, len(g.order))
		for _, cell := range a.cells {
			widths[c] += cell.size()
		}
	}
	slices.SortStableFunc(s.columns, func(a, b int) int { return cmp.Compare(widths[a], widths[b]) })
	return s
}

// exhausted reports whether a search has been cut short.
func (s *search) exhausted() bool { return s.budget < 0 }

// uncovered calls found with points of r that no row holds, until it returns false. r must not be empty, and every row
// must meet it.
func (s *search) uncovered(r region, rows []int32, found func(point []int32) (more bool)) {
	s.region = r
	s.found = found
	for _, row := range rows {
		depth := s.coveredDepth(row, r)
		if depth == 0 || s.exhausted() {
			return
		}
		s.coversFrom[row] = uint8(depth)
	}
	s.sweep(0, rows)
}

// coveredDepth returns the depth from which a row covers r in all remaining columns.
func (s *search) coveredDepth(row int32, r region) int {
	for depth, c := range slices.Backward(s.columns) {
		for _, part := range r[c] {
			s.budget--
			if !s.axes[c].cells[row].covers(part) {
				return depth + 1
			}
		}
	}
	return 0
}

// sweep searches the columns from a depth on. It reports whether to go on.
func (s *search) sweep(depth int, rows []int32) bool {
	if len(rows) == 0 {
		for _, c := range s.columns[depth:] {
			s.point[c] = s.region[c][0].low
		}
		return s.found(s.point)
	}
	c, l := s.columns[depth], &s.levels[depth]
	l.events = appendEvents(l.events[:0], s.region[c], regionRow)
	for _, row := range rows {
		l.events = appendEvents(l.events, s.axes[c].cells[row], row)
	}
	s.budget -= len(l.events)
	if s.exhausted() {
		return false
	}
	slices.Sort(l.events)

	l.active = l.active[:0]
	inRegion := false
	covering := 0 // the active rows that leave nothing to find below this depth
	for i, e := range l.events[:len(l.events)-1] {
		row := e.row()
		switch {
		case row == regionRow:
			inRegion = e&startsBit != 0
		case int(s.coversFrom[row]) <= depth+1:
			covering += 2*oneIf(e&startsBit != 0) - 1
		case e&startsBit != 0:
			l.places[row] = int32(len(l.active))
			l.active = append(l.active, row)
		default:
			last := l.active[len(l.active)-1]
			l.active[l.places[row]] = last
			l.places[last] = l.places[row]
			l.active = l.active[:len(l.active)-1]
		}
		if inRegion && covering == 0 && e.atom() != l.events[i+1].atom() {
			s.point[c] = e.atom()
			if !s.sweep(depth+1, l.active) {
				return false
			}
		}
	}
	return true
}
