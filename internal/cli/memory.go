package cli

import (
	"os"
	"runtime/debug"
)

// limitMemory keeps the process within about twice a budget of memory that is counted elsewhere. Left
// to itself, the collector lets the heap grow to twice what is live. The user's own GOMEMLIMIT stands.
func limitMemory(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		const uncounted = 32 << 20
		debug.SetMemoryLimit(budget + budget/2 + uncounted)
	}
}

// collectOften is for work whose live memory grows with the log, so that no limit would suit every log. It keeps
// the heap close to what is live, which costs little if that has few pointers. The user's own GOGC stands.
func collectOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
}
