package s3

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/internal/pack"
)

func (s *store) Remove(ctx context.Context, choose func() ([]ledger.Digest, error)) error {
	if err := s.writable(); err != nil {
		return err
	}
	if keeps, err := s.client.keepsVersions(ctx); err != nil {
		return err
	} else if keeps {
		return fmt.Errorf("nothing can be removed for good from %s: its bucket has, or has had, versioning, which keeps deleted objects", s)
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
