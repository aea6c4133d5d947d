package s3

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/ledger/internal/pack"
)

// An object cannot be appended to, so each commit is a pack of its own. To keep the packs few, writers merge small
// packs of similar size. There are three size tiers, so a byte is rewritten at most three times.
const (
	fullPack   = 16 << 20
	mergeAt    = 16 // packs of one tier
	mergeEvery = 64 // commits
)

// tiers are the upper size limits of the classes of packs that are merged together. Larger packs are never merged.
var tiers = [...]int64{32 << 10, 512 << 10, fullPack / 2}

type merger struct {
	commits atomic.Int64 // since the last merge began
	busy    sync.Mutex   // held during a merge
}

// maybeMerge counts a commit, and starts a merge in the background after every mergeEvery. A merge that fails loses
// nothing, and the next one does its work.
func (s *store) maybeMerge() {
	if s.merger.commits.Add(1) >= mergeEvery && s.merger.busy.TryLock() {
		s.merger.commits.Store(1) // so that Close merges once more
		go func() {
			defer s.merger.busy.Unlock()
			_ = s.merge(context.Background())
		}()
	}
}

func (s *store) finishMerging() error {
	s.merger.busy.Lock()
	defer s.merger.busy.Unlock()
	if s.merger.commits.Swap(0) == 0 {
		return nil
	}
	if err := s.merge(context.Background()); err != nil {
		return fmt.Errorf("all attachments are stored, but small packs could not be merged: %w", err)
	}
	return nil
}

func (s *store) merge(ctx context.Context) error {
	if s.client.retention {
		return nil // the small packs would stay, under delete markers
	}
	// Most often there is nothing to merge, and that takes no lease.
	objects, err := s.client.list(ctx, pack.Dir, "")
	if err != nil || len(plan(objects)) == 0 {
		return err
	}
	l, err := tryAcquire(ctx, s.client, asMerger)
	if l == nil {
		return err
	}
	defer l.release()
	objects, err = s.client.list(ctx, pack.Dir, "")
	if err != nil {
		return err
	}
	ctx, cancel := l.guard(ctx)
	defer cancel()
	for _, packs := range plan(objects) {
		// If a pack is absent, another merger has already merged it.
		if _, err := s.replace(ctx, l, packs, func(pack.Hash) bool { return false }); ignoreAbsent(err) != nil {
			return cmp.Or(l.check(), err)
		}
	}
	return nil
}

// plan returns the groups of packs to merge, each in order of age.
func plan(objects []object) (groups [][]object) {
	var pending [len(tiers)][]object
	var sizes [len(tiers)]int64
	for _, o := range objects {
		for tier, limit := range tiers {
			if pack.IsPack(o.name) && o.size < limit {
				pending[tier] = append(pending[tier], o)
				sizes[tier] += o.size
				if sizes[tier] >= fullPack-limit || len(pending[tier]) == 1000 {
					groups = append(groups, pending[tier])
					pending[tier] = nil
					sizes[tier] = 0
				}
				break
			}
		}
	}
	for _, packs := range pending {
		if len(packs) >= mergeAt {
			groups = append(groups, packs)
		}
	}
	return groups
}

// replace puts one pack with the entries of packs, except the selected ones, and then deletes packs. The new name
// sorts after the old ones, so a concurrent listing sees the old packs or the new one. It returns the new pack,
// whose size is 0 if nothing is left.
//
// ctx must end when the lease does. A put that outlived the lease could restore what a removal has just deleted.
func (s *store) replace(ctx context.Context, l *lease, packs []object, selected pack.Selector) (object, error) {
	texts := make([][]byte, len(packs))
	fetches, fetching := errgroup.WithContext(ctx)
	fetches.SetLimit(4)
	var size int64
	for i, o := range packs {
		size += o.size
		fetches.Go(func() (err error) {
			texts[i], err = s.client.get(fetching, packPath(o.name))
			return err
		})
	}
	if err := fetches.Wait(); err != nil {
		return object{}, err
	}
	merged := newPackBuffer(int(size))
	changed := len(packs) > 1
	var old []string
	for i, o := range packs {
		dropped, err := merged.Copy(ctx, pack.MemoryFile(texts[i]), selected)
		if err != nil {
			return object{}, fmt.Errorf("reading the pack %s: %w", o.name, err)
		}
		changed = changed || dropped
		texts[i] = nil
		old = append(old, packPath(o.name))
		if o.size > int64(tuning.MinWindow) {
			old = append(old, packPath(pack.IndexName(o.name)))
		}
	}
	if err := l.check(); err != nil {
		return object{}, err
	}
	if !changed {
		return packs[0], nil
	}
	successor := object{name: pack.NameAfter(packs[len(packs)-1].name), size: merged.Size()}
	if err := s.putPack(ctx, successor.name, merged); err != nil {
		return object{}, err
	}
	return successor, s.client.remove(ctx, old...)
}
