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

// dirRemoval is a [Removal] from a directory. Its snapshot is the packs that it listed when it began, and all loose
// attachments, since no writer adds one while the gate is closed. dir_lock.go explains the locks.
type dirRemoval struct {
	store     *dirStore
	exclusive *durable.File // removalLock
	gate      *durable.File // gateLock; nil once the removal is closed
	packs     []string
	temporary []string // temporary files in the snapshot; any left after the grace period is a killed writer's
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

// begin takes the snapshot and waits out the grace period.
func (r *dirRemoval) begin(ctx context.Context) (err error) {
	s := r.store
	if r.exclusive, err = s.awaitLock(ctx, removalLock, durable.Exclusive); err != nil {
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

// freeze stops a pack from growing by giving it an empty index, unless it has one: no writer begins a commit on a
// pack that has an index. Readers ignore an empty index. It need not be durable, since after a power cut no pack
// has a writer.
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
	for _, lock := range []*durable.File{r.gate, r.exclusive} {
		if lock != nil {
			err = errors.Join(err, lock.Close())
		}
	}
	r.gate = nil
	r.exclusive = nil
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

func (r *dirRemoval) Remove(ctx context.Context, selected func(Digest) bool) error {
	if r.gate == nil {
		return fs.ErrClosed
	}
	s := r.store
	isSelected := func(hash pack.Hash) bool { return selected(hash) }
	if err := r.removeLoose(ctx, isSelected); err != nil {
		return err
	}
	var remaining []string
	for i, name := range r.packs {
		successor, err := s.purge(ctx, name, isSelected)
		if successor != "" && successor != name {
			remaining = append(remaining, successor)
		}
		if err != nil {
			r.packs = append(remaining, r.packs[i:]...)
			return fmt.Errorf("removing attachments from %s: %w", s.path(pack.Dir, name), err)
		}
		if successor == name {
			remaining = append(remaining, name)
		}
	}
	r.packs = remaining
	return r.sweep()
}

// removeLoose deletes the selected loose attachments. It repeats until a pass deletes nothing, because on some file
// systems a listing skips names when others are unlinked during it.
func (r *dirRemoval) removeLoose(ctx context.Context, selected pack.Selector) error {
	for again := true; again; {
		again = false
		err := dirSource(r.store.dir).EachLoose(ctx, func(hash pack.Hash) error {
			if err := ctx.Err(); err != nil || !selected(hash) {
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

// purge replaces a pack with one that lacks the selected attachments and any torn end. It returns the name of the
// pack that holds the remaining attachments: name itself if nothing was dropped, and "" if nothing remains. It
// reads the pack itself, because an index could be wrong. The new pack is durable before the old one is unlinked.
func (s *dirStore) purge(ctx context.Context, name string, selected pack.Selector) (successor string, err error) {
	path := s.path(pack.Dir, name)
	f, err := dirSource(s.dir).Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	dryRun := pack.NewBuilder(io.Discard)
	dropped, err := dryRun.Copy(ctx, f, selected)
	if err != nil {
		return "", err
	}
	if !dropped {
		return name, replacePlaceholder(path, dryRun)
	}
	if dryRun.Size() > 0 {
		successor = pack.NameAfter(name)
		if err := rewrite(ctx, f, s.path(pack.Dir, successor), selected); err != nil {
			return "", err
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return successor, err
	}
	if info.Size() != f.Size() {
		return successor, errors.New("the pack grew during the removal; was its index deleted?")
	}
	if err := f.Close(); err != nil { // Windows cannot unlink an open file
		return successor, err
	}
	return successor, durable.Remove(path)
}

// replacePlaceholder replaces the empty index that freeze made with a real one. The pack's writer is idle or was
// killed.
func replacePlaceholder(path string, contents *pack.Builder) error {
	info, err := os.Stat(pack.IndexName(path))
	if err != nil || info.Size() > 0 {
		return ignoreAbsent(err)
	}
	return durable.WriteFile(pack.IndexName(path), contents.Index())
}

// rewrite copies old, without the selected attachments, to a new pack at path, and indexes it.
func rewrite(ctx context.Context, old pack.File, path string, selected pack.Selector) error {
	file, err := durable.Begin(path)
	if err != nil {
		return err
	}
	defer file.Abort()
	out := bufio.NewWriterSize(&pacedWriter{file: file.File}, 1<<20)
	builder := pack.NewBuilder(out)
	if _, err := builder.Copy(ctx, old, selected); err != nil {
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

// pacedWriter syncs a file every few megabytes. One sync of a whole pack would stall other writers' syncs on the
// same disk.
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
