package inspect

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
)

// maxHeld bounds the statements that wait for their requests.
const maxHeld = 20_000

// Nest returns a visitor for [Survey] that puts each request's statements in its [Operation.Statements], and passes the
// operations that remain to visit. A statement remains if it belongs to no request, if it ended after its request did,
// or if too many are waiting for theirs.
func Nest(visit func(Operation) error) func(Operation) error {
	waiting := map[int][]Operation{}
	held := 0
	return func(o Operation) error {
		if o.Statement != nil && o.Request > o.Seq && held < maxHeld {
			waiting[o.Request] = append(waiting[o.Request], o.detached())
			held++
			return nil
		}
		o.Statements = waiting[o.Seq]
		slices.SortStableFunc(o.Statements, func(a, b Operation) int { return a.Start.Compare(b.Start) })
		held -= len(o.Statements)
		delete(waiting, o.Seq)
		return visit(o)
	}
}

// detached returns a copy of a statement that does not keep its line, with all its rows, in memory.
func (o Operation) detached() Operation {
	o.Line = recording.Line{}
	o.credential = ""
	o.Direction = recording.Direction(strings.Clone(string(o.Direction)))
	o.State = recording.State(strings.Clone(string(o.State)))
	o.Redacted = slices.Clone(o.Redacted)
	texts := []*string{
		&o.Protocol, &o.Destination, &o.Method, &o.Path, &o.Reason, &o.Statement.Text, &o.Statement.Error,
	}
	for i := range o.Redacted {
		texts = append(texts, &o.Redacted[i])
	}
	for _, text := range texts {
		*text = strings.Clone(*text)
	}
	return o
}
