// Package cgrouptest gives a test a cgroup of its own, so that no test attaches to a cgroup that it did not create.
package cgrouptest

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
)

// New makes an empty cgroup, which is removed when the test ends.
func New(t testing.TB) (cgroup.Hierarchy, cgroup.Group) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "run as root to test cgroups and eBPF")
	}
	tree, err := cgroup.Mounted()
	var group cgroup.Group
	if err == nil {
		group, err = tree.New()
	}
	if err != nil {
		testenv.Lacks(t, "this test needs a writable cgroup v2: "+err.Error())
	}
	t.Cleanup(func() {
		if err := group.Remove(); err != nil {
			t.Error(err)
		}
	})
	return tree, group
}

// Start starts cmd in the cgroup. It is killed when the test ends.
func Start(t testing.TB, group cgroup.Group, cmd *exec.Cmd) {
	t.Helper()
	dir, err := os.Open(string(group))
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	})
}

// Attached asks the kernel how many programs are attached to the cgroup's ingress and egress hooks.
func Attached(t testing.TB, group cgroup.Group) (programs int) {
	t.Helper()
	dir, err := os.Open(string(group))
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	for _, hook := range []ebpf.AttachType{ebpf.AttachCGroupInetIngress, ebpf.AttachCGroupInetEgress} {
		found, err := link.QueryPrograms(link.QueryOptions{Target: int(dir.Fd()), Attach: hook})
		if err != nil {
			t.Fatal(err)
		}
		programs += len(found.Programs)
	}
	return programs
}
