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
	hit     bool      // a lookup has hit a window since the last one was loaded

	// since is when a snapshot reader was made, by the catalog's clock. It is 0 in an ordinary reader.
	since      uint64
	slowMisses int // full searches that found nothing, since it last asked for a summary

	// The state of the current search.
	hash     Hash
	damaged  bool                // an entry had the hash but not the matching bytes
	searched map[*locator]effort // the effort with which each pack has been searched
	absent   map[*locator]bool   // the packs that were listed but not there
}

const maxCursors = 8

// A cursor is a window and the pack that it was read from.
type cursor struct {
	pack   *locator
	window window
}

// NewReader returns a reader that has read nothing yet.
func (c *Catalog) NewReader() *Reader {
	return &Reader{catalog: c, searched: map[*locator]effort{}, absent: map[*locator]bool{}}
}

// NewSnapshotReader returns a reader that may miss what is put from now on. That lets it trust a [summary].
func (c *Catalog) NewSnapshotReader() *Reader {
	r := c.NewReader()
	r.since = c.clock.Add(1)
	return r
}

// Get returns an attachment that has been checked against its hash. It is valid until the next call.
func (r *Reader) Get(ctx context.Context, hash Hash) ([]byte, error) {
	r.hash = hash
	r.damaged = false
	if data := r.inWindows(); data != nil {
		r.hit = true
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

// verify reports whether data has the wanted hash, and remembers if it does not.
func (r *Reader) verify(data []byte) bool {
	ok := sha256.Sum256(data) == r.hash
	r.damaged = r.damaged || !ok
	return ok
}

// take looks for the attachment in the window of cursor i. If it finds it intact, it moves that cursor to the
// front.
func (r *Reader) take(i int, look func(*window, *Hash) ([]byte, bool)) []byte {
	c := r.cursors[i]
	data, ok := look(&c.window, &r.hash)
	if !ok || !r.verify(data) {
		return nil
	}
	if i > 0 {
		copy(r.cursors[1:], r.cursors[:i])
		r.cursors[0] = c
	}
	return data
}

// summarizeAfter is how many misses a snapshot reader has before it builds a summary, which costs about as much as
// a few misses do.
const summarizeAfter = 3

// search looks beyond the windows. It returns nil if the store has no intact copy.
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

// inSummary looks in the places that a summary lists. outdated is true if one of them is gone, since the attachment
// may then have moved.
func (r *Reader) inSummary(ctx context.Context, s *summary) (data []byte, outdated bool, err error) {
	clear(r.searched)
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
		case r.verify(data):
			return data, false, nil
		}
	}
	return nil, len(r.absent) > 0, nil
}

// inStore tries the cheapest places first, and in the end all of them.
func (r *Reader) inStore(ctx context.Context) ([]byte, error) {
	clear(r.searched)
	clear(r.absent)
	if len(r.cursors) > 0 {
		if data, err := r.inPacks(ctx, []*locator{r.cursors[0].pack}, fromMemory); data != nil || err != nil {
			return data, err
		}
	}
	data, err := r.catalog.source.Loose(ctx, r.hash)
	if err == nil && r.verify(data) {
		return data, nil
	}
	if ignoreAbsent(err) != nil {
		return nil, err
	}
	for e := fromMemory; ; e = min(e+1, thorough) {
		packs, err := r.catalog.list(ctx, e > fromMemory)
		if err != nil {
			return nil, err
		}
		absent := len(r.absent)
		// Start with one pack at a time and widen, because one of the first few usually has the attachment.
		rest := r.order(packs, e)
		for width := 1; len(rest) > 0; width = min(2*width, r.catalog.tuning.Width) {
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

// order returns the packs that have not yet been searched with effort e, the likeliest first: those with a window,
// then those newer than the last one used, then the older ones.
func (r *Reader) order(packs []*locator, e effort) []*locator {
	ordered := make([]*locator, 0, len(packs)+len(r.cursors))
	add := func(p *locator) {
		if covered, ok := r.searched[p]; !r.absent[p] && (!ok || covered < e) {
			ordered = append(ordered, p)
			r.searched[p] = e
		}
	}
	at := len(packs)
	for _, c := range r.cursors {
		add(c.pack)
	}
	if len(r.cursors) > 0 {
		at, _ = slices.BinarySearchFunc(packs, r.cursors[0].pack.name, func(p *locator, name string) int {
			return strings.Compare(p.name, name)
		})
	}
	for _, p := range packs[at:] {
		add(p)
	}
	for _, p := range slices.Backward(packs[:at]) {
		add(p)
	}
	return ordered
}

// inPacks searches the indexes of some packs concurrently, and then reads the candidates in order.
func (r *Reader) inPacks(ctx context.Context, packs []*locator, e effort) ([]byte, error) {
	type answer struct {
		offsets []int64
		covered effort
		err     error
	}
	answers := make([]answer, len(packs))
	ask := func(i int) {
		a := &answers[i]
		a.offsets, a.covered, a.err = packs[i].find(ctx, &r.hash, e)
	}
	var others sync.WaitGroup
	for i := 1; i < len(packs); i++ {
		others.Go(func() { ask(i) })
	}
	ask(0)
	others.Wait()

	for i, p := range packs {
		r.searched[p] = answers[i].covered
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

// load reads a window into the last cursor. The window size grows if the previous window served further lookups,
// and shrinks if it served only the one that it was read for.
func (r *Reader) load(ctx context.Context, p *locator, offset int64) error {
	// Callers that shared a commit may have appended their records in any order, even backwards.
	backwards := slices.ContainsFunc(r.cursors, func(c *cursor) bool {
		return c.pack == p && offset < c.window.offset && c.window.offset-offset < int64(r.catalog.tuning.MaxWindow)
	})
	if r.hit || backwards {
		r.size *= 4
	} else {
		r.size /= 2
	}
	r.size = min(max(r.size, r.catalog.tuning.MinWindow), r.catalog.tuning.MaxWindow)
	r.hit = false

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
