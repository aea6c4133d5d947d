package replay

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
)

// writeLog has when each write that the replay sends was in flight in the recording.
//
// A recording does not show in which order a service handled two requests that overlapped. If one of them is a write,
// the other's response may be right for one order and not for the other.
type writeLog struct {
	writes  []interval // by their ends, after finish
	longest int64
	// lastTo has the last write to each path. unordered has, for a path and for its parent, the first write to it that
	// overlapped the one before.
	lastTo, unordered map[string]interval
}

// maxWrittenPaths bounds each of a writeLog's maps.
const maxWrittenPaths = 1 << 16

// An interval is in Unix microseconds.
type interval struct {
	start, end int64
	seq        int
}

func intervalOf(op *recording.Operation) interval {
	return interval{start: op.Start.UnixMicro(), end: op.Start.Add(op.Duration).UnixMicro(), seq: op.Seq}
}

// add takes the writes in recorded order, which is that of their ends.
func (l *writeLog) add(op *recording.Operation, to string) {
	w := intervalOf(op)
	l.writes = append(l.writes, w)
	l.longest = max(l.longest, w.end-w.start)

	if l.unordered == nil {
		l.unordered = map[string]interval{}
	}
	if l.lastTo == nil || len(l.lastTo) >= maxWrittenPaths {
		l.lastTo = map[string]interval{} // only a recent write can overlap the next
	}
	to = strings.Clone(strings.TrimSuffix(to, "/"))
	if last, ok := l.lastTo[to]; ok && w.start < last.end && len(l.unordered) < maxWrittenPaths {
		l.unordered[to] = cmp.Or(l.unordered[to], w)
		if list := path.Dir(to); list != "/" {
			l.unordered[list] = cmp.Or(l.unordered[list], w)
		}
	}
	l.lastTo[to] = w
}

// unorderedBefore returns the seq of an earlier write to a path, or to an item of it, that overlapped another. Both
// may have the same responses in either order, and leave another state behind. It returns 0 if there is none.
func (l *writeLog) unorderedBefore(op *recording.Operation, to string) int {
	if w, ok := l.unordered[strings.TrimSuffix(to, "/")]; ok && w.seq < op.Seq {
		return w.seq
	}
	return 0
}

func (l *writeLog) finish() {
	l.lastTo = nil
	slices.SortFunc(l.writes, func(a, b interval) int { return cmp.Compare(a.end, b.end) })
}

// racingWith returns the seq of another write that overlapped op, or 0.
func (l *writeLog) racingWith(op *recording.Operation) int {
	own := intervalOf(op)
	byEnd := func(w interval, t int64) int { return cmp.Compare(w.end, t) }
	first, _ := slices.BinarySearchFunc(l.writes, own.start+1, byEnd)
	for _, w := range l.writes[first:] {
		if w.end-l.longest >= own.end {
			break
		}
		if w.start < own.end && w.seq != own.seq {
			return w.seq
		}
	}
	return 0
}

// stateHeaders are the headers that describe a service's data, and not its build.
var stateHeaders = []string{
	"header.etag", "header.last-modified", "header.location", "header.link", "header.x-total", "header.content-range",
}

// stateCanExplain reports whether a response could differ as it does only because the service held other data. That
// is not so for a new server error, a header of another kind, or a JSON member that has come or gone.
func stateCanExplain(recordedStatus, liveStatus int, differences []compare.Difference) bool {
	const serverErrors = 500
	if liveStatus != recordedStatus {
		return liveStatus < serverErrors
	}
	return !slices.ContainsFunc(differences, func(d compare.Difference) bool {
		if strings.HasPrefix(d.Path, "body") {
			return d.InSchema
		}
		return !slices.ContainsFunc(stateHeaders, func(prefix string) bool { return strings.HasPrefix(d.Path, prefix) })
	})
}
