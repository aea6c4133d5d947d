package s3

import (
	"context"
	"io"
	"io/fs"
	"path"
	"sync/atomic"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/internal/pack"
)

// source is a store's [pack.Source]. Packs and indexes never change, so Open takes their sizes from the last
// listing and makes no request.
type source struct {
	client *client
	sizes  atomic.Pointer[map[string]int64]
}

func (s *source) Loose(ctx context.Context, hash pack.Hash) ([]byte, error) {
	return s.client.get(ctx, ledger.Digest(hash).String())
}

func (s *source) EachLoose(ctx context.Context, visit func(pack.Hash) error) error {
	return s.client.each(ctx, "", "", func(o object) error {
		if hash, err := ledger.ParseDigest(o.name); err == nil {
			return visit(hash)
		}
		return nil
	})
}

func (s *source) Packs(ctx context.Context) (names []string, err error) {
	sizes := map[string]int64{}
	err = s.client.each(ctx, pack.Dir, "", func(o object) error {
		sizes[o.name] = o.size
		if pack.IsPack(o.name) {
			names = append(names, o.name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.sizes.Store(&sizes)
	return names, nil
}

func (s *source) Open(ctx context.Context, name string) (pack.File, error) {
	size, listed := (*s.sizes.Load())[name]
	if !listed {
		return nil, fs.ErrNotExist
	}
	return &remoteFile{ctx: ctx, client: s.client, name: packPath(name), size: size}, nil
}

func packPath(name string) string { return path.Join(pack.Dir, name) }

type remoteFile struct {
	ctx    context.Context
	client *client
	name   string
	size   int64
}

func (f *remoteFile) Size() int64  { return f.size }
func (f *remoteFile) Close() error { return nil }

func (f *remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	n := int(max(min(int64(len(p)), f.size-offset), 0))
	if n > 0 {
		if err := f.client.getAt(f.ctx, f.name, p[:n], offset); err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
