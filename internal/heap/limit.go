package heap

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Limit sets a soft memory limit until stop is called, for work whose garbage is mostly large buffers.
//
// A fixed limit would make the collector run without pause in a process that really needs more, such as a relay with
// thousands of connections. What a collection costs is the memory that it scans for pointers, and buffers have none. So
// once a second the limit is raised, if need be, to leave room for garbage in proportion to that cost.
func Limit(bytes int64) (stop func()) {
	previous := debug.SetMemoryLimit(bytes)
	stopRaising := every(time.Second, func() { debug.SetMemoryLimit(max(bytes, needed())) })
	return func() {
		stopRaising()
		debug.SetMemoryLimit(previous)
	}
}

// every calls adjust once a period, on a goroutine of its own. When stop returns, the last call has ended.
func every(period time.Duration, adjust func()) (stop func()) {
	quit := make(chan struct{})
	go func() {
		tick := time.NewTicker(period)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				adjust()
			case <-quit:
				return
			}
		}
	}()
	return func() { quit <- struct{}{} }
}

// needed returns the lowest limit under which the collector can keep up.
func needed() int64 {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/gc/scan/total:bytes"},
	}
	metrics.Read(samples)
	live := samples[0].Value.Uint64() + samples[1].Value.Uint64()
	// The eighth is for the runtime's own tables, which count against the limit too.
	return int64(live + live/8 + 4*samples[2].Value.Uint64())
}

// Sweep calls work, and if much was allocated meanwhile, returns the garbage to the system. A limit alone does not keep
// the large buffers of one job from lying beside those of the next, since they are allocated before it takes effect.
func Sweep(work func()) {
	const much = 32 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(allocated)
	before := allocated[0].Value.Uint64()
	work()
	metrics.Read(allocated)
	if allocated[0].Value.Uint64()-before >= much {
		debug.FreeOSMemory()
	}
}
