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

// An object cannot grow, so each commit is a pack of its own. Writers merge small
// packs of like size, which keeps the packs few and rewrites a byte at most three times.
const (
	fullPack   = 16 << 20
	mergeAt    = 16 // packs of one tier
	mergeEvery = 64 // commits
)

// tiers are the sizes below which packs count as alike. Larger ones are left alone.
var tiers = [...]int64{32 << 10, 512 << 10, fullPack / 2}

type merger struct {
	commits atomic.Int64 // since the last merge began
	busy    sync.Mutex   // held during a merge
}

// packed starts a merge now and then. One that fails loses nothing, and the next makes up for it.
func (s *store) packed() {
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
		return fmt.Errorf("all is stored, but small packs could not be merged: %w", err)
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
	l, err := try(ctx, s.client, asMerger)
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
		// A pack that is absent was taken by another merger.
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
					groups, pending[tier], sizes[tier] = append(groups, pending[tier]), nil, 0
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

// replace puts one pack with all that packs have, except the doomed, and then deletes them. Its name sorts
// after theirs, so no listing can miss both. It returns that pack, which has no size if nothing is left.
// ctx must end with the lease: a put that outlived it could bring back what a removal has just taken.
func (s *store) replace(ctx context.Context, l *lease, packs []object, doomed pack.Doomed) (object, error) {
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
	merged, changed := newDraft(int(size)), len(packs) > 1
	var old []string
	for i, o := range packs {
		dropped, err := merged.Copy(ctx, pack.MemoryFile(texts[i]), doomed)
		if err != nil {
			return object{}, fmt.Errorf("reading the pack %s: %w", o.name, err)
		}
		changed, texts[i] = changed || dropped, nil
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
