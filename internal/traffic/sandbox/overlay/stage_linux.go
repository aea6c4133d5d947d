package overlay

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The directories of the scratch file system, which is the working directory until the new root is entered.
const (
	stageDir = "stage" // the upper layers, each at its own path
	maskDir  = "mask"  // a layer between those and the real files, with a whiteout for each replaced path
	workDir  = "work"  // what each overlay needs for itself
	viewDir  = "view"  // the stage again, with the mounts on it: the new root
)

// A Stage is the scratch space of a view that has not been entered yet.
type Stage struct {
	// Root is the directory that [Options.Restore] is to be given.
	Root *os.File

	mounts     mountTable
	workingDir int // a descriptor, since the user may be unable to reach it by its path
}

// OpenStage makes the scratch space: in dir, or in memory if dir is empty. The caller must be alone in a new mount
// namespace whose mounts are private.
func OpenStage(dir string) (*Stage, error) {
	mounts, err := readMounts()
	if err != nil {
		return nil, err
	}
	workingDir, err := unix.Open("/proc/self/cwd", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open the working directory: %w", err)
	}
	// A mount on / hides nothing from us, because a path starts at our root and not at what lies on it. Only ".."
	// leads to the new mount.
	if dir == "" {
		err = unix.Mount("tmpfs", "/", "tmpfs", unix.MS_NOSUID, fmt.Sprintf("mode=700,size=%d", memoryLimit()/2))
	} else {
		err = unix.Mount(dir, "/", "", unix.MS_BIND, "")
	}
	if err != nil {
		return nil, fmt.Errorf("mount a scratch file system: %w", err)
	}
	if err := os.Chdir("/.."); err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir("."); err != nil || len(entries) > 0 {
		return nil, errors.Join(errors.New("the scratch file system cannot be reached"), err)
	}
	for _, name := range []string{stageDir, maskDir, workDir, viewDir} {
		if err := os.Mkdir(name, 0o755); err != nil {
			return nil, err
		}
	}
	// One lower layer may not lie inside another, and the scratch directory may be in the one that is to be masked.
	if err := unix.Mount("tmpfs", maskDir, "tmpfs", 0, "mode=755"); err != nil {
		return nil, fmt.Errorf("mount a scratch file system: %w", err)
	}
	if err := bind(stageDir, viewDir); err != nil {
		return nil, fmt.Errorf("mount the new root: %w", err)
	}
	stage, err := os.Open(stageDir)
	return &Stage{Root: stage, mounts: mounts, workingDir: workingDir}, err
}

// memoryLimit returns the size of the machine's memory, or of the container's.
func memoryLimit() uint64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)                            // it fails only for a bad address
	limit := uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // Totalram has 32 bits on some machines
	for _, file := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(file)
		if n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			limit = min(limit, n)
		}
	}
	return limit
}

// mirror makes a directory and its parents in the stage, like the real ones where those exist.
func (b *builder) mirror(dir string) error {
	if _, done := b.mirrored[dir]; done {
		return nil
	}
	if dir != "/" {
		if err := b.mirror(filepath.Dir(dir)); err != nil {
			return err
		}
	}
	if err := os.Mkdir(stageDir+dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Stat(b.source(dir))
	if err != nil || !info.IsDir() {
		b.mirrored[dir] = time.Time{}
		return os.Chmod(stageDir+dir, 0o755) // whatever the umask
	}
	b.mirrored[dir] = info.ModTime()
	return b.copyAttributes(dir, info)
}

// copyAttributes gives a path in the stage the owner, mode and time of the real one. Where the owner cannot be kept,
// the user becomes the owner, with the permissions that they had.
func (b *builder) copyAttributes(path string, info fs.FileInfo) error {
	stat := info.Sys().(*syscall.Stat_t)
	mode := stat.Mode & 0o7777
	if !b.AllIDs || os.Lchown(stageDir+path, int(stat.Uid), int(stat.Gid)) != nil {
		mode &^= 0o700
		for _, access := range []uint32{unix.R_OK, unix.W_OK, unix.X_OK} {
			if b.may(access, path) {
				mode |= access << 6
			}
		}
	}
	if err := unix.Chmod(stageDir+path, mode); err != nil {
		return err
	}
	return os.Chtimes(stageDir+path, time.Time{}, info.ModTime())
}

// may reports whether the user has an access to the real path. For any user but root it leaves our capabilities out.
func (b *builder) may(access uint32, path string) bool {
	return unix.Access(b.source(path), access) == nil
}

// Bounds on what is copied before the commands start.
const (
	maxCopiedFiles = 5_000
	maxWantedBytes = 1 << 30
	maxOtherBytes  = 128 << 20
	maxOtherFile   = 32 << 20
	// A file this small is copied even when the bytes have run out.
	smallFile = 64 << 10
)

var errTooMuch = errors.New("it is too much to copy in advance")

// roomFor returns how large a file may be copied. One that the commands were told of, or that was mounted for them, is
// bounded only by the free space.
func (b *builder) roomFor(path string) int64 {
	var space unix.Statfs_t
	_ = unix.Statfs(stageDir, &space) // with no answer, only small files are copied
	room := int64(space.Bavail * uint64(space.Bsize) / 2)
	switch {
	case slices.Contains(b.Mentioned, path), b.mounts[path] != nil:
	case b.wanted(path):
		room = min(room, maxWantedBytes-b.wantedBytes)
	default:
		room = min(room, maxOtherBytes-b.otherBytes, maxOtherFile)
	}
	return max(room, smallFile)
}

// copyFile copies a real file to the stage, whose directory for it must exist.
func (b *builder) copyFile(path string, info fs.FileInfo) error {
	if info.Size() > b.roomFor(path) || b.copiedFiles >= maxCopiedFiles {
		return errTooMuch
	}
	// If it has become a named pipe since we looked, the open must not wait.
	from, err := os.OpenFile(b.source(path), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(stageDir+path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, io.LimitReader(from, info.Size()))
	if err = errors.Join(err, to.Close(), b.copyAttributes(path, info)); err != nil {
		return errors.Join(err, os.Remove(stageDir+path))
	}
	b.copiedFiles++
	if b.wanted(path) {
		b.wantedBytes += info.Size()
	} else {
		b.otherBytes += info.Size()
	}
	return nil
}

// prepare puts in the stage what must be there before the overlays are mounted.
func (b *builder) prepare() error {
	for _, path := range b.Replaced {
		if err := b.mirror(filepath.Dir(path)); err != nil {
			return err
		}
	}
	for _, path := range b.Unmapped {
		info, err := os.Lstat(path)
		switch {
		case err != nil:
			continue // it has gone since
		case info.IsDir():
			err = b.mirror(path)
		default:
			err = b.mirror(filepath.Dir(path))
			if failure := b.copyFile(path, info); failure != nil {
				b.report(path, "it has another owner or group than yours, and "+describe(failure))
			}
		}
		if err != nil {
			return err
		}
	}
	for dir, modified := range b.mirrored {
		if err := os.Chtimes(stageDir+dir, time.Time{}, modified); err != nil {
			return err
		}
	}
	return nil
}

// describe says why a file was not copied.
func describe(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return "it cannot be copied: " + errno.Error()
	}
	return err.Error()
}
