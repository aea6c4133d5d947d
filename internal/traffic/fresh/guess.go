package fresh

import (
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A Guess pairs recorded ids with live ones that no response has announced yet. It exists because a service often
// sends a new id to a dependency before it sends it to the client. A guess may choose an answer, and never decides a
// verdict. The zero Guess has no pairs.
type Guess struct {
	pairs *bindings
}

// Empty reports whether g has no pairs.
func (g Guess) Empty() bool { return g.pairs == nil }

// Guess pairs each expected id in a recorded call with the value in the same place of a live call, if that differs.
func (t *Table) Guess(recorded, live proto.Replayable, scope compare.Scope, expected func(id string) bool) Guess {
	values := func(call proto.Replayable) occurrences {
		found := occurrences{}
		call.WalkRequest(t.visitor(found.collect(scope, func(*proto.Site, string, bool) bool { return true })))
		return found
	}
	recordedValues := values(recorded)
	liveValues := values(live)
	var g Guess
	for _, place := range slices.Sorted(maps.Keys(recordedValues)) {
		was, now := recordedValues[place], liveValues[place]
		if now.text == "" || was.text == now.text || !expected(was.text) {
			continue
		}
		if g.pairs == nil {
			g.pairs = newBindings()
		}
		g.pairs.add(was.text, now.text, was.kind)
	}
	return g
}

// GuessedRequest is [Table.LiveRequest] with the pairs of a guess added to the bindings.
func (t *Table) GuessedRequest(recorded proto.Replayable, g Guess, scope compare.Scope) proto.Replayable {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return recorded.WalkRequest(t.visitor(t.toGuessed(g, scope)))
}

// LiveAnswer returns a recorded call with live and guessed values in its response, ready to be served.
//
// The ids that the dependency itself made up are the same in every replay, so LiveAnswer notes them as stable. Those
// that it only echoes from the request are the service's, and may still be bound.
func (t *Table) LiveAnswer(recorded proto.Replayable, g Guess, scope compare.Scope) proto.Replayable {
	echoed := map[string]bool{}
	t.RequestValues(recorded, func(text string) { echoed[text] = true })
	answer := recorded
	if !g.Empty() || !t.Empty() {
		substitute := t.toGuessed(g, scope)
		t.mu.RLock()
		answer = recorded.WalkResponse(t.visitor(func(at proto.Site, text string) string {
			live := substitute(at, text)
			if live != text {
				echoed[live] = true
			}
			return live
		}))
		t.mu.RUnlock()
	}
	t.noteStable(answer, scope, echoed)
	return answer
}

// toGuessed is toLive, except that the pairs of g come first.
func (t *Table) toGuessed(g Guess, scope compare.Scope) visitFunc {
	toLive := t.toLive(scope)
	if g.Empty() {
		return toLive
	}
	return func(at proto.Site, text string) string {
		if b := g.pairs.find(recordedSide, &at, text, scope); b != nil {
			return b.live
		}
		return toLive(at, text)
	}
}
