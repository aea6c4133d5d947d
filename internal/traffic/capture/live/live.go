// Package live records the TCP traffic of a cgroup with eBPF. Clients connect to the service directly, with no relay in
// between. Start with [Attach].
//
// Two cgroup_skb programs copy each packet to a ring buffer and always let it pass. They are attached through BPF links
// that only this process holds, so the kernel detaches them when it exits, even if it is killed. Raw packets are never
// written to disk.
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

// Source is the source of a recording made with eBPF.
const Source recording.Source = "ebpf"

// ErrUnsupported is returned on a system other than Linux.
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
	Protocols proto.Table // see [reassembly.Options]
	Limits    recording.Limits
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

// Report counts what a capture lost or could not decode.
type Report struct {
	reassembly.Report
	Dropped int // packets for which the ring buffer had no room
}

// Warnings returns a warning, with a hint, for each kind of loss.
func (r Report) Warnings() (warnings []string) {
	const affected = "; the affected operations are not recorded as complete\n"
	withGaps := r.Lossy + r.OneSided
	connections := text.Count(withGaps, "connection")
	switch {
	case r.Dropped > 0:
		warnings = append(warnings, "the ring buffer was full and dropped "+text.Count(r.Dropped, "packet")+
			", leaving a gap in "+connections+affected+
			"hint: raise record.ring_bytes in reprise.toml, or put the data directory on a faster disk")
	case withGaps > 0:
		warnings = append(warnings, "packets are missing from "+connections+affected+
			"hint: this can happen to a call that is in progress when recording starts or stops")
	}
	return append(warnings, r.Unreadable()...)
}
