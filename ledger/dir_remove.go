package ledger

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger/internal/mark"
	"github.com/reprise/reprise/ledger/internal/pack"
)

// dirRemoval is a [Removal] from a directory. Its snapshot is the packs that it
// lists, and all loose attachments, since nobody adds one while the gate is shut.
type dirRemoval struct {
	store      *dirStore
	turn, gate *durable.File
	packs      []string
	temporary  []string // paths; those that outlast the grace period are killed writers'
}

func (s *dirStore) Remove(ctx context.Context, choose func() ([]Digest, error)) error {
	r, err := s.BeginRemoval(ctx)
	if err != nil {
		return err
	}
	return pack.RemoveChosen(ctx, r, choose)
}

func (s *dirStore) BeginRemoval(ctx context.Context) (Removal, error) {
	if s.queue == nil {
		return nil, fmt.Errorf("%s: %w", s.dir, ErrReadOnly)
	}
	r := &dirRemoval{store: s}
	if err := r.begin(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *dirRemoval) begin(ctx context.Context) (err error) {
	s := r.store
	if r.turn, err = s.awaitLock(ctx, removalLock, durable.Exclusive); err != nil {
		return err
	}
	if err := s.drain(ctx, sideLock); err != nil {
		return err
	}
	if err := r.takeSnapshot(ctx); err != nil {
		return err
	}
	if r.gate, err = s.awaitLock(ctx, gateLock, durable.Exclusive); err != nil {
		return err
	}
	return s.drain(ctx, writerLock)
}

func (r *dirRemoval) dirs() []string {
	return []string{r.store.dir, r.store.path(pack.Dir), r.store.path(mark.Dir)}
}

func (r *dirRemoval) takeSnapshot(ctx context.Context) (err error) {
	if r.packs, err = dirSource(r.store.dir).Packs(ctx); err != nil {
		return err
	}
	for _, name := range r.packs {
		if err := freeze(r.store.path(pack.Dir, name)); err != nil {
			return err
		}
	}
	for _, dir := range r.dirs() {
		err := eachName(dir, func(name string) error {
			if durable.IsTemp(name) {
				r.temporary = append(r.temporary, filepath.Join(dir, name))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// freeze gives a pack an empty index unless it has one, since no commit begins on a pack with an
// index. Readers ignore it. It need not be durable: after a power cut no pack has a writer.
func freeze(path string) error {
	f, err := durable.OpenFile(pack.IndexName(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

func (r *dirRemoval) Close() (err error) {
	for _, lock := range []*durable.File{r.gate, r.turn} {
		if lock != nil {
			err = errors.Join(err, lock.Close())
		}
	}
	r.gate, r.turn = nil, nil
	return err
}

func (r *dirRemoval) Walk(ctx context.Context, visit func(Digest, []byte) error) error {
	if r.gate == nil {
		return fs.ErrClosed
	}
	return pack.WalkSnapshot(ctx, dirSource(r.store.dir), r.packs, func(hash pack.Hash, data []byte) error {
		return visit(hash, data)
	})
}

func (r *dirRemoval) Remove(ctx context.Context, doomed func(Digest) bool) error {
	if r.gate == nil {
		return fs.ErrClosed
	}
	s := r.store
	isDoomed := func(hash pack.Hash) bool { return doomed(hash) }
	if err := r.removeLoose(ctx, isDoomed); err != nil {
		return err
	}
	var left []string
	for i, name := range r.packs {
		successor, err := s.purge(ctx, name, isDoomed)
		if successor != "" && successor != name {
			left = append(left, successor)
		}
		if err != nil {
			r.packs = append(left, r.packs[i:]...)
			return fmt.Errorf("removing attachments from %s: %w", s.path(pack.Dir, name), err)
		}
		if successor == name {
			left = append(left, name)
		}
	}
	r.packs = left
	return r.sweep()
}

// removeLoose lists the directory until nothing more goes, since on some file systems
// a listing skips names when others are unlinked under it.
func (r *dirRemoval) removeLoose(ctx context.Context, doomed pack.Doomed) error {
	for again := true; again; {
		again = false
		err := dirSource(r.store.dir).EachLoose(ctx, func(hash pack.Hash) error {
			if err := ctx.Err(); err != nil || !doomed(hash) {
				return err
			}
			again = true
			return ignoreAbsent(durable.Remove(r.store.path(Digest(hash).String())))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sweep removes the temporary files of killed writers and the indexes of packs
// that are gone, and makes all removals durable.
func (r *dirRemoval) sweep() error {
	stale := r.temporary
	err := eachName(r.store.path(pack.Dir), func(name string) error {
		path := r.store.path(pack.Dir, name)
		if stem, ok := strings.CutSuffix(path, pack.IndexSuffix); ok {
			if _, err := os.Stat(stem + pack.Suffix); errors.Is(err, fs.ErrNotExist) {
				stale = append(stale, path)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, path := range stale {
		if err := ignoreAbsent(durable.Remove(path)); err != nil {
			return err
		}
	}
	r.temporary = nil
	for _, dir := range r.dirs() {
		if err := ignoreAbsent(durable.SyncDir(dir)); err != nil {
			return err
		}
	}
	return nil
}

// purge replaces a pack with one that lacks the doomed attachments and any torn end. It returns the name
// of the pack that has the others, if any. It reads the pack itself, because an index could be wrong.
// The new pack is durable before the old one is unlinked.
func (s *dirStore) purge(ctx context.Context, name string, doomed pack.Doomed) (successor string, err error) {
	path := s.path(pack.Dir, name)
	f, err := dirSource(s.dir).Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	trial := pack.NewBuilder(io.Discard)
	dropped, err := trial.Copy(ctx, f, doomed)
	if err != nil {
		return "", err
	}
	if !dropped {
		return name, replacePlaceholder(path, trial)
	}
	if trial.Size() > 0 {
		successor = pack.NameAfter(name)
		if err := rewrite(ctx, f, s.path(pack.Dir, successor), doomed); err != nil {
			return "", err
		}
	}
	if info, err := os.Stat(path); err != nil {
		return successor, err
	} else if info.Size() != f.Size() {
		return successor, errors.New("it grew after it was frozen; was its index deleted?")
	}
	if err := f.Close(); err != nil { // Windows cannot unlink an open file
		return successor, err
	}
	return successor, durable.Remove(path)
}

// replacePlaceholder indexes a frozen pack whose writer has not, because it is idle or was killed.
func replacePlaceholder(path string, contents *pack.Builder) error {
	info, err := os.Stat(pack.IndexName(path))
	if err != nil || info.Size() > 0 {
		return ignoreAbsent(err)
	}
	return durable.WriteFile(pack.IndexName(path), contents.Index())
}

func rewrite(ctx context.Context, old pack.File, path string, doomed pack.Doomed) error {
	file, err := durable.Begin(path)
	if err != nil {
		return err
	}
	defer file.Abort()
	out := bufio.NewWriterSize(&pacedWriter{file: file.File}, 1<<20)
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

// pacedWriter syncs a file as it grows. One sync of a whole pack would hold up the syncs of writers on the same disk.
type pacedWriter struct {
	file     *durable.File
	unsynced int
}

func (w *pacedWriter) Write(p []byte) (written int, err error) {
	const syncEvery = 4 << 20
	for written < len(p) && err == nil {
		var n int
		n, err = w.file.Write(p[written:min(len(p), written+syncEvery-w.unsynced)])
		written += n
		w.unsynced += n
		if err == nil && w.unsynced == syncEvery {
			w.unsynced = 0
			err = w.file.Sync()
		}
	}
	return written, err
}
