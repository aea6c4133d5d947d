package answer

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
	"sort"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A call is what stays in memory of a recorded outbound operation. The rest is read when it is needed.
type call struct {
	key    compare.Key
	offset int64
	start  int64 // Unix microseconds
	route  uint32
	answer uint32 // a hash of its status and body
	during int32  // the seq of the inbound operation that alone was in flight, or 0
	// next is, on the first call of a key, how many of that key's calls are used up.
	next  int32
	facts facts
}

type facts uint16

const (
	changes           facts = 1 << iota // by its method, the call may change something
	anyCount                            // a rule allows it any number of times
	contested                           // equal calls got different answers
	cutShort                            // the recording does not show how it ended
	duringSent                          // an operation that is replayed was in flight
	duringSentWrite                     // and one of those is a write
	duringSkipped                       // an operation that is not replayed was in flight
	duringStream                        // so was a read that stayed open, which may have nothing to do with the call
	afterSkipped                        // the last operation to end before it is not replayed
	afterSkippedWrite                   // some write that ended before it is not replayed
	onHeelsOfSkipped                    // the last to end is such a write, and had only just ended
	duringDoubt                         // an operation in flight was inconclusive in this replay
	lent                                // its answer was given on a guess
	used
)

func (c *call) is(f facts) bool { return c.facts&f != 0 }

// foreign reports whether the call was made only for operations that are not replayed.
func (c *call) foreign() bool { return c.is(duringSkipped) && !c.is(duringSent|anyCount) }

// heels is how soon after a response a service starts the work that it has put off.
const heels = 100 * time.Millisecond

// index holds the recorded calls.
type index struct {
	calls []call  // in order of their start, once sealed
	byKey []int32 // by key, then own before foreign, then start
	// samples has the first call of each route, and skippedRoutes the routes that skipped operations call.
	samples       map[uint32]int32
	skippedRoutes map[uint32]bool
	seed          maphash.Seed

	// The sweep through the inbound operations.
	swept    int
	behind   facts
	previous int64 // when the last one ended
}

// maxRoutes bounds samples and skippedRoutes.
const maxRoutes = 4096

func (x *index) routeOf(req *httpmsg.Request) uint32 {
	return uint32(maphash.Comparable(x.seed, [3]string{req.Method, route.Host(req.Origin()), route.Of(req.ComparablePath())}))
}

// Add notes a recorded outbound operation that has a request, and whose line is at the given offset. Add them all, call
// [Book.Sort], and then pass every operation to [Book.Study].
func (b *Book) Add(op *recording.Operation, offset int64) {
	c := call{offset: offset, start: op.Start.UnixMicro(), route: b.routeOf(&http1.Of(op).Request)}
	if http1.Of(op).MayWrite() {
		c.facts |= changes
	}
	if b.compare.Rules().AnyCount(http1.Of(op).Request.Method, http1.Of(op).Request.Origin(), http1.Of(op).Request.Path()) {
		c.facts |= anyCount
	}
	if op.State != recording.Complete && op.State != recording.Incomplete {
		c.facts |= cutShort
	}
	if resp := http1.Of(op).Response; resp != nil {
		c.answer = uint32(maphash.Bytes(b.seed, resp.Body.Data)) + uint32(resp.Status)
	}
	b.calls = append(b.calls, c)
}

// Sort ends the adding. own is the origins that the service had when it was recorded.
func (b *Book) Sort(own compare.Origins) {
	b.own = own
	slices.SortFunc(b.calls, func(x, y call) int { return cmp.Or(cmp.Compare(x.start, y.start), cmp.Compare(x.offset, y.offset)) })
}

// from returns the position of the first call that started at t or later.
func (x *index) from(t int64) int {
	return sort.Search(len(x.calls), func(i int) bool { return x.calls[i].start >= t })
}

// within returns the range of the calls that started while op was in flight.
func (x *index) within(op *recording.Operation) (first, end int) {
	return x.from(op.Start.UnixMicro()), x.from(op.Start.Add(op.Duration).UnixMicro() + 1)
}

// A Role is what the plan does with an inbound operation.
type Role struct{ Sent, Write bool }

// streamAfter is how long a read that is not replayed must last to be taken for a stream. One of those
// can span the whole recording, and must not excuse every call in it.
const streamAfter = 5 * time.Second

// Study takes each operation of the recording, in order: an outbound one for its meaning, and an
// inbound one to learn which calls it may have caused.
func (b *Book) Study(op *recording.Operation, offset int64, role Role) {
	if op.Direction == recording.Out {
		start := op.Start.UnixMicro()
		i := sort.Search(len(b.calls), func(i int) bool {
			return cmp.Or(cmp.Compare(b.calls[i].start, start), cmp.Compare(b.calls[i].offset, offset)) >= 0
		})
		if i < len(b.calls) && b.calls[i].offset == offset {
			b.calls[i].key = b.compare.RecordedCall(&http1.Of(op).Request, b.own).Key()
		}
		return
	}
	mark := duringSkipped
	switch {
	case role.Sent && role.Write:
		mark = duringSent | duringSentWrite
	case role.Sent:
		mark = duringSent
	case !role.Write && op.State != recording.Complete && op.Duration > streamAfter:
		mark = duringStream
	}
	first, end := b.within(op)
	for i := first; i < end; i++ {
		c := &b.calls[i]
		c.during = 0
		if !c.is(duringSent | duringSkipped | duringStream) {
			c.during = int32(op.Seq)
		}
		c.facts |= mark
	}
	b.sweep(end)
	b.behind, b.previous = b.behind&afterSkippedWrite, op.Start.Add(op.Duration).UnixMicro()
	if !role.Sent {
		b.behind |= afterSkipped
		if role.Write {
			b.behind |= afterSkippedWrite | onHeelsOfSkipped
		}
	}
}

// sweep tells the calls before end what had ended before them.
func (x *index) sweep(end int) {
	for ; x.swept < end; x.swept++ {
		c := &x.calls[x.swept]
		c.facts |= x.behind
		if c.start-x.previous > heels.Microseconds() {
			c.facts &^= onHeelsOfSkipped
		}
	}
}

// Seal ends the studying.
func (b *Book) Seal() {
	b.sweep(len(b.calls))
	b.byKey = make([]int32, len(b.calls))
	for i := range b.calls {
		c := &b.calls[i]
		b.byKey[i] = int32(i)
		if _, ok := b.samples[c.route]; !ok && len(b.samples) < maxRoutes {
			b.samples[c.route] = int32(i)
		}
		if c.foreign() && len(b.skippedRoutes) < maxRoutes {
			b.skippedRoutes[c.route] = true
		}
	}
	rank := map[bool]int{true: 1}
	slices.SortFunc(b.byKey, func(i, j int32) int {
		x, y := &b.calls[i], &b.calls[j]
		if order := bytes.Compare(x.key[:], y.key[:]); order != 0 {
			return order
		}
		return cmp.Or(rank[x.foreign()]-rank[y.foreign()], int(i-j))
	})
	for rest := b.byKey; len(rest) > 0; {
		first, n, differ := &b.calls[rest[0]], 0, false
		for ; n < len(rest) && b.calls[rest[n]].key == first.key; n++ {
			differ = differ || b.calls[rest[n]].answer != first.answer
		}
		for _, at := range rest[:n] {
			if differ && !first.is(anyCount) {
				b.calls[at].facts |= contested
			}
		}
		rest = rest[n:]
	}
}

// alike returns the positions of the calls that have a key, and of the next one to use, or -1.
func (x *index) alike(key compare.Key) (all []int32, next int) {
	at := func(i int) int { return bytes.Compare(x.calls[x.byKey[i]].key[:], key[:]) }
	all = x.byKey[sort.Search(len(x.byKey), func(i int) bool { return at(i) >= 0 }):sort.Search(len(x.byKey), func(i int) bool { return at(i) > 0 })]
	if len(all) == 0 {
		return nil, -1
	}
	first := &x.calls[all[0]]
	for int(first.next) < len(all) && x.calls[all[first.next]].is(used) {
		first.next++
	}
	// A second charge must not pass for one that a skipped operation made.
	if int(first.next) == len(all) || x.calls[all[first.next]].foreign() && !first.foreign() {
		return all, -1
	}
	return all, int(all[first.next])
}

// An excuse is what can be said for a recorded call that was not made.
type excuse uint8

const (
	noExcuse  excuse = iota
	doubtful         // a skipped operation may have made it, and so may one that was replayed
	explained        // a skipped operation made it, or a rule lets it go
)

func (x *index) excuse(c *call) excuse {
	// A read seldom changes a dependency, and the write beside it does.
	notByAReplayedOne, byAReplayedWrite := c.is(changes) && !c.is(duringSentWrite), c.is(changes) && c.is(duringSentWrite)
	switch {
	case c.is(anyCount), c.foreign():
		return explained
	case c.is(duringSkipped) && (notByAReplayedOne || !c.is(changes) && x.skippedRoutes[c.route]):
		return explained
	case !c.is(duringSent) && (c.is(afterSkipped) || c.is(afterSkippedWrite) && c.is(changes)):
		return explained
	case c.is(duringSkipped | duringDoubt | cutShort),
		c.is(duringStream) && !byAReplayedWrite,
		!c.is(duringSent) && c.is(afterSkippedWrite),
		c.is(onHeelsOfSkipped) && notByAReplayedOne:
		return doubtful
	}
	return noExcuse
}
