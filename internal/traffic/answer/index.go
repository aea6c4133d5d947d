package answer

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// IndexOptions say how to read a recording's calls.
type IndexOptions struct {
	// Scan calls visit with each operation of the recording, in order. It is called at most twice.
	// ScanRequests, if set, takes its place where outbound operations may be left out.
	Scan, ScanRequests func(visit func(*recording.Operation, recording.Line) error) error
	// SizeHint is about the number of calls. It saves memory for a long recording.
	SizeHint int
	// Role says what the replay does with an inbound operation.
	Role func(*recording.Operation) Role
	// Settings may be nil.
	Settings *compare.Settings
	// Normalize, if set, is that of [proto.IdentityOptions]. It must be safe for concurrent use. It may come to
	// recognise more addresses during a replay, as the copy's own is known only once it listens.
	Normalize func([]byte) []byte
	// Varies, if set, reports whether a baseline lets some part of a call vary.
	Varies func(route.Target) bool
	// Habit, if set, returns what a calibration saw of the statements with a text.
	Habit func(statement string) baseline.Habit
	// StatementHint is to statements what SizeHint is to other calls.
	StatementHint int
	// Observed, if set, reports whether the copy reaches a real server at an origin. Calls to it are left out.
	Observed func(origin string) bool
}

// An Index is what a recording says about its outbound calls. It does not change once it is built. It keeps about 80 bytes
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
	// skippedRoutes has the routes that skipped requests call, sentRoutes those that others do, and variesRoutes those
	// for which IndexOptions.Varies is true.
	skippedRoutes, sentRoutes, variesRoutes map[routeHash]bool
	// overtaken counts, for a request whose calls are ambiguous, the requests of its route that began before it and
	// ended after it. It is by seq.
	overtaken map[int32]int32

	// statements has the calls to databases, which are in none of the above. It is nil in its own embedded index.
	statements *statementIndex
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
	// alike is the same for calls that are equal apart from what may be a timestamp or a fresh value.
	alike uint32
	attribution

	writes   bool // it may change the dependency's state
	anyCount bool // a setting allows it any number of times
	// ambiguous is true if calls that are alike got different answers, so that it matters who gets which.
	ambiguous bool
	// endUnknown is true if the recording does not show how the call ended.
	endUnknown bool

	statementFacts
}

// statementFacts are what only the index of statements keeps.
type statementFacts struct {
	connection, transaction int32  // by the index's own numbers
	took                    uint32 // in microseconds
	origin                  uint8  // a hash
	purpose                 proto.Purpose
	poll                    pollKind
	// opening is true if its connection had made only settings before it.
	opening bool
	// empty is true if its answer has no rows and no error, and unanswered if it has no answer.
	empty, unanswered bool
	hasSecrets        bool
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
	if opts.ScanRequests == nil {
		opts.ScanRequests = opts.Scan
	}
	id := newIdentifier(rec, opts.Settings, opts.Normalize)
	id.meaningfulHeaders = true
	x := newEmptyIndex(rec, id, opts.SizeHint)
	x.statements = newStatementIndex(newEmptyIndex(rec, id, opts.StatementHint))
	err := opts.Scan(func(op *recording.Operation, line recording.Line) error {
		call, ok := CallOf(op)
		if !ok || op.Direction != recording.Out || opts.Observed != nil && opts.Observed(call.Target().Origin) {
			return nil
		}
		if statement, ok := call.(proto.Statement); ok {
			x.statements.add(op, statement, line.Offset, &opts)
		} else {
			x.addCall(op, call, line.Offset, opts.Varies != nil && opts.Varies(call.Target()))
		}
		return nil
	})
	if err != nil || len(x.calls)+len(x.statements.calls) == 0 {
		return x, err
	}
	x.sortByStart()
	x.statements.sortByStart()
	x.findAmbiguous()
	x.statements.findAmbiguous()
	if err := x.attribute(opts); err != nil {
		return nil, err
	}
	x.indexRoutes()
	x.sortByKey()
	x.statements.indexRoutes()
	x.statements.finish()
	return x, nil
}

func newEmptyIndex(rec *recording.Recording, id identifier, sizeHint int) *Index {
	return &Index{
		rec:           rec,
		identifier:    id,
		seed:          maphash.MakeSeed(),
		calls:         make([]recordedCall, 0, sizeHint),
		samples:       map[routeHash]int32{},
		skippedRoutes: map[routeHash]bool{},
		sentRoutes:    map[routeHash]bool{},
		variesRoutes:  map[routeHash]bool{},
		overtaken:     map[int32]int32{},
	}
}

func (x *Index) sortByStart() {
	slices.SortFunc(x.calls, func(a, b recordedCall) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.offset, b.offset))
	})
}

// newCall takes the text of the call's identity.
func (x *Index) newCall(op *recording.Operation, call proto.Replayable, offset int64, text string) recordedCall {
	return recordedCall{
		key:        keyOf(text),
		offset:     offset,
		start:      op.Start.UnixMicro(),
		route:      x.routeOf(call),
		answerHash: call.StoredAnswer().Hash,
		writes:     call.MayWrite(),
		anyCount:   x.settings.AnyCount(call.Target()),
		endUnknown: op.State != recording.Complete && op.State != recording.Incomplete,
	}
}

func (x *Index) addCall(op *recording.Operation, call proto.Replayable, offset int64, varies bool) {
	text := x.identify(call).text()
	c := x.newCall(op, call, offset, text)
	c.alike = uint32(maphash.String(x.seed, compare.Blurred(text)))
	x.calls = append(x.calls, c)
	if varies && len(x.variesRoutes) < maxRoutes {
		x.variesRoutes[c.route] = true
	}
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
		if !c.skippedOnly() && len(x.sentRoutes) < maxRoutes {
			x.sentRoutes[c.route] = true
		}
	}
}

func (x *Index) sortByKey() {
	x.byKey = positions(len(x.calls))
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
	order := x.sortedBy(func(c *recordedCall) uint32 { return c.alike })
	for class := range x.runsOfAlike(order) {
		first := &x.calls[class[0]]
		// With different fresh values, even equal answers cannot be swapped: each binds another value.
		differ := slices.ContainsFunc(class, func(at int32) bool {
			return x.calls[at].answerHash != first.answerHash || x.calls[at].key != first.key
		})
		for _, at := range class {
			x.calls[at].ambiguous = differ && !first.anyCount
		}
	}
}

// runsOfAlike divides positions that are sorted by their calls' alike into those that have the same.
func (x *Index) runsOfAlike(sorted []int32) iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		for rest := sorted; len(rest) > 0; {
			n := 1
			for n < len(rest) && x.calls[rest[n]].alike == x.calls[rest[0]].alike {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// sortedBy returns every position, sorted by a hash of its call and then by position.
func (x *Index) sortedBy(hash func(*recordedCall) uint32) []int32 {
	return sortedByHash(len(x.calls), func(at int) uint32 { return hash(&x.calls[at]) })
}

// sortedByHash returns the numbers below n, sorted by a hash of each and then by size. It sorts copies of the hashes,
// since the calls of a long recording do not fit in a cache.
func sortedByHash(n int, hash func(int) uint32) []int32 {
	pairs := make([]uint64, n)
	for i := range pairs {
		pairs[i] = uint64(hash(i))<<32 | uint64(i)
	}
	slices.Sort(pairs)
	all := make([]int32, len(pairs))
	for i, pair := range pairs {
		all[i] = int32(pair)
	}
	return all
}

func positions(n int) []int32 {
	all := make([]int32, n)
	for at := range all {
		all[at] = int32(at)
	}
	return all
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
	seq     int
	state   recording.State
	start   time.Time
	took    time.Duration
	secrets []secret.Info
}

func (c *storedCall) name() Name { return NameOf(c.seq, c.Replayable) }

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
	return &storedCall{
		Replayable: call, seq: op.Seq, state: op.State, start: op.Start, took: op.Duration, secrets: op.Secrets,
	}, nil
}
