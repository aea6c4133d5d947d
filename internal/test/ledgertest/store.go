package ledgertest

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reprise/reprise/ledger"
)

// Place is where a store is, or will be.
type Place struct {
	// Open opens the same store each time it is called, as another process would.
	Open func(context.Context, ledger.Options) (ledger.Store, error)
	// Edit passes the bytes of every file or object there to edit, and stores any result that differs.
	Edit func(t *testing.T, edit func(data []byte) []byte)
}

// Store runs the suite. fresh gives a place that has no store yet.
func Store(t *testing.T, fresh func(*testing.T) Place) {
	for name, test := range map[string]func(*testing.T, Place){
		"absent":               absentStore,
		"round trip":           roundTrip,
		"stored once":          storedOnce,
		"many writers":         manyPutters,
		"damage":               damage,
		"marks":                marks,
		"removal":              removal,
		"removal waits":        removalWaits,
		"writers continue":     writersContinue,
		"writers outlast":      writersOutlastRemoval,
		"snapshot reader":      snapshotReader,
		"removal amid writers": removalAmidWriters,
		"with records":         withRecords,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

func (p Place) with(t *testing.T, opts ledger.Options) ledger.Store {
	t.Helper()
	s, err := p.Open(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// copies counts where text occurs among the stored bytes.
func (p Place) copies(t *testing.T, text []byte) (n int) {
	p.Edit(t, func(data []byte) []byte {
		n += bytes.Count(data, text)
		return data
	})
	return n
}

func write(ctx context.Context, s ledger.Store, loose, packed [][]byte) error {
	w, err := s.NewWriter(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	for _, data := range loose {
		if hash, err := w.Put(ctx, data); err != nil || hash != ledger.Sum(data) {
			return fmt.Errorf("put under %s: %w", hash, err)
		}
	}
	var batch ledger.Batch
	for _, data := range packed {
		batch.Add(data)
	}
	return w.PutBatch(ctx, &batch)
}

func texts(label string, n int) [][]byte {
	all := make([][]byte, n)
	for i := range all {
		all[i] = fmt.Appendf(nil, "<%s %d%*s>", label, i, i%300, "")
	}
	return all
}

func wantAll(t *testing.T, r ledger.Reader, all [][]byte) {
	t.Helper()
	for _, want := range all {
		if got, err := r.Get(t.Context(), ledger.Sum(want)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %.40q (%v), want %.40q", got, err, want)
		}
	}
}

// walker is a store or a removal.
type walker interface {
	Walk(context.Context, func(ledger.Digest, []byte) error) error
}

func wantWalk(t *testing.T, s walker, all [][]byte) {
	t.Helper()
	seen := map[ledger.Digest]bool{}
	must(t, s.Walk(t.Context(), func(hash ledger.Digest, data []byte) error {
		seen[hash] = true
		if data == nil || ledger.Sum(data) != hash {
			return fmt.Errorf("walked %s with the bytes %.40q", hash, data)
		}
		return nil
	}))
	if len(seen) != len(all) || slices.ContainsFunc(all, func(data []byte) bool { return !seen[ledger.Sum(data)] }) {
		t.Errorf("walked %d attachments, which are not the %d that were put", len(seen), len(all))
	}
}

func absentStore(t *testing.T, p Place) {
	for _, opts := range []ledger.Options{{}, {Write: true, MustExist: true}, {}} {
		_, err := p.Open(t.Context(), opts)
		wantError(t, fmt.Sprintf("opening with %+v", opts), err, fs.ErrNotExist)
	}
	p.with(t, writing)
	s := p.with(t, ledger.Options{})
	_, err := s.Get(t.Context(), ledger.Sum(nil))
	wantError(t, "getting from an empty store", err, ledger.ErrMissing)
	wantWalk(t, s, nil)
	_, err = s.NewWriter(t.Context())
	wantError(t, "writing as a reader", err, ledger.ErrReadOnly)
	wantError(t, "removing as a reader", remove(t.Context(), s), ledger.ErrReadOnly)
	wantError(t, "unmarking as a reader", s.Unmark(t.Context(), "a"), ledger.ErrReadOnly)
}

func roundTrip(t *testing.T, p Place) {
	s, early := p.with(t, writing), p.with(t, ledger.Options{})
	earlyReader := early.NewReader()
	var all [][]byte
	for round, small := range [][]byte{{}, {0}, []byte("\r\n")} {
		large := bytes.Repeat([]byte{byte(round), 0xff}, 200_000)
		loose := append(texts(fmt.Sprint("loose", round), 2), large[1:])
		packed := slices.Insert(texts(fmt.Sprint("packed", round), 1500), 700, large, small)
		must(t, write(t.Context(), s, loose, packed))
		// What is acknowledged can be read at once, even by a reader that has already searched the store.
		wantAll(t, earlyReader, slices.Concat(packed, loose))
		all = slices.Concat(all, loose, packed)
	}
	must(t, write(t.Context(), s, [][]byte{{}}, nil))
	wantWalk(t, early, all)
	must(t, s.Close())

	late := p.with(t, ledger.Options{})
	wantAll(t, late.NewReader(), all)
	wantWalk(t, late, all)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	wantAll(t, late.NewReader(), all[:100])
	wantAll(t, early, all[100:150])
	_, err := late.Get(t.Context(), ledger.Sum([]byte("never put")))
	wantError(t, "getting what was never put", err, ledger.ErrMissing)
}

func storedOnce(t *testing.T, p Place) {
	artifact := texts("artifact", 1)
	for range 2 {
		must(t, write(t.Context(), p.with(t, writing), slices.Repeat(artifact, 2), nil))
	}
	if n := p.copies(t, artifact[0]); n != 1 {
		t.Errorf("the store has %d copies", n)
	}
}

func manyPutters(t *testing.T, p Place) {
	stores := []ledger.Store{p.with(t, writing), p.with(t, writing)}
	all := texts("shared", 8*5*3)
	var wg sync.WaitGroup
	for share := range slices.Chunk(all, 5*3) {
		wg.Go(func() {
			for batch := range slices.Chunk(share, 3) {
				if err := write(t.Context(), stores[len(share[0])%2], nil, batch); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	wantAll(t, p.with(t, ledger.Options{}).NewReader(), all)
}

func damage(t *testing.T, p Place) {
	s := p.with(t, writing)
	loose := texts("loose", 2)
	packed := texts("packed", 3)
	must(t, write(t.Context(), s, loose, packed))
	p.Edit(t, func(data []byte) []byte {
		return bytes.ReplaceAll(data, []byte(" 1 >"), []byte(" 7 >"))
	})
	reader := p.with(t, ledger.Options{})
	wantAll(t, reader, [][]byte{loose[0], packed[0], packed[2]})
	for _, data := range [][]byte{loose[1], packed[1]} {
		_, err := reader.Get(t.Context(), ledger.Sum(data))
		wantError(t, string(data), err, ledger.ErrDamaged)
	}
	damaged := 0
	must(t, reader.Walk(t.Context(), func(_ ledger.Digest, data []byte) error {
		if data == nil {
			damaged++
		}
		return nil
	}))
	if damaged != 2 {
		t.Errorf("a walk found %d damaged attachments, want 2", damaged)
	}
	// A new record must not end up naming the damaged copy.
	must(t, write(t.Context(), s, loose[1:], packed[1:2]))
	wantAll(t, reader, slices.Concat(loose, packed))
}

func marks(t *testing.T, p Place) {
	ctx := t.Context()
	var writers []ledger.Writer
	for range 2 {
		w, err := p.with(t, writing).NewWriter(ctx)
		must(t, err)
		defer w.Close()
		writers = append(writers, w)
	}
	var wins, winner atomic.Int32
	var wg sync.WaitGroup
	for i := range int32(4) {
		wg.Go(func() {
			if err := writers[i%2].Mark(ctx, "claim-1", fmt.Append(nil, i)); err == nil {
				wins.Add(1)
				winner.Store(i)
			} else {
				wantError(t, "a loser", err, fs.ErrExist)
			}
		})
	}
	wg.Wait()
	s := p.with(t, writing)
	if got, err := s.ReadMark(ctx, "claim-1"); err != nil || wins.Load() != 1 || string(got) != fmt.Sprint(winner.Load()) {
		t.Errorf("%d callers won, the last %d, and the mark holds %q (%v)", wins.Load(), winner.Load(), got, err)
	}
	must(t, writers[0].Mark(ctx, "claim-0", nil))
	wantError(t, "marking again with the same value", writers[0].Mark(ctx, "claim-0", nil), fs.ErrExist)
	must(t, writers[0].Mark(ctx, "begun.x_y", []byte("x")))
	for _, name := range []string{"", ".", "..", "../up", "a/b", `a\b`, "Upper", ".hidden", "dot.", "a b", "a\x00a"} {
		_, readErr := s.ReadMark(ctx, name)
		if writers[0].Mark(ctx, name, nil) == nil || s.Unmark(ctx, name) == nil || readErr == nil {
			t.Errorf("the name %q was accepted", name)
		}
	}
	wantMarks := func(prefix string, want ...string) {
		t.Helper()
		if got, err := ledger.ListMarks(ctx, s, prefix); err != nil || !slices.Equal(got, want) {
			t.Errorf("the marks with the prefix %q are %q (%v), want %q", prefix, got, err, want)
		}
	}
	wantMarks("", "begun.x_y", "claim-0", "claim-1")
	wantMarks("claim-", "claim-0", "claim-1")
	wantWalk(t, s, nil)
	must(t, s.Unmark(ctx, "claim-1"))
	must(t, s.Unmark(ctx, "claim-1"))
	wantMarks("claim-", "claim-0")
	_, err := s.ReadMark(ctx, "claim-1")
	wantError(t, "reading a removed mark", err, fs.ErrNotExist)
	must(t, writers[1].Mark(ctx, "claim-1", nil))
}
