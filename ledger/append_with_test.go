package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise/ledger"
)

// unhashable is a store that == would panic on.
type unhashable struct {
	ledger.Store
	_ []string
}

func TestAppendWithGivesEachCallerItsOwnResult(t *testing.T) {
	l := openLog(t, writeLog(t, nil), writing)
	refusing := t.TempDir()
	openStore(t, refusing, writing)
	stores := []ledger.Store{
		openStore(t, refusing, ledger.Options{}),
		openStore(t, t.TempDir(), writing),
		openStore(t, t.TempDir(), writing),
		unhashable{Store: openStore(t, t.TempDir(), writing)},
	}
	type run struct {
		store   ledger.Store
		journal []byte
	}
	var acknowledged sync.Map // of run, by position
	var wg sync.WaitGroup
	for caller := range 24 {
		wg.Go(func() {
			store := stores[caller%len(stores)]
			for call := range 6 {
				var batch ledger.Batch
				var drafts []ledger.Draft
				var all [][]byte
				for i := range 1 + caller%3 {
					// Some batches are too large to be joined.
					all = append(all, fmt.Append(nil, caller, call, i, strings.Repeat("x", call*5000)))
					drafts = append(drafts, runDraft(i, batch.Add(all[i])))
				}
				at, err := l.AppendWith(t.Context(), store, &batch, drafts...)
				if store == stores[0] {
					if !errors.Is(err, ledger.ErrReadOnly) || at != nil {
						t.Errorf("with a store that cannot be written: %v, %v", at, err)
					}
					continue
				}
				if err != nil || len(at) != len(drafts) {
					t.Errorf("%d drafts gave %v, %v", len(drafts), at, err)
					return
				}
				for i := range at {
					acknowledged.Store(at[i], run{store, all[i]})
				}
			}
		})
	}
	wg.Wait()
	summary, err := l.Scan(t.Context(), ledger.ScanOptions{}, func(records []ledger.Record) error {
		for _, r := range records {
			own, ok := acknowledged.Load(r.Position)
			if !ok {
				return fmt.Errorf("no caller was given line %d", r.Line)
			}
			hash, _ := r.Digest("journal_sha256")
			if got, err := own.(run).store.Get(t.Context(), hash); err != nil || !bytes.Equal(got, own.(run).journal) {
				return errors.Join(fmt.Errorf("line %d names the journal %.20q, and its caller's is %.20q",
					r.Line, got, own.(run).journal), err)
			}
		}
		return nil
	})
	if want := int64(18 * 6 * 2); err != nil || summary.Records != want {
		t.Errorf("scanned %d records, want %d: %v", summary.Records, want, err)
	}
}

func TestAppendWithRefusals(t *testing.T) {
	path := writeLog(t, nil)
	dir := filepath.Join(t.TempDir(), "store")
	store := openStore(t, dir, writing)
	closed, err := ledger.OpenFile(t.Context(), path, writing)
	must(t, err)
	must(t, closed.Close())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	var batch ledger.Batch
	draft := runDraft(0, batch.Add([]byte("a journal")))

	_, err = openLog(t, path, ledger.Options{}).AppendWith(t.Context(), store, &batch, draft)
	if !errors.Is(err, ledger.ErrReadOnly) {
		t.Errorf("on a reader: %v", err)
	}
	if _, err := closed.AppendWith(t.Context(), store, &batch, draft); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
	if _, err := openLog(t, path, writing).AppendWith(cancelled, store, &batch, draft); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
	if _, err := openLog(t, path, writing).AppendWith(t.Context(), store, &batch, draft, ledger.Draft{}); err == nil {
		t.Error("a draft with no kind was taken")
	}
	if text := readFile(t, path); len(text) > 0 || dirContains(t, dir, "a journal") {
		t.Errorf("a refused call stored its journal, or the records %q", text)
	}
}
