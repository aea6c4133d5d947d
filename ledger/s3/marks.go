package s3

import (
	"context"
	"errors"
	"path"

	"github.com/reprise/reprise/ledger/internal/mark"
)

func (s *store) Mark(ctx context.Context, name string, value []byte) error {
	w, err := s.NewWriter(ctx)
	if err != nil {
		return err
	}
	return errors.Join(w.Mark(ctx, name, value), w.Close())
}

func (s *store) SetMark(ctx context.Context, name string, value []byte) error {
	if err := errors.Join(s.writable(), mark.Check(name)); err != nil {
		return err
	}
	return s.client.overwrite(ctx, path.Join(mark.Dir, name), value)
}

func (s *store) ReadMark(ctx context.Context, name string) ([]byte, error) {
	if err := mark.Check(name); err != nil {
		return nil, err
	}
	return s.client.get(ctx, path.Join(mark.Dir, name))
}

func (s *store) Unmark(ctx context.Context, name string) error {
	if err := errors.Join(s.writable(), mark.Check(name)); err != nil {
		return err
	}
	return s.client.remove(ctx, path.Join(mark.Dir, name))
}

func (s *store) EachMark(ctx context.Context, prefix string, visit func(string) error) error {
	return s.client.each(ctx, mark.Dir, prefix, func(o object) error {
		if mark.Check(o.name) == nil {
			return visit(o.name)
		}
		return nil
	})
}
