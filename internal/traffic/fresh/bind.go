package fresh

import (
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// A Write is a replayed request that succeeded, and that may have created something.
type Write struct {
	Recorded proto.Replayable
	// Live is the recorded request with the live response, so that both responses are read in the same context.
	Live proto.Replayable
	// Sent has the request as it was sent.
	Sent proto.Replayable
}

// Bind pairs the ids in a write's live response with those in the same places of its recorded response. It binds only
// values that are new on both sides, one to one. Any other change remains a difference. It returns the path of each
// value that it bound.
func (t *Table) Bind(w Write, scope compare.Scope) (bound []value.Path) {
	recorded := t.announced(w.Recorded, scope)
	live := t.announced(w.Live, scope)
	if len(recorded) == 0 {
		return nil
	}
	e := t.gatherEvidence(w, recorded, live)

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, place := range slices.Sorted(maps.Keys(recorded)) {
		was, now := recorded[place], live[place]
		if !couldPair(was, now) || !e.kindHasNew[now.kind] || !t.isNew(was, e) || !t.isNew(now, e) {
			continue
		}
		kinds := []string{was.kind}
		if was.carried {
			// The number of an invoice may come back as /invoices/1001.
			kinds = append(kinds, stem(route.Subject(w.Recorded.Target().Path)))
		}
		for _, kind := range slices.Compact(kinds) {
			if t.add(was.text, now.text, kind) {
				bound = append(bound, was.path)
			}
		}
	}
	return bound
}

// couldPair reports whether two values in the same place differ, and could be two runs' ids for one thing.
func couldPair(was, now occurrence) bool {
	if now.text == "" || now.text == was.text || now.number != was.number || now.kind != was.kind {
		return false
	}
	return was.carried || couldBeGenerated(was.text, now.text)
}

// evidence is what one write shows about which of its ids are new. Its sets hold fingerprints.
type evidence struct {
	// existing has the values that the client sent, and the ids that are unchanged in their place.
	existing           map[uint64]bool
	inRecorded, inLive map[uint64]bool
	// kindHasNew is true for a kind with a live id that the recorded response lacks. Other kinds were only reordered.
	kindHasNew map[string]bool
}

func (t *Table) gatherEvidence(w Write, recorded, live occurrences) evidence {
	e := evidence{
		existing:   map[uint64]bool{},
		inRecorded: map[uint64]bool{},
		inLive:     map[uint64]bool{},
		kindHasNew: map[string]bool{},
	}
	existing := e.existing
	noteExisting := t.visitor(func(at proto.Site, text string) string {
		existing[t.fingerprint(kindAt(&at), text)] = true
		return text
	})
	w.Recorded.WalkRequest(noteExisting)
	w.Sent.WalkRequest(noteExisting)
	for _, o := range recorded {
		e.inRecorded[t.fingerprint(o.kind, o.text)] = true
	}
	for place, o := range live {
		id := t.fingerprint(o.kind, o.text)
		e.inLive[id] = true
		if recorded[place].text == o.text {
			e.existing[id] = true
		}
		if !e.inRecorded[id] {
			e.kindHasNew[o.kind] = true
		}
	}
	return e
}

// isNew reports whether the service may have made up a value for this write. Call it with t.mu held.
func (t *Table) isNew(o occurrence, e evidence) bool {
	id := t.fingerprint(o.kind, o.text)
	_, stable := t.stable.Get(id)
	// A counter can be in both responses by chance. A strong id that is in both has only moved.
	moved := strengthOf(o.text) == strong && e.inRecorded[id] && e.inLive[id]
	return !stable && !e.existing[id] && !moved
}

// add binds two values, unless either is bound already. Call it with t.mu held.
func (t *Table) add(recorded, live, kind string) bool {
	site := &proto.Site{Segment: true, Subject: kind}
	if t.bound.find(recordedSide, site, recorded, nil) != nil || t.bound.find(liveSide, site, live, nil) != nil {
		return false
	}
	t.bound.add(recorded, live, kind)
	t.hasBindings.Store(true)
	return true
}

// NoteStable takes an exchange whose live response matched the recorded one. The ids in it that are not bound are
// the same in every run, and will never be bound.
func (t *Table) NoteStable(live proto.Replayable, scope compare.Scope) {
	t.noteStable(live, scope, nil)
}

func (t *Table) noteStable(live proto.Replayable, scope compare.Scope, except map[string]bool) {
	var ids []uint64
	v := t.visitor(func(at proto.Site, text string) string {
		if at.Segment || !holdsID(&at) || except[text] || t.bound.find(liveSide, &at, text, scope) != nil {
			return text
		}
		if id := t.fingerprint(kindAt(&at), text); !t.stable.IsNew(id) {
			ids = append(ids, id)
		}
		return text
	})
	v.Only = idLike
	t.mu.RLock()
	live.WalkResponse(v)
	t.mu.RUnlock()
	if len(ids) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range ids {
		t.stable.Put(id, struct{}{})
	}
}
