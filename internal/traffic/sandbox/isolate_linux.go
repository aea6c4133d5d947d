package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// rootCapabilities are those that a server started by root needs in order to run its workers as another user.
var rootCapabilities = []uintptr{
	unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_KILL,
}

// mapsAllIDs reports whether we may map every user and group into a namespace. An overlay can then copy any file.
func mapsAllIDs() bool {
	const needed = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	var held [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0])
	return err == nil && os.Geteuid() == 0 && held[0].Effective&needed == needed
}

// setIsolation makes cmd start in new namespaces under our own user and group ids. It gets the capabilities that
// isolate needs, which are valid only inside those namespaces. An overlay keeps them for its own work on the layers.
func setIsolation(cmd *exec.Cmd, opts Options) (err error) {
	uid := os.Geteuid()
	gid := os.Getegid()
	attr := cmd.SysProcAttr
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS
	attr.AmbientCaps = []uintptr{
		unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP, unix.CAP_SYS_CHROOT,
		unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_FSETID,
	}
	cmd.Args[0] = isolatorName
	cmd.Env = slices.DeleteFunc(os.Environ(), isUsersKey) // the copy can read the supervisor's
	if !mapsAllIDs() {
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		return nil
	}
	if opts.KeepRoot {
		cmd.Args[0] = rootIsolatorName
		attr.GidMappingsEnableSetgroups = true
	}
	if attr.UidMappings, err = identityMap("/proc/self/uid_map"); err == nil {
		attr.GidMappings, err = identityMap("/proc/self/gid_map")
	}
	return err
}

// identityMap maps each id of our own user namespace to itself. In a container that may not be all of them.
func identityMap(ownMap string) (ranges []syscall.SysProcIDMap, err error) {
	text, err := os.ReadFile(ownMap)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err != nil {
			return nil, fmt.Errorf("read %s: %w", ownMap, err)
		}
		ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
	}
	return ranges, nil
}

// isolate sets up the new namespaces, drops every capability except those in keep, and execs the supervisor. It returns
// only on failure.
func isolate(control *net.UnixConn, keep []uintptr) error {
	if os.Getpid() != 1 {
		return errors.New("not the first process of a new namespace")
	}
	// The network comes first, because the copy's /proc/sys is read-only.
	if err := setUpNetwork(); err != nil {
		return err
	}
	if err := setUpMounts(control); err != nil {
		return err
	}
	watchers, err := openRefusalWatchers()
	if err != nil {
		return err
	}
	if err := send(control, message{op: opReady, files: watchers}); err != nil {
		return err
	}
	if err := dropCapabilities(keep); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	// Capabilities are per thread, and only this one has dropped them. The exec ends all the others.
	return syscall.Exec(selfPath, []string{supervisorName}, os.Environ())
}

func setUpNetwork() error {
	lo, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.LinkSetUp(lo)
	}
	if err != nil {
		return fmt.Errorf("bring loopback up: %w", err)
	}
	// Every address is local, so a dependency recorded at any address can be answered at it.
	addLocalRoute := func(bits int) error {
		return netlink.RouteAdd(&netlink.Route{
			LinkIndex: lo.Attrs().Index,
			Dst:       &net.IPNet{IP: make(net.IP, bits/8), Mask: net.CIDRMask(0, bits)},
			Table:     unix.RT_TABLE_LOCAL,
			Type:      unix.RTN_LOCAL,
			Scope:     netlink.SCOPE_HOST,
		})
	}
	if err := addLocalRoute(32); err != nil {
		return fmt.Errorf("add a local route: %w", err)
	}
	_ = addLocalRoute(128) // IPv6 may be turned off
	// A service that was recorded as root on port 80 no longer has the capability to bind it, so allow every port. In a
	// container this file is read-only, and the service then reports the failure itself.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return nil
}

func setUpMounts(control *net.UnixConn) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	if err := enterFiles(control); err != nil {
		return err
	}
	keepNone := func([]string) bool { return false }
	return errors.Join(
		overlayFile("/etc/resolv.conf", "nameserver "+resolverAddr.Addr().String(), keepNone),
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

// overlayFile bind-mounts a new file over path, in this mount namespace only. The new file has the extra line, and
// those lines of the old one that keep accepts.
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
	f, err := os.CreateTemp("/dev", "reprise-") // which is ours, whatever the real one allows
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Chmod(0o644), f.Close()); err == nil {
		err = unix.Mount(f.Name(), path, "", unix.MS_BIND, "")
	}
	if err = errors.Join(err, os.Remove(f.Name())); err != nil {
		return fmt.Errorf("cover %s: %w", path, err)
	}
	return nil
}

// dropCapabilities leaves only keep in every set of this thread. That includes the bounding set, so not even uid 0 can
// regain a capability through exec.
func dropCapabilities(keep []uintptr) error {
	var kept [2]unix.CapUserData // the ambient set empties with the inheritable one
	for c := uintptr(0); ; c++ {
		if slices.Contains(keep, c) {
			kept[c/32].Permitted |= 1 << (c % 32)
			continue
		}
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
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0])
}
