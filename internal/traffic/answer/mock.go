package answer

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// MockOptions configure a [Mock].
type MockOptions struct {
	Settings *compare.Settings
	// Redactor must remove what the recording's redactor did. It may not be nil.
	Redactor *redact.Redactor
	// Include chooses the operations whose answers are served. Without it, all are.
	Include func(*recording.Operation) bool
	// Log is told of each request, one at a time. If it had no answer, its Seq is 0 and why says why.
	Log func(call Name, status int, why string)
}

// A Mock gives a recording's answers to any client: in recorded order among equal requests, and then the last one
// again each time. A request that names a recorded dependency, as one through a proxy does, gets that dependency's
// answers. Any other gets the service's own, or failing that those of any dependency.
//
// It implements [proto.Answerer].
type Mock struct {
	rec *recording.Recording
	identifier
	redactor     *redact.Redactor
	log          func(call Name, status int, why string)
	dependencies map[string]bool    // hosts
	samples      map[string][]int64 // the offsets of some operations, by method and route
	// entries is sorted by key, and then in recorded order. Each answer has two: under its exact key, and under its
	// key for any origin.
	entries []mockEntry

	mu    sync.Mutex
	given map[key]int // how many answers have been passed, for a key that has several
}

type mockEntry struct {
	key    key
	offset int64
}

// anyOriginKey returns the key of a request to any origin in one direction.
func anyOriginKey(id identity, direction recording.Direction) key {
	k := id.withoutOrigin().key()
	if direction == recording.Out {
		k[0] ^= 1
	}
	return k
}

func sampleKey(call proto.Replayable) string { return call.Target().Method + " " + call.Route() }

// NewMock indexes the complete operations of rec, which must stay open while the mock is in use. It also returns the
// digest of what it read.
func NewMock(ctx context.Context, rec *recording.Recording, opts MockOptions) (*Mock, recording.Digest, error) {
	m := &Mock{
		rec:          rec,
		identifier:   newIdentifier(rec, opts.Settings, nil),
		redactor:     opts.Redactor,
		log:          opts.Log,
		dependencies: map[string]bool{},
		samples:      map[string][]int64{},
		given:        map[key]int{},
	}
	m.settings = m.settings.OnAnyHost()
	if m.log == nil {
		m.log = func(Name, int, string) {}
	}
	digest, err := rec.Visit(ctx, func(op *recording.Operation, line recording.Line) error {
		call, ok := CallOf(op)
		if ok && op.State == recording.Complete && (opts.Include == nil || opts.Include(op)) {
			m.add(call, op.Direction, line.Offset)
		}
		return nil
	})
	if err != nil {
		return nil, recording.Digest{}, err
	}
	slices.SortFunc(m.entries, func(a, b mockEntry) int {
		return cmp.Or(a.key.compare(b.key), cmp.Compare(a.offset, b.offset))
	})
	return m, digest, nil
}

func (m *Mock) add(call proto.Replayable, direction recording.Direction, offset int64) {
	id := m.identify(call)
	m.entries = append(m.entries,
		mockEntry{key: id.key(), offset: offset},
		mockEntry{key: anyOriginKey(id, direction), offset: offset})
	if direction == recording.Out && len(m.dependencies) < maxRoutes {
		m.dependencies[route.Host(call.Target().Origin)] = true
	}
	if k := sampleKey(call); len(m.samples[k]) < maxRead && len(m.samples) < maxRoutes {
		m.samples[k] = append(m.samples[k], offset)
	}
}

// Len returns the number of answers.
func (m *Mock) Len() int { return len(m.entries) / 2 }

// Answer implements [proto.Answerer].
func (m *Mock) Answer(call proto.Replayable) proto.Reply {
	call = call.Clone()
	call.Redact(m.redactor)
	id := m.identify(call)
	keys := []key{id.key()}
	if !m.dependencies[route.Host(call.Target().Origin)] {
		keys = append(keys, anyOriginKey(id, recording.In), anyOriginKey(id, recording.Out))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, k := range keys {
		offset, ok := m.take(k)
		if !ok {
			continue
		}
		recorded, err := readCall(m.rec, offset)
		if err != nil {
			return m.refuse(call, err.Error())
		}
		m.log(Name{Seq: recorded.seq, Target: call.Target()}, recorded.StoredAnswer().ServedStatus, "")
		return recorded.reply()
	}
	return m.refuse(call, m.miss(call).refusal())
}

// take returns the offset of the next answer for a key.
func (m *Mock) take(k key) (offset int64, ok bool) {
	at, ok := slices.BinarySearchFunc(m.entries, k, func(e mockEntry, k key) int { return e.key.compare(k) })
	if !ok {
		return 0, false
	}
	at += m.given[k]
	if at+1 < len(m.entries) && m.entries[at+1].key == k {
		m.given[k]++
	}
	return m.entries[at].offset, true
}

// miss describes a request that has no answer, with the nearest recorded one.
func (m *Mock) miss(call proto.Replayable) Problem {
	p := Problem{Call: Name{Target: call.Target()}, Reason: "the request matches none in the recording"}
	candidates := m.samples[sampleKey(call)]
	if len(candidates) == 0 {
		for _, offsets := range m.samples {
			candidates = append(candidates, offsets[0])
		}
	}
	matcher := compare.NewMatcher(compare.Options{Values: fresh.NewTable()})
	scope := m.settings.ForCall(call.Target())
	live, _ := m.valueOf(scope, call)
	least := 0
	for _, offset := range candidates {
		recorded, err := readCall(m.rec, offset)
		if err != nil {
			continue // a request that needs this answer will report the error
		}
		was, _ := m.valueOf(scope, recorded)
		matcher.Call(m.message(recorded, scope), was.With("origin", live.Field("origin")), live)
		distance := matcher.Distance()
		if p.Nearest == nil || distance < least || distance == least && recorded.seq < p.Nearest.Seq {
			least = distance
			p.Nearest = new(recorded.name())
			p.Differences = matcher.Result().Differences
		}
	}
	return p
}

func (m *Mock) refuse(call proto.Replayable, why string) proto.Reply {
	m.log(Name{Target: call.Target()}, 0, why)
	return proto.Reply{Refusal: why}
}

// UnexpectedConnection implements [proto.Answerer].
func (m *Mock) UnexpectedConnection(address, reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.log(Name{Target: route.Target{Origin: address}}, 0, address+": "+reason)
}
