package pack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
)

// Catalog finds the attachments of a [Source]. It keeps no file open, so a removed pack is really gone at once. It
// is safe for concurrent use.
type Catalog struct {
	source Source
	tuning Tuning

	mu    sync.Mutex
	packs []*locator // oldest first; copied on write

	clock       atomic.Uint64 // a logical clock that orders snapshot readers and summaries
	summarizing sync.Mutex
	summary     atomic.Pointer[summary]
}

// Tuning adapts a catalog to the cost of a read from its source.
type Tuning struct {
	// MinWindow and MaxWindow bound how many bytes a reader reads at once. It starts small, which suits a single
	// lookup, and reads more while later lookups hit what it has read.
	MinWindow, MaxWindow int
	// Width is how many packs are searched at once.
	Width int
}

// NewCatalog returns the catalog of a source.
func NewCatalog(source Source, tuning Tuning) *Catalog {
	return &Catalog{source: source, tuning: tuning}
}

// list returns the packs. It returns the last listing, if there is one, unless fresh is set.
func (c *Catalog) list(ctx context.Context, fresh bool) ([]*locator, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !fresh && c.packs != nil {
		return c.packs, nil
	}
	names, err := c.source.Packs(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	packs := make([]*locator, len(names))
	old := c.packs
	for i, name := range names {
		for len(old) > 0 && old[0].name < name {
			old = old[1:]
		}
		if len(old) > 0 && old[0].name == name {
			packs[i] = old[0]
		} else {
			packs[i] = &locator{name: name, source: c.source}
		}
	}
	c.packs = packs
	return packs, nil
}

// effort is how much a search checks before it concludes that a pack lacks an attachment.
type effort int

const (
	fromMemory effort = iota // trusts what was seen before
	upToDate                 // looks for new packs, and for growth of those with no index
	thorough                 // also checks each index against its checksum
)

// A locator finds the entries of one pack. It uses the pack's index or, while there is no valid one, a table that
// it builds by reading the pack.
type locator struct {
	name   string
	source Source

	mu       sync.Mutex
	index    *Index
	verified bool // the whole index has been checked
	rejected bool // the index is damaged
	table    Table
	scanned  int64 // how much of the pack the table covers
}

// find returns the offsets at which an attachment may be. It also returns the highest effort that would give the
// same answer, so that the caller need not ask again at that effort.
func (p *locator) find(ctx context.Context, hash *Hash, e effort) ([]int64, effort, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	stale := p.scanned == 0 || e > fromMemory
	if !p.rejected && (p.index != nil || stale) {
		offsets, err := p.findIndexed(ctx, hash, e)
		switch {
		case err == nil && p.verified:
			return offsets, thorough, nil
		case err == nil:
			return offsets, upToDate, nil
		}
		p.index = nil
		p.verified = false
		p.rejected = errors.Is(err, ErrBadIndex)
	}
	if stale {
		if err := p.scan(ctx); err != nil {
			return nil, e, err
		}
	}
	return p.table.Find(nil, hash), e, nil
}

func (p *locator) findIndexed(ctx context.Context, hash *Hash, e effort) ([]int64, error) {
	f, err := p.source.Open(ctx, IndexName(p.name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if e == thorough && !p.verified {
		if err := CheckIndex(f); err != nil {
			return nil, err
		}
		p.index = nil
		p.verified = true
	}
	if p.index == nil {
		pack, err := p.source.Open(ctx, p.name)
		if err != nil {
			return nil, err
		}
		defer pack.Close()
		if p.index, err = ReadIndex(f, pack.Size()); err != nil {
			return nil, err
		}
		p.table = Table{}
		p.scanned = 0
	}
	return p.index.Find(nil, f, hash)
}

// scan brings the table up to date.
func (p *locator) scan(ctx context.Context) error {
	f, err := p.source.Open(ctx, p.name)
	if err != nil {
		return err
	}
	defer f.Close()
	err = Each(ctx, f, p.scanned, func(_ *Scanner, span Span) error {
		if span.State == Whole && span.Start <= MaxOffset {
			p.table.Add(&span.Hash, span.Start)
			p.scanned = span.End
		}
		return nil
	})
	if errors.Is(err, errCutShort) {
		return nil // a writer rolled back a failed commit
	}
	return err
}

// eachPack calls visit for every pack, including those that replace a pack which is deleted meanwhile.
func (c *Catalog) eachPack(ctx context.Context, visit func(*locator) (vanished bool, err error)) error {
	// A removal or a merge moves attachments to new packs at any time, even during a listing. So list at least
	// twice, and again whenever a pack has vanished.
	visited := map[string]bool{}
	again := true
	for round := 0; again; round++ {
		packs, err := c.list(ctx, true)
		if err != nil {
			return err
		}
		again = round == 0
		for _, p := range packs {
			if !visited[p.name] {
				visited[p.name] = true
				vanished, err := visit(p)
				if err != nil {
					return err
				}
				again = again || vanished
			}
		}
	}
	return nil
}

// Walk calls visit for every attachment, with nil for bytes that do not have their hash.
func (c *Catalog) Walk(ctx context.Context, visit func(Hash, []byte) error) error {
	if err := walkLoose(ctx, c.source, checked(visit)); err != nil {
		return err
	}
	return c.eachPack(ctx, func(p *locator) (bool, error) { return p.walk(ctx, checked(visit)) })
}

// WalkSnapshot is [Catalog.Walk] for the loose attachments and some packs, which nobody may replace meanwhile.
func WalkSnapshot(ctx context.Context, source Source, packs []string, visit func(Hash, []byte) error) error {
	if err := walkLoose(ctx, source, checked(visit)); err != nil {
		return err
	}
	for _, name := range packs {
		vanished, err := (&locator{name: name, source: source}).walk(ctx, checked(visit))
		if err != nil {
			return err
		}
		if vanished {
			return fmt.Errorf("the pack %s was deleted during a removal", name)
		}
	}
	return nil
}

// checked wraps visit so that it gets nil for data that does not match its hash.
func checked(visit func(Hash, []byte) error) func(Hash, []byte) error {
	return func(hash Hash, data []byte) error {
		if sha256.Sum256(data) != hash {
			data = nil
		}
		return visit(hash, data)
	}
}

func walkLoose(ctx context.Context, source Source, visit func(Hash, []byte) error) error {
	return source.EachLoose(ctx, func(hash Hash) error {
		data, err := source.Loose(ctx, hash)
		if err != nil {
			return ignoreAbsent(err)
		}
		return visit(hash, data)
	})
}

func (p *locator) walk(ctx context.Context, visit func(Hash, []byte) error) (vanished bool, err error) {
	var visitErr error
	f, err := p.source.Open(ctx, p.name)
	if err == nil {
		defer f.Close()
		err = Each(ctx, f, 0, func(spans *Scanner, span Span) error {
			if span.State != Whole {
				return nil
			}
			data, err := spans.Bytes(span.Start+HeaderSize, span.End)
			if err != nil {
				return err
			}
			visitErr = visit(span.Hash, data)
			return visitErr
		})
	}
	if visitErr != nil || err == nil {
		return false, visitErr
	}
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return false, fmt.Errorf("reading the pack %s: %w", p.name, err)
}
