package doctor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
	"github.com/reprise/reprise/internal/traffic/capture/live"
	"github.com/reprise/reprise/internal/traffic/option"
)

// examineSystem tests each feature by using it, wherever that changes nothing.
func examineSystem(names option.Names) []Check {
	probe := live.Probe()
	tree, err := cgroup.Mounted()
	mounted := passed(checkCgroup, "mounted at %s", tree.Mount)
	newCgroup := failed(checkNewCgroup, cgroup.ErrNotMounted, "mount it first")
	if err != nil {
		mounted = failed(checkCgroup, err, "boot with systemd.unified_cgroup_hierarchy=1, "+
			"or mount it beside version 1: mount -t cgroup2 none DIRECTORY")
	} else {
		newCgroup = examineNewCgroup(tree)
	}
	var system unix.Utsname
	_ = unix.Uname(&system) // cannot fail
	return append(examineSandbox(names),
		examineKernel(unix.ByteSliceToString(system.Release[:]), probe),
		mounted,
		examinePrivileges(probe),
		newCgroup,
	)
}

// examineKernel relies on the version only if the probe was not permitted, since distributions add features to old
// kernels.
func examineKernel(release string, probe error) Check {
	const remedy = "use Linux 5.8 or later, built with CONFIG_CGROUP_BPF; or capture with tcpdump and use reprise import"
	var major, minor int
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor) // a version that cannot be parsed counts as old
	switch {
	case probe == nil:
		return passed(checkKernel, "Linux %s accepts the capture programs", release)
	case !errors.Is(probe, live.ErrNotPermitted):
		return failed(checkKernel, probe, remedy)
	case major < 5 || major == 5 && minor < 8:
		return failed(checkKernel, fmt.Errorf("the kernel is %s, which is older than 5.8", release), remedy)
	}
	return passed(checkKernel, "Linux %s is new enough; "+
		"the capture programs could not be tried in full, for lack of privileges", release)
}

func examinePrivileges(probe error) Check {
	if !errors.Is(probe, live.ErrNotPermitted) {
		return passed(checkPrivileges, "the kernel does not deny this process eBPF")
	}
	check := failed(checkPrivileges, probe, "")
	var held [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]) != nil {
		return check
	}
	has := func(c int) bool { return held[c/32].Effective&(1<<(c%32)) != 0 }
	var missing []string
	if !has(unix.CAP_BPF) && !has(unix.CAP_SYS_ADMIN) {
		missing = append(missing, "CAP_BPF")
	}
	if !has(unix.CAP_NET_ADMIN) {
		missing = append(missing, "CAP_NET_ADMIN")
	}
	if missing == nil {
		check.Detail += ", though it has the capabilities"
		check.Remedy = "run outside any user namespace or seccomp profile that blocks bpf(2); " +
			"before Linux 5.11 also ulimit -l unlimited"
	} else {
		check.Detail += ": it lacks " + strings.Join(missing, " and ")
	}
	return check
}

func examineNewCgroup(tree cgroup.Hierarchy) Check {
	const remedy = "run as root, or in a delegated cgroup (systemd-run --user --scope -p Delegate=yes); " +
		"in a container, mount cgroup v2 writable"
	own, err := tree.Of(os.Getpid())
	if err != nil {
		return failed(checkNewCgroup, err, remedy)
	}
	// Starting a process in a child cgroup needs permission to write the parent's cgroup.procs.
	for _, path := range []string{string(own), filepath.Join(string(own), "cgroup.procs")} {
		if err := writable(path); err != nil {
			return failed(checkNewCgroup, fmt.Errorf("%s cannot be written: %w", path, err), remedy)
		}
	}
	return passed(checkNewCgroup, "a command can be given one in %s", own)
}

func writable(path string) error {
	return unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK, unix.AT_EACCESS)
}

func freeBytes(dir string) (free uint64, known bool) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return disk.Bavail * uint64(disk.Bsize), err == nil && disk.Blocks > 0
}
