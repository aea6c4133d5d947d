package s3

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/internal/pack"
)

// removal is a [ledger.Removal]. Its snapshot is the packs that it listed when it began, and all loose attachments,
// since no writer that sees its lease adds one.
type removal struct {
	store   *store
	lease   *lease   // nil once it is closed
	packs   []object // the snapshot's
	orphans []string // the paths of indexes that have no pack
}

func (s *store) Remove(ctx context.Context, choose func() ([]ledger.Digest, error)) error {
	r, err := s.BeginRemoval(ctx)
	if err != nil {
		return err
	}
	return pack.RemoveChosen(ctx, r, choose)
}

func (s *store) BeginRemoval(ctx context.Context) (ledger.Removal, error) {
	if err := s.writable(); err != nil {
		return nil, err
	}
	if err := s.CheckRemoval(ctx); err != nil {
		return nil, err
	}
	l, err := acquire(ctx, s.client, asRemover)
	if err != nil {
		return nil, err
	}
	r := &removal{store: s, lease: l}
	if err := r.begin(ctx); err != nil {
		l.release()
		return nil, err
	}
	return r, nil
}

// begin waits for any merger, takes the snapshot, and waits for the writers that are open by then.
func (r *removal) begin(ctx context.Context) error {
	if err := r.lease.waitFor(ctx, asMerger); err != nil {
		return err
	}
	objects, err := r.store.client.list(ctx, pack.Dir, "")
	if err != nil {
		return err
	}
	indexed := map[string]bool{}
	for _, o := range objects {
		if pack.IsPack(o.name) {
			r.packs = append(r.packs, o)
			indexed[pack.IndexName(o.name)] = true
		}
	}
	for _, o := range objects {
		if path.Ext(o.name) == pack.IndexSuffix && !indexed[o.name] {
			r.orphans = append(r.orphans, packPath(o.name))
		}
	}
	// List the writers after the packs: even a writer that has seen this lease may have put a pack that is in the
	// snapshot.
	r.store.leases.retire(nil)
	return r.lease.waitFor(ctx, asWriter)
}

func (r *removal) Close() error {
	if r.lease != nil {
		r.lease.release()
		r.lease = nil
	}
	return nil
}

func (r *removal) Walk(ctx context.Context, visit func(ledger.Digest, []byte) error) error {
	if r.lease == nil {
		return fs.ErrClosed
	}
	names := make([]string, len(r.packs))
	sizes := map[string]int64{}
	for i, o := range r.packs {
		names[i] = o.name
		sizes[o.name] = o.size
	}
	snapshot := &source{client: r.store.client}
	snapshot.sizes.Store(&sizes)
	err := pack.WalkSnapshot(ctx, snapshot, names, func(hash pack.Hash, data []byte) error { return visit(hash, data) })
	return cmp.Or(r.lease.check(), err)
}

func (r *removal) Remove(ctx context.Context, selected func(ledger.Digest) bool) error {
	if r.lease == nil {
		return fs.ErrClosed
	}
	ctx, cancel := r.lease.guard(ctx)
	defer cancel()
	isSelected := func(hash pack.Hash) bool { return selected(hash) }
	err := r.removeLoose(ctx, isSelected)
	if err == nil {
		err = r.purge(ctx, isSelected)
	}
	if err == nil {
		err = r.store.client.remove(ctx, r.orphans...)
	}
	return cmp.Or(r.lease.check(), err)
}

func (r *removal) removeLoose(ctx context.Context, selected pack.Selector) error {
	const perRequest = 1000
	var names []string
	flush := func() error {
		// Once the lease has expired, a writer may rely on a loose copy again.
		if err := r.lease.check(); err != nil {
			return err
		}
		err := r.store.client.remove(ctx, names...)
		names = names[:0]
		return err
	}
	err := r.store.source.EachLoose(ctx, func(hash pack.Hash) error {
		if selected(hash) {
			names = append(names, ledger.Digest(hash).String())
		}
		if len(names) < perRequest {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// purge rewrites each pack without the selected attachments. It reads every pack whole, because an index could be
// wrong.
func (r *removal) purge(ctx context.Context, selected pack.Selector) error {
	var left []object
	for i, o := range r.packs {
		successor, err := r.store.replace(ctx, r.lease, []object{o}, selected)
		if successor.size > 0 {
			left = append(left, successor)
		}
		if err != nil {
			r.packs = slices.Concat(left, r.packs[i:])
			return fmt.Errorf("removing attachments from the pack %s: %w", o.name, err)
		}
	}
	r.packs = left
	return nil
}
