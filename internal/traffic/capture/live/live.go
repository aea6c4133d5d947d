// Package live records the TCP traffic of a cgroup with eBPF, from beside the
// service and not in its path. Start with [Attach].
//
// Two cgroup_skb programs copy each packet to a ring buffer and always let it
// pass. They hang on links that only this process holds, so the kernel detaches
// them when it ends, however it ends. Packets stay in memory.
//
// It needs Linux. Elsewhere everything returns [ErrUnsupported].
package live

import (
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/capture/reassembly"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Source is that of a recording made with eBPF.
const Source recording.Source = "ebpf"

// ErrUnsupported is the answer on a system other than Linux.
var ErrUnsupported = errors.New("capture with eBPF needs Linux")

// ErrNotPermitted is wrapped by the error of a process without the privileges.
var ErrNotPermitted = errors.New("the kernel does not permit this process to use eBPF")

// The sizes of the ring buffer. Each is a power of two.
const (
	DefaultRing = 32 << 20
	minRing     = 1 << 20 // twice the largest record
	maxRing     = 1 << 30
)

// Options configure a capture.
type Options struct {
	// Protocol decodes every connection. It is required.
	Protocol proto.Protocol
	Limits   recording.Limits
	// RingBytes is the size of the kernel's buffer. Zero is DefaultRing.
	RingBytes int64
}

// CheckRing refuses a size that the ring buffer cannot have.
func CheckRing(size int64) error {
	if size != 0 && (size < minRing || size > maxRing || size&(size-1) != 0) {
		return fmt.Errorf("record.ring_bytes is %d, and must be a power of two from %d to %d", size, minRing, maxRing)
	}
	return nil
}

// Report says what kept a capture from being whole.
type Report struct {
	reassembly.Report
	Dropped int // packets for which the ring buffer had no room
}

// Warnings returns a warning, with its remedy, for each kind of loss.
func (r Report) Warnings() (warnings []string) {
	if r.Dropped > 0 {
		warnings = append(warnings, fmt.Sprintf("the ring buffer was full and dropped %s, leaving a gap in %s; the operations that they touched are marked\n"+
			"hint: raise record.ring_bytes in reprise.toml, or put the data directory on a faster disk",
			text.Count(r.Dropped, "packet"), text.Count(r.Lossy+r.OneSided, "connection")))
	} else if n := r.Lossy + r.OneSided; n > 0 {
		warnings = append(warnings, "packets are missing from "+text.Count(n, "connection")+"; the operations that they touched are marked\n"+
			"hint: this can happen to a call that is under way when recording starts or stops")
	}
	return append(warnings, r.Unreadable()...)
}
