package compat

import (
	"testing"

	"github.com/reprise/reprise/internal/traffic/baseline"
)

// The audit log names a baseline by the hash of what a reader writes back, so those bytes may never change.
func TestABaselineIsWrittenBackAsItWasStored(t *testing.T) {
	stored := read("testdata/v2/baseline.json")
	if got := must(must(baseline.Parse([]byte(stored))).Marshal()); string(got) != stored {
		t.Errorf("it is written back as\n%s", got)
	}
}
