package httpmsg

import (
	"cmp"
	"slices"
)

// edit replaces text[start:end].
type edit struct {
	start, end int
	text       string
}

// applyEdits returns a changed copy of text. The edits are in order and do not overlap.
func applyEdits(text []byte, edits []edit) []byte {
	out := make([]byte, 0, len(text)+len(edits)*len(unlabelled))
	at := 0
	for _, e := range edits {
		out = append(append(out, text[at:e.start]...), e.text...)
		at = e.end
	}
	return append(out, text[at:]...)
}

// joinOverlaps puts edits in order, and makes one of those that overlap.
func joinOverlaps(edits []edit) []edit {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	joined := edits[:0]
	for _, e := range edits {
		if last := len(joined) - 1; last >= 0 && e.start < joined[last].end {
			joined[last].end = max(joined[last].end, e.end)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// moveChunks returns the chunk sizes after edits. A boundary inside an edit moves to its end.
func moveChunks(chunks []int, edits []edit) []int {
	var moved []int
	end, shift, floor, last := 0, 0, 0, 0
	for _, n := range chunks {
		end += n
		for len(edits) > 0 && edits[0].start < end {
			shift += len(edits[0].text) - (edits[0].end - edits[0].start)
			floor, edits = edits[0].end, edits[1:]
		}
		if next := max(end, floor) + shift; next > last {
			moved, last = append(moved, next-last), next
		}
	}
	return moved
}
