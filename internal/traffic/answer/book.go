package answer

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// BookOptions say how a [Book] matches calls, and whom it tells.
type BookOptions struct {
	Compare compare.Options
	Secrets *credential.Source
	// Redactor must remove what the recording's redactor did.
	Redactor *redact.Redactor
	// Baseline, if set, returns the entries for a recorded call.
	Baseline func(route.Target) baseline.Entries
	// Learning, if set, says what a calibration may learn from a call that is made now.
	Learning func() compare.Learning
	// LearnHabit, if set, is told by a calibration of each statement that the service does not make as it did.
	LearnHabit func(statement string, habit baseline.Habit)
	// LearnMaker, if set, is told of the routes that make a statement. See [baseline.Maker].
	// Makes, if set, reports whether a calibration saw that.
	LearnMaker func(statement, route string)
	Makes      func(statement, route string) bool
	// Noun, if set, returns the word for a statement to the server at an origin, such as "query".
	Noun func(origin string) string
	// Now, if set, reads the service's clock, and Ago says what that read a short while ago.
	Now func() time.Time
	Ago func(time.Duration) time.Time

	// Report is told of each problem, and Matched, if set, of each call that matched. They are called one at a time,
	// and must not call the book.
	Report  func(Problem)
	Matched func(recorded route.Target, found compare.Result)
	// ExcusedByHabit, if set, is told in the same way of each statement that only a baseline allows to be extra or missing.
	ExcusedByHabit func(statement string, habit baseline.Habit)
}

// A Book is the state of one replay's calls. It gives each recorded answer once, in recorded order among equal calls.
// It implements [proto.Answerer], and is safe for concurrent use.
//
// Tell it of each inbound request with [Request.Begin], and call [Book.Close] at the end.
type Book struct {
	index *Index
	opts  BookOptions
	// statements answers the calls to databases. It is nil in its own embedded book.
	statements *statementBook
	// rewrite, if set, may give the live value for a whole value of an answer.
	rewrite func(text string) (_ string, ok bool)

	mu       sync.Mutex
	matcher  *compare.Matcher
	compared *storedCall // what the matcher compared last
	states   []callState // by position
	// usedPrefix has, at the position of the first call of a key, how many of that key's calls are known to be used.
	usedPrefix []int32
	inFlight   []*Request
	position   int // of the first call of the request that began last
	counts     Counts
	redacted   map[string]int64
	lastAnswer time.Time // when a call without any_count was last answered
	err        error     // from reading the recording
}

// A callState is what has happened to a recorded call in this replay.
type callState struct {
	used bool
	// inconclusive is true if a request to which the call is attributed got no verdict.
	inconclusive bool
	// contested is true if it was one of several answers among which nothing showed a request's own.
	contested bool

	// The rest is for statements.
	// replaced is true if a changed statement has been reported in its place, and owed if its answer has been lent.
	replaced, owed bool
	// afterNews is true if it was recorded soon after a poll or a message that has been delivered.
	afterNews bool
	// required is true if no habit excuses its absence. See required.go.
	required bool
}

// NewBook returns a book in which no call has been made.
func NewBook(index *Index, opts BookOptions) *Book {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Ago == nil {
		opts.Ago = func(d time.Duration) time.Time { return opts.Now().Add(-d) }
	}
	b := newEmptyBook(index, opts)
	b.usedPrefix = make([]int32, len(index.calls))
	b.statements = newStatementBook(index.statements, opts)
	return b
}

func newEmptyBook(index *Index, opts BookOptions) *Book {
	return &Book{
		index:    index,
		opts:     opts,
		matcher:  compare.NewMatcher(opts.Compare),
		states:   make([]callState, len(index.calls)),
		redacted: map[string]int64{},
	}
}

// A liveCall is a call that the service has made.
type liveCall struct {
	target route.Target // without its secrets
	// value is what is compared. It has the call's secrets, so nothing but the matcher may see it.
	value    value.Value
	sizeOnly bool
	raw      func(value.Path) (string, bool) // set for a statement; it has the secrets too
	// identity is the text of what it asks for, in terms of the recorded values, and key is the hash of that.
	identity string
	key      key
	// equal has the recorded calls that have its key. It is not set for a statement.
	equal []int32
	text  string // that of a statement
	route routeHash
	scope compare.Scope
	at    time.Time // by the service's clock
	// reorderable is the call, if it is that. translated is the call redacted and with recorded values for fresh ones.
	reorderable proto.Reorderable
	translated  proto.Replayable
}

// Answer implements [proto.Answerer].
func (b *Book) Answer(exchange proto.Replayable) proto.Reply {
	draft := b.opts.Compare.Values.NewDraft()
	call := b.newLiveCall(exchange, draft)
	call.equal = b.index.withKey(call.key)
	b.mu.Lock()
	chosen, problem := b.choose(call)
	b.mu.Unlock()
	call.scope.CountHits()
	if problem != nil {
		return proto.Reply{Refusal: problem.refusal()}
	}
	return b.reply(chosen, call, draft)
}

func (b *Book) newLiveCall(exchange proto.Replayable, draft *fresh.Draft) *liveCall {
	call := &liveCall{at: b.opts.Now()}
	clean := exchange.Clone()
	clean.Redact(b.opts.Redactor)
	call.target = clean.Target()
	call.route = b.index.routeOf(clean)
	if statement, ok := clean.(proto.Statement); ok {
		call.text = statement.Text()
		call.raw = proto.RawValues(exchange)
	}
	call.scope = b.index.settings.ForCall(call.target)
	call.value, call.sizeOnly = b.index.valueOf(call.scope, exchange)
	if b.opts.Compare.Values.HasBindings() {
		clean = clean.WalkRequest(proto.Visitor{Limits: b.index.limits, Visit: func(at proto.Site, text string) string {
			return draft.Recorded(&at, text, call.scope.Matches(compare.Carry, at.Path))
		}})
	}
	call.reorderable, _ = exchange.(proto.Reorderable)
	call.translated = clean
	call.identity = b.index.identify(clean).text()
	call.key = keyOf(call.identity)
	return call
}

func (c *liveCall) name() Name { return Name{Target: c.target, Text: c.text} }

func (b *Book) newFiller(recorded *storedCall, call *liveCall, draft *fresh.Draft) *credential.Filler {
	_, isStatement := recorded.Replayable.(proto.Statement)
	return &credential.Filler{
		Statement: isStatement,
		Source:    b.opts.Secrets,
		Draft:     draft,
		Policy:    credential.Policy{Restore: true, Sign: true, StandIn: true},
		Secrets:   recorded.secrets,
		Recorded:  recorded.start,
		Now:       call.at,
		Carried:   func(at *proto.Site) bool { return call.scope.Matches(compare.Carry, at.Path) },
	}
}

// reply returns a recorded answer with live values and secrets in it.
//
// The ids that the dependency itself made up are the same in every replay, so it notes them as unchanged.
func (b *Book) reply(chosen choice, call *liveCall, draft *fresh.Draft) proto.Reply {
	recorded := chosen.call
	filler := b.newFiller(recorded, call, draft)
	reply := recorded.reply()
	reply.Recorded = recorded.WalkResponse(proto.Visitor{
		Limits:   b.index.limits,
		Document: b.opts.Secrets.KeySet,
		Visit: func(at proto.Site, text string) string {
			for _, echo := range chosen.echoes {
				if echo.Recorded == text && (fresh.Distinctive(text) || echo.Name == fresh.NameAt(&at)) {
					return echo.Live
				}
			}
			if b.rewrite != nil {
				if live, ok := b.rewrite(text); ok {
					return live
				}
			}
			live := filler.Visit(at, text)
			if live == text && at.Section == proto.Content && fresh.HoldsID(&at) {
				draft.Unchanged(&at, text)
			}
			draft.NoteUUIDs(live)
			return live
		},
	})
	draft.Commit()
	b.hideSecrets(recorded)
	if filler.LacksKey {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.noteUnanswered()
		for _, r := range b.inFlight {
			r.shared.lacksKey.Store(true)
		}
		b.opts.Report(Problem{Inconclusive: true, Reason: needsKey, Call: recorded.name(), During: b.soleRequest()})
	}
	return reply
}

// hideSecrets lets the redactor learn the values that a call's labels have now: a token that the service has sent, or
// a key that it is given. It may print them, or put them in a later call.
func (b *Book) hideSecrets(recorded *storedCall) {
	for _, info := range recorded.secrets {
		if s, ok := b.opts.Compare.Values.Secret(info.Label); ok && info.Kind != secret.Named {
			b.opts.Redactor.Hide(s.Plain, true)
		}
	}
}

const needsKey = "a part of its answer is encrypted under another key than this user's, so a stand-in was given"

// The methods from here on are called with b.mu held, unless they are exported.

// match uses up a recorded call for a live call that the matcher has just found equal to it.
func (b *Book) match(at int, recorded *storedCall, call *liveCall) choice {
	chosen := b.choiceOf(recorded)
	found := b.matcher.Result()
	c := &b.index.calls[at]
	b.states[at].used = true
	if !c.anyCount && c.poll != idlePoll {
		b.lastAnswer = time.Now()
	}
	for _, r := range b.inFlight {
		r.guessed = r.guessed || b.states[at].contested && r.calls.contains(at)
	}
	if reason := whyUnchecked(c, recorded, call, found); reason != "" {
		b.counts.Unchecked++
		b.opts.Report(Problem{Inconclusive: true, Reason: reason, Call: recorded.name(), During: b.soleRequest()})
		return chosen
	}
	b.counts.Answered++
	for _, path := range found.Redacted {
		if b.redacted[path] > 0 || len(b.redacted) < maxRoutes {
			b.redacted[strings.Clone(path)]++
		}
	}
	if b.opts.Matched != nil {
		b.opts.Matched(recorded.Target(), found)
	}
	return chosen
}

// choiceOf commits the comparison of a recorded call that has just matched.
func (b *Book) choiceOf(recorded *storedCall) choice {
	changed, exact := b.matcher.Accepted()
	chosen := choice{call: recorded, echoes: b.matcher.Echoes(), differs: changed > 0 || !exact}
	b.matcher.Commit()
	return chosen
}

// whyUnchecked returns the reason why a match proves nothing, or "".
func whyUnchecked(c *recordedCall, recorded *storedCall, call *liveCall, found compare.Result) string {
	stored := recorded.StoredAnswer()
	switch {
	case len(found.Differences) > 0:
		return "it " + found.Differences[0].Change
	case found.Unchecked != "":
		return found.Unchecked
	case call.sizeOnly:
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

// miss reports a live call that has no answer.
func (b *Book) miss(call *liveCall) *Problem {
	p := &Problem{Call: Name{Target: call.target}, During: b.soleRequest()}
	p.Reason = "the call matches none in the recording"
	if b.index.settings.AnyCount(call.target) {
		b.counts.Excused++
		return p
	}
	if at, recorded := b.nearest(call); recorded != nil {
		p.Nearest = new(recorded.name())
		b.compareCall(at, recorded, call, compare.LearnNothing)
		p.Differences = b.matcher.Result().Differences
		if len(p.Differences) == 0 {
			p.Reason = "the call is made more often than in the recording"
		}
	}
	b.counts.Extra++
	b.noteUnanswered()
	b.opts.Report(*p)
	return p
}

// noteUnanswered tells the requests in flight that one of them has not had its answer.
func (b *Book) noteUnanswered() {
	for _, r := range b.inFlight {
		r.shared.unanswered.Store(true)
	}
}

// read returns the call at a position. After an error it returns nil, and Close returns the error.
func (b *Book) read(at int) *storedCall { return b.readAt(b.index.calls[at].offset) }

func (b *Book) readAt(offset int64) *storedCall {
	recorded, err := readCall(b.index.rec, offset)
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
	b.noteUnanswered()
	b.opts.Report(Problem{Call: Name{Target: route.Target{Origin: address}}, Reason: reason})
}
