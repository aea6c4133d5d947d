package postgres

import (
	"testing"
	"time"
)

// SetPatience changes how long an operation is tried again, until the test ends.
func SetPatience(t *testing.T, d time.Duration) {
	old := patience
	patience = d
	t.Cleanup(func() { patience = old })
}
