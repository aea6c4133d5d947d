package pack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
)

// Reader gets attachments. It keeps the last few windows that it used, because
// concurrent writers put attachments only roughly in the order of their records,
// and in several packs. It is not safe for concurrent use.
type Reader struct {
	catalog *Catalog
	cursors []*cursor // the latest first
	size    int       // of the next window
	paid    bool      // a window has answered since the last one was read

	// since is when a snapshot reader was made, by the catalog's clock, and 0 in any other.
	since      uint64
	slowMisses int // since it last asked for a summary

	// The present search.
	hash    Hash
	damaged bool                // it has met a copy with other bytes
	asked   map[*entries]effort // how sure it is of each pack
	absent  map[*entries]bool   // the packs that were listed but not there
}

const maxCursors = 8

type cursor struct {
	pack   *entries
	window window
}

// NewReader returns a reader that has read nothing yet.
func (c *Catalog) NewReader() *Reader {
	return &Reader{catalog: c, asked: map[*entries]effort{}, absent: map[*entries]bool{}}
}

// NewSnapshotReader returns a reader that may miss what is put from now on. That lets it trust a [summary].
func (c *Catalog) NewSnapshotReader() *Reader {
	r := c.NewReader()
	r.since = c.clock.Add(1)
	return r
}

// Get returns an attachment that has been checked against its hash. It is valid until the next call.
func (r *Reader) Get(ctx context.Context, hash Hash) ([]byte, error) {
	r.hash, r.damaged = hash, false
	if data := r.inWindows(); data != nil {
		r.paid = true
		return data, nil
	}
	data, err := r.search(ctx)
	switch {
	case data != nil:
		return data, nil
	case err == nil && r.damaged:
		err = ErrDamaged
	case err == nil:
		err = ErrMissing
	}
	return nil, fmt.Errorf("attachment %x: %w", r.hash[:], err)
}

func (r *Reader) inWindows() []byte {
	if len(r.cursors) > 0 {
		if data := r.take(0, (*window).Next); data != nil {
			return data
		}
	}
	for i := range r.cursors {
		if data := r.take(i, (*window).Search); data != nil {
			return data
		}
	}
	return nil
}

func (r *Reader) sound(data []byte) bool {
	ok := sha256.Sum256(data) == r.hash
	r.damaged = r.damaged || !ok
	return ok
}

// take looks in one cursor's window, and puts the cursor first if that has a sound copy.
func (r *Reader) take(i int, look func(*window, *Hash) ([]byte, bool)) []byte {
	c := r.cursors[i]
	data, ok := look(&c.window, &r.hash)
	if !ok || !r.sound(data) {
		return nil
	}
	if i > 0 {
		copy(r.cursors[1:], r.cursors[:i])
		r.cursors[0] = c
	}
	return data
}

// summarizeAfter is how many misses a snapshot reader pays for in full. A summary costs about as much as a few.
const summarizeAfter = 3

// search returns nil if there is no sound copy.
func (r *Reader) search(ctx context.Context) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r.since == 0 {
		return r.inStore(ctx)
	}
	since := r.since
	if s := r.catalog.summarySince(r.since); s != nil {
		if data, outdated, err := r.inSummary(ctx, s); !outdated {
			return data, err
		}
		since = s.begun
	}
	data, err := r.inStore(ctx)
	if data != nil || err != nil {
		return data, err
	}
	r.slowMisses++
	if r.slowMisses < summarizeAfter {
		return nil, nil
	}
	r.slowMisses = 0
	return nil, r.catalog.summarize(ctx, since)
}

// inSummary looks where a summary says. It is outdated if a copy was there and is gone, since that may have moved.
func (r *Reader) inSummary(ctx context.Context, s *summary) (data []byte, outdated bool, err error) {
	clear(r.asked)
	clear(r.absent)
	packs, loose := s.places(&r.hash)
	for i := range packs {
		if data, err := r.inPacks(ctx, packs[i:i+1], thorough); data != nil || err != nil {
			return data, false, err
		}
	}
	if loose {
		data, err := r.catalog.source.Loose(ctx, r.hash)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, true, nil
		case err != nil:
			return nil, false, err
		case r.sound(data):
			return data, false, nil
		}
	}
	return nil, len(r.absent) > 0, nil
}

// inStore tries the cheapest places first, and in the end all of them.
func (r *Reader) inStore(ctx context.Context) ([]byte, error) {
	clear(r.asked)
	clear(r.absent)
	if len(r.cursors) > 0 {
		if data, err := r.inPacks(ctx, []*entries{r.cursors[0].pack}, fromMemory); data != nil || err != nil {
			return data, err
		}
	}
	if data, err := r.catalog.source.Loose(ctx, r.hash); err == nil && r.sound(data) {
		return data, nil
	} else if ignoreAbsent(err) != nil {
		return nil, err
	}
	for e := fromMemory; ; e = min(e+1, thorough) {
		packs, err := r.catalog.list(ctx, e > fromMemory)
		if err != nil {
			return nil, err
		}
		absent := len(r.absent)
		// The first few are searched one at a time: most often one of them has it.
		for rest, width := r.order(packs, e), 1; len(rest) > 0; width = min(2*width, r.catalog.tuning.Width) {
			n := min(width, len(rest))
			if data, err := r.inPacks(ctx, rest[:n], e); data != nil || err != nil {
				return data, err
			}
			rest = rest[n:]
		}
		// A pack that has vanished was replaced by one that the next listing will show.
		if e == thorough && len(r.absent) == absent {
			return nil, nil
		}
	}
}

// order returns the packs that are still worth asking, the likeliest first:
// those in use, then those that came after the latest, then the older ones.
func (r *Reader) order(packs []*entries, e effort) []*entries {
	ordered := make([]*entries, 0, len(packs)+len(r.cursors))
	add := func(p *entries) {
		if sure, ok := r.asked[p]; !r.absent[p] && (!ok || sure < e) {
			ordered, r.asked[p] = append(ordered, p), e
		}
	}
	at := len(packs)
	for _, c := range r.cursors {
		add(c.pack)
	}
	if len(r.cursors) > 0 {
		at, _ = slices.BinarySearchFunc(packs, r.cursors[0].pack.name, func(p *entries, name string) int { return strings.Compare(p.name, name) })
	}
	for _, p := range packs[at:] {
		add(p)
	}
	for _, p := range slices.Backward(packs[:at]) {
		add(p)
	}
	return ordered
}

func (r *Reader) inPacks(ctx context.Context, packs []*entries, e effort) ([]byte, error) {
	answers := make([]struct {
		offsets []int64
		sure    effort
		err     error
	}, len(packs))
	ask := func(i int) { answers[i].offsets, answers[i].sure, answers[i].err = packs[i].find(ctx, &r.hash, e) }
	var others sync.WaitGroup
	for i := 1; i < len(packs); i++ {
		others.Go(func() { ask(i) })
	}
	ask(0)
	others.Wait()

	for i, p := range packs {
		r.asked[p] = answers[i].sure
		err := answers[i].err
		for _, offset := range answers[i].offsets {
			if err = r.load(ctx, p, offset); err != nil {
				break
			}
			if data := r.take(len(r.cursors)-1, (*window).Next); data != nil {
				return data, nil
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			r.absent[p] = true
		} else if err != nil {
			return nil, fmt.Errorf("reading the pack %s: %w", p.name, err)
		}
	}
	return nil, nil
}

// load reads a window into the last cursor. Windows grow while they pay for
// themselves, and shrink while each answers only the call that it was read for.
func (r *Reader) load(ctx context.Context, p *entries, offset int64) error {
	// Callers that shared a commit may have appended their records in any order, even backwards.
	backwards := slices.ContainsFunc(r.cursors, func(c *cursor) bool {
		return c.pack == p && offset < c.window.offset && c.window.offset-offset < int64(r.catalog.tuning.MaxWindow)
	})
	if r.paid || backwards {
		r.size *= 4
	} else {
		r.size /= 2
	}
	r.size, r.paid = min(max(r.size, r.catalog.tuning.MinWindow), r.catalog.tuning.MaxWindow), false

	f, err := r.catalog.source.Open(ctx, p.name)
	if err != nil {
		return err
	}
	defer f.Close()
	r.cursors = slices.DeleteFunc(r.cursors, func(c *cursor) bool { return c.window.Oversized() })
	if len(r.cursors) < maxCursors {
		r.cursors = append(r.cursors, new(cursor))
	}
	c := r.cursors[len(r.cursors)-1]
	c.pack = p
	behind := 0
	if backwards {
		behind = r.size / 2
	}
	return c.window.Load(f, offset, r.size, behind, &r.hash)
}
