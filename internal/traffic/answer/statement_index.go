package answer

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A statementIndex is what a recording says about its statements. The embedded index has those that are counted, and
// its byKey is in order of position within a key.
type statementIndex struct {
	*Index
	// keyBuckets divides the range of keys into equal parts, and has the index in byKey at which each begins or ends.
	keyBuckets []int32
	// byRoute has every position, sorted by route and then by position.
	byRoute []int32
	routes  map[routeHash]*statementRoute
	// lookups has the offset of a recorded Lookup for each key.
	lookups    map[key]int64
	histories  map[key]*lookupHistory
	writeCount int
	// connections is by the recording's ids, and numbers them from 1.
	connections map[int64]*connection
	numbered    []*connection
	// ends has, for each transaction, the position of its commit or rollback, or -1. Transactions count from 1.
	ends []int32
	// requests has the inbound operations in recorded order.
	requests []recordedRequest
	longest  int64 // of their durations
}

// A statementRoute is what is known of the statements that differ only in their values.
type statementRoute struct {
	text  string
	habit baseline.Habit // what a calibration saw, or ""
	// lookups has the offsets of its first Lookups.
	lookups []int64
	// table is a hash of their server and their table or key, or 0 if they name none.
	table uint32
	// inBackground is true if one was recorded while no request was in flight.
	inBackground bool
	// opens is true if a connection began with one.
	opens bool
	// polls has the positions of those that a poller made, and period is the usual time between two of them.
	polls  []int32
	period time.Duration
}

// A connection is one that the recorded service opened to a database.
type connection struct {
	number int32
	// preamble has the settings with which it began, and setup is a hash of the set of them.
	preamble []setting
	setup    uint32
	worked   bool
	// pushes has the positions of the messages that the server sent unasked.
	pushes     []int32
	subscribed bool
	// transaction is the latest one, by the connection's own count and by the index's.
	transaction struct{ own, id int32 }
}

// tracksReads reports whether the server sent messages with no subscription. They say that something which the
// connection had read has changed, so they go to the session that makes those reads.
func (c *connection) tracksReads() bool { return len(c.pushes) > 0 && !c.subscribed }

// A setting is one with which a connection began.
type setting struct {
	offset int64
	alike  uint32
}

// A recordedRequest is what an index keeps of an inbound operation. Its times are in microseconds.
type recordedRequest struct {
	offset, start, end int64
	route              routeHash
	seq                int32
	write              bool
}

// Bounds on what a statementIndex keeps.
const (
	maxStatementRoutes = 1 << 16
	maxLookups         = 1 << 16
	maxPreamble        = 32
)

func newStatementIndex(empty *Index) *statementIndex {
	return &statementIndex{
		Index:       empty,
		routes:      map[routeHash]*statementRoute{},
		lookups:     map[key]int64{},
		histories:   map[key]*lookupHistory{},
		connections: map[int64]*connection{},
		numbered:    []*connection{nil},
		ends:        []int32{-1},
	}
}

// route returns what is known of a route. The caller must not change it.
func (x *statementIndex) route(hash routeHash) *statementRoute {
	if r := x.routes[hash]; r != nil {
		return r
	}
	return &unknownRoute
}

var unknownRoute statementRoute

func (x *statementIndex) add(op *recording.Operation, s proto.Statement, offset int64, opts *IndexOptions) {
	purpose := s.Purpose()
	if purpose == proto.Housekeeping {
		return
	}
	text := x.identify(s).text()
	c := x.newCall(op, s, offset, text)
	c.alike = x.alikeOf(text)
	r := x.addRoute(c.route, s, opts)
	if purpose == proto.Lookup {
		failed := s.Failed() || !s.HasResponse()
		x.addLookup(r, c.key, offset, failed)
		x.addToHistory(c.key, lookupAnswer{offset: offset, start: c.start, hash: c.answerHash, failed: failed})
		return
	}
	if c.writes {
		x.writeCount++
	}
	c.purpose = purpose
	c.origin = uint8(maphash.String(x.seed, op.Destination))
	c.hasSecrets = len(op.Secrets) > 0
	c.writes = c.writes && !c.endsTransaction()
	c.empty = s.Rows() == 0 && !s.Failed()
	c.unanswered = !s.HasResponse()
	c.took = uint32(min(op.Duration.Microseconds(), math.MaxUint32))
	if purpose == proto.Wait {
		// What matters is when its answer came, and not since when the service had been waiting.
		c.start += op.Duration.Microseconds()
		c.took = 0
	}
	x.addToConnection(&c, op.Connection, s.Transaction())
	r.opens = r.opens || c.opening
	x.calls = append(x.calls, c)
}

// alikeOf hashes an identity without its timestamps and its times to live.
func (x *statementIndex) alikeOf(text string) uint32 {
	return uint32(maphash.String(x.seed, compare.Timeless(text)))
}

func (x *statementIndex) addRoute(hash routeHash, s proto.Statement, opts *IndexOptions) *statementRoute {
	r := x.routes[hash]
	if r != nil {
		return r
	}
	r = &statementRoute{text: cloneText(s)}
	if target := s.Target(); target.Path != "/" {
		r.table = uint32(maphash.String(x.seed, target.Origin+target.Path)) | 1
	}
	if opts.Habit != nil {
		r.habit = opts.Habit(r.text)
	}
	if len(x.routes) < maxStatementRoutes {
		x.routes[hash] = r
	}
	if opts.Varies != nil && len(x.variesRoutes) < maxRoutes && opts.Varies(s.Target()) {
		x.variesRoutes[hash] = true
	}
	return r
}

// addLookup keeps the first answer to each question, unless that failed. A server that was still starting must not
// turn the copy away for ever.
func (x *statementIndex) addLookup(r *statementRoute, k key, offset int64, failed bool) {
	earlier, known := x.lookups[k]
	switch {
	case known && (failed || earlier >= 0), !known && len(x.lookups) >= maxLookups:
		return
	case failed:
		x.lookups[k] = ^offset
		r.lookups = append(r.lookups, offset)
	default:
		x.lookups[k] = offset
		r.lookups = slices.Insert(r.lookups, 0, offset)
	}
	r.lookups = r.lookups[:min(len(r.lookups), maxRead)]
}

// lookup returns the offset of the Lookup that has a key.
func (x *statementIndex) lookup(k key) (offset int64, ok bool) {
	offset, ok = x.lookups[k]
	return max(offset, ^offset), ok
}

func (x *statementIndex) addToConnection(c *recordedCall, id int64, transaction int) {
	conn := x.connections[id]
	if conn == nil {
		conn = &connection{number: int32(len(x.numbered))}
		x.connections[id] = conn
		x.numbered = append(x.numbered, conn)
	}
	c.connection = conn.number
	c.opening = !conn.worked
	switch {
	case c.purpose != proto.Setting:
		conn.worked = true
	case c.opening && len(conn.preamble) < maxPreamble:
		conn.preamble = append(conn.preamble, setting{offset: c.offset, alike: c.alike})
		conn.setup += c.alike
	}
	if transaction == 0 {
		return
	}
	if conn.transaction.own != int32(transaction) {
		conn.transaction.own = int32(transaction)
		conn.transaction.id = int32(len(x.ends))
		x.ends = append(x.ends, -1)
	}
	c.transaction = conn.transaction.id
}

func (x *statementIndex) addRequest(op *recording.Operation, offset int64, role Role) {
	r := recordedRequest{offset: offset, start: op.Start.UnixMicro(), seq: int32(op.Seq), write: role.Write}
	r.end = r.start + op.Duration.Microseconds()
	if request, ok := CallOf(op); ok {
		r.route = x.routeOf(request)
	}
	x.requests = append(x.requests, r)
	x.longest = max(x.longest, r.end-r.start)
}

// finish is called once the calls are sorted and attributed.
func (x *statementIndex) finish() {
	x.connections = nil
	for at := range x.calls {
		c := &x.calls[at]
		switch r := x.routes[c.route]; {
		case c.endsTransaction():
			x.ends[c.transaction] = int32(at)
		case c.purpose == proto.Subscribe:
			x.numbered[c.connection].subscribed = true
		case c.purpose == proto.Push:
			conn := x.numbered[c.connection]
			conn.pushes = append(conn.pushes, int32(at))
		case r != nil && c.inBackground():
			r.inBackground = true
		}
	}
	x.ends[0] = -1
	x.indexKeys()
	x.byRoute = x.sortedBy(func(c *recordedCall) uint32 { return uint32(c.route) })
	x.findPolls()
}

// indexKeys makes byKey and keyBuckets.
func (x *statementIndex) indexKeys() {
	const perBucket = 4
	x.byKey = x.sortedBy(func(c *recordedCall) uint32 { return c.key.prefix() })
	x.keyBuckets = make([]int32, len(x.calls)/perBucket+2)
	for at := range x.calls {
		x.keyBuckets[x.bucketOf(x.calls[at].key)+1]++
	}
	for i := 1; i < len(x.keyBuckets); i++ {
		x.keyBuckets[i] += x.keyBuckets[i-1]
		slices.SortFunc(x.byKey[x.keyBuckets[i-1]:x.keyBuckets[i]], func(a, b int32) int {
			return cmp.Or(x.calls[a].key.compare(x.calls[b].key), cmp.Compare(a, b))
		})
	}
}

func (x *statementIndex) bucketOf(k key) int {
	return int(uint64(k.prefix()) * uint64(len(x.keyBuckets)-1) >> 32)
}

// keyRange and routeRange return the part of byKey or byRoute that has a key or a route.
func (x *statementIndex) keyRange(k key) span {
	if len(x.byKey) == 0 {
		return span{}
	}
	bucket := x.bucketOf(k)
	first := int(x.keyBuckets[bucket])
	found := equalRange(x.byKey[first:x.keyBuckets[bucket+1]], func(at int32) int { return x.calls[at].key.compare(k) })
	return span{first: first + found.first, end: first + found.end}
}

func (x *statementIndex) routeRange(route routeHash) span {
	return equalRange(x.byRoute, func(at int32) int { return cmp.Compare(x.calls[at].route, route) })
}

func equalRange(sorted []int32, order func(at int32) int) span {
	first := sort.Search(len(sorted), func(i int) bool { return order(sorted[i]) >= 0 })
	rest := sorted[first:]
	return span{first: first, end: first + sort.Search(len(rest), func(i int) bool { return order(rest[i]) > 0 })}
}

// requestsDuring lists the requests that were in flight at some time from one moment to another, up to a bound.
func (x *statementIndex) requestsDuring(from, to int64) (list []*recordedRequest) {
	// Operations are stored as they end, which is not exactly in the order of their ends.
	const disorder = 64
	first := sort.Search(len(x.requests), func(i int) bool { return x.requests[i].end >= from })
	for i := max(0, first-disorder); i < min(len(x.requests), first+maxScanned); i++ {
		r := &x.requests[i]
		if r.end-x.longest > to && i > first+disorder {
			break
		}
		if r.start <= to && from <= r.end {
			list = append(list, r)
		}
	}
	return list
}

func (c *recordedCall) endsTransaction() bool {
	return c.purpose == proto.Commit || c.purpose == proto.Rollback
}

// inBackground reports whether the call was recorded while no request was in flight, apart from streams.
func (c *recordedCall) inBackground() bool { return c.sent == noSent && c.skipped != skippedRequest }

func (c *recordedCall) end() int64 { return c.start + int64(c.took) }
