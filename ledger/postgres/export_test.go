package postgres

import (
	"testing"
	"time"
)

// SetAttemptTimeout changes how long one attempt may take, until the test ends.
func SetAttemptTimeout(t *testing.T, d time.Duration) {
	old := attemptTimeout
	attemptTimeout = d
	t.Cleanup(func() { attemptTimeout = old })
}

// SetRetryPeriod changes how long an operation is retried, until the test ends.
func SetRetryPeriod(t *testing.T, d time.Duration) {
	old := retryPeriod
	retryPeriod = d
	t.Cleanup(func() { retryPeriod = old })
}
