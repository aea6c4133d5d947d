package logcopy

import (
	"bytes"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/compact"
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
		if journal, ok := records[i].Digest("journal_sha256"); ok {
			s.journals.Add(compact.KeyOf(journal))
		}
	}
}

// noteJournal reports whether an attachment is a journal, and whether it is the log's own.
func (s *sorter) noteJournal(hash ledger.Digest, data []byte) (isJournal, own bool) {
	parts := &s.foreign
	own = s.journals.Has(compact.KeyOf(hash))
	if own {
		parts = &s.needed
	} else if !reprise.LooksLikeJournal(data) {
		return false, false
	}
	for _, part := range namedIn(data) {
		parts.Add(part)
	}
	return true, own
}

// wants is for an attachment that is no journal, once all journals have been noted.
func (s *sorter) wants(hash ledger.Digest) bool {
	return s.needed.Has(compact.KeyOf(hash)) || !s.foreign.Has(compact.KeyOf(hash))
}

// namedIn returns the hashes in a journal. It reads any format, and one too many does no harm.
func namedIn(journal []byte) (keys []compact.Key) {
	const digits = 2 * len(ledger.Digest{})
	for {
		_, rest, found := bytes.Cut(journal, []byte(`sha256":"`))
		if !found || len(rest) < digits {
			return keys
		}
		if hash, err := ledger.ParseDigest(string(rest[:digits])); err == nil {
			keys = append(keys, compact.KeyOf(hash))
		}
		journal = rest
	}
}
