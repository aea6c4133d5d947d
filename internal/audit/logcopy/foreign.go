package logcopy

import (
	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/ledger"
)

// A sorter keeps out of a copy the journals that the log does not name, and the artifacts and bodies that
// only they name. Those are another log's, or of runs that never got a record, and no erasure record lists them.
type sorter struct {
	journals        compact.Set // that the log names
	needed, foreign compact.Set // what those name, and what the other journals do
}

func (s *sorter) noteRecords(records []ledger.Record) {
	for i := range records {
		if hash, ok := records[i].Digest("journal_sha256"); ok {
			s.journals.Add(compact.KeyOf(hash))
		}
	}
}

// noteJournal reports whether an attachment is a journal, and whether it is the log's own.
func (s *sorter) noteJournal(hash ledger.Digest, data []byte) (isJournal, own bool) {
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

// wants is for an attachment that is no journal, once all journals have been noted.
func (s *sorter) wants(hash ledger.Digest) bool {
	return s.needed.Has(compact.KeyOf(hash)) || !s.foreign.Has(compact.KeyOf(hash))
}
