package pack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
)

// A summary is the indexes of all packs and the names of the loose attachments, merged in memory. Without one,
// finding that an attachment is absent takes a listing and a search of every pack, and a log whose attachments were
// erased has such a miss for every record.
//
// A summary covers every attachment that was in the store for the whole time that it was being built. So an
// attachment that it lacks was put later or has been removed. It takes about 5 bytes an attachment, and never
// changes.
type summary struct {
	begun uint64 // by the catalog's clock
	packs []*locator
	// The first two bytes of a hash pick a bucket. An item is the next two, and then a place:
	// loosePlace, or the pack's position in packs modulo that.
	buckets [1 << 16][]uint32
}

const loosePlace = math.MaxUint16

func (s *summary) add(prefix uint32, place int) {
	bucket := &s.buckets[prefix>>16]
	if len(*bucket) == cap(*bucket) {
		// Grow by a quarter, to save memory: append would double the capacity.
		*bucket = append(make([]uint32, 0, len(*bucket)+len(*bucket)/4+4), *bucket...)
	}
	*bucket = append(*bucket, prefix<<16|uint32(place))
}

// places returns where an attachment may be.
func (s *summary) places(hash *Hash) (packs []*locator, loose bool) {
	want := prefix(hash)
	for _, item := range s.buckets[want>>16] {
		if item>>16 != want&math.MaxUint16 {
			continue
		}
		place := int(item & math.MaxUint16)
		if place == loosePlace {
			loose = true
			continue
		}
		for ; place < len(s.packs); place += loosePlace {
			if !slices.Contains(packs, s.packs[place]) {
				packs = append(packs, s.packs[place])
			}
		}
	}
	return packs, loose
}

// summarySince returns the summary, if it was begun after a time on the catalog's clock.
func (c *Catalog) summarySince(since uint64) *summary {
	if s := c.summary.Load(); s != nil && s.begun > since {
		return s
	}
	return nil
}

// summarize makes a summary, unless another reader has made one since a time.
func (c *Catalog) summarize(ctx context.Context, since uint64) error {
	c.summarizing.Lock()
	defer c.summarizing.Unlock()
	if c.summarySince(since) != nil {
		return nil
	}
	s := &summary{begun: c.clock.Add(1)}
	err := c.source.EachLoose(ctx, func(hash Hash) error {
		s.add(prefix(&hash), loosePlace)
		return nil
	})
	if err != nil {
		return err
	}
	err = c.eachPack(ctx, func(p *locator) (vanished bool, err error) {
		place := len(s.packs) % loosePlace
		s.packs = append(s.packs, p)
		err = p.eachPrefix(ctx, func(prefix uint32) { s.add(prefix, place) })
		if errors.Is(err, fs.ErrNotExist) {
			return true, nil
		} else if err != nil {
			return false, fmt.Errorf("reading the pack %s: %w", p.name, err)
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	c.summary.Store(s)
	return nil
}

// eachPrefix calls visit with the hash prefix of each entry. It reads the pack's index if that is valid, and
// otherwise the pack.
func (p *locator) eachPrefix(ctx context.Context, visit func(uint32)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.rejected && p.eachIndexed(ctx, visit) == nil {
		return nil
	}
	if err := p.scan(ctx); err != nil {
		return err
	}
	for _, key := range p.table.keys {
		visit(uint32(key >> 32))
	}
	return nil
}

func (p *locator) eachIndexed(ctx context.Context, visit func(uint32)) error {
	f, err := p.source.Open(ctx, IndexName(p.name))
	if err != nil {
		return err
	}
	defer f.Close()
	pack, err := p.source.Open(ctx, p.name)
	if err != nil {
		return err
	}
	defer pack.Close()
	return eachIndexed(f, pack.Size(), visit)
}
