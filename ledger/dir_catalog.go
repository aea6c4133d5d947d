package ledger

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/ledger/internal/pack"
)

// catalog knows a store's packs. It keeps no file open, so a pack that was removed is gone at once.
type catalog struct {
	dir string

	mu    sync.Mutex
	packs []*packFile // newest first; replaced, never changed
}

func (c *catalog) known() []*packFile {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.packs
}

// refresh lists the packs again, and keeps what is known of those that remain.
func (c *catalog) refresh() ([]*packFile, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := make(map[string]*packFile, len(c.packs))
	for _, p := range c.packs {
		old[p.path] = p
	}
	var packs []*packFile
	err := eachName(c.dir, func(name string) error {
		if strings.HasSuffix(name, packSuffix) && name[0] != '.' {
			path := filepath.Join(c.dir, name)
			if old[path] == nil {
				old[path] = &packFile{path: path}
			}
			packs = append(packs, old[path])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(packs, func(a, b *packFile) int { return strings.Compare(b.path, a.path) })
	c.packs = packs
	return packs, nil
}

// packFile finds entries through a pack's index file or, while it has no sound
// one, through a table made by reading the pack.
type packFile struct {
	path string

	mu       sync.Mutex
	index    *pack.Index
	verified bool // the whole index has been checked
	rejected bool // the index is damaged
	table    pack.Table
	scanned  int64 // how much of the pack the table covers
}

// find returns the offsets at which the attachment may be. A thorough search
// does not take an index's word, nor what was seen of a growing pack earlier.
func (p *packFile) find(offsets []int64, hash *pack.Hash, thorough bool) ([]int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.rejected && (p.index != nil || p.scanned == 0 || thorough) {
		found, err := p.findIndexed(offsets, hash, thorough)
		if err == nil {
			return found, nil
		}
		p.index, p.rejected = nil, errors.Is(err, pack.ErrBadIndex)
	}
	if p.scanned == 0 || thorough {
		if err := p.scan(); err != nil {
			return nil, err
		}
	}
	return p.table.Find(offsets, hash), nil
}

func (p *packFile) findIndexed(offsets []int64, hash *pack.Hash, thorough bool) ([]int64, error) {
	f, err := os.Open(indexPath(p.path))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if p.index == nil || thorough && !p.verified {
		info, err := f.Stat()
		if err != nil {
			return nil, err
		}
		if p.index, err = pack.ReadIndex(f, info.Size()); err != nil {
			return nil, err
		}
		if packInfo, err := os.Stat(p.path); err != nil || packInfo.Size() != p.index.PackSize {
			return nil, pack.ErrBadIndex
		}
		if p.verified = thorough; thorough {
			if err := pack.CheckIndex(f, info.Size()); err != nil {
				return nil, err
			}
		}
		p.table, p.scanned = pack.Table{}, 0
	}
	return p.index.Find(offsets, f, hash)
}

// scan brings the table up to date.
func (p *packFile) scan() error {
	f, size, err := openPack(p.path)
	if err != nil {
		return err
	}
	defer f.Close()
	spans := pack.NewScanner(f, p.scanned, size)
	for {
		span, err := spans.Next()
		// A writer whose commit failed cuts its pack short.
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		if span.State == pack.Whole && span.Start <= pack.MaxOffset {
			p.table.Add(&span.Hash, span.Start)
			p.scanned = span.End
		}
	}
}

// openPack refuses a pack of a newer format. Other damage to its first line
// does not matter, since every entry is checked.
func openPack(path string) (f *os.File, size int64, err error) {
	if f, err = os.Open(path); err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err == nil {
		var magic [len(pack.Magic)]byte
		const version = len(magic) - 2
		_, _ = f.ReadAt(magic[:], 0) // a later read reports any trouble
		if string(magic[:version]) == pack.Magic[:version] && '1' < magic[version] && magic[version] <= '9' {
			err = fmt.Errorf("the pack %s: %w", path, ErrNewerFormat)
		}
	}
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}
