package answer

// A lookupHistory has the answers to one Lookup. Most have only one. But a service that migrates its schema asks
// whether a table exists, creates it and asks again, and must then be told the same two things in the same order.
type lookupHistory struct {
	answers []lookupAnswer
	writes  int // how many writes had been recorded when it was last asked
}

type lookupAnswer struct {
	offset int64
	hash   uint32
	times  int
	failed bool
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
	}
}
