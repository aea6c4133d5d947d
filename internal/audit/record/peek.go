package record

import "github.com/reprise/reprise/ledger"

// These functions read one member of a line without decoding or validating the rest. They are for scans that
// need nothing else, and that must take even a malformed record's references into account.

// JournalOf returns the hash of the journal that a line names, if any.
func JournalOf(line *ledger.Record) (ledger.Digest, bool) { return line.Digest("journal_sha256") }

// ArtifactOf returns the hash of the artifact that a line names, if any.
func ArtifactOf(line *ledger.Record) (ledger.Digest, bool) { return line.Digest("artifact_sha256") }

// ResumesOf returns the hash of the paused run's record that a line resumes, if any.
func ResumesOf(line *ledger.Record) (ledger.Digest, bool) { return line.Digest("resumes") }
