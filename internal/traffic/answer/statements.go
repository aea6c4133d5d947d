package answer

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/recent"
)

// A statementBook is the part of a [Book] that answers databases. The embedded book has the states of the statements,
// and its mutex guards everything here.
type statementBook struct {
	*Book
	index          *statementIndex
	byKey, byRoute queue
	// usedBy has, by position, the seq of the request that made a statement, or 0.
	usedBy []int32
	asked  map[key]int // how often each Lookup with several answers has been
	routes map[routeHash]*routeState
	// debts are the statements that were given an answer which was not theirs to use up.
	debts    []debt
	affinity affinity
	written  *written
	progress progress
	lastNews news
	// idleWorker is true if the latest blocking read has timed out.
	idleWorker bool
	// begun has, by recorded transaction, whether a statement of it that counts has been used up. abandoned has those
	// that a refusal cut short.
	begun     []bool
	abandoned map[int32]bool
	// tallies has the requests that made an extra statement, and doubtful those whose statements prove nothing. Both are
	// by seq.
	tallies  map[int32]*tally
	doubtful map[int32]bool
	// refusals counts the statements that have gone without an answer. derailed is true if background work made one.
	refusals                   int
	derailed, reportedDerailed bool
	// guessers has the seqs of the requests that had one of several answers with nothing to show which. madeBy has the
	// pairs of a statement's route and the route of a request that has made it as its own.
	guessers map[int32]bool
	madeBy   map[[2]routeHash]bool
	// sentByRoute counts the requests that have ended, for the first routes.
	sentByRoute map[routeHash]sentRequests
	// readers counts, in a calibration, the requests that made a read.
	readers map[routeRead]int
	// learning is true at the end of a calibration that ran to its end.
	learning   bool
	nearRoutes recent.Map[routeHash, []routeHash]
	// reportedSetups has the pairs of a recorded and a live setup that have been reported.
	reportedSetups map[[2]uint32]bool
	// misordered has the pairs of routes whose order has been reported.
	misordered map[[2]routeHash]bool
}

// A routeState is what has happened to a route's statements in this replay.
type routeState struct {
	polled bool
	// nextNews is the index in the route's polls before which no news is left.
	nextNews int
	// madeIdle counts those that the service made when it had had no request for a while.
	madeIdle int
	// vainWaits counts those that did not come when they were waited for.
	vainWaits int
	// strayed is true if one was made outside any request, or by one that had not made it.
	strayed bool
	// varied is true if it is a read that was made more or less often, or with other values.
	varied bool
	// excusable is true if a calibration has given it a habit that excuses its absence.
	excusable bool
}

func newStatementBook(index *statementIndex, opts BookOptions) *statementBook {
	inner := newEmptyBook(index.Index, opts)
	b := &statementBook{
		Book:           inner,
		index:          index,
		byKey:          newQueue(index.byKey, inner.states),
		byRoute:        newQueue(index.byRoute, inner.states),
		usedBy:         make([]int32, len(index.calls)),
		routes:         map[routeHash]*routeState{},
		lastNews:       news{position: -1},
		written:        newWritten(),
		begun:          make([]bool, len(index.ends)),
		abandoned:      map[int32]bool{},
		tallies:        map[int32]*tally{},
		sentByRoute:    map[routeHash]sentRequests{},
		readers:        map[routeRead]int{},
		misordered:     map[[2]routeHash]bool{},
		guessers:       map[int32]bool{},
		madeBy:         map[[2]routeHash]bool{},
		doubtful:       map[int32]bool{},
		nearRoutes:     recent.Map[routeHash, []routeHash]{Limit: maxRoutes},
		progress:       newProgress(index),
		reportedSetups: map[[2]uint32]bool{},
	}
	inner.rewrite = b.written.substitute
	return b
}

func (b *statementBook) route(hash routeHash) *routeState {
	state := b.routes[hash]
	if state == nil {
		state = new(routeState)
		if b.index.routes[hash] != nil {
			b.routes[hash] = state
		}
	}
	return state
}

// NewSession returns the [proto.Session] for a new connection to a database.
func (b *Book) NewSession() proto.Session {
	return &session{book: b.statements, last: -1, news: news{position: -1}}
}

// A session is one of the copy's connections. Its fields are guarded by book.mu.
type session struct {
	book *statementBook
	// worked is true once it has made a statement other than a setting. Until then opened gets each, and setup the
	// sum of their alikes.
	worked bool
	opened []heldSetting
	setup  uint32
	// held has the latest settings that it has made at any time.
	held []heldSetting
	// made has the positions of the latest statements that it has used up for the request with the seq madeFor.
	made    []int
	madeFor int
	// last is the position of the recorded statement that answered it last, or -1.
	last        int
	transaction transaction
	// news is the latest that it was given by a blocking read, with the position -1 if there is none.
	news news
	// subscriptions has, for each recorded connection whose part it plays, the index of the next push there.
	subscriptions map[int32]int
}

// news is a poll's answer or a message that has been delivered.
type news struct {
	position int
	at       time.Time // by the service's clock
}

// A transaction is the one that is open on a session.
type transaction struct {
	number int
	// recorded has the transactions from which its answers came, the latest last.
	recorded []int32
	request  *Request // that made it, if that is known
	// counted is true if it used up a recorded statement or owes one, and refused if one had no answer.
	counted, refused bool
	// inBackground is true if it began with a poll or other background work, and so is no request's.
	inBackground bool
	// guessed is true if it has had one of several answers with nothing to show which.
	guessed bool
	// owes is true if it has been lent an answer.
	owes bool
}

// A liveStatement is a statement that the service has made.
type liveStatement struct {
	*liveCall
	statement proto.Statement
	session   *session
	draft     *fresh.Draft
	purpose   proto.Purpose
	writes    bool
	// progresses is true unless it only polled in vain, or asked what a connection may ask at any time.
	progresses bool
	// sameKey and sameRoute are the parts of the book's queues that may have it.
	sameKey, sameRoute span
}

func (s *session) newLiveStatement(call proto.Statement) *liveStatement {
	b := s.book
	live := &liveStatement{
		statement: call,
		session:   s,
		draft:     b.opts.Compare.Values.NewDraft(),
		purpose:   call.Purpose(),
		writes:    call.MayWrite(),
	}
	live.liveCall = b.newLiveCall(call, live.draft)
	live.sameKey = b.index.keyRange(live.key)
	live.sameRoute = b.index.routeRange(live.route)
	return live
}

// Answer implements [proto.Session].
func (s *session) Answer(ctx context.Context, call proto.Statement) proto.Reply {
	b := s.book
	live := s.newLiveStatement(call)
	b.mu.Lock()
	if number := call.Transaction(); number != s.transaction.number || number == 0 {
		s.transaction = transaction{number: number}
	}
	chosen, problem := b.chooseFor(ctx, live)
	if problem == nil {
		b.noteRead(live)
	}
	s.worked = s.worked || live.purpose != proto.Setting && live.purpose != proto.Lookup
	if live.progresses {
		b.progress.note()
	} else {
		b.progress.wake()
	}
	b.mu.Unlock()
	live.scope.CountHits()
	return b.replyTo(live, chosen, problem)
}

// chooseFor returns the answer to a statement, or its problem, or neither if it is to get the usual answer.
func (b *statementBook) chooseFor(ctx context.Context, live *liveStatement) (choice, *Problem) {
	switch live.purpose {
	case proto.Lookup:
		return b.lookUp(live)
	case proto.Commit, proto.Rollback:
		live.progresses = live.session.transaction.counted
		return b.endTransaction(live), nil
	case proto.Wait:
		return b.wait(ctx, live)
	}
	if chosen, ok := b.poll(live); ok {
		live.session.transaction.inBackground = live.session.transaction.request == nil
		return chosen, nil
	}
	live.progresses = true
	if len(b.inFlight) == 0 && b.progress.ended > 0 && live.purpose == proto.Work {
		state := b.route(live.route)
		state.strayed = true
		if b.progress.idle() {
			state.madeIdle++
		}
	}
	if chosen, ok := b.continueJob(live); ok {
		return chosen, nil
	}
	if chosen, ok := b.chooseWork(live); ok {
		return chosen, nil
	}
	return choice{}, b.refuse(live)
}

func (b *statementBook) replyTo(live *liveStatement, chosen choice, problem *Problem) proto.Reply {
	switch {
	case problem != nil:
		return proto.Reply{Refusal: problem.refusal()}
	case chosen.call == nil:
		return proto.Reply{Usual: true}
	}
	if live.writes && chosen.differs {
		made, moved := live.inOrderOf(chosen.call)
		if !moved {
			made = live.statement
		}
		b.written.learn(b.index.limits, chosen.call, made)
	}
	reply := b.reply(chosen, live.liveCall, live.draft)
	reply.Took = chosen.call.took
	return reply
}

// lookUp answers a question about the server, and uses nothing up.
func (b *statementBook) lookUp(live *liveStatement) (choice, *Problem) {
	changed := b.changedLookup(live.key)
	if recorded := cmp.Or(b.ownLookup(live), changed); recorded != nil {
		return choice{call: recorded}, nil
	}
	offsets := b.index.route(live.route).lookups
	if offset, ok := b.index.lookup(live.key); ok {
		offsets = append([]int64{offset}, offsets...)
	}
	for _, offset := range offsets {
		recorded := b.readAt(offset)
		if recorded == nil {
			continue
		}
		b.compareIn(b.backgroundWindow(recorded.start.UnixMicro(), live), recorded, live.liveCall, learnNothing)
		if b.matcher.Differences() == 0 {
			return choice{call: recorded, echoes: b.matcher.Echoes()}, nil
		}
	}
	return choice{}, b.refuse(live)
}

// Describe implements [proto.Session].
func (s *session) Describe(call proto.Statement) proto.Reply {
	b := s.book
	live := s.newLiveStatement(call)
	b.mu.Lock()
	recorded := b.description(live)
	b.mu.Unlock()
	if recorded == nil {
		return proto.Reply{Refusal: Problem{Call: live.name(), Reason: "the recording has no such statement"}.refusal()}
	}
	return b.replyTo(live, choice{call: recorded}, nil)
}

// description returns a recorded call of the live one's route, or nil. It prefers one that did not fail.
func (b *statementBook) description(live *liveStatement) (found *storedCall) {
	if recorded := b.changedLookup(live.key); recorded != nil {
		return recorded
	}
	var offsets []int64
	if offset, ok := b.index.lookup(live.key); ok {
		offsets = append(offsets, offset)
	}
	offsets = append(offsets, b.index.route(live.route).lookups...)
	for _, at := range b.byRoute.around(live.sameRoute, b.position, maxRead) {
		offsets = append(offsets, b.index.calls[at].offset)
	}
	for _, offset := range offsets {
		recorded := b.readAt(offset)
		switch {
		case recorded == nil || !recorded.HasResponse() || recorded.Route() != live.statement.Route():
		case !recorded.statement().Failed():
			return recorded
		case found == nil:
			found = recorded
		}
	}
	return found
}

// Close implements [proto.Session]. A transaction that was left open shows as a commit that is no longer made.
func (*session) Close() {}

// use gives a live statement the answer that the matcher has just found equal to it, and uses up the one at a position.
func (b *statementBook) use(at int, recorded *storedCall, live *liveStatement, by *Request) choice {
	chosen := b.match(at, recorded, live.liveCall)
	live.progresses = true
	if by != nil {
		b.usedBy[at] = int32(by.op.Seq)
		by.tally.made++
		if len(b.madeBy) < maxStatementRoutes {
			b.madeBy[[2]routeHash{b.index.calls[at].route, by.tally.route}] = true
		}
	}
	// A transaction that only reads the news is not counted, as one that finds none is not.
	if c := &b.index.calls[at]; c.poll == notPoll || c.writes && c.poll == eventPoll {
		live.session.transaction.counted = true
		b.begun[c.transaction] = true
	}
	return chosen
}

// borrow gives a live statement the answer that the matcher has just found equal to it, and uses nothing up.
func (b *statementBook) borrow(recorded *storedCall, live *liveStatement) choice {
	chosen := b.choiceOf(recorded)
	found := b.matcher.Result()
	if found.Unchecked != "" {
		b.counts.Unchecked++
		b.opts.Report(Problem{Inconclusive: true, Reason: found.Unchecked, Call: live.name()})
	} else if b.opts.Matched != nil {
		b.opts.Matched(recorded.Target(), found)
	}
	return chosen
}

// follow notes that a session has been given the answer at a position.
func (b *statementBook) follow(live *liveStatement, at int) {
	s := live.session
	c := &b.index.calls[at]
	s.last = at
	t := &s.transaction
	if c.transaction != 0 && len(t.recorded) < maxRead && (len(t.recorded) == 0 || t.latest() != c.transaction) {
		t.recorded = append(t.recorded, c.transaction)
	}
	if live.purpose == proto.Setting {
		s.hold(c, b.maker(live))
	}
	if live.purpose == proto.Subscribe || live.purpose == proto.Work && b.index.numbered[c.connection].tracksReads() {
		b.subscribe(s, at)
	}
}

// latest returns the recorded transaction from which the last answer came, or 0.
func (t *transaction) latest() int32 {
	if len(t.recorded) == 0 {
		return 0
	}
	return t.recorded[len(t.recorded)-1]
}

// maker returns the request that is making a statement, or nil if that is not known.
func (b *statementBook) maker(live *liveStatement) *Request {
	if r := live.session.transaction.request; r != nil && !r.ended {
		return r
	}
	if len(b.inFlight) == 1 && !live.session.transaction.inBackground {
		return b.inFlight[0]
	}
	return nil
}

func (c *storedCall) statement() proto.Statement { return c.Replayable.(proto.Statement) }

func cloneText(s proto.Statement) string { return strings.Clone(s.Text()) }

func microseconds(n int64) time.Duration { return time.Duration(n) * time.Microsecond }
