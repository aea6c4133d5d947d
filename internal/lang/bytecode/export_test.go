package bytecode

import (
	"slices"
	"testing"
)

// NewestSet returns the newest instruction set that the build runs.
func NewestSet() int { return features.newest }

// AddSet gives the build one more instruction set until the test ends, and returns its number.
// The ops, header members and permissions that are named move to that set, as if they were new.
func AddSet(t *testing.T, names ...string) int {
	before := features
	t.Cleanup(func() { features = before })
	features = indexFeatures(append(slices.Clone(instructionSets), instructionSet{}))
	for f := range features.firstSet {
		if slices.Contains(names, f.name) {
			features.firstSet[f] = features.newest
		}
	}
	return features.newest
}
