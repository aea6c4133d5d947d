package erase

import (
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// Result is what [Erase] removed, or would remove.
type Result struct {
	// Records are the erasure records that were appended. A run that one already lists is not listed again.
	Records []ledger.Position `json:"-"`
	// Runs are the erased runs, in order, apart from those that an earlier record lists.
	Runs []ErasedRun `json:"runs"`
	// Earlier are the selected runs that an earlier record lists.
	Earlier []int64 `json:"erased_earlier"`

	Journals int `json:"journals"` // of those runs, and those that an interrupted erasure left
	Bodies   int `json:"bodies"`
	Orphans  int `json:"orphans"` // journals of runs that never got a record
	Strays   int `json:"strays"`  // other attachments that nothing names
	// Markers are those of runs with the same input that have no record. Such a run may still be running.
	Markers []marks.Unrecorded `json:"markers"`

	// The remaining fields describe what was kept, or could not be checked.

	// Holders are other runs that contain the values of the Where.
	Holders []Holder `json:"holders"`
	// Artifacts are versions of rules whose tables or own files contain those values. They cannot be erased.
	Artifacts []HoldingArtifact `json:"artifacts"`
	// UnreadArtifacts could not be searched, because they are damaged or are from a newer reprise.
	UnreadArtifacts []ledger.Digest `json:"unread_artifacts"`
	// Later are runs that match, but were recorded after the erasure began.
	Later []int64 `json:"later"`
	// Kept are selected runs whose journals were kept, because a later run or another log has an identical one.
	Kept []int64 `json:"kept"`

	Shared       []SharedAttachment `json:"shared"`
	OtherOrphans int                `json:"other_orphans"`
	// Claims are of resumes of these runs that have no record. One that is still running will store the input again.
	Claims      []marks.Unrecorded `json:"claims"`
	Damaged     []int64            `json:"damaged"`      // other runs, whose journals could not be read
	Unjournaled int64              `json:"unjournaled"`  // runs to which a Where could not be applied
	UnseenPaths []string           `json:"unseen_paths"` // of a Where, at which none of the journals has a value

	likelyHolders int // counted even if the holders are reported and not kept
}

// ErasedRun is one run of a [Result].
type ErasedRun struct {
	Line        int64  `json:"line"`
	RuleID      string `json:"rule_id"`
	RuleVersion string `json:"rule_version"`

	// A run that was not itself selected has the journal of the run at line SharesWith, or
	// is the same decision as the run at line ResumedWith, before or after a pause.
	SharesWith  int64 `json:"shares_journal_with,omitzero"`
	ResumedWith int64 `json:"resumed_with,omitzero"`

	// Its record stays, with these labels, and with hashes that confirm a guess unless it is salted.
	Labels  map[string]string `json:"labels,omitempty"`
	Salted  bool              `json:"salted"`
	Damaged bool              `json:"damaged,omitzero"`
}

// SharedAttachment is an attachment of an erased run that is kept, because the run at Line needs it too.
type SharedAttachment struct {
	Hash ledger.Digest `json:"sha256"`
	Line int64         `json:"line"`
	Log  string        `json:"log,omitzero"` // if it is one of the OtherLogs
}
