package auditcopy

import (
	"bytes"
	"context"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/compact"
	"github.com/reprise/reprise/ledger"
)

// findForeign returns what must stay out of the copy, if several logs may have shared the source's store:
// the journals that this log does not name, and the artifacts and bodies that only they name.
func (c *copier) findForeign(ctx context.Context) (foreign compact.Set, err error) {
	if shared, err := reprise.MayBeShared(ctx, c.from.Store); err != nil || !shared {
		return foreign, err
	}
	var journals, needed compact.Set
	_, err = c.from.Log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			if journal, ok := records[i].Digest("journal_sha256"); ok {
				journals.Add(compact.KeyOf(journal))
			}
		}
		return nil
	})
	if err != nil {
		return foreign, err
	}
	err = c.from.Store.Walk(ctx, func(hash ledger.Digest, data []byte) error {
		switch {
		case journals.Has(compact.KeyOf(hash)):
			for _, part := range namedIn(data) {
				needed.Add(part)
				foreign.Delete(part)
			}
		case reprise.LooksLikeJournal(data):
			for _, part := range append(namedIn(data), compact.KeyOf(hash)) {
				if !needed.Has(part) {
					foreign.Add(part)
				}
			}
		}
		return nil
	})
	return foreign, err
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
