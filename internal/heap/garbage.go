package heap

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// The range within which [LimitGarbage] sets GOGC. The least keeps the cost of collecting in proportion to the work.
const (
	usualPercent = 100
	leastPercent = 25
)

// LimitGarbage makes the collector run once there are about so many bytes of garbage, until stop is called. It is for
// work whose live memory grows with its input. The garbage may always reach a quarter of what is live.
func LimitGarbage(bytes uint64) (stop func()) {
	previous := debug.SetGCPercent(usualPercent)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	current := usualPercent
	stopAdjusting := every(250*time.Millisecond, func() {
		metrics.Read(live)
		// Setting it stops every goroutine for a moment.
		if percent := percentFor(bytes, live[0].Value.Uint64()); percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
	})
	return func() {
		stopAdjusting()
		debug.SetGCPercent(previous)
	}
}

func percentFor(garbage, live uint64) int {
	return int(min(max(100*garbage/max(live, 1), leastPercent), usualPercent))
}
