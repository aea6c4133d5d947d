// Package fresh tracks the values that a service makes up anew in each run, such as the ids of what it creates. It
// knows no protocol, and reaches a message's values through the walk of a [proto.Replayable].
//
// Start with [NewTable]. When the response to a write has another id than the recorded response had in the same place,
// [Table.Bind] pairs the two, one to one. From then on the live id is sent and expected wherever the recorded one
// stood ([Table.LiveRequest], [Table.LiveResponse]), and the service's calls are translated back before they are looked
// up in the recording ([Table.RecordedRequest]).
//
// A wrong binding would hide a regression, so a value is bound only on evidence. It must have the name of an id, or be
// named by a carry setting. It must also be new: not in the request, and not seen unchanged earlier in the replay. A
// short id such as 7 is substituted only where an id of the same kind of thing belongs.
package fresh

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/recent"
)

// A Table holds what one replay has learned about fresh values. It is safe for concurrent use.
//
// Its methods change no exchange. Those that take a scope look only at its carry settings.
type Table struct {
	limits      recording.Limits
	seed        maphash.Seed
	hasBindings atomic.Bool // so that Empty needs no lock

	mu    sync.RWMutex
	bound *bindings
	// stable has the fingerprints of ids that were the same in the recording and the replay. They are never bound.
	stable recent.Map[uint64, struct{}]
}

// NewTable returns an empty table for the messages of a recording with the given limits.
func NewTable(limits recording.Limits) *Table {
	t := &Table{limits: limits, seed: maphash.MakeSeed(), bound: newBindings()}
	t.stable.Limit = 4 * Remembered
	return t
}

// Empty reports whether nothing has been bound, so that no substitution would change anything.
func (t *Table) Empty() bool { return !t.hasBindings.Load() }

// Forgot reports whether a binding has been dropped: see [Remembered].
func (t *Table) Forgot() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.bound.byRecorded.Forgot()
}

// LiveRequest returns a recorded exchange with live values in its request.
func (t *Table) LiveRequest(recorded proto.Replayable, scope compare.Scope) proto.Replayable {
	if t.Empty() {
		return recorded
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return recorded.WalkRequest(t.visitor(t.toLive(scope)))
}

// LiveResponse returns a recorded exchange with live values in its response.
func (t *Table) LiveResponse(recorded proto.Replayable, scope compare.Scope) proto.Replayable {
	if t.Empty() {
		return recorded
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return recorded.WalkResponse(t.visitor(t.toLive(scope)))
}

// RecordedRequest returns a live exchange with recorded values in its request.
func (t *Table) RecordedRequest(live proto.Replayable, scope compare.Scope) proto.Replayable {
	if t.Empty() {
		return live
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return live.WalkRequest(t.visitor(func(at proto.Site, text string) string {
		if b := t.bound.find(liveSide, &at, text, scope); b != nil {
			return b.recorded
		}
		// The thing has another id in this replay. A call with its recorded id is wrong, and must match nothing.
		if t.bound.find(recordedSide, &at, text, scope) != nil {
			return "not-" + text
		}
		return text
	}))
}

// A visitFunc is the Visit of a [proto.Visitor].
type visitFunc = func(at proto.Site, text string) string

func (t *Table) visitor(visit visitFunc) proto.Visitor {
	return proto.Visitor{Visit: visit, Limits: t.limits}
}

// toLive returns a function that turns recorded values into live ones. Hold t.mu while it is used.
func (t *Table) toLive(scope compare.Scope) visitFunc {
	return func(at proto.Site, text string) string {
		if b := t.bound.find(recordedSide, &at, text, scope); b != nil {
			return b.live
		}
		return text
	}
}

// fingerprint identifies an id within a set. A weak id is identified together with its kind.
func (t *Table) fingerprint(kind, text string) uint64 {
	if strengthOf(text) != weak {
		kind = ""
	}
	return maphash.Comparable(t.seed, [2]string{kind, text})
}
