package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger/internal/pack"
)

type dirWriter struct {
	store  *dirStore
	lock   *sharedLock
	closed atomic.Bool
}

func (w *dirWriter) usable(ctx context.Context) error {
	if w.closed.Load() {
		return fs.ErrClosed
	}
	return ctx.Err()
}

func (w *dirWriter) Put(ctx context.Context, data []byte) (Digest, error) {
	if err := cmp.Or(w.usable(ctx), checkSize(data)); err != nil {
		return Digest{}, err
	}
	if !w.lock.duringRemoval {
		return w.store.putLoose(data)
	}
	var batch Batch
	hash := batch.Add(data)
	return hash, w.PutBatch(ctx, &batch)
}

func (w *dirWriter) DuringRemoval() bool { return w.lock.duringRemoval }

func (w *dirWriter) PutBatch(ctx context.Context, batch *Batch) error {
	if err := cmp.Or(w.usable(ctx), batch.Err()); err != nil || batch.Len() == 0 {
		return err
	}
	return w.store.queue.Do(ctx, batch)
}

func (w *dirWriter) Mark(ctx context.Context, name string, value []byte) error {
	if err := w.usable(ctx); err != nil {
		return err
	}
	return w.store.dirMarks.Mark(ctx, name, value)
}

func (w *dirWriter) Close() error {
	if !w.closed.Swap(true) {
		w.store.release(w.lock)
	}
	return nil
}

// A pack is closed at these limits, which bound the size of its index in memory and the cost of rewriting it.
var (
	maxPackEntries       = 1 << 18
	maxPackSize    int64 = 256 << 20
)

// packer appends to a pack that no other process writes. It opens the file for
// each commit, since a removal may have frozen or replaced the pack in between.
type packer struct {
	dir   string
	path  string // "" if there is no pack yet
	size  int64  // how much of the pack is durable
	table pack.Table
	small []byte // joins small batches into one write
}

func (p *packer) commit(_ context.Context, batches []*Batch) error {
	parts := p.join(batches)
	for len(parts) > 0 {
		frozen, err := p.frozen()
		if err != nil {
			return fmt.Errorf("cannot add to a pack: %w", err)
		}
		if frozen || p.full(0) {
			if err := p.close(); err != nil {
				return err
			}
		}
		parts, err = p.fill(parts)
		if err != nil {
			// The bytes past p.size may not be on the disk, so nothing may be written after them. Start a new pack.
			p.path = ""
			return fmt.Errorf("cannot add to a pack: %w", err)
		}
	}
	return nil
}

// join returns the entries of the batches as a few byte slices, with the small batches copied into one.
func (p *packer) join(batches []*Batch) [][]byte {
	var parts [][]byte
	p.small = p.small[:0]
	for _, b := range batches {
		if len(b.entries) < smallBatch {
			p.small = append(p.small, b.entries...)
		} else {
			parts = append(parts, b.entries)
		}
	}
	if len(p.small) > 0 {
		parts = append(parts, p.small)
	}
	return parts
}

// frozen reports whether a removal has frozen the pack by giving it an index. It must be called before the pack is
// opened. A removal unlinks the pack before its index, so then either the index is found or the open fails.
func (p *packer) frozen() (bool, error) {
	if p.path == "" {
		return false, nil
	}
	_, err := os.Lstat(pack.IndexName(p.path))
	return err == nil, ignoreAbsent(err)
}

func (p *packer) full(pending int64) bool {
	return p.path != "" && (p.table.Len() >= maxPackEntries || p.size+pending >= maxPackSize)
}

// fill writes and syncs as many entries as fit in the pack, and returns the others.
func (p *packer) fill(parts [][]byte) (rest [][]byte, err error) {
	f, err := p.open()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var written int64
	for len(parts) > 0 && !p.full(written) && err == nil {
		start := written
		part := parts[0]
		for len(parts[0]) > 0 && !p.full(written) {
			hash, data, after, _ := pack.Cut(parts[0])
			p.table.Add(hash, p.size+written)
			written += int64(pack.HeaderSize + len(data))
			parts[0] = after
		}
		if len(parts[0]) == 0 {
			parts = parts[1:]
		}
		_, err = f.WriteAt(part[:written-start], p.size+start)
	}
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
		_ = f.Truncate(p.size) // only frees the space; nothing relies on it
		return nil, err
	}
	p.size += written
	return parts, nil
}

func (p *packer) open() (*durable.File, error) {
	if p.path != "" {
		if f, err := durable.OpenFile(p.path, os.O_WRONLY); !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
	}
	if err := makeDir(p.dir); err != nil {
		return nil, err
	}
	p.path = filepath.Join(p.dir, pack.NewName(time.Now()))
	p.size = int64(len(pack.Magic))
	p.table.Reset()
	if err := durable.WriteFile(p.path, []byte(pack.Magic)); err != nil {
		return nil, err
	}
	return durable.OpenFile(p.path, os.O_WRONLY)
}

// close indexes the pack, which then never grows again.
func (p *packer) close() error {
	path := p.path
	p.path = ""
	if path == "" {
		return nil
	}
	// A removal may delete the pack, or the index's temporary file, at any moment.
	if _, err := os.Stat(path); err != nil {
		return ignoreAbsent(err)
	}
	return ignoreAbsent(durable.WriteFile(pack.IndexName(path), p.table.Encode(p.size)))
}
