package s3

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/internal/mark"
	"github.com/reprise/reprise/ledger/internal/pack"
)

type writer struct {
	store  *store
	lease  *sharedLease
	closed atomic.Bool
}

func (s *store) NewWriter(ctx context.Context) (ledger.Writer, error) {
	if err := s.writable(); err != nil {
		return nil, err
	}
	h, err := s.leases.join(ctx)
	if err != nil {
		return nil, err
	}
	return &writer{store: s, lease: h}, nil
}

func (w *writer) Close() error {
	if !w.closed.Swap(true) {
		w.store.leases.leave(w.lease)
	}
	return nil
}

func (w *writer) DuringRemoval() bool { return w.lease.duringRemoval }

// underLease runs change, and succeeds only if the writer's lease was valid throughout. Otherwise a removal may
// have stopped waiting for the writer.
func (w *writer) underLease(change func() error) error {
	if w.closed.Load() {
		return fs.ErrClosed
	}
	err := w.lease.check()
	if err == nil {
		err = cmp.Or(change(), w.lease.check())
	}
	return err
}

func (w *writer) Put(ctx context.Context, data []byte) (ledger.Digest, error) {
	if len(data) > ledger.MaxAttachmentSize {
		return ledger.Digest{}, fmt.Errorf("an attachment of %d bytes is over the limit of 2 GiB", len(data))
	}
	if w.lease.duringRemoval {
		var batch ledger.Batch
		hash := batch.Add(data)
		return hash, w.PutBatch(ctx, &batch)
	}
	hash := ledger.Sum(data)
	return hash, w.underLease(func() error {
		done := w.store.puts.enter(ctx, hash.String())
		defer done()
		old, err := w.store.client.get(ctx, hash.String())
		if ignoreAbsent(err) != nil || err == nil && bytes.Equal(old, data) {
			return err
		}
		return w.store.client.put(ctx, hash.String(), data)
	})
}

func (w *writer) PutBatch(ctx context.Context, batch *ledger.Batch) error {
	return w.underLease(func() error {
		if batch.Err() != nil || batch.Len() == 0 {
			return batch.Err()
		}
		return w.store.queue.Do(ctx, batch)
	})
}

func (w *writer) Mark(ctx context.Context, name string, value []byte) error {
	if err := mark.Check(name); err != nil {
		return err
	}
	return w.underLease(func() error {
		return w.store.client.putNew(ctx, path.Join(mark.Dir, name), value)
	})
}

// putGate keeps many callers from putting the same key at once, which stalls some servers for seconds.
type putGate struct{ inProgress sync.Map }

// enter returns at once to the first caller with a key. Other callers wait until that one calls done, or ctx ends.
// They do not learn its result, so each must still check whether the object exists.
func (g *putGate) enter(ctx context.Context, key string) (done func()) {
	own := make(chan struct{})
	first, loaded := g.inProgress.LoadOrStore(key, own)
	if !loaded {
		return func() {
			g.inProgress.Delete(key)
			close(own)
		}
	}
	select {
	case <-first.(chan struct{}):
	case <-ctx.Done():
	}
	return func() {}
}

// commit puts a group of batches as one pack, or more if they are large.
func (s *store) commit(ctx context.Context, batches []*ledger.Batch) error {
	size := len(pack.Magic)
	for _, batch := range batches {
		size += batch.Size()
	}
	p := newPackBuffer(min(size, fullPack))
	flush := func() error {
		err := s.putPack(ctx, pack.NewName(time.Now()), p)
		p = newPackBuffer(0)
		return err
	}
	var entry []byte
	for _, batch := range batches {
		for hash, data := range batch.All() {
			entry = pack.Append(entry[:0], hash, data)
			err := p.Add((*pack.Hash)(&hash), entry)
			if err == nil && p.Size() >= fullPack {
				err = flush()
			}
			if err != nil {
				return err
			}
		}
	}
	if err := flush(); err != nil {
		return err
	}
	s.maybeMerge()
	return nil
}

// packBuffer is a pack being made in memory.
type packBuffer struct {
	*pack.Builder
	text *bytes.Buffer
}

func newPackBuffer(size int) packBuffer {
	text := bytes.NewBuffer(make([]byte, 0, size))
	return packBuffer{pack.NewBuilder(text), text}
}

// putPack stores a pack. It adds an index only if the pack is too large to fetch in one read.
func (s *store) putPack(ctx context.Context, name string, p packBuffer) error {
	if p.Size() == 0 {
		return nil
	}
	if err := s.client.put(ctx, packPath(name), p.text.Bytes()); err != nil || p.Size() <= int64(tuning.MinWindow) {
		return err
	}
	return s.client.put(ctx, packPath(pack.IndexName(name)), p.Index())
}
