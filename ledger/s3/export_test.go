package s3

import (
	"testing"
	"time"
)

// Hurry shortens leases and gives up on a request sooner, until the test ends.
func Hurry(t *testing.T, lease time.Duration, tries int) {
	oldLease, oldTries := leaseTime, attempts
	leaseTime, attempts = lease, tries
	t.Cleanup(func() { leaseTime, attempts = oldLease, oldTries })
}

// ContainerEndpoint returns the URL that a container's keys would be asked from. It contacts nothing.
var ContainerEndpoint = containerEndpoint

// StopClock holds still the clock by which keys expire, until the test ends. set moves it to some time from now.
func StopClock(t *testing.T) (set func(time.Duration)) {
	old, start := wallClock, time.Now()
	t.Cleanup(func() { wallClock = old })
	set = func(d time.Duration) { wallClock = func() time.Time { return start.Add(d) } }
	set(0)
	return set
}
