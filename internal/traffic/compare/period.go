package compare

import (
	"strconv"

	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A rate limiter or a counter names its key after the present period: the Unix time divided by the period's length, or
// rounded down to a multiple of it. A replay that runs a little late is in the next one now and then. So two such
// numbers are equal if each is that of its own request's period, or each of the one before, or each of the one after.

// periods are the usual lengths, in seconds.
var periods = []int64{2, 3, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600}

// samePeriod reports whether two numbers in a statement name periods that lie equally far from their requests.
func (m *Matcher) samePeriod(at *proto.Site, was, now string) bool {
	if !m.msg.Statement || fresh.HoldsAmount(at) {
		return false
	}
	recorded, recordedErr := strconv.ParseInt(was, 10, 64)
	live, liveErr := strconv.ParseInt(now, 10, 64)
	if recordedErr != nil || liveErr != nil {
		return false
	}
	w := m.msg.Window
	for _, length := range periods {
		// Any two times are multiples of a short period too often.
		const shortestRounded = 60
		rounded := length >= shortestRounded && recorded%length == 0 && live%length == 0
		if w.hasPeriods(length, recorded, live) || rounded && w.hasPeriods(length, recorded/length, live/length) {
			m.excuse(Timestamp)
			return true
		}
	}
	return false
}

// hasPeriods takes the numbers of two periods whose length is in seconds.
func (w Window) hasPeriods(length, recorded, live int64) bool {
	overlaps := func(period, from, to int64) bool {
		return (from-clockSlack)/(length*second) <= period && period <= (to+clockSlack)/(length*second)
	}
	for _, step := range []int64{-1, 0, 1} {
		if overlaps(recorded+step, w.RecordedStart, w.RecordedEnd) && overlaps(live+step, w.LiveStart, w.LiveEnd) {
			return true
		}
	}
	return false
}
