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
	doomed := make(map[Digest]bool, len(hashes))
	for _, hash := range hashes {
		doomed[hash] = true
		if err := ignoreAbsent(durable.Remove(s.path(hash.String()))); err != nil {
			return err
		}
	}
	packs, err := s.catalog.refresh()
	if err != nil {
		return err
	}
	for _, p := range packs {
		if err := purge(ctx, p.path, doomed); err != nil {
			return fmt.Errorf("removing attachments from %s: %w", p.path, err)
		}
	}
	for _, dir := range []string{s.dir, s.path(packsDir), s.path(marksDir)} {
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
		if stem, ok := strings.CutSuffix(path, indexSuffix); ok && filepath.Base(dir) == packsDir {
			_, err := os.Stat(stem + packSuffix)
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
func purge(ctx context.Context, path string, doomed map[Digest]bool) error {
	f, size, err := openPack(path)
	if err != nil {
		return err
	}
	defer f.Close()
	kept, dropped := 0, 0
	err = sift(ctx, f, size, doomed, func(_ *pack.Scanner, _ pack.Span, keep bool) error {
		if keep {
			kept++
		} else {
			dropped++
		}
		return nil
	})
	if err != nil || dropped == 0 {
		return err
	}
	if kept > 0 {
		if err := rewrite(ctx, f, size, doomed); err != nil {
			return err
		}
	}
	if err := f.Close(); err != nil { // Windows cannot unlink an open file
		return err
	}
	return durable.Remove(path)
}

func rewrite(ctx context.Context, old *os.File, size int64, doomed map[Digest]bool) error {
	path := newPackPath(filepath.Dir(old.Name()))
	file, err := durable.Begin(path)
	if err != nil {
		return err
	}
	defer file.Abort()
	out := bufio.NewWriterSize(file, 1<<20)
	_, _ = out.WriteString(pack.Magic) // Flush reports any failure
	var table pack.Table
	at := int64(len(pack.Magic))
	err = sift(ctx, old, size, doomed, func(spans *pack.Scanner, span pack.Span, keep bool) error {
		if !keep {
			return nil
		}
		text, err := spans.Bytes(span.Start, span.End)
		if err != nil {
			return err
		}
		table.Add(&span.Hash, at)
		at += int64(len(text))
		_, err = out.Write(text)
		return err
	})
	if err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := file.Commit(); err != nil {
		return err
	}
	return durable.WriteFile(indexPath(path), table.Encode(at))
}

// sift says of each span whether it stays. Damaged bytes stay, as evidence,
// unless their header or their content shows them to be a doomed attachment.
func sift(ctx context.Context, f io.ReaderAt, size int64, doomed map[Digest]bool, visit func(*pack.Scanner, pack.Span, bool) error) error {
	for spans := pack.NewScanner(f, 0, size); ctx.Err() == nil; {
		span, err := spans.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		keep := span.State != pack.Torn && !doomed[span.Hash]
		if keep && span.State == pack.Damaged && span.End-span.Start >= pack.HeaderSize {
			data, err := spans.Bytes(span.Start+pack.HeaderSize, span.End)
			if err != nil {
				return err
			}
			keep = !doomed[Sum(data)]
		}
		if err := visit(spans, span, keep); err != nil {
			return err
		}
	}
	return ctx.Err()
}
