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
	hold   *hold
	closed atomic.Bool
}

func (s *store) NewWriter(ctx context.Context) (ledger.Writer, error) {
	if err := s.writable(); err != nil {
		return nil, err
	}
	h, err := s.holds.join(ctx)
	if err != nil {
		return nil, err
	}
	return &writer{store: s, hold: h}, nil
}

func (w *writer) Close() error {
	if !w.closed.Swap(true) {
		w.store.holds.leave(w.hold)
	}
	return nil
}

func (w *writer) DuringRemoval() bool { return w.hold.duringRemoval }

// leased acknowledges a change only if no removal can have stopped waiting for the writer.
func (w *writer) leased(change func() error) error {
	if w.closed.Load() {
		return fs.ErrClosed
	}
	err := w.hold.check()
	if err == nil {
		err = cmp.Or(change(), w.hold.check())
	}
	return err
}

func (w *writer) Put(ctx context.Context, data []byte) (ledger.Digest, error) {
	if len(data) > ledger.MaxAttachmentSize {
		return ledger.Digest{}, fmt.Errorf("an attachment of %d bytes is over the limit of 2 GiB", len(data))
	}
	if w.hold.duringRemoval {
		var batch ledger.Batch
		hash := batch.Add(data)
		return hash, w.PutBatch(ctx, &batch)
	}
	hash := ledger.Sum(data)
	return hash, w.leased(func() error {
		defer w.store.firsts.follow(ctx, hash.String())()
		old, err := w.store.client.get(ctx, hash.String())
		if ignoreAbsent(err) != nil || err == nil && bytes.Equal(old, data) {
			return err
		}
		return w.store.client.put(ctx, hash.String(), data)
	})
}

func (w *writer) PutBatch(ctx context.Context, batch *ledger.Batch) error {
	return w.leased(func() error {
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
	return w.leased(func() error {
		return w.store.client.putNew(ctx, path.Join(mark.Dir, name), value)
	})
}

// firsts keeps callers from all putting one key at once, which stalls some servers for seconds.
type firsts struct{ underWay sync.Map }

// follow returns at once to the first caller with a key, and to the others when that one is done or ctx ends.
// They share no outcome, so each must still look whether there is anything left to do.
func (f *firsts) follow(ctx context.Context, key string) (done func()) {
	own := make(chan struct{})
	first, behind := f.underWay.LoadOrStore(key, own)
	if !behind {
		return func() { f.underWay.Delete(key); close(own) }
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
	p := newDraft(min(size, fullPack))
	flush := func() error {
		err := s.putPack(ctx, pack.NewName(time.Now()), p)
		p = newDraft(0)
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
	s.packed()
	return nil
}

// draft is a pack being made in memory.
type draft struct {
	*pack.Builder
	text *bytes.Buffer
}

func newDraft(size int) draft {
	text := bytes.NewBuffer(make([]byte, 0, size))
	return draft{pack.NewBuilder(text), text}
}

// putPack gives an index only to a pack that one read would not cover.
func (s *store) putPack(ctx context.Context, name string, p draft) error {
	if p.Size() == 0 {
		return nil
	}
	if err := s.client.put(ctx, packPath(name), p.text.Bytes()); err != nil || p.Size() <= int64(tuning.MinWindow) {
		return err
	}
	return s.client.put(ctx, packPath(pack.IndexName(name)), p.Index())
}
