package answer

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A Request is an inbound request that is to be replayed.
type Request struct {
	// Early must be set if it is sent before a request that ended earlier.
	Early bool

	book   *Book
	op     *recording.Operation
	write  bool
	calls  span // those that were recorded during it
	shared *requestFacts
	// statements is the same request in the book of statements. It is nil in that one.
	statements *Request

	// The rest is guarded by book.mu.
	began     time.Time // by the service's clock
	ended     bool
	usedCalls int // how many of its first calls are known to be used
	guessed   bool
	// last is the position of the statement that answered it last, or -1.
	last         int
	lastByServer []int // the same for each server
	// floor is the position of its last write, or -1. What it reads afterwards was not recorded before that.
	floor int
	tally *tally
	// reads has the routes of some reads that were answered while it was in flight. See required.go.
	reads map[routeHash]bool
}

// requestFacts are what a request's calls and its statements have in common.
type requestFacts struct {
	// announced returns the ids in the recorded response of a write, with their kinds.
	announced func() map[string]string
	// responseValues returns all the values in its recorded response.
	responseValues func() map[string]bool
	mentions       func() *fresh.Mentions
	clues          func() *clues
	// unanswered is true once something that was asked while it was in flight has gone without its answer.
	unanswered atomic.Bool
	// lacksKey is true once such an answer has had a stand-in for what the user's key would have opened.
	lacksKey atomic.Bool
}

// NewRequest takes a recorded request whose exchange is [proto.Replayable].
func (b *Book) NewRequest(op *recording.Operation, write bool) *Request {
	exchange := op.Exchange.(proto.Replayable)
	limits := b.index.limits
	shared := &requestFacts{
		announced: sync.OnceValue(func() map[string]string {
			if !write {
				return nil
			}
			scope := b.index.settings.ForInbound(exchange.Target())
			carried := func(at *proto.Site) bool { return scope.Matches(compare.Carry, at.Path) }
			return fresh.Announced(exchange, limits, carried)
		}),
		responseValues: sync.OnceValue(func() map[string]bool { return scalars(limits, exchange.WalkResponse) }),
		mentions:       sync.OnceValue(func() *fresh.Mentions { return fresh.MentionsOf(exchange, limits) }),
		clues:          sync.OnceValue(func() *clues { return cluesOf(limits, exchange) }),
	}
	in := func(book *Book) *Request {
		calls := book.index.during(op)
		return &Request{book: book, op: op, write: write, calls: calls, shared: shared, last: -1, floor: -1}
	}
	r := in(b)
	r.statements = in(b.statements.Book)
	r.statements.tally = newTally(op, exchange.Target())
	if len(b.statements.states) > 0 {
		r.statements.tally.route = b.statements.index.routeOf(exchange)
	}
	return r
}

// Await waits for the background work that the recorded service had done before the request began.
func (r *Request) Await(ctx context.Context) {
	b := r.book.statements
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catchUp(ctx, r.op.Start.UnixMicro())
}

// Begin notes that the request is about to be sent.
func (r *Request) Begin() {
	r.begin()
	r.statements.begin()
	r.book.statements.noteBegun(r.statements)
}

func (r *Request) begin() {
	b := r.book
	b.mu.Lock()
	defer b.mu.Unlock()
	r.began = b.opts.Now()
	b.inFlight = append(b.inFlight, r)
	b.position = r.calls.first
}

// Answers describes what a request's calls were given.
type Answers struct {
	// Guessed is true if they may have been given the answers of an overlapping request.
	Guessed bool
	// Unanswered is true if a call that was made meanwhile went without its answer,
	// and Refused if that was a statement.
	Unanswered, Refused bool
	// Wrong is true if that statement fails the replay.
	Wrong bool
	// LacksKey is true if an answer had a stand-in for a value that is encrypted under another key.
	LacksKey bool
}

// Answers says what the request's calls have been given so far.
func (r *Request) Answers() Answers {
	a := Answers{Unanswered: r.shared.unanswered.Load(), LacksKey: r.shared.lacksKey.Load()}
	r.book.mu.Lock()
	a.Guessed = r.guessed
	r.book.mu.Unlock()

	s := r.statements
	s.book.mu.Lock()
	defer s.book.mu.Unlock()
	a.Guessed = a.Guessed || s.guessed
	a.Refused = s.tally.refused
	a.Wrong = s.tally.wrong
	return a
}

// MadeNone reports whether no call was recorded during the request, and none has gone unanswered since it began.
func (r *Request) MadeNone() bool {
	return r.calls.first == r.calls.end && r.statements.calls.first == r.statements.calls.end &&
		!r.shared.unanswered.Load()
}

// An Ending says how far a request's outcome explains its calls.
type Ending uint8

// The endings.
const (
	Passed Ending = iota
	Failed
	Inconclusive // so are the calls that it did not make
	Lacking      // it went without a secret or a server, so the statements that it made instead are inconclusive too
)

// End notes that the response has been compared.
func (r *Request) End(how Ending) {
	r.end(how)
	r.statements.Early = r.Early
	r.statements.end(how)
	r.book.statements.noteEnded(r.statements, how)
}

func (r *Request) end(how Ending) {
	b := r.book
	b.mu.Lock()
	defer b.mu.Unlock()
	r.ended = true
	b.inFlight = slices.DeleteFunc(b.inFlight, func(other *Request) bool { return other == r })
	if how != Passed && how != Failed {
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
	return slices.ContainsFunc(all, func(r *Request) bool { return r.shared.mentions().Has(kind, text) })
}

// Presents is false, since it matters only for a cookie that a response sets.
func (inFlight) Presents(string) bool { return false }

// hasStandIn reports whether one of the requests has a label whose value is a stand-in.
func (all inFlight) hasStandIn(values *fresh.Table) bool {
	return slices.ContainsFunc(all, func(r *Request) bool {
		return slices.ContainsFunc(r.op.Secrets, func(info secret.Info) bool {
			s, ok := values.Secret(info.Label)
			return ok && s.Origin == fresh.StandIn
		})
	})
}

func (all inFlight) Announces(id string) (kind string, ok bool) {
	for _, r := range all {
		if kind, ok := r.shared.announced()[id]; ok {
			return kind, true
		}
	}
	return "", false
}

func (r *Request) makerName() string { return makerName(r.op.Exchange.(proto.Replayable)) }

// makerName names the route of an inbound request in a way that does not depend on the rest of the recording.
func makerName(request proto.Replayable) string {
	return request.Target().Method + " " + request.Route()
}
