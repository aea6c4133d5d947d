package answer

import "slices"

// A queue finds the unused calls in a list of positions that is sorted by some group, and by position within a group.
// It remembers the runs of used calls, so a search does not get slower as a long replay goes on.
type queue struct {
	order  []int32
	states []callState
	// skip has, for an index into order whose call is used, a later index up to which all are, or 0.
	skip []int32
}

func newQueue(order []int32, states []callState) queue {
	return queue{order: order, states: states, skip: make([]int32, len(order))}
}

// seek returns the first index in a group whose position is at least from.
func (q *queue) seek(group span, from int) int {
	i, _ := slices.BinarySearch(q.order[group.first:group.end], int32(from))
	return group.first + i
}

// nextUnused returns the first index from i on whose call is unused, or one that is at least end.
func (q *queue) nextUnused(i, end int) int {
	found := i
	for found < end && q.states[q.order[found]].used {
		found = max(found+1, int(q.skip[found]))
	}
	for i < found {
		next := max(i+1, int(q.skip[i]))
		q.skip[i] = int32(found)
		i = next
	}
	return found
}

// unused lists up to limit of a group's unused calls whose positions are within a span, the first ones first.
func (q *queue) unused(group, within span, limit int) (list []int) {
	i := q.nextUnused(q.seek(group, within.first), group.end)
	for ; i < group.end && int(q.order[i]) < within.end && len(list) < limit; i = q.nextUnused(i+1, group.end) {
		list = append(list, int(q.order[i]))
	}
	return list
}

// around lists up to limit of a group's calls, used or not, in order of their distance in the group from a position.
func (q *queue) around(group span, position, limit int) (list []int) {
	after := q.seek(group, position)
	for before := after - 1; len(list) < limit && (before >= group.first || after < group.end); before-- {
		if before >= group.first {
			list = append(list, int(q.order[before]))
		}
		if after < group.end {
			list = append(list, int(q.order[after]))
			after++
		}
	}
	return list
}
