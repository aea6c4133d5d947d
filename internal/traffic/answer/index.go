package answer

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"sort"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// IndexOptions say how to read a recording's calls.
type IndexOptions struct {
	// Scan calls visit with each operation of the recording, in order. It is called at most twice.
	Scan func(visit func(*recording.Operation, recording.Line) error) error
	// SizeHint is about the number of calls. It saves memory for a long recording.
	SizeHint int
	// Role says what the replay does with an inbound operation.
	Role func(*recording.Operation) Role
	// Settings may be nil.
	Settings *compare.Settings
	// Normalize, if set, is that of [proto.IdentityOptions]. It must be safe for concurrent use. It may come to
	// recognise more addresses during a replay, as the copy's own is known only once it listens.
	Normalize func([]byte) []byte
}

// An Index is what a recording says about its outbound calls. It does not change once it is built. It keeps 60 bytes
// for each call, and reads the call itself from the recording when that is needed.
type Index struct {
	rec *recording.Recording
	identifier
	seed maphash.Seed

	// calls is in order of start time. Elsewhere a call is known by its position in this list.
	calls []recordedCall
	// byKey has every position, sorted by key. Among equal calls, those of skipped requests come last.
	byKey []int32
	// samples has the position of the first call of each route.
	samples map[routeHash]int32
	// skippedRoutes has the routes that skipped requests call.
	skippedRoutes map[routeHash]bool
	// sendsWrites is true if the replay sends any write. If not, no id can be bound.
	sendsWrites bool
}

// maxRoutes bounds each table that has an entry for every route.
const maxRoutes = 4096

// A recordedCall is what an index keeps of one call.
type recordedCall struct {
	key        key
	offset     int64 // of its line in the recording
	start      int64 // in Unix microseconds
	route      routeHash
	answerHash uint32
	attribution

	writes   bool // it may change the dependency's state
	anyCount bool // a setting allows it any number of times
	// ambiguous is true if equal calls got different answers, so that it matters who gets which.
	ambiguous bool
	// endUnknown is true if the recording does not show how the call ended.
	endUnknown bool
}

// A routeHash stands for a method, a host and a [proto.Replayable.Route].
type routeHash uint32

func (x *Index) routeOf(call proto.Replayable) routeHash {
	target := call.Target()
	return routeHash(maphash.Comparable(x.seed, [3]string{target.Method, route.Host(target.Origin), call.Route()}))
}

// NewIndex reads the calls of rec that [CallOf] accepts, and attributes them to inbound requests. rec must stay open
// while the index is in use.
func NewIndex(rec *recording.Recording, opts IndexOptions) (*Index, error) {
	x := &Index{
		rec:           rec,
		identifier:    newIdentifier(rec, opts.Settings, opts.Normalize),
		seed:          maphash.MakeSeed(),
		calls:         make([]recordedCall, 0, opts.SizeHint),
		samples:       map[routeHash]int32{},
		skippedRoutes: map[routeHash]bool{},
	}
	if err := opts.Scan(x.addCall); err != nil {
		return nil, err
	}
	if len(x.calls) == 0 {
		return x, nil
	}
	slices.SortFunc(x.calls, func(a, b recordedCall) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.offset, b.offset))
	})
	if err := x.attribute(opts); err != nil {
		return nil, err
	}
	x.indexRoutes()
	x.sortByKey()
	x.findAmbiguous()
	return x, nil
}

func (x *Index) addCall(op *recording.Operation, line recording.Line) error {
	if call, ok := CallOf(op); ok && op.Direction == recording.Out {
		x.calls = append(x.calls, recordedCall{
			key:        x.identify(call).key(),
			offset:     line.Offset,
			start:      op.Start.UnixMicro(),
			route:      x.routeOf(call),
			answerHash: call.StoredAnswer().Hash,
			writes:     call.MayWrite(),
			anyCount:   x.settings.AnyCount(call.Target()),
			endUnknown: op.State != recording.Complete && op.State != recording.Incomplete,
		})
	}
	return nil
}

func (x *Index) indexRoutes() {
	for at := range x.calls {
		c := &x.calls[at]
		if _, ok := x.samples[c.route]; !ok && len(x.samples) < maxRoutes {
			x.samples[c.route] = int32(at)
		}
		if c.skippedOnly() && len(x.skippedRoutes) < maxRoutes {
			x.skippedRoutes[c.route] = true
		}
	}
}

func (x *Index) sortByKey() {
	x.byKey = make([]int32, len(x.calls))
	for at := range x.byKey {
		x.byKey[at] = int32(at)
	}
	slices.SortFunc(x.byKey, func(i, j int32) int {
		a, b := &x.calls[i], &x.calls[j]
		switch order := a.key.compare(b.key); {
		case order != 0:
			return order
		case a.skippedOnly() == b.skippedOnly():
			return cmp.Compare(i, j)
		case a.skippedOnly():
			return 1
		}
		return -1
	})
}

func (x *Index) findAmbiguous() {
	for rest := x.byKey; len(rest) > 0; {
		first := &x.calls[rest[0]]
		answersDiffer := false
		n := 0
		for ; n < len(rest) && x.calls[rest[n]].key == first.key; n++ {
			answersDiffer = answersDiffer || x.calls[rest[n]].answerHash != first.answerHash
		}
		for _, at := range rest[:n] {
			x.calls[at].ambiguous = answersDiffer && !first.anyCount
		}
		rest = rest[n:]
	}
}

// withKey returns the positions of the calls that have a key, in the order in which their answers are given.
func (x *Index) withKey(k key) []int32 {
	order := func(i int) int { return x.calls[x.byKey[i]].key.compare(k) }
	first := sort.Search(len(x.byKey), func(i int) bool { return order(i) >= 0 })
	end := sort.Search(len(x.byKey), func(i int) bool { return order(i) > 0 })
	return x.byKey[first:end]
}

// A span is the positions from first up to, but not including, end.
type span struct{ first, end int }

func (s span) contains(at int) bool { return s.first <= at && at < s.end }

// during returns the calls that started while an inbound operation was in flight.
func (x *Index) during(op *recording.Operation) span {
	firstFrom := func(micros int64) int {
		return sort.Search(len(x.calls), func(at int) bool { return x.calls[at].start >= micros })
	}
	return span{first: firstFrom(op.Start.UnixMicro()), end: firstFrom(op.Start.Add(op.Duration).UnixMicro() + 1)}
}

// A storedCall is a call that has been read from the recording.
type storedCall struct {
	proto.Replayable
	seq   int
	state recording.State
}

func (c *storedCall) name() Name { return Name{Seq: c.seq, Target: c.Target()} }

// reply returns the call's own answer.
func (c *storedCall) reply() proto.Reply {
	return proto.Reply{Recorded: c.Replayable, CutShort: c.state == recording.Incomplete}
}

// readCall reads a call that was indexed at the given offset.
func readCall(rec *recording.Recording, offset int64) (*storedCall, error) {
	op, err := rec.At(offset)
	if err != nil {
		return nil, err
	}
	call, ok := CallOf(op)
	if !ok {
		return nil, fmt.Errorf("%s: %w: it changed while it was in use", rec.Path, recording.ErrDamaged)
	}
	return &storedCall{Replayable: call, seq: op.Seq, state: op.State}, nil
}
