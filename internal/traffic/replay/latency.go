package replay

import (
	"math"
	"math/bits"
	"time"
)

// A histogram counts durations in buckets whose width grows with the duration: 16 for each power of two.
type histogram struct {
	buckets []uint32
	count   int64
	max     time.Duration
}

const (
	subBits    = 4
	subBuckets = 1 << subBits
)

func (h *histogram) add(d time.Duration) {
	micros := uint64(max(0, d.Microseconds()))
	shift := max(0, bits.Len64(micros)-subBits-1)
	at := shift*subBuckets + int(micros>>shift)
	if at >= len(h.buckets) {
		h.buckets = append(h.buckets, make([]uint32, at+1-len(h.buckets))...)
	}
	h.buckets[at]++
	h.count++
	h.max = max(h.max, d)
}

// percentile returns, in milliseconds, the middle of the bucket at or below which that share of the durations lies.
func (h *histogram) percentile(share float64) float64 {
	left := int64(math.Ceil(share * float64(h.count)))
	for at, n := range h.buckets {
		left -= int64(n)
		if left <= 0 {
			shift := max(0, at/subBuckets-1)
			micros := int64(at-shift*subBuckets)<<shift + int64(1)<<shift/2
			return float64(min(micros, h.max.Microseconds())) / 1000
		}
	}
	return 0
}

func (h *histogram) latency() Latency {
	return Latency{P50: h.percentile(0.5), P95: h.percentile(0.95), Max: float64(h.max.Microseconds()) / 1000}
}
