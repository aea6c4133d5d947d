package inspect

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise/reprise/internal/recording"
)

// A span is a stretch of time, in Unix microseconds.
type span struct{ start, end int64 }

func spanOf(op *recording.Operation) span {
	start := op.Start.UnixMicro()
	return span{start, start + max(op.Duration.Microseconds(), 0)}
}

func (s span) contains(other span) bool { return s.start <= other.start && other.end <= s.end }

func (s *span) extend(other span) {
	s.start = min(s.start, other.start)
	s.end = max(s.end, other.end)
}

// A request is an inbound operation.
type request struct {
	span
	seq   int32
	clues clueRange
	// statements counts those that are its own, and possible those that may be.
	statements, possible int32
}

// A timeline finds the requests that were in flight at some time, however long a few of them last.
type timeline struct {
	list []request // after finish, by start and then by seq
	// latest is a binary tree over list, in which node n has the children 2n and 2n+1. Each node has the latest end
	// among the requests below it. The second half is the leaves.
	latest []int64
}

func (t *timeline) add(r request) { t.list = append(t.list, r) }

func compareRequests(a, b request) int {
	return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.seq, b.seq))
}

func (t *timeline) finish() {
	slices.SortFunc(t.list, compareRequests)
	leaves := 1
	for leaves < len(t.list) {
		leaves *= 2
	}
	t.latest = slices.Repeat([]int64{math.MinInt64}, 2*leaves)
	for i := range t.list {
		t.latest[leaves+i] = t.list[i].end
	}
	for n := leaves - 1; n > 0; n-- {
		t.latest[n] = max(t.latest[2*n], t.latest[2*n+1])
	}
}

// containing appends the positions of the requests that contain s, until found has limit of them.
func (t *timeline) containing(found []int32, s span, limit int) []int32 {
	var search func(node, first, size int)
	search = func(node, first, size int) {
		switch {
		case len(found) == limit, first >= len(t.list), t.latest[node] < s.end, t.list[first].start > s.start:
		case size == 1:
			found = append(found, int32(first))
		default:
			search(2*node, first, size/2)
			search(2*node+1, first+size/2, size/2)
		}
	}
	search(1, 0, len(t.latest)/2)
	return found
}

// find returns the request that op is, or the zero request.
func (t *timeline) find(op *recording.Operation) request {
	at, ok := slices.BinarySearchFunc(t.list, request{span: spanOf(op), seq: int32(op.Seq)}, compareRequests)
	if !ok {
		return request{}
	}
	return t.list[at]
}
