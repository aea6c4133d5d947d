package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/reprise/reprise/ledger"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var writing = ledger.Options{Write: true, Now: func() time.Time { return time.Unix(1700000000, 0) }}

func openLog(t testing.TB, path string, opts ledger.Options) *ledger.Log {
	t.Helper()
	l, err := ledger.OpenFile(t.Context(), path, opts)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func openStore(t testing.TB, dir string, opts ledger.Options) ledger.Store {
	t.Helper()
	s, err := ledger.OpenDir(t.Context(), dir, opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// writeLog writes text to a new file and returns its path.
func writeLog(t testing.TB, text []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	must(t, os.WriteFile(path, text, 0o600))
	return path
}

// runDraft is like the record of a rule's run.
func runDraft(n int, journal ledger.Digest) ledger.Draft {
	return ledger.Draft{Kind: "run", Members: fmt.Appendf(nil,
		`{"artifact_sha256":"%s","input_sha256":"%s","instruction_count":%d,"journal_sha256":"%s","output_sha256":"%s",`+
			`"rule_id":"tier","rule_version":"1.0.0","runtime":{"kind":"native","version":"0.1.0"},"success":true}`,
		ledger.Sum(nil), ledger.Sum(fmt.Append(nil, n)), 20+n%90, journal, ledger.Sum(fmt.Append(nil, -n)))}
}

func runDrafts(n int) []ledger.Draft {
	drafts := make([]ledger.Draft, n)
	for i := range drafts {
		drafts[i] = runDraft(i, ledger.Sum([]byte{byte(i)}))
	}
	return drafts
}

// logText returns a log of n records, and its head.
func logText(t testing.TB, n int) ([]byte, ledger.Position) {
	t.Helper()
	path := writeLog(t, nil)
	at, err := openLog(t, path, writing).Append(t.Context(), runDrafts(n)...)
	must(t, err)
	return readFile(t, path), at[n-1]
}

func verify(t testing.TB, path string) (ledger.Summary, error) {
	t.Helper()
	l, err := ledger.OpenFile(t.Context(), path, ledger.Options{})
	must(t, err)
	defer l.Close()
	return l.Scan(t.Context(), ledger.ScanOptions{}, nil)
}

// brokenLine returns the line that err reports as broken, or 0.
func brokenLine(err error) int64 {
	if broken, ok := errors.AsType[*ledger.BrokenError](err); ok {
		return broken.Line
	}
	return 0
}

func editFiles(t *testing.T, dir string, edit func(data []byte) []byte) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		old := readFile(t, path)
		if data := edit(old); !bytes.Equal(data, old) {
			return os.WriteFile(path, data, 0o600)
		}
		return nil
	}))
}

func glob(t testing.TB, pattern ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(pattern...))
	must(t, err)
	return paths
}

// logAndStore is a log and its store, used as a program that records runs uses them.
type logAndStore struct {
	log   *ledger.Log
	store ledger.Store
}

func openLogAndStore(ctx context.Context, dir string) (j logAndStore, err error) {
	if j.log, err = ledger.OpenFile(ctx, filepath.Join(dir, "audit.jsonl"), writing); err != nil {
		return j, err
	}
	j.store, err = ledger.OpenDir(ctx, filepath.Join(dir, "store"), writing)
	return j, err
}

func (j logAndStore) close() error { return errors.Join(j.log.Close(), j.store.Close()) }

// record stores the journals, one loose or many packed, and appends a record for each.
func (j logAndStore) record(ctx context.Context, journals ...[]byte) ([]ledger.Position, error) {
	var batch ledger.Batch
	var drafts []ledger.Draft
	for i, journal := range journals {
		drafts = append(drafts, runDraft(i, batch.Add(journal)))
	}
	if len(journals) > 1 {
		return j.log.AppendWith(ctx, j.store, &batch, drafts...)
	}
	w, err := j.store.NewWriter(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if _, err := w.Put(ctx, journals[0]); err != nil {
		return nil, err
	}
	return j.log.Append(ctx, drafts...)
}

// checkRecovered checks that dir can be written again, that its chain verifies and has
// all that was acknowledged, and that no record names a missing attachment.
func checkRecovered(t *testing.T, dir string, acknowledged []ledger.Position) {
	t.Helper()
	j, err := openLogAndStore(t.Context(), dir)
	must(t, err)
	defer func() { must(t, j.close()) }()
	last, err := j.record(t.Context(), []byte("afterwards"), []byte("and again"))
	must(t, err)
	found := map[ledger.Position]bool{}
	reader := j.store.NewReader()
	summary, err := j.log.Scan(t.Context(), ledger.ScanOptions{}, func(records []ledger.Record) error {
		for _, r := range records {
			found[r.Position] = true
			journal, _ := r.Digest("journal_sha256")
			if _, err := reader.Get(t.Context(), journal); err != nil {
				return fmt.Errorf("line %d: %w", r.Line, err)
			}
		}
		return nil
	})
	if err != nil || summary.Torn != 0 || summary.Head != last[1] {
		t.Fatalf("after an append at %v the scan gave %+v, %v", last[1], summary, err)
	}
	for _, at := range acknowledged {
		if !found[at] {
			t.Fatalf("the acknowledged record %v is lost", at)
		}
	}
}
