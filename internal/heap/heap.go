// Package heap keeps large allocations within Go's soft memory limit. Start at [Prepare].
package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"unsafe"
)

// Large is the size from which a buffer should be announced with [Prepare], and should not be kept for reuse.
const Large = 1 << 20

// Prepare should be called before allocating that many bytes at once. If they would take the process past its soft
// memory limit, it collects garbage first. The runtime would collect only afterwards, when the garbage and the new
// memory are already resident together. With no limit set, Prepare does nothing.
func Prepare(bytes int64) {
	if bytes >= Large {
		collectIfNearLimit(bytes)
	}
}

func collectIfNearLimit(bytes int64) {
	limit := debug.SetMemoryLimit(-1)
	// The runtime keeps up with allocations that are small compared with the limit.
	if bytes < limit/32 {
		return
	}
	objects := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(objects)
	if int64(objects[0].Value.Uint64())+bytes > limit {
		runtime.GC()
	}
}

// Grow is [slices.Grow] after [Prepare].
func Grow[T any](list []T, n int) []T {
	if n <= cap(list)-len(list) {
		return list
	}
	return reallocate(list, n)
}

// reallocate is separate from Grow so that Grow can be inlined.
func reallocate[T any](list []T, n int) []T {
	var element T
	size := int64(len(list)+n) * int64(unsafe.Sizeof(element))
	if size < Large {
		return slices.Grow(list, n)
	}
	Prepare(size)
	// Unlike append, make leaves fresh pages untouched until they are written.
	return append(make([]T, 0, max(len(list)+n, cap(list)+cap(list)/4)), list...)
}
