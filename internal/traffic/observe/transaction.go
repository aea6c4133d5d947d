package observe

import (
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A fate is what became of a write.
type fate uint8

const (
	unknown fate = iota // its answer, or that of its commit, was not seen
	committed
	rolledBack
	refused // the server answered it with an error
)

// transactions follows each connection, and says of each write, of type W, whether it was committed.
type transactions[W any] struct {
	open   map[int64]*transaction[W]
	settle func(W, fate)
}

type transaction[W any] struct {
	number int
	writes []W
	// implicit is true for the statements of one query, which are committed together with no statement to say so.
	implicit bool
	// aborted is true after an error, until a rollback to a savepoint.
	aborted    bool
	savepoints []savepoint
}

// A savepoint has the number of writes that came before it.
type savepoint struct {
	name   string
	writes int
}

// savepointVerbs are those of the statements about a savepoint, if their purpose is Work.
var savepointVerbs = map[string]bool{"SAVEPOINT": true, "RELEASE": true, "ROLLBACK": true}

func newTransactions[W any](settle func(W, fate)) transactions[W] {
	return transactions[W]{open: map[int64]*transaction[W]{}, settle: settle}
}

// note is given each statement of a connection in order. w is used only if isWrite is true.
func (ts *transactions[W]) note(connection int64, s proto.Statement, w W, isWrite bool) {
	number := s.Transaction()
	t := ts.open[connection]
	if t != nil && t.number != number && (number != 0 || s.Purpose() != proto.Lookup && s.Purpose() != proto.Push) {
		ts.end(connection, t.unendedFate())
		t = nil
	}
	if number == 0 {
		if isWrite {
			ts.settle(w, ownFate(s))
		}
		return
	}
	if t == nil {
		t = &transaction[W]{number: number}
		ts.open[connection] = t
	}
	switch purpose := s.Purpose(); {
	case purpose == proto.Rollback, purpose == proto.Commit && (t.aborted || s.Failed()):
		ts.end(connection, rolledBack)
		return
	case purpose == proto.Commit:
		ts.end(connection, ownFate(s))
		return
	case isWrite && ownFate(s) != committed:
		ts.settle(w, ownFate(s))
	case isWrite:
		if len(t.writes) == 0 {
			t.implicit = s.RequestValue(recording.Limits{}).Field("transaction").Text() == ""
		}
		t.writes = append(t.writes, w)
	case purpose == proto.Work && !s.Failed() && savepointVerbs[s.Target().Method]:
		ts.noteSavepoint(t, s)
	}
	t.aborted = t.aborted || s.Failed()
}

func ownFate(s proto.Statement) fate {
	switch {
	case !s.HasResponse():
		return unknown
	case s.Failed():
		return refused
	}
	return committed
}

// unendedFate is that of a transaction which no statement has ended.
func (t *transaction[W]) unendedFate() fate {
	if t.implicit && !t.aborted {
		return committed
	}
	return rolledBack
}

func (ts *transactions[W]) noteSavepoint(t *transaction[W], s proto.Statement) {
	text := s.Text()
	name := strings.Clone(text[strings.LastIndexByte(text, ' ')+1:])
	verb := s.Target().Method
	if verb == "SAVEPOINT" {
		t.savepoints = append(t.savepoints, savepoint{name, len(t.writes)})
		return
	}
	for i, point := range slices.Backward(t.savepoints) {
		if point.name != name {
			continue
		}
		if verb == "RELEASE" {
			t.savepoints = t.savepoints[:i]
			return
		}
		for _, w := range t.writes[point.writes:] {
			ts.settle(w, rolledBack)
		}
		t.writes = t.writes[:point.writes]
		t.savepoints = t.savepoints[:i+1]
		t.aborted = false
		return
	}
}

func (ts *transactions[W]) end(connection int64, how fate) {
	t := ts.open[connection]
	delete(ts.open, connection)
	for _, w := range t.writes {
		ts.settle(w, how)
	}
}

// endImplicit settles the queries of several statements that have been answered so far.
func (ts *transactions[W]) endImplicit() {
	for connection, t := range ts.open {
		if t.implicit {
			ts.end(connection, t.unendedFate())
		}
	}
}

// endAll is for when every connection has closed.
func (ts *transactions[W]) endAll() {
	for _, connection := range slices.Sorted(maps.Keys(ts.open)) {
		ts.end(connection, ts.open[connection].unendedFate())
	}
}
