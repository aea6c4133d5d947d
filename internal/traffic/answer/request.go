package answer

import (
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A Request is an inbound request that is to be replayed.
type Request struct {
	book  *Book
	op    *recording.Operation
	write bool
	calls span // those that were recorded during it
	// announced returns the ids in the recorded response of a write, with their kinds.
	announced func() map[string]string
	// responseValues returns all the values in its recorded response.
	responseValues func() map[string]bool
	mentions       func() *fresh.Mentions

	// The rest is guarded by book.mu.
	began      time.Time // by the service's clock
	usedCalls  int       // how many of its first calls are known to be used
	guessed    bool
	unanswered bool
}

// NewRequest takes a recorded request whose exchange is [proto.Replayable].
func (b *Book) NewRequest(op *recording.Operation, write bool) *Request {
	exchange := op.Exchange.(proto.Replayable)
	limits := b.index.limits
	return &Request{
		book:  b,
		op:    op,
		write: write,
		calls: b.index.during(op),
		announced: sync.OnceValue(func() map[string]string {
			if !write {
				return nil
			}
			scope := b.index.settings.ForInbound(exchange.Target())
			return fresh.Announced(exchange, limits, func(at *proto.Site) bool { return scope.Matches(compare.Carry, at.Path) })
		}),
		responseValues: sync.OnceValue(func() map[string]bool { return scalars(limits, exchange.WalkResponse) }),
		mentions:       sync.OnceValue(func() *fresh.Mentions { return fresh.MentionsOf(exchange, limits) }),
	}
}

// Begin notes that the request is about to be sent.
func (r *Request) Begin() {
	b := r.book
	b.mu.Lock()
	defer b.mu.Unlock()
	r.began = b.opts.Now()
	b.inFlight = append(b.inFlight, r)
	b.position = r.calls.first
}

// Answers says whether the request's calls may have been given the answers of an overlapping one, and whether a call
// that was made meanwhile went without its answer.
func (r *Request) Answers() (guessed, unanswered bool) {
	r.book.mu.Lock()
	defer r.book.mu.Unlock()
	return r.guessed, r.unanswered
}

// MadeNone reports whether no call was recorded during the request, and none has gone unanswered since it began.
func (r *Request) MadeNone() bool {
	_, unanswered := r.Answers()
	return r.calls.first == r.calls.end && !unanswered
}

// End notes that the response has been compared. If the request neither passed nor failed, the calls that it did not
// make are inconclusive too.
func (r *Request) End(inconclusive bool) {
	b := r.book
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight = slices.DeleteFunc(b.inFlight, func(other *Request) bool { return other == r })
	if inconclusive {
		for at := r.calls.first; at < r.calls.end; at++ {
			b.states[at].inconclusive = true
		}
	}
}

// soleRequest returns the seq of the request in flight, or 0 unless there is just one. Call it with b.mu held.
func (b *Book) soleRequest() int {
	if len(b.inFlight) == 1 {
		return b.inFlight[0].op.Seq
	}
	return 0
}

// inFlight implements [compare.Request] for the requests during which a call is made.
type inFlight []*Request

func (all inFlight) Mentions(kind, text string) bool {
	return slices.ContainsFunc(all, func(r *Request) bool { return r.mentions().Has(kind, text) })
}

// Presents is false, since it matters only for a cookie that a response sets.
func (inFlight) Presents(string) bool { return false }

func (all inFlight) Announces(id string) (kind string, ok bool) {
	for _, r := range all {
		if kind, ok := r.announced()[id]; ok {
			return kind, true
		}
	}
	return "", false
}
