package postgres

import (
	"testing"
	"time"
)

// SetAttemptTime changes how long one try may take, until the test ends.
func SetAttemptTime(t *testing.T, d time.Duration) {
	old := attemptTime
	attemptTime = d
	t.Cleanup(func() { attemptTime = old })
}

// SetPatience changes how long an operation is tried again, until the test ends.
func SetPatience(t *testing.T, d time.Duration) {
	old := patience
	patience = d
	t.Cleanup(func() { patience = old })
}
