package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/ledger"
)

func dirPlace(t *testing.T) ledgertest.Place {
	dir := filepath.Join(t.TempDir(), "deep", "store")
	return ledgertest.Place{
		Open: func(ctx context.Context, opts ledger.Options) (ledger.Store, error) {
			return ledger.OpenDir(ctx, dir, opts)
		},
		Edit: func(t *testing.T, edit func([]byte) []byte) { editFiles(t, dir, edit) },
	}
}

func TestDirStore(t *testing.T) { ledgertest.Store(t, dirPlace) }

func TestDirStoreWithManyPacks(t *testing.T) {
	ledger.SmallPacks(t, 170)
	ledgertest.Store(t, dirPlace)
}

// newPackedStore makes a store with one closed pack, and returns the paths of the store and the pack.
func newPackedStore(t *testing.T, texts ...string) (dir, pack string) {
	dir = t.TempDir()
	s := openStore(t, dir, writing)
	w, err := s.NewWriter(t.Context())
	must(t, err)
	var batch ledger.Batch
	for _, text := range texts {
		batch.Add([]byte(text))
	}
	must(t, errors.Join(w.PutBatch(t.Context(), &batch), w.Close(), s.Close()))
	return dir, glob(t, dir, "packs", "*.pack")[0]
}

// unreadable returns those of texts that a new reader does not get.
func unreadable(t *testing.T, dir string, texts ...string) (lost []string) {
	t.Helper()
	r := openStore(t, dir, ledger.Options{}).NewReader()
	for _, text := range texts {
		got, err := r.Get(t.Context(), ledger.Sum([]byte(text)))
		if errors.Is(err, ledger.ErrMissing) || errors.Is(err, ledger.ErrDamaged) {
			lost = append(lost, text)
		} else if err != nil || string(got) != text {
			t.Fatalf("got %q (%v) for %q", got, err, text)
		}
	}
	return lost
}

func withEachByteChanged(t *testing.T, path string, from int, check func(i int)) {
	data := readFile(t, path)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer f.Close()
	for i := from; i < len(data); i++ {
		_, err := f.WriteAt([]byte{data[i] ^ 0x10}, int64(i))
		must(t, err)
		check(i)
		_, err = f.WriteAt(data[i:i+1], int64(i))
		must(t, err)
	}
}

const (
	packMagic  = len("reprise-pack 1\n")
	packHeader = 40
)

func TestEachChangedByteOfAPackLosesOneAttachment(t *testing.T) {
	texts := []string{"first", "other", "third"}
	dir, pack := newPackedStore(t, texts...)
	check := func(i int) {
		want := texts[(i-packMagic)/(packHeader+5)]
		if lost := unreadable(t, dir, texts...); !slices.Equal(lost, []string{want}) {
			t.Fatalf("with byte %d changed, %q are refused, want %q", i, lost, want)
		}
	}
	withEachByteChanged(t, pack, packMagic, check)
	must(t, os.Remove(glob(t, dir, "packs", "*.idx")[0]))
	withEachByteChanged(t, pack, packMagic, check)
}

func TestIndexIsNeverNeeded(t *testing.T) {
	texts := []string{"first", "other", "third"}
	dir, _ := newPackedStore(t, texts...)
	withEachByteChanged(t, glob(t, dir, "packs", "*.idx")[0], 0, func(i int) {
		for _, text := range texts {
			if unreadable(t, dir, text) != nil {
				t.Fatalf("with byte %d of the index changed, %q is lost", i, text)
			}
		}
	})
}

func TestHashesWithOnePrefix(t *testing.T) {
	seen := map[[4]byte]string{}
	for n := 0; ; n++ {
		text := fmt.Sprint(n)
		hash := ledger.Sum([]byte(text))
		if twin, ok := seen[[4]byte(hash[:])]; ok {
			dir, _ := newPackedStore(t, twin, string(make([]byte, 10_000)), text)
			alone, _ := newPackedStore(t, twin)
			if unreadable(t, dir, text) != nil || unreadable(t, dir, twin) != nil || unreadable(t, alone, text) == nil {
				t.Errorf("%q and %q were mixed up", twin, text)
			}
			return
		}
		seen[[4]byte(hash[:])] = text
	}
}

func TestRemovalFromADamagedPack(t *testing.T) {
	for name, damage := range map[string]func(pack []byte, secret int) []byte{
		"hash":               func(pack []byte, secret int) []byte { pack[secret-packHeader] ^= 1; return pack },
		"length":             func(pack []byte, secret int) []byte { pack[secret-6] ^= 1; return pack },
		"data":               func(pack []byte, secret int) []byte { pack[secret+8] ^= 1; return pack },
		"a length before it": func(pack []byte, _ int) []byte { pack[packMagic+33] ^= 1; return pack },
		"torn copy": func(pack []byte, secret int) []byte {
			return append(pack, pack[secret-packHeader:secret+7]...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, path := newPackedStore(t, "first", "secret data", "third")
			pack := readFile(t, path)
			must(t, os.WriteFile(path, damage(pack, bytes.Index(pack, []byte("secret"))), 0o600))
			must(t, os.WriteFile(filepath.Join(dir, ".tmp-KILLED"), []byte("secret da"), 0o600))
			must(t, openStore(t, dir, writing).Remove(t.Context(), ledgertest.Choosing(ledger.Sum([]byte("secret data")))))
			if !dirContains(t, dir, "first") || dirContains(t, dir, "secret") || unreadable(t, dir, "third") != nil ||
				len(glob(t, dir, "packs", "*")) != 2 {
				t.Errorf("the wrong bytes were removed, leaving %q", glob(t, dir, "packs", "*"))
			}
		})
	}
}

func dirContains(t *testing.T, dir, text string) (found bool) {
	editFiles(t, dir, func(data []byte) []byte {
		found = found || bytes.Contains(data, []byte(text))
		return data
	})
	return found
}

func TestNewerStore(t *testing.T) {
	dir, _ := newPackedStore(t, "first")
	editFiles(t, dir, func(data []byte) []byte {
		return []byte(strings.NewReplacer("-pack 1", "-pack 2", "-index 1", "-index 2").Replace(string(data)))
	})
	_, getErr := openStore(t, dir, ledger.Options{}).Get(t.Context(), ledger.Sum([]byte("first")))
	must(t, os.WriteFile(filepath.Join(dir, ".format"), []byte("reprise-store 3\r\n"), 0o600))
	_, openErr := ledger.OpenDir(t.Context(), dir, ledger.Options{})
	if !errors.Is(getErr, ledger.ErrNewerFormat) || !errors.Is(openErr, ledger.ErrNewerFormat) {
		t.Errorf("got %v and %v", getErr, openErr)
	}
}

// The files in testdata/format1 were written by the first release. Never write them again.
func TestFormat1(t *testing.T) {
	s := openStore(t, "testdata/format1/store", ledger.Options{})
	var journals []string
	l := openLog(t, "testdata/format1/audit.jsonl", ledger.Options{})
	summary, err := l.Scan(t.Context(), ledger.ScanOptions{}, func(records []ledger.Record) error {
		for _, r := range records {
			hash, _ := r.Digest("journal_sha256")
			data, err := s.Get(t.Context(), hash)
			journals = append(journals, string(data))
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || summary.Head.Hash.String() != "5c14f24a1c712d588bf882d81dcb15076175b547407ea742d6cb685eee74fe67" ||
		!slices.Equal(journals, []string{"loose\n", "packed\n", "packed too\n"}) {
		t.Errorf("read %q and %+v, %v", journals, summary, err)
	}
}

func TestRemovalIndexesAKilledWritersPack(t *testing.T) {
	dir, _ := newPackedStore(t, "first", "other")
	index := glob(t, dir, "packs", "*.idx")[0]
	want := readFile(t, index)
	must(t, os.Remove(index))
	must(t, openStore(t, dir, writing).Remove(t.Context(), ledgertest.Choosing()))
	if got := readFile(t, index); !bytes.Equal(got, want) {
		t.Errorf("the index is %q, want %q", got, want)
	}
}

func TestRemovalSyncsALargePackInSteps(t *testing.T) {
	dir, _ := newPackedStore(t, strings.Repeat("kept", 5<<20), "secret")
	var unsynced, most int64
	defer durable.Intercept(dir, func(s durable.Step, do func() error) error {
		if s.Op == durable.OpWrite {
			unsynced += s.Size
		}
		if s.Op == durable.OpSync {
			most = max(most, unsynced)
			unsynced = 0
		}
		return do()
	})()
	must(t, openStore(t, dir, writing).Remove(t.Context(), ledgertest.Choosing(ledger.Sum([]byte("secret")))))
	if most == 0 || most > 4<<20 {
		t.Errorf("one sync covered %d bytes", most)
	}
}
