package logcopy_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/reprise/reprise/internal/audit/logcopy"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/test/faulttest"
	"github.com/reprise/reprise/ledger"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) logcopy.Side {
	log, err := ledger.OpenFile(t.Context(), filepath.Join(dir, "audit.jsonl"), ledger.Options{Write: true})
	must(t, err)
	store, err := ledger.OpenDir(t.Context(), filepath.Join(dir, "store"), ledger.Options{Write: true})
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(log.Close(), store.Close())) })
	return logcopy.Side{Log: log, Store: store}
}

// record adds a loose journal, n packed ones of the given size, and a mark.
func record(t *testing.T, s logcopy.Side, name string, n, size int) {
	w, err := s.Store.NewWriter(t.Context())
	must(t, err)
	defer w.Close()
	hash, err := w.Put(t.Context(), []byte("journal of "+name))
	must(t, err)
	var batch ledger.Batch
	var drafts []ledger.Draft
	for i := 0; ; i++ {
		members := fmt.Appendf(nil, `{"journal_sha256":"%s","pad":"%*s"}`, hash, size/4, "")
		drafts = append(drafts, ledger.Draft{Kind: "run", Members: members})
		if i == n {
			break
		}
		hash = batch.Add(fmt.Appendf(nil, "%s %*d", name, size, i))
	}
	must(t, errors.Join(w.PutBatch(t.Context(), &batch), w.Mark(t.Context(), name, []byte(name))))
	_, err = s.Log.Append(t.Context(), drafts...)
	must(t, err)
}

// wantNothingMissing checks that no record names a missing attachment.
func wantNothingMissing(t *testing.T, s logcopy.Side) {
	t.Helper()
	reader := s.Store.NewReader()
	_, err := s.Log.Scan(t.Context(), ledger.ScanOptions{}, func(records []ledger.Record) error {
		for _, r := range records {
			hash, _ := r.Digest("journal_sha256")
			if _, err := reader.Get(t.Context(), hash); err != nil {
				return err
			}
		}
		return nil
	})
	must(t, err)
}

func wantSame(t *testing.T, from, to logcopy.Side) {
	t.Helper()
	wantNothingMissing(t, to)
	a, errA := os.ReadFile(from.Log.String())
	b, errB := os.ReadFile(to.Log.String())
	marksA, errC := ledger.ListMarks(t.Context(), from.Store, "")
	marksB, errD := ledger.ListMarks(t.Context(), to.Store, "")
	marksB = slices.DeleteFunc(marksB, func(name string) bool { return marks.IsBinding(name) || name == "copied" })
	if err := errors.Join(errA, errB, errC, errD); err != nil || !bytes.Equal(a, b) || !slices.Equal(marksA, marksB) {
		t.Errorf("the source has %d bytes and the marks %q, and the destination %d and %q (%v)",
			len(a), marksA, len(b), marksB, err)
	}
}

func TestCopiesOnlyWhatIsNew(t *testing.T) {
	from, to := open(t, t.TempDir()), open(t, t.TempDir())
	step := func(had, added, marks int64) {
		t.Helper()
		got, err := logcopy.Copy(t.Context(), from, to, nil)
		want := logcopy.Report{Head: got.Head, Had: had, Records: added, Attachments: added, Marks: marks}
		if err != nil || got != want || got.Head.Line != had+added {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
		wantSame(t, from, to)
	}
	step(0, 0, 0)
	record(t, from, "first", 1000, 10_000)
	step(0, 1001, 1)
	step(1001, 0, 0)
	record(t, from, "second", 2, 10)
	must(t, from.Store.Unmark(t.Context(), "first"))
	step(1001, 3, 1)
}

func TestNoRecordIsCopiedWithoutItsJournal(t *testing.T) {
	from, to := open(t, t.TempDir()), open(t, t.TempDir())
	record(t, from, "first", 2, 10)
	must(t, from.Store.Remove(t.Context(), func() ([]ledger.Digest, error) {
		return []ledger.Digest{ledger.Sum([]byte("journal of first"))}, nil
	}))
	report, err := logcopy.Copy(t.Context(), from, to, nil)
	if !errors.Is(err, ledger.ErrMissing) || report.Records != 0 {
		t.Errorf("got %+v, %v", report, err)
	}
	var once sync.Once
	_, err = logcopy.Copy(t.Context(), from, to, func(int64) {
		once.Do(func() {
			_, err := from.Log.Append(t.Context(), ledger.Draft{Kind: "erasure", Members: []byte(`{"lines":[1]}`)})
			must(t, err)
		})
	})
	if !errors.Is(err, logcopy.ErrErasedMeanwhile) {
		t.Errorf("with an erasure past its head: %v", err)
	}
	if report, err := logcopy.Copy(t.Context(), from, to, nil); err != nil || report.Records != 4 {
		t.Errorf("once the run is erased: %+v, %v", report, err)
	}
}

func TestInterruptedAnywhere(t *testing.T) {
	from := open(t, t.TempDir())
	record(t, from, "first", 2, 10)
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		to := open(t, dir)
		broken(func() {
			_, err := logcopy.Copy(t.Context(), from, to, nil)
			if _, atDestination := errors.AsType[*logcopy.WriteError](err); err != nil && !atDestination {
				t.Errorf("the source was blamed for %v", err)
			}
		})
		to = open(t, dir)
		wantNothingMissing(t, to)
		_, err := logcopy.Copy(t.Context(), from, to, nil)
		must(t, err)
		wantSame(t, from, to)
	})
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	from, other, fresh := open(t, dir), open(t, t.TempDir()), open(t, t.TempDir())
	record(t, from, "ours", 1, 10)
	for _, name := range []string{"as-long", "longer"} {
		record(t, other, name, 1, 10)
		if _, err := logcopy.Copy(t.Context(), from, other, nil); !errors.Is(err, logcopy.ErrDiverged) {
			t.Errorf("onto another log that is %s: %v", name, err)
		}
	}
	if _, err := other.Store.Get(t.Context(), ledger.Sum([]byte("journal of ours"))); !errors.Is(err, ledger.ErrMissing) {
		t.Errorf("a refused copy wrote an attachment: %v", err)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	_, stopped := logcopy.Copy(cancelled, from, fresh, func(int64) { cancel() })
	ours := filepath.Join(dir, "store", ledger.Sum([]byte("journal of ours")).String())
	must(t, os.WriteFile(ours, []byte("forged"), 0o600))
	_, damaged := logcopy.Copy(t.Context(), from, fresh, nil)
	text, err := os.ReadFile(from.Log.String())
	must(t, err)
	must(t, os.WriteFile(from.Log.String(), bytes.Replace(text, []byte("run"), []byte("fun"), 1), 0o600))
	_, err = logcopy.Copy(t.Context(), from, fresh, nil)
	_, broken := errors.AsType[*ledger.BrokenError](err)
	head, _ := fresh.Log.Head(t.Context())
	if !errors.Is(stopped, context.Canceled) || !errors.Is(damaged, ledger.ErrDamaged) || !broken || head.Line != 0 {
		t.Errorf("got %v, %v and %v, and copied %d records", stopped, damaged, err, head.Line)
	}
}
