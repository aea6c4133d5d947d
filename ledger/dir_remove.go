package ledger

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger/internal/mark"
	"github.com/reprise/reprise/ledger/internal/pack"
)

func (s *dirStore) Remove(ctx context.Context, choose func() ([]Digest, error)) error {
	if s.queue == nil {
		return fmt.Errorf("%s: %w", s.dir, ErrReadOnly)
	}
	lock, err := s.lock(ctx, durable.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Close()
	hashes, err := choose()
	if err != nil {
		return err
	}
	doomed := make(map[pack.Hash]bool, len(hashes))
	for _, hash := range hashes {
		doomed[hash] = true
		if err := ignoreAbsent(durable.Remove(s.path(hash.String()))); err != nil {
			return err
		}
	}
	packs, err := dirSource(s.dir).Packs(ctx)
	if err != nil {
		return err
	}
	for _, name := range packs {
		if err := s.purge(ctx, name, doomed); err != nil {
			return fmt.Errorf("removing attachments from %s: %w", s.path(pack.Dir, name), err)
		}
	}
	for _, dir := range []string{s.dir, s.path(pack.Dir), s.path(mark.Dir)} {
		if err := sweep(dir); err != nil {
			return err
		}
	}
	return nil
}

// sweep removes the temporary files of killed writers and the indexes of packs
// that are gone, and makes all removals from dir durable.
func sweep(dir string) error {
	err := eachName(dir, func(name string) error {
		path := filepath.Join(dir, name)
		stale := durable.IsTemp(name)
		if stem, ok := strings.CutSuffix(path, pack.IndexSuffix); ok && filepath.Base(dir) == pack.Dir {
			_, err := os.Stat(stem + pack.Suffix)
			stale = errors.Is(err, os.ErrNotExist)
		}
		if !stale {
			return nil
		}
		return ignoreAbsent(durable.Remove(path))
	})
	if err != nil {
		return err
	}
	return ignoreAbsent(durable.SyncDir(dir))
}

// purge replaces a pack with one that lacks the doomed attachments and any torn
// end. It reads the pack itself, because an index could be wrong. The new pack
// is durable before the old one is unlinked.
func (s *dirStore) purge(ctx context.Context, name string, doomed map[pack.Hash]bool) error {
	f, err := dirSource(s.dir).Open(ctx, name)
	if err != nil {
		return err
	}
	defer f.Close()
	trial := pack.NewBuilder(io.Discard)
	if dropped, err := trial.Copy(ctx, f, doomed); err != nil || !dropped {
		return err
	}
	if trial.Size() > 0 {
		if err := rewrite(ctx, f, s.path(pack.Dir, pack.NameAfter(name)), doomed); err != nil {
			return err
		}
	}
	if err := f.Close(); err != nil { // Windows cannot unlink an open file
		return err
	}
	return durable.Remove(s.path(pack.Dir, name))
}

func rewrite(ctx context.Context, old pack.File, path string, doomed map[pack.Hash]bool) error {
	file, err := durable.Begin(path)
	if err != nil {
		return err
	}
	defer file.Abort()
	out := bufio.NewWriterSize(file, 1<<20)
	builder := pack.NewBuilder(out)
	if _, err := builder.Copy(ctx, old, doomed); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := file.Commit(); err != nil {
		return err
	}
	return durable.WriteFile(pack.IndexName(path), builder.Index())
}
