package s3

import (
	"testing"
	"time"
)

// SetLeaseAndAttempts changes how long a lease lasts and how often a request is tried, until the test ends.
func SetLeaseAndAttempts(t *testing.T, lease time.Duration, tries int) {
	oldLease := leaseTime
	oldTries := attempts
	leaseTime = lease
	attempts = tries
	t.Cleanup(func() {
		leaseTime = oldLease
		attempts = oldTries
	})
}

// ContainerEndpoint returns the URL that a container's keys would be asked from. It contacts nothing.
var ContainerEndpoint = containerEndpoint

// StopClock holds still the clock by which keys expire, until the test ends. set moves it to some time from now.
func StopClock(t *testing.T) (set func(time.Duration)) {
	old := wallClock
	start := time.Now()
	t.Cleanup(func() { wallClock = old })
	set = func(d time.Duration) { wallClock = func() time.Time { return start.Add(d) } }
	set(0)
	return set
}
