package replay

import (
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/recording"
)

// A connection in a protocol that reprise cannot read is recorded as one operation that says when it was open. The copy
// is refused there, so whatever the service did while it had that connection may go otherwise.

// isUnreadable reports whether op stands for such a connection.
func isUnreadable(op *recording.Operation) bool {
	return op.Direction == recording.Out && op.State == recording.Unsupported && !op.Exchange.HasRequest()
}

// An unreadableLog has the recording's unreadable connections, and knows which of their servers the copy has tried.
type unreadableLog struct {
	// open has the times at which each origin had a connection. It does not change after the survey.
	open map[string][]interval
	// partial has the databases for which a capture lacks statements, or the start of a connection. Nor does it change.
	partial map[string]bool

	mu    sync.Mutex
	tried []string
}

// maxUnreadable bounds the intervals of one origin. Later connections extend the last.
const maxUnreadable = 1024

func (l *unreadableLog) add(op *recording.Operation) {
	list, known := l.open[op.Destination]
	switch {
	case len(list) >= maxUnreadable:
		last := &list[len(list)-1]
		last.start = min(last.start, op.Start.UnixMicro())
		last.end = max(last.end, intervalOf(op).end)
	case known || len(l.open) < maxDependencies:
		if l.open == nil {
			l.open = map[string][]interval{}
		}
		l.open[strings.Clone(op.Destination)] = append(list, intervalOf(op))
	}
}

// noteIfPartial is given every outbound operation.
func (l *unreadableLog) noteIfPartial(op *recording.Operation) {
	isLoss := op.State == recording.AmbiguousLoss && !op.Exchange.HasRequest()
	if !op.IsStatement() || !isLoss && !isUnreadable(op) || len(l.partial) == maxDependencies {
		return
	}
	if l.partial == nil {
		l.partial = map[string]bool{}
	}
	l.partial[strings.Clone(op.Destination)] = true
}

// noteTried is told that the copy was refused at an origin.
func (l *unreadableLog) noteTried(origin string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.tried, origin) {
		l.tried = append(l.tried, origin)
	}
}

// neededBy returns the seq of a connection that was open during a request, to a server that the copy has tried, or 0.
func (l *unreadableLog) neededBy(op *recording.Operation) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := intervalOf(op)
	for _, origin := range l.tried {
		for _, conn := range l.open[origin] {
			if conn.start <= own.end && own.start <= conn.end {
				return conn.seq
			}
		}
	}
	return 0
}
