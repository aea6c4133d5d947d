package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
)

func TestLimitLeavesRoomForWhatIsLive(t *testing.T) {
	before := debug.SetMemoryLimit(-1)
	stop := Limit(1 << 30)
	live := make([]byte, 40<<20)
	runtime.GC()
	if limit := debug.SetMemoryLimit(-1); limit != 1<<30 || needed() <= int64(len(live)) {
		t.Errorf("the limit is %d, and %d is needed", limit, needed())
	}
	runtime.KeepAlive(live)
	stop()
	if after := debug.SetMemoryLimit(-1); after != before {
		t.Errorf("the limit was %d and is left at %d", before, after)
	}
}

func TestSweepCollectsOnlyAfterMuchGarbage(t *testing.T) {
	forced := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
	for size, want := range map[int]uint64{1 << 20: 0, 40 << 20: 1} {
		metrics.Read(forced)
		before := forced[0].Value.Uint64()
		Sweep(func() { runtime.KeepAlive(make([]byte, size)) })
		metrics.Read(forced)
		if got := forced[0].Value.Uint64() - before; got != want {
			t.Errorf("%d collections after %d bytes", got, size)
		}
	}
}
