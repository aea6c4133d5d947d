package answer

import (
	"context"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file answers polls, blocking reads and subscriptions. A poll gets each piece of news once it is due, and until
// then the answer that the recorded poller was getting at that point. Methods of the book are called with b.mu held.

// poll answers a statement if it is one of a poller's.
func (b *statementBook) poll(live *liveStatement) (_ choice, ok bool) {
	if len(b.index.route(live.route).polls) == 0 {
		return choice{}, false
	}
	if chosen, ok := b.giveNews(live, true); ok {
		return chosen, true
	}
	if state, ok := b.presentState(live); ok {
		b.route(live.route).polled = true
		chosen := choice{call: state.call, echoes: b.matcher.Echoes()}
		b.counts.Polled++
		b.follow(live, state.at)
		return chosen, true
	}
	// The recorded poller never asked this in vain, as when it asks for what follows the last thing that it saw.
	return b.giveNews(live, false)
}

// giveNews answers with the first news that matches.
func (b *statementBook) giveNews(live *liveStatement, onlyDue bool) (_ choice, ok bool) {
	polls := b.index.route(live.route).polls
	state := b.route(live.route)
	isLeft := func(at int32) bool { return b.index.calls[at].isNews() && !b.states[at].used }
	for state.nextNews < len(polls) && !isLeft(polls[state.nextNews]) {
		state.nextNews++
	}
	tried := map[uint32]bool{}
	for _, position := range polls[state.nextNews:min(len(polls), state.nextNews+maxScanned)] {
		at := int(position)
		c := &b.index.calls[at]
		if onlyDue && !b.isDue(at) || len(tried) >= maxRead {
			break
		}
		if !isLeft(position) || tried[c.alike] {
			continue
		}
		tried[c.alike] = true
		if recorded := b.matchingInBackground(at, live, learnNothing); recorded != nil {
			state.polled = true
			b.noteNews(at)
			return b.give(candidate{at: at, call: recorded}, at, live, nil), true
		}
	}
	return choice{}, false
}

// noteNews marks the statements that were recorded soon after some news, since they may be the work that it led to.
func (b *statementBook) noteNews(at int) {
	b.lastNews = news{position: at, at: b.opts.Now()}
	until := b.index.calls[at].start + time.Second.Microseconds()
	for i := at + 1; i < min(len(b.index.calls), at+neighbourhood) && b.index.calls[i].start <= until; i++ {
		b.states[i].afterNews = true
	}
}

// presentState finds the answer that a poller was getting at the replay's place in the recording, or else the next that
// told it nothing. It leaves the comparison in b.matcher.
func (b *statementBook) presentState(live *liveStatement) (_ candidate, ok bool) {
	polls := b.index.route(live.route).polls
	present, _ := slices.BinarySearchFunc(polls, false, func(at int32, _ bool) int {
		if b.isDue(int(at)) {
			return -1
		}
		return 1
	})
	order := slices.Clone(polls[max(0, present-maxScanned):present])
	slices.Reverse(order)
	order = append(order, polls[present:min(len(polls), present+maxScanned)]...)

	alike := b.index.alikeOf(live.identity)
	for _, sameValues := range []bool{true, false} {
		tried := map[uint32]bool{}
		for _, at := range order {
			c := &b.index.calls[at]
			isState := c.poll == idlePoll || c.poll == changedPoll && b.states[at].used
			if !isState || c.unanswered && c.purpose != proto.Wait || (c.alike == alike) != sameValues || tried[c.alike] {
				continue
			}
			if recorded := b.matchingInBackground(int(at), live, learnNothing); recorded != nil {
				return candidate{at: int(at), call: recorded}, true
			}
			tried[c.alike] = true
			if len(tried) >= maxRead {
				break
			}
		}
	}
	return candidate{}, false
}

// wait answers a blocking read with the next news, once that is due.
func (b *statementBook) wait(ctx context.Context, live *liveStatement) (choice, *Problem) {
	if !b.isRecordedWait(live) {
		if chosen, ok := b.learnFrom(b.inFlight, live); ok {
			return chosen, nil
		}
		return choice{}, b.refuse(live)
	}
	b.route(live.route).polled = true
	b.progress.wake()
	for ctx.Err() == nil {
		if chosen, ok := b.giveNews(live, true); ok {
			live.session.news = b.lastNews
			b.idleWorker = false
			return chosen, nil
		}
		b.sleep(ctx, stall)
	}
	b.counts.Polled++
	b.idleWorker = true
	return choice{}, nil
}

// continueJob answers a session that a blocking read has given a job with what came next on the recorded connection,
// whichever request is in flight.
func (b *statementBook) continueJob(live *liveStatement) (_ choice, ok bool) {
	s := live.session
	if s.news.position < 0 || s.last < s.news.position {
		return choice{}, false
	}
	at := b.index.after(s.last, len(b.index.calls))
	if at < 0 || b.states[at].used || b.index.calls[at].route != live.route || b.index.calls[at].poll != notPoll {
		return choice{}, false
	}
	recorded := b.matchingInBackground(at, live, learnNothing)
	if recorded == nil {
		return choice{}, false
	}
	return b.give(candidate{at: at, call: recorded}, at, live, nil), true
}

// isIdleRound reports whether a statement that is lent an answer only looks for work after a blocking read has timed
// out. A worker does that as often as it has time to.
func (b *statementBook) isIdleRound(lent int, live *liveStatement) bool {
	c := &b.index.calls[lent]
	return b.idleWorker && b.maker(live) == nil && (c.inBackground() || b.states[lent].afterNews) && (c.empty || !c.writes)
}

func (b *statementBook) isRecordedWait(live *liveStatement) bool {
	for _, list := range [][]int{
		b.byKey.around(live.sameKey, b.position, maxRead),
		b.byRoute.unused(live.sameRoute, span{end: len(b.index.calls)}, maxRead),
		b.byRoute.around(live.sameRoute, b.position, maxRead),
	} {
		if slices.ContainsFunc(list, func(at int) bool { return b.matchingInBackground(at, live, learnNothing) != nil }) {
			return true
		}
	}
	return false
}

// subscribe makes a session the receiver of what was pushed after the subscription at a position.
func (b *statementBook) subscribe(s *session, at int) {
	number := b.index.calls[at].connection
	if _, known := s.subscriptions[number]; known {
		return
	}
	if s.subscriptions == nil {
		s.subscriptions = map[int32]int{}
	}
	s.subscriptions[number], _ = slices.BinarySearch(b.index.numbered[number].pushes, int32(at))
}

// Push implements [proto.Session].
func (s *session) Push(ctx context.Context) (message proto.Statement, ok bool) {
	b := s.book
	b.mu.Lock()
	var recorded *storedCall
	for recorded == nil && ctx.Err() == nil {
		if at := b.nextPush(s); at >= 0 && b.isDue(at) {
			b.states[at].used = true
			b.counts.Answered++
			b.noteNews(at)
			b.progress.note()
			recorded = b.read(at)
		} else {
			b.sleep(ctx, stall)
		}
	}
	b.mu.Unlock()
	if recorded == nil {
		return nil, false
	}
	return b.fillPush(recorded), true
}

// nextPush returns the position of the first message that a session has not been sent, or -1.
func (b *statementBook) nextPush(s *session) (first int) {
	first = -1
	for number, next := range s.subscriptions {
		pushes := b.index.numbered[number].pushes
		for next < len(pushes) && b.states[pushes[next]].used {
			next++
		}
		s.subscriptions[number] = next
		if next < len(pushes) && (first < 0 || int(pushes[next]) < first) {
			first = int(pushes[next])
		}
	}
	return first
}

// fillPush returns a message with live values in it, and in the name of its channel.
func (b *statementBook) fillPush(recorded *storedCall) proto.Statement {
	draft := b.opts.Compare.Values.NewDraft()
	call := &liveCall{at: b.opts.Now(), scope: b.index.settings.ForCall(recorded.Target())}
	filler := b.newFiller(recorded, call, draft)
	named := *recorded
	named.Replayable = recorded.WalkRequest(proto.Visitor{Limits: b.index.limits, Visit: filler.Visit})
	return b.reply(choice{call: &named}, call, draft).Recorded.(proto.Statement)
}
