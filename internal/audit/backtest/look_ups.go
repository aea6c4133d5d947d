package backtest

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
)

// lookUps is what one run found in its tables. It is kept only if the draft changes a table.
type lookUps struct {
	// changed has each changed row that was matched, once.
	changed []tableRow
	index   rowIndex
	seen    map[tableRow]bool

	// list has each look-up of a traced run, for as long as its trace lasts.
	list []lookUp
}

type lookUp struct {
	tableRow // the first changed row that it matched, or else the first row, or -1
	changed  bool
	line     bytecode.Line
	before   int // how many events the trace had by then
}

// reset prepares for a run of the version whose changed rows are in index.
func (l *lookUps) reset(index rowIndex) {
	for _, row := range l.changed {
		delete(l.seen, row)
	}
	l.changed = l.changed[:0]
	l.index = index
	l.list = l.list[:0]
}

// note is called for each look-up. t is nil if the run is not traced.
func (l *lookUps) note(e vm.Event, t *trace) {
	found := lookUp{tableRow: tableRow{e.Name, -1}, line: e.Line}
	for i, index := range e.Rows {
		row := tableRow{e.Name, index}
		changed := l.index[row] != nil
		if i == 0 || changed && !found.changed {
			found.tableRow = row
			found.changed = changed
		}
		if changed && !l.seen[row] {
			l.seen[row] = true
			l.changed = append(l.changed, row)
		}
	}
	if t == nil {
		return
	}
	t.truncated = t.truncated || len(l.list) == maxEvents
	if !t.truncated {
		found.before = len(t.events)
		l.list = append(l.list, found)
	}
}

// upTo returns the look-ups that came before the event at an index of the trace.
func (l *lookUps) upTo(event int) []lookUp {
	n := len(l.list)
	for n > 0 && l.list[n-1].before > event {
		n--
	}
	return l.list[:n]
}

// noObserver asks to be told nothing more. A machine that has an observer reports only look-ups to its Trace, so with
// this one a run reports those at almost its full speed.
type noObserver struct{}

// Observe implements [vm.Observer].
func (noObserver) Observe(int, bool, *value.Value) bool { return false }
