package answer

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A Book is the state of one replay's calls. It gives each recorded answer once, in recorded order among equal calls.
// It implements [proto.Answerer] for calls that have been redacted, and is safe for concurrent use.
//
// Tell it of each inbound request with [Book.Begin], and call [Book.Close] at the end.
type Book struct {
	index   *Index
	fresh   *fresh.Table
	compare compare.Options
	report  func(Problem)

	mu     sync.Mutex
	states []callState // by position
	// usedPrefix has, at the position of the first call of a key, how many of that key's calls are known to be used.
	usedPrefix  []int32
	inFlight    []*Request
	position    int // of the first call of the request that began last
	provisional []provisionalAnswer
	counts      Counts
	redacted    map[string]int64
	lastAnswer  time.Time // when a call without any_count was last answered
	err         error     // from reading the recording
}

// A callState is what has happened to a recorded call in this replay.
type callState struct {
	use use
	// inconclusive is true if a request to which the call is attributed got no verdict.
	inconclusive bool
}

type use uint8

const (
	unused use = iota
	answeredProvisionally
	used
)

// NewBook returns a book in which no call has been made. It passes problems to report, one at a time, and report must
// not call the book. With opts.Propose it also answers a changed call from the nearest recorded one, so that the
// service carries on and one replay finds all the values that vary. The call is still reported.
func NewBook(index *Index, values *fresh.Table, opts compare.Options, report func(Problem)) *Book {
	return &Book{
		index:      index,
		fresh:      values,
		compare:    opts,
		report:     report,
		states:     make([]callState, len(index.calls)),
		usedPrefix: make([]int32, len(index.calls)),
		redacted:   map[string]int64{},
	}
}

// A liveCall is a call that the service has made.
type liveCall struct {
	proto.Replayable
	identity identity // in terms of the recorded ids
	route    routeHash
	during   int        // the seq of the only request that was in flight, or 0
	writes   []*Request // the writes that were in flight
}

// A choice is the recorded call whose answer is given, with the ids that were guessed in order to choose it.
type choice struct {
	at    int
	guess fresh.Guess
}

// Answer implements [proto.Answerer].
func (b *Book) Answer(exchange proto.Replayable) proto.Reply {
	call := &liveCall{Replayable: exchange, route: b.index.routeOf(exchange)}
	// The writes are listed before the ids are translated. So a write that ends from now on either is in the list or
	// has had its ids bound.
	call.during, call.writes = b.requestsInFlight()
	scope := b.index.scopeOf(exchange)
	call.identity = b.index.identifyIn(scope, b.fresh.RecordedRequest(exchange, scope))
	scope.CountHits()

	chosen, problem := b.choose(call)
	if problem != nil {
		return proto.Reply{Refusal: problem.refusal()}
	}
	recorded, err := readCall(b.index.rec, b.index.calls[chosen.at].offset)
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.err = err
		return proto.Reply{Refusal: "the recording could not be read"}
	}
	reply := recorded.reply()
	if b.index.sendsWrites && recorded.HasResponse() {
		reply.Recorded = b.fresh.LiveAnswer(reply.Recorded, chosen.guess, b.index.scopeOf(recorded))
	}
	return reply
}

// choose picks the recorded call that answers a live one, or else reports and returns the problem.
func (b *Book) choose(call *liveCall) (choice, *Problem) {
	equal := b.index.withKey(call.identity.key())
	b.mu.Lock()
	defer b.mu.Unlock()
	next, found := b.nextUnused(equal)
	if found && b.index.calls[next].ambiguous {
		next = b.disambiguate(next)
	}
	// If ids are counters, a new id can equal one in a later recorded call. So a guess takes precedence over an equal
	// call that belongs to no request in flight.
	if !found || !b.belongsToRequestInFlight(next) {
		if guessed, ok := b.guess(call); ok {
			b.answerProvisionally(guessed.at, call)
			return guessed, nil
		}
	}
	switch {
	case found && b.hasAnnouncedID(call):
		// The call has the recorded id, which is wrong if the write goes on to announce another.
		next = b.skipProvisional(equal, next)
		b.answerProvisionally(next, call)
		return choice{at: next}, nil
	case found:
		b.match(next, call)
		return choice{at: next}, nil
	case len(equal) > 0 && b.index.calls[equal[0]].anyCount:
		b.counts.Answered++
		return choice{at: int(equal[len(equal)-1])}, nil
	case len(equal) == 0 && b.compare.Propose:
		if similar, ok := b.similar(call); ok {
			b.answerProvisionally(similar.at, call)
			return similar, nil
		}
	}
	return choice{}, b.miss(call, equal, b.position)
}

// The methods from here on are called with b.mu held, unless they are exported.

// nextUnused returns the first of some equal calls that is not used.
func (b *Book) nextUnused(equal []int32) (at int, found bool) {
	if len(equal) == 0 {
		return 0, false
	}
	n := &b.usedPrefix[equal[0]]
	for int(*n) < len(equal) && b.states[equal[*n]].use == used {
		*n++
	}
	if int(*n) == len(equal) {
		return 0, false
	}
	at = int(equal[*n])
	// A second charge must not pass as the one that a skipped request made.
	if b.index.calls[at].skippedOnly() && !b.index.calls[equal[0]].skippedOnly() {
		return 0, false
	}
	return at, true
}

// match uses up a recorded call for a live call that is equal to it.
func (b *Book) match(at int, call *liveCall) {
	b.states[at].use = used
	if !b.index.calls[at].anyCount {
		b.lastAnswer = time.Now()
	}
	recorded := b.read(at)
	if recorded == nil {
		return
	}
	if reason := whyUnchecked(&b.index.calls[at], recorded, call); reason != "" {
		b.counts.Unchecked++
		b.report(Problem{Inconclusive: true, Reason: reason, Call: recorded.name(), During: call.during})
		return
	}
	b.counts.Answered++
	for _, path := range recorded.Summary().Redacted {
		// Headers are left out, since they are not compared whether or not they are redacted.
		if !strings.HasPrefix(path, "header") && (b.redacted[path] > 0 || len(b.redacted) < maxRoutes) {
			b.redacted[strings.Clone(path)]++
		}
	}
}

// whyUnchecked returns the reason why a match proves nothing, or "".
func whyUnchecked(c *recordedCall, recorded *storedCall, call *liveCall) string {
	stored := recorded.StoredAnswer()
	switch {
	case call.identity.sizeOnly:
		return "its body could not be kept, so only its size was compared"
	case c.endUnknown:
		return fmt.Sprintf("the recorded call is %s, so it could not be answered as it was", recorded.state)
	case stored.Omitted != "":
		return fmt.Sprintf("the recording does not hold the answer's body (%s)", stored.Omitted)
	case c.skippedOnly() && c.writes && !stored.GrantsCredential:
		// Fetching a token is the exception, since whichever request first needs one does that.
		return "in the recording only a skipped operation made this call"
	}
	return ""
}

// miss reports a live call that has no answer. equal is the recorded calls with its key, none of which is available.
// The search for the nearest call starts at the position near.
func (b *Book) miss(call *liveCall, equal []int32, near int) *Problem {
	p := &Problem{Call: Name{Target: call.Target()}, During: call.during, Reason: "the call matches none in the recording"}
	if b.index.settings.AnyCount(p.Call.Target) {
		b.counts.Excused++
		return p
	}
	if len(equal) > 0 {
		p.Reason = "the call is made more often than in the recording"
		if recorded := b.read(int(equal[0])); recorded != nil {
			p.Nearest = new(recorded.name())
		}
	} else if at, recorded := b.nearest(call, near); recorded != nil {
		p.Nearest = new(recorded.name())
		p.Result = compare.Calls(b.index.identify(recorded).value, call.identity.value, b.compare)
		if b.index.calls[at].route != call.route {
			p.Proposals = nil
		}
	}
	b.counts.Extra++
	b.report(*p)
	return p
}

// read returns the call at a position. After an error it returns nil, and Close returns the error.
func (b *Book) read(at int) *storedCall {
	recorded, err := readCall(b.index.rec, b.index.calls[at].offset)
	if err != nil {
		b.err = err
	}
	return recorded
}

// UnexpectedConnection implements [proto.Answerer]. The connection counts as an extra call.
func (b *Book) UnexpectedConnection(address, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.index.settings.AnyCount(route.Target{Origin: address, Path: "/"}) {
		b.counts.Excused++
		return
	}
	b.counts.Extra++
	b.report(Problem{Call: Name{Target: route.Target{Origin: address}}, Reason: reason})
}
