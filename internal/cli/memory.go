package cli

import (
	"os"
	"runtime/debug"

	"github.com/reprise/reprise/internal/heap"
)

// limitMemory keeps the process within about twice the memory that the rules may use. By default, the garbage
// collector lets the heap grow to twice what is live. If the user has set GOMEMLIMIT, that takes precedence.
func limitMemory(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		const overhead = 32 << 20
		debug.SetMemoryLimit(budget + budget/2 + overhead)
	}
}

// collectOften keeps the heap close to what is live, which costs little if that has few pointers. It is for work
// whose memory grows with the log, where no fixed limit would do. If the user has set GOGC, that takes precedence.
func collectOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
}

// limitReplayGarbage keeps the garbage of a long replay from doubling its index, which has few pointers and so costs a
// collection little. If the user has set GOGC, that takes precedence.
func limitReplayGarbage() (stop func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	return heap.LimitGarbage(40 << 20)
}
