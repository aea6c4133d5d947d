// Package answer stands in for a service's dependencies, with the answers in a recording. It has no
// code that makes a connection, so no call can be passed on.
//
// A [Book] answers a replayed service and keeps account of the calls that it makes and fails to make.
// A [Mock] answers without keeping account. A [Server] puts either on a listener.
package answer

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A Problem is a call that was made and should not have been, or the reverse.
type Problem struct {
	// Doubt is set if the call could not be judged, as opposed to being wrong.
	Doubt  bool
	Reason string
	// Call is the live call, or the recorded one if none was made. Only the latter has a Seq.
	Call Name
	// During is the seq of the inbound operation that alone was in flight, or 0.
	During int
	// Nearest is the recorded call that is most like a live one, and Verdict how the two differ.
	Nearest *Name
	compare.Verdict
}

// A Name identifies a call without its query or body.
type Name struct {
	Seq                  int
	Method, Origin, Path string
}

func nameOf(seq int, req *httpmsg.Request) Name {
	return Name{seq, req.Method, httpmsg.NormalOrigin(req.Origin()), req.Path()}
}

func (n Name) String() string { return n.Method + " " + n.Origin + n.Path }

// Tally counts what became of the calls.
type Tally struct {
	Recorded int `json:"recorded"`
	Answered int `json:"answered"`
	// Extra calls matched no recorded one, and missing ones were recorded and not made.
	Extra   int `json:"extra"`
	Missing int `json:"missing"`
	// Excused calls were not made, and a skipped operation or a rule explains that.
	Excused int `json:"excused"`
	// Unchecked calls could not be judged.
	Unchecked int `json:"unchecked"`
}

// A Book holds a recording's outbound calls for one replay. Each answer is given once, in order among
// the calls that mean the same. Once sealed it is safe for concurrent use.
type Book struct {
	rec     *recording.Recording
	compare *compare.Comparer
	index

	mu       sync.Mutex
	own      compare.Origins
	report   func(Problem)
	flights  []*Flight
	now      int // the position in calls that the replay has reached
	guesses  []guess
	tally    Tally
	redacted map[string]int64
	answered time.Time // when a call that counts was last answered
	err      error
}

// NewBook returns an empty book with room for a number of calls: see [Book.Add].
func NewBook(rec *recording.Recording, c *compare.Comparer, calls int) *Book {
	return &Book{rec: rec, compare: c, redacted: map[string]int64{}, index: index{
		calls: make([]call, 0, calls), seed: maphash.MakeSeed(), samples: map[uint32]int32{}, skippedRoutes: map[uint32]bool{},
	}}
}

// Open has problems passed to report, one at a time, which must not call the book.
func (b *Book) Open(report func(Problem)) { b.report = report }

// Rename sets the origins of the service, once the copy's own is known.
func (b *Book) Rename(own compare.Origins) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.own = own
}

// A Flight is an inbound operation that is being replayed.
type Flight struct {
	seq        int
	first, end int // the calls that were recorded during it
	// announced, which only a write has, gives the ids in its recorded response.
	announced func() map[string]bool
	// quoted gives the values in its recorded response that may have come from a dependency.
	quoted func() map[string]bool
	landed bool
}

// Begin notes that op is about to be sent.
func (b *Book) Begin(op *recording.Operation, write bool) *Flight {
	f := &Flight{seq: op.Seq, quoted: sync.OnceValue(func() map[string]bool { return b.compare.Quoted(&http1.Of(op).Request, *http1.Of(op).Response) })}
	f.first, f.end = b.within(op)
	if write {
		f.announced = sync.OnceValue(func() map[string]bool { return b.compare.Announced(&http1.Of(op).Request, http1.Of(op).Response) })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flights, b.now = append(b.flights, f), f.first
	return f
}

// End notes that f's response has been compared, so that the ids it gave are known. doubted says that
// it was inconclusive, which the calls that it did not make then are too.
func (b *Book) End(f *Flight, doubted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f.landed, b.flights = true, slices.DeleteFunc(b.flights, func(other *Flight) bool { return other == f })
	for i := f.first; doubted && i < f.end; i++ {
		b.calls[i].facts |= duringDoubt
	}
	b.guesses = slices.DeleteFunc(b.guesses, func(g guess) bool {
		ripe := !slices.ContainsFunc(g.writes, func(f *Flight) bool { return !f.landed })
		if ripe {
			b.judge(g)
		}
		return ripe
	})
}

// A live is a call that the service has made.
type live struct {
	req     httpmsg.Request // redacted
	meaning compare.Meaning
	during  int
}

// Answer implements [Answerer].
func (b *Book) Answer(req httpmsg.Request) Reply {
	b.compare.Redact(&req)
	b.mu.Lock()
	call, own := live{req: req}, b.own
	if len(b.flights) == 1 {
		call.during = b.flights[0].seq
	}
	// Taken first: a write that lands from now on is either among these or has had its ids bound.
	writes := slices.DeleteFunc(slices.Clone(b.flights), func(f *Flight) bool { return f.announced == nil })
	b.mu.Unlock()
	call.meaning = b.compare.LiveCall(req, own, true)

	at, pairs, refusal := b.choose(call, writes)
	if at < 0 {
		return refusal
	}
	op, err := b.rec.At(b.calls[at].offset)
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.err = err
		return refuse("the recording could not be read")
	}
	if http1.Of(op).Response != nil {
		b.compare.Answer(&http1.Of(op).Request, http1.Of(op).Response, pairs)
	}
	return replyFrom(op)
}

// choose returns the position of the recorded call whose answer to give, or -1 and what to say instead.
func (b *Book) choose(call live, writes []*Flight) (int, compare.Guess, Reply) {
	key := call.meaning.Key()
	b.mu.Lock()
	defer b.mu.Unlock()
	all, next := b.alike(key)
	if next >= 0 && b.calls[next].is(contested) {
		for _, f := range b.flights {
			if at, ok := b.quotedBy(f, next); ok {
				next = at
				break
			}
		}
	}
	// With counters for ids, a new id can spell one that a later recorded call has.
	timely := slices.ContainsFunc(b.flights, func(f *Flight) bool { return f.first <= next && next < f.end })
	if !timely {
		if at, pairs := b.guess(call, writes); at >= 0 {
			return at, pairs, Reply{}
		}
	}
	if next < 0 && len(all) > 0 && b.calls[all[0]].is(anyCount) {
		b.tally.Answered++
		return int(all[len(all)-1]), compare.Guess{}, Reply{}
	}
	if next >= 0 {
		// It has the recorded id, which is wrong if the write goes on to announce another.
		if b.mentionsAnnounced(call, writes) {
			// A retry within the write gets the next answer, though this one is not yet used up.
			rest := all[slices.Index(all, int32(next)):]
			if i := slices.IndexFunc(rest, func(at int32) bool { return !b.calls[at].is(used | lent) }); i >= 0 {
				next = int(rest[i])
			}
			b.lend(next, call, writes)
		} else {
			b.use(next, call)
		}
		return next, compare.Guess{}, Reply{}
	}
	if b.compare.Learning() && len(all) == 0 {
		if at, pairs := b.bluff(call, writes); at >= 0 {
			return at, pairs, Reply{}
		}
	}
	return -1, compare.Guess{}, refuse(b.miss(call, all).describe())
}

// use spends the recorded call at a position on a live one that means the same.
func (b *Book) use(at int, call live) {
	c := &b.calls[at]
	c.facts |= used
	if !c.is(anyCount) {
		b.answered = time.Now()
	}
	op := b.read(at)
	if op == nil {
		return
	}
	var reason string
	switch {
	case !call.meaning.Exact:
		reason = "its body could not be kept, so only its size was compared"
	case c.is(cutShort):
		reason = fmt.Sprintf("the recorded call is %s, so it could not be answered as it was", op.State)
	case http1.Of(op).Response != nil && http1.Of(op).Response.Body.Omitted != "":
		reason = fmt.Sprintf("the recording does not hold the answer's body (%s)", http1.Of(op).Response.Body.Omitted)
	case c.foreign() && c.is(changes) && !fetchesToken(op):
		reason = "in the recording only a skipped operation made this call"
	default:
		b.tally.Answered++
		for _, path := range http1.Of(op).Request.Redacted {
			if !strings.HasPrefix(path, "header") && (b.redacted[path] > 0 || len(b.redacted) < maxRoutes) {
				b.redacted[strings.Clone(path)]++
			}
		}
		return
	}
	b.tally.Unchecked++
	b.report(Problem{Doubt: true, Reason: reason, Call: nameOf(op.Seq, &http1.Of(op).Request), During: call.during})
}

// fetchesToken reports whether a call got a credential, which whoever first needs it will do.
func fetchesToken(op *recording.Operation) bool {
	return http1.Of(op).Response != nil && slices.ContainsFunc(http1.Of(op).Response.Redacted, func(path string) bool {
		return path == "body.access_token" || path == "body.token"
	})
}

// read is called with b.mu held. After an error, which Close returns, it gives nil.
func (b *Book) read(at int) *recording.Operation {
	op, err := b.rec.At(b.calls[at].offset)
	if err != nil {
		b.err = err
	}
	return op
}

// miss reports a live call that has no answer. spent is the recorded calls that mean the same.
func (b *Book) miss(call live, spent []int32) Problem {
	p := Problem{Call: nameOf(0, &call.req), During: call.during, Reason: "the call matches none in the recording"}
	if b.compare.Rules().AnyCount(p.Call.Method, p.Call.Origin, p.Call.Path) {
		b.tally.Excused++
		return p
	}
	if len(spent) > 0 {
		p.Reason = "the call is made more often than in the recording"
		if op := b.read(int(spent[0])); op != nil {
			p.Nearest = new(nameOf(op.Seq, &http1.Of(op).Request))
		}
	} else if _, op := b.nearest(call); op != nil {
		p.Nearest, p.Verdict = new(nameOf(op.Seq, &http1.Of(op).Request)), b.compare.Calls(b.compare.RecordedCall(&http1.Of(op).Request, b.own), call.meaning)
		if b.routeOf(&http1.Of(op).Request) != b.routeOf(&call.req) {
			p.Proposals = nil
		}
	}
	b.tally.Extra++
	b.report(p)
	return p
}

// Stray implements [Answerer].
func (b *Book) Stray(address, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := Problem{Call: Name{Origin: address}, Reason: reason}
	if b.compare.Rules().AnyCount("", address, "/") {
		b.tally.Excused++
		return
	}
	b.tally.Extra++
	b.report(p)
}
