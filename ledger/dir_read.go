package ledger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/reprise/reprise/ledger/internal/pack"
)

// A window starts small, for a single look-up, and grows while it is read in order.
const (
	minWindow = 4 << 10
	maxWindow = 128 << 10
)

// dirReader keeps a window on each of the last few packs that it used, because
// the records of concurrent writers take turns between their packs.
type dirReader struct {
	store   *dirStore
	cursors []*cursor // the latest first
	offsets []int64
	damaged bool // the present search has met a copy with other bytes
}

const maxCursors = 8

type cursor struct {
	pack   *packFile
	window pack.Window
}

func (s *dirStore) NewReader() Reader { return &dirReader{store: s} }

func (r *dirReader) Get(ctx context.Context, hash Digest) ([]byte, error) {
	if len(r.cursors) > 0 {
		if data, ok := r.cursors[0].window.Next((*pack.Hash)(&hash)); ok && Sum(data) == hash {
			return data, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.damaged = false
	data, err := r.search(hash)
	switch {
	case data != nil:
		return data, nil
	case err == nil && r.damaged:
		err = ErrDamaged
	case err == nil:
		err = ErrMissing
	}
	return nil, fmt.Errorf("attachment %s: %w", hash, err)
}

// search tries the cheapest places first. It returns nil if there is no sound copy.
func (r *dirReader) search(hash Digest) ([]byte, error) {
	if data, err := r.nearby(&hash); data != nil || err != nil {
		return data, err
	}
	data, err := os.ReadFile(r.store.path(hash.String()))
	if err == nil && r.sound(data, &hash) {
		return data, nil
	} else if ignoreAbsent(err) != nil {
		return nil, err
	}
	for _, c := range r.cursors {
		if data, err := r.inPack(c.pack, &hash, false); data != nil || ignoreAbsent(err) != nil {
			return data, err
		}
	}
	packs := r.store.catalog.known()
	for thorough := false; ; thorough = true {
		// A pack that vanishes was replaced by one that a new listing will show.
		settled := thorough
		if thorough || packs == nil {
			if packs, err = r.store.catalog.refresh(); err != nil {
				return nil, err
			}
		}
		for _, p := range packs {
			data, err := r.inPack(p, &hash, thorough)
			if data != nil || ignoreAbsent(err) != nil {
				return data, err
			}
			if err != nil {
				_, statErr := os.Lstat(p.path) // a dangling link stays in the listing
				settled = settled && statErr == nil
			}
		}
		if settled {
			return nil, nil
		}
	}
}

func (r *dirReader) sound(data []byte, hash *Digest) bool {
	ok := Sum(data) == *hash
	r.damaged = r.damaged || !ok
	return ok
}

// nearby looks in the windows, and in what follows those that are used up.
func (r *dirReader) nearby(hash *Digest) ([]byte, error) {
	for i, c := range r.cursors {
		if data, ok := c.window.Next((*pack.Hash)(hash)); ok && r.sound(data, hash) {
			r.promote(i)
			return data, nil
		}
	}
	for i, c := range r.cursors {
		offset, usedUp := c.window.Ahead()
		data, ok := c.window.Search((*pack.Hash)(hash))
		if !ok && usedUp {
			if err := c.load(offset, min(max(4*c.window.Size(), minWindow), maxWindow), hash); ignoreAbsent(err) != nil {
				return nil, err
			}
			data, ok = c.window.Search((*pack.Hash)(hash))
		}
		if ok && r.sound(data, hash) {
			r.promote(i)
			return data, nil
		}
	}
	return nil, nil
}

func (r *dirReader) inPack(p *packFile, hash *Digest, thorough bool) (data []byte, err error) {
	if r.offsets, err = p.find(r.offsets[:0], (*pack.Hash)(hash), thorough); err != nil {
		return nil, err
	}
	for _, offset := range r.offsets {
		i := r.cursorFor(p)
		c := r.cursors[i]
		if err := c.load(offset, minWindow, hash); err != nil {
			return nil, err
		}
		if data, ok := c.window.Next((*pack.Hash)(hash)); ok && r.sound(data, hash) {
			r.promote(i)
			return data, nil
		}
	}
	return nil, nil
}

func (r *dirReader) cursorFor(p *packFile) int {
	if i := slices.IndexFunc(r.cursors, func(c *cursor) bool { return c.pack == p }); i >= 0 {
		return i
	}
	if len(r.cursors) < maxCursors {
		r.cursors = append(r.cursors, new(cursor))
	}
	last := len(r.cursors) - 1
	*r.cursors[last] = cursor{pack: p}
	return last
}

func (r *dirReader) promote(i int) {
	c := r.cursors[i]
	copy(r.cursors[1:], r.cursors[:i])
	r.cursors[0] = c
}

func (c *cursor) load(offset int64, n int, hash *Digest) error {
	f, size, err := openPack(c.pack.path)
	if err != nil {
		c.window = pack.Window{}
		return err
	}
	defer f.Close()
	return c.window.Load(f, size, offset, n, (*pack.Hash)(hash))
}

func (s *dirStore) Walk(ctx context.Context, visit func(Digest, []byte) error) error {
	checked := func(hash Digest, data []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if Sum(data) != hash {
			data = nil
		}
		return visit(hash, data)
	}
	err := eachName(s.dir, func(name string) error {
		var hash Digest
		if hash.UnmarshalText([]byte(name)) == nil {
			data, err := os.ReadFile(s.path(name))
			if err != nil {
				return ignoreAbsent(err)
			}
			return checked(hash, data)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// A removal moves attachments to new packs, so the listing is repeated until it shows none.
	walked := map[string]bool{}
	for more := true; more; {
		packs, err := s.catalog.refresh()
		if err != nil {
			return err
		}
		more = false
		for _, p := range slices.Backward(packs) {
			if !walked[p.path] {
				walked[p.path] = true
				vanished, err := walkPack(p.path, checked)
				if err != nil {
					return err
				}
				more = more || vanished
			}
		}
	}
	return nil
}

func walkPack(path string, visit func(Digest, []byte) error) (vanished bool, err error) {
	f, size, err := openPack(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist), ignoreAbsent(err)
	}
	defer f.Close()
	for spans := pack.NewScanner(f, 0, size); ; {
		span, err := spans.Next()
		if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("reading %s: %w", path, err)
		}
		if span.State != pack.Whole {
			continue
		}
		data, err := spans.Bytes(span.Start+pack.HeaderSize, span.End)
		if err != nil {
			return false, fmt.Errorf("reading %s: %w", path, err)
		}
		if err := visit(span.Hash, data); err != nil {
			return false, err
		}
	}
}
