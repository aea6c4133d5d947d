//go:build !linux

package live

import (
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
)

// Supported is true on the systems that have eBPF capture.
const Supported = false

// A Capture cannot be made on this system. Its methods exist so that callers build everywhere.
type Capture struct{}

// Attach returns ErrUnsupported.
func Attach(cgroup.Group, Options) (*Capture, error) { return nil, ErrUnsupported }

// Probe returns ErrUnsupported.
func Probe() error { return ErrUnsupported }

// WatchProcess returns ErrUnsupported.
func WatchProcess(int) (ended <-chan struct{}, stop func(), err error) {
	return nil, nil, ErrUnsupported
}

func (*Capture) Start(*spool.Budget, func(*recording.Operation)) {}
func (*Capture) Stop() (Report, error)                           { return Report{}, ErrUnsupported }

// Ended returns the zero time.
func (*Capture) Ended() time.Time { return time.Time{} }
