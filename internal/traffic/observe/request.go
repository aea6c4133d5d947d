package observe

import (
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A Request is an inbound request that is to be replayed. The methods of a nil Request do nothing.
type Request struct {
	o      *Observer
	index  int // in Index.requests
	route  routeID
	target route.Target
	span   span // the statements that were recorded during it

	// The rest is guarded by o.mu. mentions and tally are dropped when it ends, since a write may keep it for long.
	mentions func() *fresh.Mentions
	tally    *tally
	window   compare.Window
	began    bool
	wrote    bool
	// overlaps counts the other requests that were in flight with it in this replay, and shared covers their spans too.
	overlaps int
	shared   span
	// connection is the recorded one of the write that it matched last.
	connection int64
	// renumbered has the recorded serial ids of the new rows that have others now.
	renumbered []string
}

// An Ending says how far a request's statements can be judged.
type Ending struct {
	Window compare.Window
	// Inconclusive is true if its response was. So is then whatever differs in its statements.
	Inconclusive bool
	// OtherState is true if the database may hold other data than it did, because an earlier write was not made.
	OtherState bool
	// Raced is true if it overlapped a write when it was recorded.
	Raced bool
}

// An ending is what is kept of each request.
type ending struct {
	ended, inconclusive, otherState bool
	// racedRead is true for a read that overlapped a write. Whether it fills a cache, and with what, depends on which
	// of the two came first.
	racedRead bool
}

// NewRequest takes a recorded request whose exchange is [proto.Replayable]. For a nil observer it returns nil.
func (o *Observer) NewRequest(op *recording.Operation) *Request {
	if o == nil {
		return nil
	}
	x := o.index
	exchange := op.Exchange.(proto.Replayable)
	r := &Request{
		o:        o,
		index:    x.requestIndex(op),
		target:   cloneName(answer.NameOf(op.Seq, exchange)).Target,
		mentions: sync.OnceValue(func() *fresh.Mentions { return fresh.MentionsOf(exchange, x.limits) }),
		tally:    newTally(),
	}
	recorded := x.requests[r.index]
	r.route = recorded.route
	r.span = x.between(recorded.start, recorded.end)
	r.shared = r.span
	return r
}

func (r *Request) recorded() *recordedRequest { return &r.o.index.requests[r.index] }

// Begin notes that the request is about to be sent.
func (r *Request) Begin() {
	if r == nil {
		return
	}
	o := r.o
	o.mu.Lock()
	defer o.mu.Unlock()
	o.transactions.endImplicit()
	if o.latest == nil {
		o.matchStartup()
	}
	for _, other := range o.inFlight {
		other.overlap(r)
		r.overlap(other)
	}
	r.began = true
	o.inFlight = append(o.inFlight, r)
	o.latest = r
}

func (r *Request) overlap(other *Request) {
	r.overlaps++
	r.shared = span{min(r.shared.first, other.span.first), max(r.shared.end, other.span.end)}
}

// Wrote reports whether the request has written anything, so that it must not be sent again.
func (r *Request) Wrote() bool {
	if r == nil {
		return false
	}
	r.o.mu.Lock()
	defer r.o.mu.Unlock()
	return r.wrote
}

// TakeRenumbered returns, once, the recorded serial ids of the request's new rows that have others in this run.
func (r *Request) TakeRenumbered() []string {
	if r == nil {
		return nil
	}
	r.o.mu.Lock()
	defer r.o.mu.Unlock()
	ids := r.renumbered
	r.renumbered = nil
	return ids
}

func (r *Request) noteIDs(recorded, live *change) {
	const most = 1024
	was, now := commonMembers(recorded.returned, live.returned)
	for i := range was.Len() {
		id := was.At(i).Text()
		if id != now.At(i).Text() && strings.Trim(id, "0123456789") == "" && len(r.renumbered) < most {
			r.renumbered = append(r.renumbered, strings.Clone(id))
		}
	}
}

// ForgetReads drops the reads that the request has made, before it is sent again.
func (r *Request) ForgetReads() {
	if r != nil {
		r.o.mu.Lock()
		defer r.o.mu.Unlock()
		r.tally = newTally()
	}
}

// Bind matches the request's writes before it ends, and reports whether any matched. Their fresh values, such as the id
// of a new row, may explain a response that differs.
func (r *Request) Bind(window compare.Window) bool {
	if r == nil {
		return false
	}
	o := r.o
	o.mu.Lock()
	defer o.mu.Unlock()
	r.window = window
	before := o.summary.matched
	o.matchOwn(r, false)
	return o.summary.matched > before
}

// End compares the request's writes. Call it once its response has been compared.
func (r *Request) End(how Ending) {
	if r == nil {
		return
	}
	o := r.o
	o.mu.Lock()
	defer o.mu.Unlock()
	if !r.began {
		return
	}
	r.window = how.Window
	o.endings[r.index] = ending{
		ended: true, inconclusive: how.Inconclusive, otherState: how.OtherState,
		racedRead: how.Raced && !r.recorded().Write,
	}
	o.matchOwn(r, true)
	o.endReads(r)
	o.inFlight = slices.DeleteFunc(o.inFlight, func(other *Request) bool { return other == r })
	r.mentions = nil
	r.tally = nil
}
