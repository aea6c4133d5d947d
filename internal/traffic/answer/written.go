package answer

import (
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/recent"
	"github.com/reprise/reprise/internal/traffic/timestamp"
)

// written makes the recorded database give back what the copy wrote. Package fresh does that for ids and tokens. This
// does it for a whole value that was allowed to differ, such as a serialised object, and for a timestamp, which comes
// back in the server's spelling and not the client's. It is safe for concurrent use.
type written struct {
	seed maphash.Seed

	mu sync.RWMutex
	// values has the live value for the hash of a recorded one.
	values recent.Map[uint64, string]
	bytes  int
	// shifts has, for a recorded moment in Unix microseconds, how much later the live one is.
	shifts recent.Map[int64, time.Duration]
}

// Bounds on the values that are remembered. A short one could equal another by chance.
const (
	shortestWritten = 24
	maxWrittenBytes = 16 << 20
)

func newWritten() *written {
	w := &written{seed: maphash.MakeSeed()}
	w.values.Limit = fresh.Remembered
	w.shifts.Limit = fresh.Remembered
	return w
}

// learn takes a recorded write and the live one that matched it.
func (w *written) learn(limits recording.Limits, recorded, live proto.Replayable) {
	byPath := map[string]string{}
	recorded.WalkRequest(proto.Visitor{Limits: limits, Visit: func(at proto.Site, text string) string {
		if !at.Key && !redact.HasPlaceholder(text) {
			byPath[at.Path.String()] = text
		}
		return text
	}})
	live.WalkRequest(proto.Visitor{Limits: limits, Visit: func(at proto.Site, text string) string {
		if was := byPath[at.Path.String()]; !at.Key && was != "" && was != text {
			w.add(was, text)
		}
		return text
	}})
}

func (w *written) add(was, now string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	recordedAt, wasMoment := momentOf(was)
	liveAt, isMoment := momentOf(now)
	switch {
	case wasMoment && isMoment:
		w.shifts.Put(recordedAt.UnixMicro(), liveAt.Sub(recordedAt))
	case len(was) >= shortestWritten:
		if w.bytes > maxWrittenBytes {
			w.values = recent.Map[uint64, string]{Limit: w.values.Limit}
			w.bytes = 0
		}
		w.bytes += len(now)
		w.values.Put(maphash.String(w.seed, was), strings.Clone(now))
	}
}

// substitute returns what the copy wrote in place of a recorded value, if it wrote another.
func (w *written) substitute(text string) (_ string, ok bool) {
	if len(text) <= len(isoSeconds) {
		return "", false
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.values.Empty() && w.shifts.Empty() {
		return "", false
	}
	if at, isMoment := momentOf(text); isMoment {
		shift, known := w.shifts.Get(at.UnixMicro())
		return shifted(text, shift), known
	}
	return w.values.Get(maphash.String(w.seed, text))
}

const isoSeconds = "2006-01-02T15:04:05"

// momentOf reads a whole text as an ISO or SQL timestamp with a fraction of a second. One with none could be that of
// many writes.
func momentOf(text string) (_ time.Time, ok bool) {
	if len(text) <= len(isoSeconds) || text[len(isoSeconds)] != '.' || text[4] != '-' {
		return time.Time{}, false
	}
	stamp, ok := timestamp.At(text, 0)
	return stamp.Time.Round(time.Microsecond), ok && stamp.End == len(text)
}

// shifted returns a text that momentOf reads, moved by a duration and spelled as it was.
func shifted(text string, by time.Duration) string {
	const separatorAt = len("2006-01-02")
	fraction := text[len(isoSeconds)+1:]
	zone := strings.TrimLeft(fraction, "0123456789")
	layout := isoSeconds[:separatorAt] + text[separatorAt:separatorAt+1] + isoSeconds[separatorAt+1:]
	local, err := time.Parse(layout, text[:len(text)-len(zone)])
	if err != nil {
		return text
	}
	if text[separatorAt] == ' ' {
		layout += ".999999" // a server leaves out the zeros at the end
	} else {
		layout += "." + strings.Repeat("0", len(fraction)-len(zone))
	}
	return local.Add(by).Format(layout) + zone
}
