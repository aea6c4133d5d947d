package answer

import "sort"

// A lookupHistory has the answers to one Lookup. Most have only one. But a service that migrates its schema asks
// whether a table exists, creates it and asks again, and must then be told the same two things in the same order.
type lookupHistory struct {
	answers []lookupAnswer
	writes  int // how many writes had been recorded when it was last asked
	// runs has every stretch of time in which it got one answer, whatever changed that.
	runs []lookupRun
}

// A lookupRun is a Lookup that got the same answer from its first time to its last, in Unix microseconds.
type lookupRun struct {
	offset, first, last int64
	hash                uint32
}

type lookupAnswer struct {
	offset, start int64
	hash          uint32
	times         int
	failed        bool
}

// add notes an answer. It counts as a new one only if the service has written since the last: any other difference,
// such as a server that was still starting, is not one that the copy can bring about. Nor does a later failure count.
func (h *lookupHistory) add(answer lookupAnswer, writes int) {
	const maxAnswers = 16
	answer.times = 1
	wrote := writes > h.writes
	h.writes = writes
	if len(h.answers) == 0 {
		h.answers = append(h.answers, answer)
		return
	}
	switch last := &h.answers[len(h.answers)-1]; {
	case answer.failed, answer.hash == last.hash:
		last.times++
	case wrote && len(h.answers) < maxAnswers:
		h.answers = append(h.answers, answer)
	case last.failed:
		*last = answer
	default:
		last.times++
	}
}

// answer returns the offset of the answer for a Lookup that has been asked a number of times before.
func (h *lookupHistory) answer(asked int) (offset int64) {
	for _, a := range h.answers {
		offset = a.offset
		asked -= a.times
		if asked < 0 {
			break
		}
	}
	return offset
}

// changedLookup returns the answer that is due, if the Lookup had several.
func (b *statementBook) changedLookup(k key) *storedCall {
	h := b.index.histories[k]
	if h == nil || len(h.answers) < 2 {
		return nil
	}
	if b.asked == nil {
		b.asked = map[key]int{}
	}
	b.asked[k]++
	return b.readAt(h.answer(b.asked[k] - 1))
}

func (x *statementIndex) addToHistory(k key, answer lookupAnswer) {
	if x.histories[k] == nil && len(x.histories) < maxLookups {
		x.histories[k] = new(lookupHistory)
	}
	if h := x.histories[k]; h != nil {
		h.add(answer, x.writeCount)
		h.addToRuns(answer)
	}
}

func (h *lookupHistory) addToRuns(a lookupAnswer) {
	switch last := len(h.runs) - 1; {
	case a.failed:
	case last >= 0 && h.runs[last].hash == a.hash:
		h.runs[last].last = max(h.runs[last].last, a.start)
	default:
		h.runs = append(h.runs, lookupRun{offset: a.offset, first: a.start, last: a.start, hash: a.hash})
	}
}

// ownLookup returns the answer that a Lookup with several had during the request that makes it, or nil. The current
// schema follows a tenant's setting, and the server's time moves on, with no write between them.
func (b *statementBook) ownLookup(live *liveStatement) *storedCall {
	h := b.index.histories[live.key]
	r := b.maker(live)
	if h == nil || len(h.runs) < 2 || r == nil {
		return nil
	}
	from := r.tally.start
	if r.last >= 0 {
		from = max(from, b.index.calls[r.last].start)
	}
	i := sort.Search(len(h.runs), func(i int) bool { return h.runs[i].last >= from })
	if i == len(h.runs) || h.runs[i].first > r.tally.end {
		return nil
	}
	return b.readAt(h.runs[i].offset)
}
