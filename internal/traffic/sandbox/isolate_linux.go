package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// isolatedAttr starts a process in new namespaces under our own ids, with the capabilities, valid
// only in there, that isolate needs.
func isolatedAttr() *syscall.SysProcAttr {
	uid, gid := os.Geteuid(), os.Getegid()
	return &syscall.SysProcAttr{
		Setsid:      true,
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP},
	}
}

// isolate furnishes the new namespaces, gives up every capability and becomes the supervisor. It
// returns only on failure.
func isolate(control *net.UnixConn) error {
	if os.Getpid() != 1 {
		return errors.New("not the first process of a new namespace")
	}
	if err := furnishMounts(); err != nil {
		return err
	}
	if err := furnishNetwork(); err != nil {
		return err
	}
	watchers, err := openRefusalWatchers()
	if err != nil {
		return err
	}
	if err := send(control, packet{op: opReady, files: watchers}); err != nil {
		return err
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	// Only this thread has lost them. Starting afresh leaves no other.
	return syscall.Exec(selfPath, []string{supervisorName}, os.Environ())
}

func furnishNetwork() error {
	lo, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.LinkSetUp(lo)
	}
	if err != nil {
		return fmt.Errorf("bring loopback up: %w", err)
	}
	// Every address is local, so a dependency recorded at any address can be answered at it.
	everywhere := func(bits int) error {
		return netlink.RouteAdd(&netlink.Route{
			LinkIndex: lo.Attrs().Index,
			Dst:       &net.IPNet{IP: make(net.IP, bits/8), Mask: net.CIDRMask(0, bits)},
			Table:     unix.RT_TABLE_LOCAL,
			Type:      unix.RTN_LOCAL,
			Scope:     netlink.SCOPE_HOST,
		})
	}
	if err := everywhere(32); err != nil {
		return fmt.Errorf("add a local route: %w", err)
	}
	_ = everywhere(128) // IPv6 may be turned off
	// A copy that root recorded on port 80 now has no capability to bind it. In a container this
	// file is read-only, and the copy then says so itself.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return nil
}

func furnishMounts() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	// A container that masks parts of /proc refuses a new one. The copy then sees outer process ids
	// there, which it still cannot signal.
	_ = unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")

	return errors.Join(
		overlayFile("/etc/resolv.conf", "nameserver "+resolverAddr.Addr().String(), func([]string) bool { return false }),
		// Other sources of host names ask a daemon outside, over a Unix socket.
		overlayFile("/etc/nsswitch.conf", "hosts: files dns", func(fields []string) bool {
			return !strings.HasPrefix(fields[0], "hosts:")
		}),
		overlayFile("/etc/hosts", "", func(fields []string) bool {
			addr, err := netip.ParseAddr(fields[0])
			return err == nil && addr.IsLoopback()
		}),
	)
}

// overlayFile covers path, for this mount namespace only, with the lines of it that keep accepts
// and one more.
func overlayFile(path, extra string, keep func(fields []string) bool) error {
	old, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	text := extra + "\n"
	for line := range strings.Lines(string(old)) {
		if fields := strings.Fields(line); len(fields) > 0 && keep(fields) {
			text += line
		}
	}
	f, err := os.CreateTemp("", "reprise-")
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Close()); err == nil {
		err = unix.Mount(f.Name(), path, "", unix.MS_BIND, "")
	}
	if err = errors.Join(err, os.Remove(f.Name())); err != nil {
		return fmt.Errorf("cover %s: %w", path, err)
	}
	return nil
}

// dropCapabilities empties every set of this thread. With the bounding set empty, not even uid 0
// regains one by running a program.
func dropCapabilities() error {
	for c := uintptr(0); ; c++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) && c > 0 {
			break // past the last one that this kernel knows
		} else if err != nil {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	var none [2]unix.CapUserData // the ambient set empties with these
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}
