package ledgertest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/ledger"
)

func remove(ctx context.Context, s ledger.Store, all ...[]byte) error {
	var hashes []ledger.Digest
	for _, data := range all {
		hashes = append(hashes, ledger.Sum(data))
	}
	return s.Remove(ctx, Choosing(hashes...))
}

func beginRemoval(t *testing.T, s ledger.Store) ledger.Removal {
	t.Helper()
	r, err := s.BeginRemoval(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func everything(ledger.Digest) bool { return true }

func wantMissing(t *testing.T, r ledger.Reader, all [][]byte) {
	t.Helper()
	for _, data := range all {
		_, err := r.Get(t.Context(), ledger.Sum(data))
		wantError(t, string(data), err, ledger.ErrMissing)
	}
}

func removal(t *testing.T, p Place) {
	ctx := t.Context()
	secret, kept := texts("secret", 4), texts("kept", 400)
	closed, live := p.with(t, writing), p.with(t, writing)
	mixed := slices.Concat(kept[1:100], secret[:2], kept[100:200], secret[1:2])
	must(t, write(ctx, closed, [][]byte{secret[0], kept[0]}, mixed))
	must(t, closed.Close())
	must(t, write(ctx, live, nil, slices.Concat(secret[1:3], kept[200:300])))
	must(t, write(ctx, p.with(t, writing), nil, secret[3:]))
	early := p.with(t, ledger.Options{})
	wantAll(t, early, secret)
	midway := early.NewReader()
	wantAll(t, midway, kept[:2])

	remover := p.with(t, writing)
	r := beginRemoval(t, remover)
	wantWalk(t, r, slices.Concat(secret, kept[:300]))
	for _, part := range [][][]byte{secret[:2], secret[2:], secret} {
		must(t, r.Remove(ctx, func(hash ledger.Digest) bool {
			return slices.ContainsFunc(part, func(data []byte) bool { return ledger.Sum(data) == hash })
		}))
	}
	wantWalk(t, r, kept[:300])
	must(t, r.Close())
	wantError(t, "removing after Close", r.Remove(ctx, everything), fs.ErrClosed)
	must(t, write(ctx, live, nil, kept[300:]))
	must(t, live.Close())

	if n := p.copies(t, []byte("secret")); n != 0 {
		t.Errorf("%d copies of removed bytes remain", n)
	}
	wantAll(t, midway, kept[2:])
	for _, s := range []ledger.Store{early, remover, p.with(t, ledger.Options{})} {
		wantMissing(t, s, secret)
		wantAll(t, s.NewReader(), kept)
		wantWalk(t, s, kept)
	}
	must(t, write(ctx, remover, secret[:1], secret[1:]))
	wantAll(t, early, secret)
}

// settleTime is how long a test waits to see that something does not happen.
const settleTime = 200 * time.Millisecond

func wantRemovalToWait(t *testing.T, s ledger.Store, why string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), settleTime)
	defer cancel()
	wantError(t, "removing while "+why, remove(ctx, s), context.DeadlineExceeded)
}

// removalWaits checks that a removal waits for a stalled writer, and delays no other writer meanwhile.
func removalWaits(t *testing.T, p Place) {
	stalled, err := p.with(t, writing).NewWriter(t.Context())
	must(t, err)
	defer stalled.Close()
	remover, other := p.with(t, writing), p.with(t, writing)
	wantRemovalToWait(t, remover, "a writer is open")

	removed := make(chan error, 1)
	go func() { removed <- remove(t.Context(), remover) }()
	for announced := false; !announced; {
		w, err := other.NewWriter(t.Context())
		must(t, err)
		_, err = w.Put(t.Context(), []byte("meanwhile"))
		announced = w.DuringRemoval()
		must(t, errors.Join(err, w.Close()))
	}
	select {
	case err := <-removed:
		t.Fatalf("the removal ended, with %v, while a writer was open", err)
	default:
	}
	must(t, stalled.Close())
	_, err = stalled.Put(t.Context(), nil)
	wantError(t, "putting after Close", err, fs.ErrClosed)
	must(t, <-removed)
}

// writersContinue removes the whole snapshot, and so shows that later writers neither add to it nor rely on it.
func writersContinue(t *testing.T, p Place) {
	remover, live := p.with(t, writing), p.with(t, writing)
	old := texts("old", 2)
	again := texts("again", 2)
	fresh := texts("fresh", 4)
	must(t, write(t.Context(), live, [][]byte{old[0], again[0]}, [][]byte{old[1], again[1]}))
	r := beginRemoval(t, remover)
	must(t, write(t.Context(), live, [][]byte{again[0], fresh[0]}, [][]byte{again[1], fresh[1]}))
	must(t, write(t.Context(), remover, fresh[2:3], nil))
	must(t, write(t.Context(), p.with(t, writing), nil, fresh[3:]))
	must(t, live.Mark(t.Context(), "claim", nil))
	wantRemovalToWait(t, live, "another is in progress")

	wantWalk(t, r, slices.Concat(old, again))
	must(t, r.Remove(t.Context(), everything))
	must(t, r.Close())
	wantWalk(t, remover, slices.Concat(again, fresh))
	wantAll(t, remover, slices.Concat(again, fresh))
}

// writersOutlastRemoval checks that the next removal waits for a writer that opened during the last.
func writersOutlastRemoval(t *testing.T, p Place) {
	remover := p.with(t, writing)
	r := beginRemoval(t, remover)
	w, err := p.with(t, writing).NewWriter(t.Context())
	must(t, err)
	defer w.Close()
	must(t, r.Close())
	wantRemovalToWait(t, remover, "a writer from the last removal is open")
	late := texts("late", 1)
	_, err = w.Put(t.Context(), late[0])
	must(t, errors.Join(err, w.Close()))
	wantWalk(t, beginRemoval(t, remover), late)
}

// snapshotReader checks that a reader which trusts its summary finds what removals have moved since.
func snapshotReader(t *testing.T, p Place) {
	s, reading := p.with(t, writing), p.with(t, ledger.Options{})
	absent, secret := texts("absent", 20), texts("secret", 3)
	var kept [][]byte
	for round := range secret {
		loose, packed := texts(fmt.Sprint("loose", round), 2), texts(fmt.Sprint("packed", round), 1000)
		must(t, write(t.Context(), s, loose, slices.Concat(packed, secret[round:round+1])))
		kept = slices.Concat(kept, loose, packed)
		// The summary that an earlier reader had made lacks these.
		r := reading.NewSnapshotReader()
		wantAll(t, r, slices.Concat(loose, packed))
		wantMissing(t, r, absent)
		wantAll(t, r, kept)
	}
	for _, data := range secret {
		r := reading.NewSnapshotReader()
		wantMissing(t, r, absent)
		must(t, remove(t.Context(), s, data))
		wantMissing(t, r, [][]byte{data})
		wantAll(t, r, kept)
		wantMissing(t, r, absent)
	}
}

// removalAmidWriters checks that busy writers do not starve a removal, and that it loses nothing of theirs.
func removalAmidWriters(t *testing.T, p Place) {
	s, remover := p.with(t, writing), p.with(t, writing)
	var stop atomic.Bool
	var wg sync.WaitGroup
	written := make([][][]byte, 3)
	for i := range written {
		wg.Go(func() {
			for n := 0; !stop.Load(); n++ {
				batch := texts(fmt.Sprint("kept", i, n), 2)
				if err := write(t.Context(), s, nil, batch); err != nil {
					t.Error(err)
					return
				}
				written[i] = append(written[i], batch...)
				if _, err := remover.Get(t.Context(), ledger.Sum(written[i][n])); err != nil {
					t.Errorf("reading during a removal: %v", err)
				}
			}
		})
	}
	for _, secret := range texts("secret", 2) {
		err := errors.Join(write(t.Context(), s, nil, [][]byte{secret}), remove(t.Context(), remover, secret))
		if err != nil {
			t.Error(err)
		}
	}
	stop.Store(true)
	wg.Wait()
	must(t, s.Close())
	wantWalk(t, remover, slices.Concat(written...))
	wantAll(t, p.with(t, ledger.Options{}).NewReader(), slices.Concat(written...))
}

// withRecords removes every attachment that no record names yet, as an erasure does, while writers are appending.
// No attachment that a later record names may be lost.
func withRecords(t *testing.T, p Place) {
	s := p.with(t, writing)
	l, err := ledger.OpenFile(t.Context(), filepath.Join(t.TempDir(), "audit.jsonl"), writing)
	must(t, err)
	defer l.Close()
	var stop atomic.Bool
	var wg sync.WaitGroup
	written := make([][][]byte, 8)
	for i := range written {
		wg.Go(func() {
			for n := 0; n < 3 || !stop.Load(); n++ {
				var batch ledger.Batch
				data := fmt.Append(nil, "journal ", i, n)
				draft := ledger.Draft{Kind: "test", Members: fmt.Appendf(nil, `{"journal":"%s"}`, batch.Add(data))}
				if _, err := l.AppendWith(t.Context(), s, &batch, draft); err != nil {
					t.Error(err)
					return
				}
				written[i] = append(written[i], data)
			}
		})
	}
	removeUnnamed := func() error {
		r, err := s.BeginRemoval(t.Context())
		if err != nil {
			return err
		}
		defer r.Close()
		named := map[ledger.Digest]bool{}
		for _, record := range records(t, l, ledger.ScanOptions{}) {
			hash, _ := record.Digest("journal")
			named[hash] = true
		}
		if _, err := l.Append(t.Context(), ledger.Draft{Kind: "removal"}); err != nil {
			return err
		}
		return r.Remove(t.Context(), func(hash ledger.Digest) bool { return !named[hash] })
	}
	for range 3 {
		time.Sleep(settleTime / 20)
		if err := removeUnnamed(); err != nil {
			t.Error(err)
		}
	}
	stop.Store(true)
	wg.Wait()
	wantAll(t, s.NewReader(), slices.Concat(written...))
}

// Choosing returns a function for [ledger.Store.Remove] that chooses the given attachments.
func Choosing(hashes ...ledger.Digest) func() ([]ledger.Digest, error) {
	return func() ([]ledger.Digest, error) { return hashes, nil }
}
