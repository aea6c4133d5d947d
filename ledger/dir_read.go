package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise/reprise/ledger/internal/pack"
)

// dirSource is the [pack.Source] of the store in a directory.
type dirSource string

var dirTuning = pack.Tuning{MinWindow: 4 << 10, MaxWindow: 96 << 10, Width: 1}

func (dir dirSource) Loose(ctx context.Context, hash pack.Hash) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(string(dir), Digest(hash).String()))
}

func (dir dirSource) EachLoose(_ context.Context, visit func(pack.Hash) error) error {
	return eachName(string(dir), func(name string) error {
		if hash, err := ParseDigest(name); err == nil {
			return visit(hash)
		}
		return nil
	})
}

func (dir dirSource) Packs(context.Context) (names []string, err error) {
	err = eachName(filepath.Join(string(dir), pack.Dir), func(name string) error {
		if pack.IsPack(name) {
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

func (dir dirSource) Open(_ context.Context, name string) (pack.File, error) {
	f, err := os.Open(filepath.Join(string(dir), pack.Dir, name))
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return sizedFile{f, info.Size()}, nil
}

type sizedFile struct {
	*os.File
	size int64
}

func (f sizedFile) Size() int64 { return f.size }

type dirReader struct{ packs *pack.Reader }

func (r dirReader) Get(ctx context.Context, hash Digest) ([]byte, error) {
	return r.packs.Get(ctx, hash)
}

func (s *dirStore) NewReader() Reader { return dirReader{s.catalog.NewReader()} }

func (s *dirStore) NewSnapshotReader() Reader { return dirReader{s.catalog.NewSnapshotReader()} }

func (s *dirStore) Get(ctx context.Context, hash Digest) ([]byte, error) {
	data, err := s.NewReader().Get(ctx, hash)
	return slices.Clip(data), err
}

func (s *dirStore) Walk(ctx context.Context, visit func(Digest, []byte) error) error {
	return s.catalog.Walk(ctx, func(hash pack.Hash, data []byte) error { return visit(hash, data) })
}
