package redact

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/secret"
)

// An Edit replaces one range of a text. Redaction works by edits so that all other bytes stay as they were.
type Edit struct {
	start, end int
	text       string
	echoOf     *entry // the secret, if the range is an echo
	// kept is set for the echo of what a database holds. The range may be escaped, and plain is what it spells.
	kept  secret.Kind
	plain string
}

// Apply returns a changed copy of text. The edits are in order and do not overlap.
func Apply(text []byte, edits []Edit) []byte {
	heap.Prepare(int64(len(text)))
	out := make([]byte, 0, len(text)+len(edits)*len(unlabelled))
	at := 0
	for _, e := range edits {
		out = append(out, text[at:e.start]...)
		out = append(out, e.text...)
		at = e.end
	}
	return append(out, text[at:]...)
}

// joinOverlaps puts edits in order, and merges those that overlap.
func joinOverlaps(edits []Edit) []Edit {
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Or(a.start-b.start, b.end-a.end) })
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

// merge combines two lists of edits, each of which is in order.
func merge(a, b []Edit) []Edit {
	if len(b) == 0 {
		return a
	}
	return joinOverlaps(append(a, b...))
}

// MoveChunks returns the sizes of a text's chunks after the edits. A boundary inside an edit moves to its end.
func MoveChunks(chunks []int, edits []Edit) []int {
	var moved []int
	var (
		end   int // of the chunk, before the edits
		shift int // how much the edits so far have lengthened the text
		floor int // the end of the last edit
		last  int // the end of the previous chunk, after the edits
	)
	for _, n := range chunks {
		end += n
		for len(edits) > 0 && edits[0].start < end {
			shift += len(edits[0].text) - (edits[0].end - edits[0].start)
			floor = edits[0].end
			edits = edits[1:]
		}
		if next := max(end, floor) + shift; next > last {
			moved = append(moved, next-last)
			last = next
		}
	}
	return moved
}

// Replace returns the edit that puts text in place of the bytes from start to end.
func Replace(start, end int, text string) Edit { return Edit{start: start, end: end, text: text} }

// Splice is [Apply] for a string, and for edits in any order, which may overlap.
func Splice(text string, edits []Edit) string { return applyToString(text, joinOverlaps(edits)) }

// Shift moves edits that were made for a part of a text to that part's offset, and returns them.
func Shift(edits []Edit, by int) []Edit {
	for i := range edits {
		edits[i].start += by
		edits[i].end += by
	}
	return edits
}

func applyToString(text string, edits []Edit) string {
	if len(edits) == 0 {
		return text
	}
	return string(Apply(asBytes(text), edits))
}

// asString and asBytes convert without copying. Pass the result only to code that neither modifies nor retains it.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
