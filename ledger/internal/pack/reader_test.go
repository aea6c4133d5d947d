package pack_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reprise/reprise/ledger/internal/pack"
)

// counting is a source in memory that counts how often it is asked.
type countingSource struct {
	files map[string][]byte
	calls int
}

type file struct{ *bytes.Reader }

func (file) Close() error { return nil }

func (c *countingSource) Loose(context.Context, pack.Hash) ([]byte, error) {
	c.calls++
	return nil, fs.ErrNotExist
}

func (c *countingSource) EachLoose(context.Context, func(pack.Hash) error) error { return nil }

func (c *countingSource) Packs(context.Context) (names []string, _ error) {
	c.calls++
	for name := range c.files {
		if pack.IsPack(name) {
			names = append(names, name)
		}
	}
	return names, nil
}

func (c *countingSource) Open(_ context.Context, name string) (pack.File, error) {
	c.calls++
	return file{bytes.NewReader(c.files[name])}, nil
}

// TestFewReads covers the orders in which records name the attachments of their packs.
func TestFewReads(t *testing.T) {
	const packs, each, group = 3, 4096, 256
	source := &countingSource{files: map[string][]byte{}}
	var all [][]byte
	for p := range packs {
		var text bytes.Buffer
		builder := pack.NewBuilder(&text)
		for i := range each {
			data := fmt.Appendf(nil, "%300d", p*each+i)
			hash := sha256.Sum256(data)
			if err := builder.Add(&hash, pack.Append(nil, hash, data)); err != nil {
				t.Fatal(err)
			}
			all = append(all, data)
		}
		name := fmt.Sprint(p, pack.Suffix)
		source.files[name] = text.Bytes()
		source.files[pack.IndexName(name)] = builder.Index()
	}
	random := rand.New(rand.NewPCG(1, 2))
	inGroups := func(reorder func([][]byte)) func([][]byte) {
		return func(order [][]byte) {
			for part := range slices.Chunk(order, group) {
				reorder(part)
			}
		}
	}
	for name, reorder := range map[string]func([][]byte){
		"as written":      func([][]byte) {},
		"backwards":       slices.Reverse[[][]byte],
		"groups reversed": inGroups(slices.Reverse),
		"groups shuffled": inGroups(func(part [][]byte) {
			random.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
		}),
		"writers in turn": func(order [][]byte) {
			for i := range order {
				order[i] = all[i%packs*each+i/packs]
			}
		},
	} {
		order := slices.Clone(all)
		reorder(order)
		source.calls = 0
		r := pack.NewCatalog(source, pack.Tuning{MinWindow: 4 << 10, MaxWindow: 96 << 10, Width: 1}).NewReader()
		for _, want := range order {
			if got, err := r.Get(t.Context(), sha256.Sum256(want)); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%s: got %q, %v", name, got, err)
			}
		}
		if source.calls > len(all)/25 {
			t.Errorf("%s: %d attachments took %d calls", name, len(all), source.calls)
		}
	}
}

// TestMissesTakeFewReads reads a store from which most was erased. The calls must not grow with misses times packs.
func TestMissesTakeFewReads(t *testing.T) {
	const packs, each, missesBetween = 100, 20, 9
	source := &countingSource{files: map[string][]byte{}}
	var all [][]byte
	for p := range packs {
		var text bytes.Buffer
		builder := pack.NewBuilder(&text)
		for i := range each {
			data := fmt.Append(nil, p, " ", i)
			hash := sha256.Sum256(data)
			if err := builder.Add(&hash, pack.Append(nil, hash, data)); err != nil {
				t.Fatal(err)
			}
			all = append(all, data)
		}
		name := fmt.Sprintf("%03d%s", p, pack.Suffix)
		index := builder.Index()
		switch p % 3 {
		case 1:
			index = nil // as a removal leaves it
		case 2:
			index[len(index)-12] ^= 1
		}
		source.files[name] = text.Bytes()
		source.files[pack.IndexName(name)] = index
	}
	r := pack.NewCatalog(source, pack.Tuning{MinWindow: 4 << 10, MaxWindow: 96 << 10, Width: 1}).NewSnapshotReader()
	for _, want := range all {
		for i := range missesBetween {
			if _, err := r.Get(t.Context(), sha256.Sum256(fmt.Append(nil, want, i))); !errors.Is(err, pack.ErrMissing) {
				t.Fatal(err)
			}
		}
		if got, err := r.Get(t.Context(), sha256.Sum256(want)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	if source.calls > 20*packs {
		t.Errorf("%d misses among %d packs took %d calls", missesBetween*len(all), packs, source.calls)
	}
}
