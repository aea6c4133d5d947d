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
