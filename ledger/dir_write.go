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
	hold   *hold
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
	if !w.hold.duringRemoval {
		return w.store.putLoose(data)
	}
	var batch Batch
	hash := batch.Add(data)
	return hash, w.PutBatch(ctx, &batch)
}

func (w *dirWriter) DuringRemoval() bool { return w.hold.duringRemoval }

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
		w.store.leave(w.hold)
	}
	return nil
}

// The limits of a pack bound its index in memory, and the cost of rewriting it.
var (
	maxPackEntries       = 1 << 18
	maxPackSize    int64 = 256 << 20
)

// packer appends to a pack that no other process writes. It opens the file for
// each commit, since a removal may have frozen or replaced the pack in between.
type packer struct {
	dir   string
	path  string // "" if there is no pack yet
	size  int64  // of what is durable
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
		if parts, err = p.fill(parts); err != nil {
			// What this pack holds past size may not be on the disk, so nothing may follow it.
			p.path = ""
			return fmt.Errorf("cannot add to a pack: %w", err)
		}
	}
	return nil
}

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

// frozen reports whether a removal has given the pack an index. Ask before opening the
// pack: a removal unlinks the pack before its index, so one of the two will tell.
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

// fill makes durable as many entries as fit the pack, and returns the others.
func (p *packer) fill(parts [][]byte) (rest [][]byte, err error) {
	f, err := p.open()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var written int64
	for len(parts) > 0 && !p.full(written) && err == nil {
		start, part := written, parts[0]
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
		_ = f.Truncate(p.size) // only to give the space back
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
	p.path, p.size = filepath.Join(p.dir, pack.NewName(time.Now())), int64(len(pack.Magic))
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
	// A removal may take the pack, or the unfinished index, away at any moment.
	if _, err := os.Stat(path); err != nil {
		return ignoreAbsent(err)
	}
	return ignoreAbsent(durable.WriteFile(pack.IndexName(path), p.table.Encode(p.size)))
}
