package overlay

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// A mountTable has the topmost mount at each mount point.
type mountTable map[string]*mountinfo.Info

func readMounts() (mountTable, error) {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, fmt.Errorf("list the mounts: %w", err)
	}
	byID := map[int]*mountinfo.Info{}
	for _, m := range mounts {
		byID[m.ID] = m
	}
	// A mount is out of sight if another lies on it, or on a directory between it and its parent.
	type place struct {
		parent int
		path   string
	}
	taken := map[place]bool{}
	for _, m := range mounts {
		taken[place{m.Parent, m.Mountpoint}] = m.Parent != m.ID
	}
	var reachable func(m *mountinfo.Info) bool
	reachable = func(m *mountinfo.Info) bool {
		parent := byID[m.Parent]
		if parent == nil || parent == m {
			return true
		}
		for dir := m.Mountpoint; dir != "/" && dir != parent.Mountpoint; {
			dir = filepath.Dir(dir)
			if taken[place{m.Parent, dir}] {
				return false
			}
		}
		return reachable(parent)
	}
	table := mountTable{}
	for _, m := range mounts {
		if !taken[place{m.ID, m.Mountpoint}] && reachable(m) {
			table[m.Mountpoint] = m
		}
	}
	return table, nil
}

// of returns the mount that holds path.
func (t mountTable) of(path string) *mountinfo.Info {
	for t[path] == nil && path != "/" {
		path = filepath.Dir(path)
	}
	if t[path] == nil {
		return &mountinfo.Info{Mountpoint: "/"}
	}
	return t[path]
}

func hasOption(m *mountinfo.Info, option string) bool {
	return slices.Contains(strings.Split(m.Options, ","), option)
}

// isKernels reports whether a file system shows the kernel's state, which cannot be copied.
func isKernels(m *mountinfo.Info) bool {
	return slices.Contains([]string{
		"proc", "sysfs", "cgroup", "cgroup2", "devpts", "mqueue", "hugetlbfs", "debugfs", "tracefs", "securityfs", "bpf",
		"binfmt_misc", "configfs", "fusectl", "nsfs", "pstore", "efivarfs", "selinuxfs", "rpc_pipefs", "nfsd",
	}, m.FSType)
}

// isRemote reports whether reading a file system may be slow.
func isRemote(m *mountinfo.Info) bool {
	kind, _, _ := strings.Cut(m.FSType, ".")
	return slices.Contains([]string{"nfs", "nfs4", "cifs", "smb3", "ceph", "9p", "fuse", "autofs", "virtiofs"}, kind)
}

// restrictions returns the flags of m that a namespace may not clear.
func restrictions(m *mountinfo.Info) (flags uintptr) {
	for option, flag := range map[string]uintptr{
		"nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC,
	} {
		if hasOption(m, option) {
			flags |= flag
		}
	}
	return flags
}

func bind(source, target string) error {
	return unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

// bindReadOnly shows source at target. source is the real path, or leads to it. Each mount below it is made read-only
// on its own, which every kernel can do.
func (t mountTable) bindReadOnly(path, source, target string) error {
	const readOnly = unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY | unix.MS_NODEV
	if err := bind(source, target); err != nil {
		return err
	}
	if err := unix.Mount("", target, "", readOnly|restrictions(t.of(path)), ""); err != nil {
		return fmt.Errorf("make it read-only: %w", err)
	}
	for point, m := range t {
		if point == path || !Within(point, path) {
			continue
		}
		err := unix.Mount("", target+strings.TrimPrefix(point, path), "", readOnly|restrictions(m), "")
		// What we cannot reach, the copy cannot either.
		if err != nil && !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("make %s read-only: %w", point, err)
		}
	}
	return nil
}

// mountOverlay mounts an overlay at target. The layers are named by descriptor, so that no character of a path can be
// read as a part of the options.
func mountOverlay(target string, flags uintptr, upper, work string, lowers ...string) error {
	var names []string
	for _, dir := range append([]string{upper, work}, lowers...) {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(fd) }()
		names = append(names, fdPath(fd))
	}
	// With volatile, a sync does not wait for a disk to store what will be thrown away.
	options := fmt.Sprintf("userxattr,volatile,upperdir=%s,workdir=%s,lowerdir=%s",
		names[0], names[1], strings.Join(names[2:], ":"))
	return unix.Mount("overlay", target, "overlay", flags, options)
}

func fdPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }
