package release

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/ledger"
)

// BacktestSummary is what an approver sees of a backtest. A registry is never erased,
// so the only text from runs in it is text that the rule's source spells too.
type BacktestSummary struct {
	Records  int64         `json:"records"`    // how many the log had
	LogHead  ledger.Digest `json:"log_sha256"` // the last of them
	Filtered bool          `json:"filtered,omitzero"`
	Counts   struct {
		Same         int64 `json:"same"`
		Changed      int64 `json:"changed"`
		Inconclusive int64 `json:"inconclusive"`
		Skipped      int64 `json:"skipped"`
	} `json:"counts"`
	Paths     []PathSummary `json:"paths"`
	MorePaths bool          `json:"more_paths,omitzero"`
}

// PathSummary is how one part of the output changed, or one kind of write.
type PathSummary struct {
	Path        string              `json:"path"`
	Runs        int64               `json:"runs"`
	Transitions []TransitionSummary `json:"transitions,omitempty"`

	// These are of the deltas, for numbers.
	Total jsontext.Value `json:"total,omitzero"`
	Mean  jsontext.Value `json:"mean,omitzero"`
	Min   jsontext.Value `json:"min,omitzero"`
	Max   jsontext.Value `json:"max,omitzero"`
}

// TransitionSummary counts the changes from one category to another. Each is JSON text, or "" for absent.
type TransitionSummary struct {
	Old   string `json:"old"`
	New   string `json:"new"`
	Count int64  `json:"count"`
}
