package ledger_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/test/faulttest"
	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/ledger"
)

func journals(texts ...string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

// recordThroughFaults continues after errors, as a server does, and then checks dir.
func recordThroughFaults(t *testing.T, dir string, broken func(func()), batches ...[][]byte) {
	var acknowledged []ledger.Position
	broken(func() {
		j, err := openLogAndStore(t.Context(), dir)
		if err != nil {
			return
		}
		for _, batch := range batches {
			at, _ := j.record(t.Context(), batch...)
			acknowledged = append(acknowledged, at...)
		}
		_ = j.close()
	})
	checkRecovered(t, dir, acknowledged)
}

func TestFaultsWhileCreating(t *testing.T) {
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		recordThroughFaults(t, dir, broken, journals("loose"), journals("loose"))
	})
}

func TestFaultsWhilePacking(t *testing.T) {
	ledger.SmallPacks(t, 3)
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		openStore(t, filepath.Join(dir, "store"), writing)
		recordThroughFaults(t, dir, broken, journals("a", "b"), journals("c", "d"))
	})
}

func TestFaultsWhileMovingATornLine(t *testing.T) {
	text, head := logText(t, 2)
	const tail = `{"artifact_sha256":"torn`
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		path := filepath.Join(dir, "audit.jsonl")
		must(t, os.WriteFile(path, slices.Concat(text, []byte(tail)), 0o600))
		l := openLog(t, path, writing)
		var at []ledger.Position
		broken(func() { at, _ = l.Append(t.Context(), runDrafts(1)...) })
		l = openLog(t, path, writing)
		_, err := l.Append(t.Context(), runDrafts(1)...)
		must(t, err)
		for _, want := range append(at, head) {
			_, err := l.Find(t.Context(), want.Hash)
			must(t, err)
		}
		holdsTail := func(path string) bool { return string(readFile(t, path)) == tail }
		if !slices.ContainsFunc(glob(t, path+".torn-*"), holdsTail) {
			t.Error("the torn line was discarded")
		}
	})
}

func TestFaultsWhileWritingTheHint(t *testing.T) {
	drafts := []ledger.Draft{{Kind: "long", Members: []byte(`{"a":"` + strings.Repeat("x", 300<<10) + `"}`)}}
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		path := filepath.Join(dir, "audit.jsonl")
		l := openLog(t, path, writing)
		_, err := l.Append(t.Context(), drafts...)
		must(t, err)
		broken(func() { _, err = l.Append(t.Context(), drafts...) })
		summary, scanErr := verify(t, path)
		if scanErr != nil || err == nil && summary.Records != 2 {
			t.Fatalf("the append returned %v and left %+v, %v", err, summary, scanErr)
		}
		appendOne(t, path, summary.Records+1)
	})
}

func TestFaultsWhileChangingMarks(t *testing.T) {
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		s := openStore(t, dir, writing)
		w, err := s.NewWriter(t.Context())
		must(t, err)
		defer w.Close()
		var first, second, unmarked error
		broken(func() {
			first, second = w.Mark(t.Context(), "a", []byte("value")), w.Mark(t.Context(), "b", []byte("value"))
			unmarked = s.Unmark(t.Context(), "b")
		})
		got, err := s.ReadMark(t.Context(), "a")
		if string(got) != "value" && (first == nil || !errors.Is(err, os.ErrNotExist)) {
			t.Errorf("marking returned %v, and the mark holds %q (%v)", first, got, err)
		}
		if _, err := s.ReadMark(t.Context(), "b"); second == nil && unmarked == nil && err == nil {
			t.Error("a removed mark came back")
		}
	})
}

func TestFaultsWhileRemoving(t *testing.T) {
	secrets := []ledger.Digest{ledger.Sum([]byte("secret 1")), ledger.Sum([]byte("secret 2"))}
	template := t.TempDir()
	for _, batch := range [][][]byte{
		journals("secret 1"), journals("kept 1", "secret 1", "kept 2"), journals("secret 2", "secret 2"),
	} {
		j, err := openLogAndStore(t.Context(), template)
		must(t, err)
		_, err = j.record(t.Context(), batch...)
		must(t, errors.Join(err, j.close()))
	}
	// A killed writer leaves a pack with no index.
	j, err := openLogAndStore(t.Context(), template)
	must(t, err)
	_, err = j.record(t.Context(), journals("kept 1", "kept 2")...)
	must(t, errors.Join(err, j.close()))
	indexes := glob(t, template, "store", "packs", "*.idx")
	must(t, errors.Join(os.Remove(indexes[0]), os.Remove(indexes[len(indexes)-1])))
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		must(t, os.CopyFS(dir, os.DirFS(filepath.Join(template, "store"))))
		s := openStore(t, dir, writing)
		var err error
		broken(func() { err = s.Remove(t.Context(), ledgertest.Choosing(secrets...)) })
		if lost := unreadable(t, dir, "kept 1", "kept 2"); lost != nil {
			t.Fatalf("an interrupted removal lost %q", lost)
		}
		if err != nil {
			must(t, openStore(t, dir, writing).Remove(t.Context(), ledgertest.Choosing(secrets...)))
		}
		if dirContains(t, dir, "secret") || unreadable(t, dir, "kept 1", "kept 2") != nil {
			t.Errorf("after %v, removed bytes remain or others are lost", err)
		}
	})
}

// TestFailedSyncIsNotRetried acts as a kernel does that drops the pages it could
// not write: the bytes turn to zeros, and the next sync of the file succeeds.
func TestFailedSyncIsNotRetried(t *testing.T) {
	for _, victim := range []string{"audit.jsonl", ".pack"} {
		for _, truncates := range []bool{true, false} {
			dir := t.TempDir()
			j, err := openLogAndStore(t.Context(), dir)
			must(t, err)
			acknowledged, err := j.record(t.Context(), journals("a", "b")...)
			must(t, err)

			var written int64
			failed := false
			stop := durable.Intercept(dir, func(s durable.Step, do func() error) error {
				switch {
				case !strings.HasSuffix(s.Path, victim):
				case s.Op == durable.OpWrite:
					written = s.Size
				case s.Op == durable.OpTruncate && !truncates:
					return faulttest.ErrInjected
				case s.Op == durable.OpSync && !failed:
					failed = true
					data := readFile(t, s.Path)
					copy(data[int64(len(data))-written:], bytes.Repeat([]byte{0}, int(written)))
					return errors.Join(faulttest.ErrInjected, os.WriteFile(s.Path, data, 0o600))
				}
				return do()
			})
			if at, err := j.record(t.Context(), journals("c", "d")...); !errors.Is(err, faulttest.ErrInjected) {
				t.Errorf("with a failed sync of %s, recorded at %v (%v)", victim, at, err)
			}
			// A log whose write could not be rolled back refuses further appends. Otherwise appends continue.
			at, err := j.record(t.Context(), journals("c", "d")...)
			if wantRefused := victim == "audit.jsonl" && !truncates; (err != nil) != wantRefused {
				t.Errorf("after a failed sync of %s (truncation works: %t): %v", victim, truncates, err)
			}
			stop()
			must(t, j.close())
			checkRecovered(t, dir, append(acknowledged, at...))
		}
	}
}

func TestHeadSyncs(t *testing.T) {
	text, _ := logText(t, 1)
	path := writeLog(t, text)
	defer durable.Intercept(filepath.Dir(path), func(durable.Step, func() error) error { return faulttest.ErrInjected })()
	if head, err := openLog(t, path, ledger.Options{}).Head(t.Context()); !errors.Is(err, faulttest.ErrInjected) {
		t.Errorf("got the head %v (%v) of a log that could not be synced", head, err)
	}
}
