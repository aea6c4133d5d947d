package ledger_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/reprise/reprise/ledger"
)

// BenchmarkMillion reports the time of each job on a million runs. Hash is the
// yardstick: one pass of SHA-256 over the log.
func BenchmarkMillion(b *testing.B) {
	const runs, batchSize = 1_000_000, 2000
	template := runDraft(1, ledger.Digest{}).Members
	fill := func(dir string) {
		j, err := openLogAndStore(b.Context(), dir)
		must(b, err)
		var wg sync.WaitGroup
		const writers = 4
		for w := range writers {
			wg.Go(func() {
				var batch ledger.Batch
				journal, drafts := make([]byte, 300), make([]ledger.Draft, batchSize)
				for i := range drafts {
					drafts[i] = ledger.Draft{Kind: "run", Members: slices.Clone(template)}
				}
				for n := w * batchSize; n < runs; n += writers * batchSize {
					batch.Reset()
					for i, d := range drafts {
						_ = fmt.Append(journal[:0], n+i)
						hash := batch.Add(journal)
						for _, at := range [...]int{102, 209, 292} { // the input's, journal's and output's hashes
							_, _ = hash.AppendText(d.Members[:at])
						}
					}
					writer, err := j.store.NewWriter(b.Context())
					must(b, err)
					must(b, writer.PutBatch(b.Context(), &batch))
					_, err = j.log.Append(b.Context(), drafts...)
					must(b, err)
					must(b, writer.Close())
				}
			})
		}
		wg.Wait()
		must(b, j.close())
	}
	dir := b.TempDir()
	fill(dir)
	path, store := filepath.Join(dir, "audit.jsonl"), filepath.Join(dir, "store")

	b.Run("Hash", func(b *testing.B) {
		for b.Loop() {
			f, err := os.Open(path)
			must(b, err)
			_, err = io.Copy(sha256.New(), f)
			must(b, err)
			must(b, f.Close())
		}
	})
	b.Run("Verify", func(b *testing.B) {
		for b.Loop() {
			_, err := verify(b, path)
			must(b, err)
		}
	})
	b.Run("VerifyAndReadJournals", func(b *testing.B) {
		for b.Loop() {
			s := openStore(b, store, ledger.Options{})
			_, err := openLog(b, path, ledger.Options{}).ScanParallel(b.Context(), ledger.ScanOptions{}, func() ledger.Worker {
				reader := s.NewReader()
				return ledger.Worker{Prepare: func(records []ledger.Record) error {
					for i := range records {
						hash, _ := records[i].Digest("journal_sha256")
						if _, err := reader.Get(b.Context(), hash); err != nil {
							return err
						}
					}
					return nil
				}}
			})
			must(b, err)
		}
	})
	b.Run("OneRecordAndJournal", func(b *testing.B) {
		for b.Loop() {
			r, err := openLog(b, path, ledger.Options{}).Record(b.Context(), runs-5)
			must(b, err)
			hash, _ := r.Digest("journal_sha256")
			_, err = openStore(b, store, ledger.Options{}).Get(b.Context(), hash)
			must(b, err)
		}
	})
	b.Run("OpenAndAppendOne", func(b *testing.B) {
		for b.Loop() {
			_, err := openLog(b, path, writing).Append(b.Context(), runDrafts(1)...)
			must(b, err)
		}
	})
	b.Run("Write", func(b *testing.B) {
		for b.Loop() {
			fill(b.TempDir())
		}
	})
}
