package overlay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// addProc shows the processes of the new PID namespace.
func (b *builder) addProc() error {
	const proc = viewDir + "/proc"
	const flags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if unix.Mount("proc", proc, "proc", flags, "") != nil {
		// A container that masks parts of /proc refuses a new one. The copy then sees the outer processes, but can
		// neither signal them nor reach their files.
		if err := bind("/proc", proc); err != nil {
			return err
		}
	}
	// Root needs no capability to change the machine through these.
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"} {
		path := filepath.Join(proc, name)
		err := bind(path, path)
		if err == nil {
			err = unix.Mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|flags, "")
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("make %s read-only: %w", name, err)
		}
	}
	return nil
}

// addTerminals lets the copy make pseudo-terminals, and keeps it from the user's.
func (b *builder) addTerminals() error {
	// Without them, only a service that needs a terminal fails.
	_ = unix.Mount("devpts", viewDir+"/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666")
	return nil
}

// statelessDevices keep nothing that is written to them. So do graphics cards.
var statelessDevices = []string{
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/kfd", "/dev/dxg",
}

// addDevice leaves out any device, such as a disk, through which the copy could change something.
func (b *builder) addDevice(path string) error {
	if path == "/dev/ptmx" {
		return os.Symlink("pts/ptmx", stageDir+path)
	}
	if !slices.Contains(statelessDevices, path) && !strings.HasPrefix(path, "/dev/nvidia") {
		return nil
	}
	if err := os.WriteFile(stageDir+path, nil, 0); err != nil {
		return err
	}
	return bind(path, viewDir+path)
}

// addExceptions mounts the writable paths, and then covers what must stay out of reach even there.
func (b *builder) addExceptions() error {
	for _, path := range b.Writable {
		if err := b.addWritable(path); err != nil {
			return fmt.Errorf("make %s writable: %w", path, err)
		}
	}
	for _, path := range b.Protected {
		if !WithinAny(path, b.Writable) {
			continue
		}
		if err := b.bindReadOnly(path); err != nil {
			return fmt.Errorf("protect %s: %w", path, err)
		}
	}
	const cover = "unreadable"
	if err := os.WriteFile(cover, nil, 0); err != nil {
		return err
	}
	for _, path := range b.Hidden {
		if WithinAny(path, b.Replaced) && !WithinAny(path, b.Writable) {
			continue
		}
		if err := bind(cover, viewDir+path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("hide %s: %w", path, err)
		}
	}
	return nil
}

func (b *builder) addWritable(path string) error {
	info, err := os.Stat(b.source(path))
	if err != nil {
		return err
	}
	// The mount point may be missing from a snapshot, or a link there may lead anywhere.
	target := viewDir
	for name := range strings.SplitSeq(path[1:], "/") {
		target = filepath.Join(target, name)
		found, err := os.Lstat(target)
		switch {
		case err == nil && found.Mode().Type() == fs.ModeSymlink:
			err = errors.New("the snapshot has a symbolic link on the way to it")
		case err != nil && target == viewDir+path && !info.IsDir():
			err = os.WriteFile(target, nil, 0)
		case err != nil:
			err = os.Mkdir(target, 0o755)
		}
		if err != nil {
			return err
		}
	}
	return bind(b.source(path), target)
}
