package compare

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/timestamp"
)

// A service reads its clock at some moment of a request, adds something to that, and writes the result. The moment is
// not known, but it lies within the request. So two timestamps are equal if some moment of the recorded request and
// some moment of the live one are as far apart as they are.
//
// A timestamp may have been stored by an earlier request, and is then judged by that one. That is a request during
// which the timestamp lies, or a write from which it lies a whole number of minutes, as an expiry does. Or it
// was stored by work that a write left for later, and then both timestamps lie shortly after that write.

// A Window is when one request took place in the recording, and in the replay by the service's clock. Its times are
// Unix microseconds.
type Window struct {
	RecordedStart, RecordedEnd int64
	LiveStart, LiveEnd         int64
	// Ahead is how far the service's clock is ahead of the real one, which files and forwarded servers still have.
	Ahead int64
	Write bool
	// Deferred is for how long after its end the service may still have been working on the request.
	Deferred int64
}

// inRealTime returns the window with its live times by the real clock.
func (w Window) inRealTime() Window {
	w.LiveStart -= w.Ahead
	w.LiveEnd -= w.Ahead
	w.Ahead = 0
	return w
}

// maxWindows is how many requests a timeline remembers.
const maxWindows = 1 << 15

// A Timeline holds the windows of a replay's latest requests, and of the service's start. It is safe for concurrent
// use. The zero value is empty.
type Timeline struct {
	mu      sync.RWMutex
	startup []Window
	timers  []Window // the first moments of each startup
	ring    []Window
	next    int
}

// AddStartup adds the time from the start of the service to its first request. It is never forgotten.
func (t *Timeline) AddStartup(w Window) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.startup = append(t.startup, w)
	// A service sets its timers as it starts, such as the end of a rate limiter's period. The wait for the first
	// request is left out, since every timestamp lies a whole number of minutes from a long one.
	const longestStart = 10 * second
	w.RecordedEnd = min(w.RecordedEnd, w.RecordedStart+longestStart)
	w.Write = true
	t.timers = append(t.timers, w)
}

// Add adds a request that has ended.
func (t *Timeline) Add(w Window) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.ring) < maxWindows {
		t.ring = append(t.ring, w)
		return
	}
	t.ring[t.next] = w
	t.next = (t.next + 1) % maxWindows
}

// explains reports whether some moment before the present request explains two timestamps.
func (t *Timeline) explains(present Window, recorded, live reading, slack int64) bool {
	explains := func(w Window) bool { return w.mayHaveStored(recorded, slack) && w.explains(recorded, live, slack) }
	t.mu.RLock()
	defer t.mu.RUnlock()
	if slices.ContainsFunc(t.startup, explains) || slices.ContainsFunc(t.ring, explains) {
		return true
	}
	if t.explainsAsDeferred(present, recorded, live) {
		return true
	}
	// An expiry that the present request may have set is judged by it alone, since a start gives a wider tolerance.
	present.Write = true
	return !present.mayHaveStored(recorded, slack) && slices.ContainsFunc(t.timers, explains)
}

// explainsAsDeferred reports whether background work for one earlier request may have stored both timestamps. That
// work keeps no schedule, so this is the widest tolerance. It is not given to a timestamp that is still to come, or to
// one that is precise enough to show that it was taken during a request.
func (t *Timeline) explainsAsDeferred(present Window, recorded, live reading) bool {
	if recorded.precision > second || recorded.offset != live.offset ||
		recorded.at > present.RecordedEnd || live.at > present.LiveEnd {
		return false
	}
	tookIt := func(w Window) bool {
		return w.RecordedStart-clockSlack <= recorded.at && recorded.at+recorded.precision <= w.RecordedEnd+clockSlack
	}
	deferredIt := func(w Window) bool {
		return w.Deferred > 0 && recorded.overlaps(w.RecordedStart, w.RecordedEnd+w.Deferred) &&
			live.overlaps(w.LiveStart, w.LiveEnd+w.Deferred)
	}
	return slices.ContainsFunc(t.ring, deferredIt) && !tookIt(present) && !slices.ContainsFunc(t.ring, tookIt)
}

// Durations in microseconds.
const (
	second = int64(time.Second / time.Microsecond)
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
	year   = 365 * day
	// clockSlack allows for a clock that is read once for each tick of the kernel or turn of an event loop.
	clockSlack = second / 100
)

// A reading is a timestamp in microseconds. It stands for a moment from at up to at+precision.
type reading struct {
	at, precision int64
	zoned         bool
	offset        int64
	timeOnly      bool
}

func readingOf(s timestamp.Stamp, t time.Time) reading {
	return reading{
		at:        t.UnixMicro(),
		precision: max(1, s.Precision.Microseconds()),
		zoned:     s.Zoned,
		offset:    s.Offset.Microseconds(),
		timeOnly:  s.TimeOnly,
	}
}

func (r reading) overlaps(from, to int64) bool { return from < r.at+r.precision && r.at <= to }

func (w Window) mayHaveStored(r reading, slack int64) bool {
	from := w.RecordedStart - slack - r.precision
	length := w.RecordedEnd + slack - from
	const widestZone, zoneStep = 14 * hour, 15 * minute
	switch distance := r.at - from; {
	case w.Write:
		return mod(distance, minute) <= length
	case r.zoned:
		return 0 <= distance && distance <= length
	default:
		return (r.timeOnly || max(distance, -distance) <= widestZone+length) && mod(distance, zoneStep) <= length
	}
}

func (w Window) explains(recorded, live reading, slack int64) bool {
	return w.spans(recorded, live, slack) || w.Ahead != 0 && w.inRealTime().spans(recorded, live, slack)
}

// spans reports whether two timestamps are as far apart as some recorded and some live moment of the window.
func (w Window) spans(recorded, live reading, slack int64) bool {
	least := w.LiveStart - w.RecordedEnd - slack
	most := w.LiveEnd - w.RecordedStart + slack
	// Only a change of daylight time may change a zone's offset.
	if moved := live.offset - recorded.offset; moved != 0 && (max(moved, -moved) != hour || max(most, -least) < day) {
		return false
	}
	apart := live.at - recorded.at
	if recorded.timeOnly {
		apart = mod(apart-least+hour, day) + least - hour
	}
	if recorded.precision < minute && apart+live.precision > least && apart-recorded.precision < most {
		return true
	}
	// A minute or a day is too coarse to be a tolerance: a date that is one day out must fail. So it must have moved by
	// as many whole units as the clock has. A timestamp at midnight is a date, however it is written.
	unit := recorded.precision
	if unit < minute {
		unit = day
	}
	if mod(recorded.at+recorded.offset, unit) != 0 || mod(live.at+live.offset, unit) != 0 {
		return false
	}
	_, local := time.UnixMicro(w.LiveStart).Zone()
	for _, zone := range []int64{recorded.offset, int64(local) * second} {
		units := func(micros int64) int64 { return (micros + zone) / unit }
		fewest := units(w.LiveStart-clockSlack) - units(w.RecordedEnd+clockSlack)
		greatest := units(w.LiveEnd+clockSlack) - units(w.RecordedStart-clockSlack)
		if moved := (apart + live.offset - recorded.offset) / unit; fewest <= moved && moved <= greatest {
			return true
		}
	}
	return false
}

func mod(n, by int64) int64 { return (n%by + by) % by }

// sameTime reports whether a change is of timestamps that lie equally far from their requests.
func (m *Matcher) sameTime(c *cursor, ch change, at *proto.Site) bool {
	if ch.recorded == nil || !timestamp.SameFormat(*ch.recorded, *ch.live) ||
		ch.recorded.Numeric && !m.mayBeUnixTime(at, *ch.recorded) {
		return false
	}
	was, now := ch.whole.texts(c)
	switch {
	case m.draft.Time(was) == now:
		m.excuse(Timestamp)
		return true
	case m.explainsTime(ch, clockSlack):
		m.excuse(Timestamp)
	case m.nearTime(c, ch):
		m.excuse(Varied)
	default:
		return false
	}
	switch {
	case !ch.recorded.TimeOnly:
		m.draft.BindTime(was, now)
	case was == c.was && ch.recorded.Precision <= time.Second:
		// A form may have the time of day in a field of its own, and is then sent back with it.
		m.draft.BindTimeOfDay(cmp.Or(m.inputName, fresh.NameAt(&m.site)), was, now)
	}
	return true
}

func (m *Matcher) explainsTime(ch change, slack int64) bool {
	explains := func(recordedAt, liveAt time.Time) bool {
		a, b := readingOf(*ch.recorded, recordedAt), readingOf(*ch.live, liveAt)
		present, earlier := m.msg.Window, m.opts.Timeline
		return present.explains(a, b, slack) || earlier != nil && earlier.explains(present, a, b, slack)
	}
	hasOther := !ch.recorded.Other.IsZero() && !ch.live.Other.IsZero()
	return explains(ch.recorded.Time, ch.live.Time) || hasOther && explains(ch.recorded.Other, ch.live.Other)
}

// nearTime reports whether a timestamp is a little out, at a place where a calibration found it so.
func (m *Matcher) nearTime(c *cursor, ch change) bool {
	if len(m.msg.Baseline) == 0 && !m.learns() {
		return false
	}
	in := ch.whole.context(c)
	if !m.learns() && !m.msg.Baseline.HasShape(baseline.NearTime, m.site.Path, in) || !m.explainsTime(ch, minute) {
		return false
	}
	m.find(baseline.Finding{Kind: baseline.Varies, Context: in, Shape: baseline.NearTime})
	return true
}

// mayBeUnixTime distinguishes a time from another number of its size.
func (m *Matcher) mayBeUnixTime(at *proto.Site, s timestamp.Stamp) bool {
	const after = 30 * year
	before := year
	if fresh.HoldsTime(at) {
		before = after
	}
	distance := s.Time.UnixMicro() - m.msg.Window.RecordedStart
	return !fresh.HoldsAmount(at) && -before <= distance && distance <= after
}

// varied excuses a change that a calibration has seen. A timestamp is sent back as the service gave it, since a form
// may present it as the version that it edits.
func (m *Matcher) varied(was, now string) {
	m.excuse(Varied)
	m.echo(was, now)
	s, ok := timestamp.At(was, 0)
	if ok && s.End == len(was) && !s.TimeOnly && s.Precision <= time.Second &&
		(!s.Numeric || m.mayBeUnixTime(&m.site, s)) {
		m.draft.BindTime(was, now)
	}
}
