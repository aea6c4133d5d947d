package overlay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxOverlays bounds the start-up time on a machine with thousands of directories beside its mounts, as a host of
// containers has. Beyond it, only the directories that the commands are likely to need get one.
const maxOverlays = 1_000

// A builder makes the new root. Its methods take real, absolute paths.
type builder struct {
	Layout
	*Stage
	// aboveMount has the directories that have a mount below them. leadsTo has, for each directory on the way to a
	// mount or to a needed path, the names to follow.
	aboveMount map[string]bool
	leadsTo    map[string][]string
	// needed has the paths that must be writable or replaced even with no overlay, and their parents.
	needed map[string]bool
	// mirrored has the directories of the stage, with the times of the real ones.
	mirrored map[string]time.Time
	// cutOff is true if the user cannot reach the working directory by its path.
	cutOff bool

	overlays, copiedFiles   int
	wantedBytes, otherBytes int64
	readOnly                []ReadOnly
}

// Enter builds the view and makes it the root of this process, with the same working directory.
func Enter(stage *Stage, l Layout) ([]ReadOnly, error) {
	b := newBuilder(stage, l)
	if err := b.prepare(); err != nil {
		return nil, fmt.Errorf("prepare the copy's files: %w", err)
	}
	if err := b.rebuild("/"); err != nil {
		return nil, err
	}
	if b.cutOff && !WithinAny(l.Dir, l.Replaced) {
		if err := b.addDir(l.Dir); err != nil {
			return nil, fmt.Errorf("%s: %w", l.Dir, err)
		}
	}
	if err := b.addExceptions(); err != nil {
		return nil, err
	}
	// pivot_root would do too, but Docker's seccomp profile forbids it even with CAP_SYS_ADMIN. The old root stays
	// underneath, where no path leads.
	if err := os.Chdir(viewDir); err != nil {
		return nil, err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return nil, fmt.Errorf("move the new root: %w", err)
	}
	if err := unix.Chroot("."); err != nil {
		return nil, fmt.Errorf("enter the new root: %w", err)
	}
	return b.readOnly, errors.Join(os.Chdir(l.Dir), unix.Close(stage.workingDir), stage.Root.Close())
}

func newBuilder(stage *Stage, l Layout) *builder {
	b := &builder{
		Layout:     l,
		Stage:      stage,
		aboveMount: map[string]bool{"/dev": true},
		leadsTo:    map[string][]string{},
		needed:     map[string]bool{},
		mirrored:   map[string]time.Time{},
		cutOff:     unix.Access(l.Dir, unix.F_OK) != nil,
	}
	markParents := func(path string, set map[string]bool) {
		for ; path != "/"; path = filepath.Dir(path) {
			parent := filepath.Dir(path)
			set[parent] = true
			b.leadsTo[parent] = append(b.leadsTo[parent], filepath.Base(path))
		}
	}
	for point := range stage.mounts {
		markParents(point, b.aboveMount)
	}
	for _, path := range slices.Concat([]string{l.Dir}, l.Temporary, l.Replaced) {
		b.needed[path] = true
		markParents(path, b.needed)
	}
	return b
}

// source returns a path by which this process reaches the real one.
func (b *builder) source(path string) string {
	if b.cutOff && Within(path, b.Dir) {
		return fdPath(b.workingDir) + strings.TrimPrefix(path, b.Dir)
	}
	return path
}

func (b *builder) report(path, reason string) {
	near := b.wanted(path) || slices.ContainsFunc(b.Mentioned, func(named string) bool { return Within(named, path) })
	b.readOnly = append(b.readOnly, ReadOnly{Path: path, Reason: reason, Near: near})
}

// rebuild fills a directory of the stage with the entries of the real one.
func (b *builder) rebuild(dir string) error {
	if err := b.mirror(dir); err != nil {
		return err
	}
	// A directory that cannot be listed may still let us through to the names that we know.
	names := slices.Clone(b.leadsTo[dir])
	entries, _ := os.ReadDir(b.source(dir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		path := filepath.Join(dir, name)
		err := b.add(path)
		if _, statErr := os.Lstat(b.source(path)); err != nil && statErr == nil { // else it has gone since
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return os.Chtimes(stageDir+dir, time.Time{}, b.mirrored[dir])
}

// add shows one entry of a directory that is being rebuilt.
func (b *builder) add(path string) error {
	if slices.Contains(b.Replaced, path) {
		return nil
	}
	if m := b.mounts[path]; m != nil && m.FSType == "autofs" && !b.aboveMount[path] {
		return os.MkdirAll(stageDir+path, 0o755) // a look at it would mount it, where we cannot follow
	}
	info, err := os.Lstat(b.source(path))
	if err != nil {
		return nil //nolint:nilerr // it has gone, or the user cannot reach it
	}
	if info.IsDir() {
		return b.addDir(path)
	}
	if _, err := os.Lstat(stageDir + path); err == nil {
		return nil
	}
	switch info.Mode().Type() {
	case 0:
		return b.addFile(path, info)
	case fs.ModeSymlink:
		target, err := os.Readlink(b.source(path))
		if err != nil {
			return err
		}
		return os.Symlink(target, stageDir+path)
	case fs.ModeSocket: // a new one, which leads to no process
		return errors.Join(unix.Mknod(stageDir+path, unix.S_IFSOCK, 0), b.copyAttributes(path, info))
	case fs.ModeNamedPipe:
		return errors.Join(unix.Mknod(stageDir+path, unix.S_IFIFO, 0), b.copyAttributes(path, info))
	}
	return b.addDevice(path)
}

func (b *builder) addFile(path string, info fs.FileInfo) error {
	writable := b.may(unix.W_OK, path)
	replaceable := b.mounts[path] == nil && b.may(unix.W_OK, filepath.Dir(path))
	if (writable || replaceable) && !isKernels(b.mounts.of(path)) && !slices.Contains(b.Hidden, path) {
		err := b.copyFile(path, info)
		if err == nil {
			return nil
		}
		if writable {
			b.report(path, "its directory cannot have an overlay, and "+describe(err))
		}
	}
	if err := os.WriteFile(stageDir+path, nil, 0); err != nil {
		return err
	}
	return b.bindReadOnly(path)
}

func (b *builder) bindReadOnly(path string) error {
	return b.mounts.bindReadOnly(path, b.source(path), viewDir+path)
}

func (b *builder) addDir(dir string) error {
	if err := b.mirror(dir); err != nil {
		return err
	}
	m := b.mounts.of(dir)
	switch {
	case dir == "/proc":
		return b.addProc()
	case dir == "/dev/pts":
		return b.addTerminals()
	case dir == "/dev/dri":
		return bind(dir, viewDir+dir)
	case WithinAny(dir, b.Writable), !b.may(unix.X_OK, dir):
		return nil
	case isKernels(m), dir == "/sys":
		return b.bindReadOnly(dir)
	case b.aboveMount[dir]:
		return b.rebuild(dir)
	case hasOption(m, "ro") && !b.needed[dir]:
		return b.bindReadOnly(dir)
	case b.isOwn(dir) && dir != b.Dir && b.mounts[dir] == nil && isSmall(b.source(dir)):
		return b.rebuild(dir) // an overlay would be a mount point, which cannot be removed or renamed
	}
	err := b.addOverlay(dir)
	if err == nil {
		return nil
	}
	// The service's own directory and the temporary ones are copied instead, as far as the bounds allow.
	if b.needed[dir] || b.isOwn(dir) {
		b.copiedFiles++
		return b.rebuild(dir)
	}
	b.report(dir, err.Error())
	return b.bindReadOnly(dir)
}

// isOwn reports whether dir is a part of the working directory that is worth copying.
func (b *builder) isOwn(dir string) bool {
	return b.Dir != "/" && Within(dir, b.Dir) && !holdsCode(dir) && b.copiedFiles < maxCopiedFiles
}

// isSmall reports whether a directory's tree takes no longer to copy than a few mounts take.
func isSmall(dir string) bool {
	entries := 100
	size := int64(1 << 20)
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		entries--
		size -= info.Size()
		if entries < 0 || size < 0 {
			return errTooMuch
		}
		return nil
	}) == nil
}

func (b *builder) addOverlay(dir string) error {
	if b.overlays >= maxOverlays && !b.needed[dir] && !b.wanted(dir) {
		return fmt.Errorf("more than %d directories lie beside mounts, and each needs an overlay", maxOverlays)
	}
	lowers := []string{b.source(dir)}
	for _, path := range b.Replaced {
		if !Within(path, dir) {
			continue
		}
		lowers = []string{maskDir + dir, b.source(dir)}
		if err := os.MkdirAll(maskDir+filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := unix.Mknod(maskDir+path, unix.S_IFCHR, 0); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("make a whiteout: %w", err)
		}
	}
	work, err := os.MkdirTemp(workDir, strconv.Itoa(b.overlays))
	if err != nil {
		return err
	}
	m := b.mounts.of(dir)
	if err := mountOverlay(viewDir+dir, restrictions(m), stageDir+dir, work, lowers...); err != nil {
		return fmt.Errorf("the kernel refused an overlay of its %s file system: %w", m.FSType, err)
	}
	b.overlays++
	return nil
}
