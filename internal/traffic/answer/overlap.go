package answer

import (
	"encoding/binary"
	"slices"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file keeps overlapping requests from getting each other's answers.

// maxOverlapping is how many of a request's recorded calls are examined.
const maxOverlapping = 256

// chooseDuring picks among the calls that were recorded during a request, and leaves its comparison in b.matcher. Call
// it with b.mu held.
func (b *Book) chooseDuring(r *Request, call *liveCall) (_ candidate, ok bool) {
	var matches []candidate
	for _, at := range b.unusedDuring(r, call) {
		c := &b.index.calls[at]
		if c.writes && !r.write && c.sent == sentWrite {
			continue // the write that overlapped this read is the likely caller
		}
		recorded := b.matching(at, call, compare.LearnNothing)
		if recorded == nil {
			continue
		}
		matches = append(matches, candidate{at: at, call: recorded})
		if len(matches) == 1 && int(c.soleRequest) == r.op.Seq {
			return matches[0], true
		}
	}
	if len(matches) == 0 {
		return candidate{}, false
	}
	slices.SortFunc(matches, func(a, b candidate) int { return a.at - b.at })
	own := b.ownAmong(r, matches)
	b.compareCall(own.at, own.call, call, compare.LearnNothing)
	return own, true
}

// ownAmong chooses among calls that all match, and that were recorded while other requests were in flight too.
//
// Their order does not say which request made which. But a response often repeats a value from its call or from the
// answer, so the call that shares most with the recorded response is chosen. Failing that, requests are taken to have
// called in the order in which they began, and a mismatch that follows is inconclusive.
func (b *Book) ownAmong(r *Request, matches []candidate) candidate {
	// Only answers with the same status are reordered, so that an error still comes before its retry.
	status := matches[0].call.Summary().Status
	matches = slices.DeleteFunc(matches, func(c candidate) bool { return c.call.Summary().Status != status })
	if len(matches) == 1 {
		return matches[0]
	}
	var best []candidate
	most := -1
	for _, c := range matches {
		shared := 0
		for text := range scalars(b.index.limits, c.call.WalkRequest, c.call.WalkResponse) {
			if r.shared.responseValues()[text] {
				shared += len(text)
			}
		}
		if shared > most {
			best = nil
			most = shared
		}
		if shared == most {
			best = append(best, c)
		}
	}
	firstAnswer := b.index.calls[best[0].at].answerHash
	if !slices.ContainsFunc(best, func(c candidate) bool { return b.index.calls[c.at].answerHash != firstAnswer }) {
		return best[0]
	}
	for _, c := range best {
		b.states[c.at].contested = true
	}
	return best[min(int(b.index.overtaken[int32(r.op.Seq)]), len(best)-1)]
}

// scalars returns the values that some walks visit.
func scalars(limits recording.Limits, walks ...func(proto.Visitor) proto.Replayable) map[string]bool {
	values := map[string]bool{}
	for _, walk := range walks {
		walk(proto.Visitor{Limits: limits, Visit: func(at proto.Site, text string) string {
			if !at.Key && at.Section != proto.Metadata {
				values[text] = true
			}
			return text
		}})
	}
	return values
}

// ConflictKeys returns a key for each call of an inbound request that could be mistaken for another request's call,
// and so be given the wrong answer. Two requests that share a key must not be in flight together.
//
// Calls are alike if they are equal apart from what may be a timestamp or a fresh value. A short id does not look like
// one, so the calls of a write that announces an id conflict with every call of their route.
func (b *Book) ConflictKeys(r *Request) (keys []string) {
	for at := r.calls.first; at < min(r.calls.end, r.calls.first+maxOverlapping); at++ {
		c := &b.index.calls[at]
		if c.writes && !r.write && c.sent == sentWrite {
			continue
		}
		if c.ambiguous {
			keys = append(keys, string(binary.BigEndian.AppendUint32([]byte{'a'}, c.alike)))
		}
		if len(r.shared.announced()) > 0 || b.index.variesRoutes[c.route] {
			keys = append(keys, string(binary.BigEndian.AppendUint32([]byte{'r'}, uint32(c.route))))
		}
	}
	keys = append(keys, b.statements.conflictKeys(r.statements)...)
	slices.Sort(keys)
	return slices.Compact(keys)
}

// conflictKeys is [Book.ConflictKeys] for statements. Requests that share a statement's text go one at a time, unless
// it is a read that the recording has only one answer to.
func (b *statementBook) conflictKeys(r *Request) (keys []string) {
	seen := map[routeHash]bool{}
	for at := r.calls.first; at < r.calls.end; at++ {
		c := &b.index.calls[at]
		if seen[c.route] || c.endsTransaction() || c.poll != notPoll {
			continue
		}
		if c.writes || c.hasSecrets || c.ambiguous || b.index.variesRoutes[c.route] {
			seen[c.route] = true
			keys = append(keys, string(binary.BigEndian.AppendUint32([]byte{'s'}, uint32(c.route))))
		}
	}
	return keys
}
