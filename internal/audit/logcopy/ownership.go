package logcopy

import (
	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// ownership works out which attachments belong to the log. Journals that the log does not name are not copied,
// nor are the artifacts and bodies that only they name. They belong to another log or to runs that never got
// a record, so no erasure record would ever remove them from the destination.
type ownership struct {
	journals compact.Set // the journals that the log names
	needed   compact.Set // the attachments that those name
	foreign  compact.Set // the attachments that other journals name
}

func (s *ownership) noteRecord(r *ledger.Record) {
	if hash, ok := record.JournalOf(r); ok {
		s.journals.Add(compact.KeyOf(hash))
	}
}

// noteAttachment reports whether an attachment is a journal, and whether it is one of the log's.
func (s *ownership) noteAttachment(hash ledger.Digest, data []byte) (isJournal, own bool) {
	parts := &s.foreign
	own = s.journals.Has(compact.KeyOf(hash))
	if own {
		parts = &s.needed
	} else if !journal.HasHeader(data) {
		return false, false
	}
	for _, part := range journal.NamedHashes(data) {
		parts.Add(compact.KeyOf(part))
	}
	return true, own
}

// shouldCopy decides about an attachment that is not a journal, once all journals have been noted.
func (s *ownership) shouldCopy(hash ledger.Digest) bool {
	return s.needed.Has(compact.KeyOf(hash)) || !s.foreign.Has(compact.KeyOf(hash))
}
