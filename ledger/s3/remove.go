package s3

import (
	"cmp"
	"context"
	"path"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/internal/pack"
)

func (s *store) Remove(ctx context.Context, choose func() ([]ledger.Digest, error)) error {
	if err := s.writable(); err != nil {
		return err
	}
	if err := s.CheckRemoval(ctx); err != nil {
		return err
	}
	s.holds.shut(nil)
	l, err := acquire(ctx, s.client, asRemover)
	if err != nil {
		return err
	}
	defer l.release()
	hashes, err := choose()
	if err := cmp.Or(err, l.check()); err != nil {
		return err
	}
	doomed := make(map[pack.Hash]bool, len(hashes))
	loose := make([]string, len(hashes))
	for i, hash := range hashes {
		doomed[hash], loose[i] = true, hash.String()
	}
	if err := s.client.remove(ctx, loose...); err != nil {
		return err
	}
	// Every pack is read whole, because an index could be wrong.
	objects, err := s.client.list(ctx, pack.Dir, "")
	if err != nil {
		return err
	}
	indexed := map[string]bool{}
	for _, o := range objects {
		if pack.IsPack(o.name) {
			indexed[pack.IndexName(o.name)] = true
			if err := s.replace(ctx, l, []object{o}, doomed); err != nil {
				return err
			}
		}
	}
	var orphans []string
	for _, o := range objects {
		if path.Ext(o.name) == pack.IndexSuffix && !indexed[o.name] {
			orphans = append(orphans, packPath(o.name))
		}
	}
	return cmp.Or(s.client.remove(ctx, orphans...), l.check())
}
