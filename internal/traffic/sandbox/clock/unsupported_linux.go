//go:build !amd64

package clock

import (
	"fmt"
	"runtime"
	"time"

	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// A Clock cannot be made on this architecture. Its methods exist so that callers build.
type Clock struct{}

// New fails.
func New() (*Clock, error) {
	return nil, fmt.Errorf("the clock can be moved only on amd64, and this machine is %s", runtime.GOARCH)
}

func (*Clock) Watches() []seccomp.Watch { return nil }
func (*Clock) Set(time.Duration)        {}
func (*Clock) Err() error               { return nil }
