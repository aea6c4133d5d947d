package erase

import (
	"slices"

	"github.com/reprise/reprise/internal/outcome"
)

// StillStored reports whether what was to be erased is, or is likely to be, in the store afterwards.
func (r *Result) StillStored() bool {
	return r.likelyHolders > 0 || r.Later != nil || r.Kept != nil ||
		slices.ContainsFunc(r.Artifacts, func(a HoldingArtifact) bool { return a.Likely })
}

// Verdict returns Inconclusive if the data may still be stored, or was not looked for everywhere, and otherwise Passed.
func (r *Result) Verdict() outcome.Outcome {
	if r.StillStored() || r.Damaged != nil || r.UnreadArtifacts != nil || r.UnseenPaths != nil {
		return outcome.Inconclusive
	}
	return outcome.Passed
}
