package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// OnSmallDisk runs a top-level test again in namespaces of its own, and there calls body with a
// directory that is a file system of 256 KiB.
func OnSmallDisk(t *testing.T, body func(dir string)) {
	const mountEnv, cannotMount = "REPRISE_TEST_MOUNT", 77
	if dir := os.Getenv(mountEnv); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=256k"); err != nil {
			fmt.Println(err)
			os.Exit(cannotMount)
		}
		body(dir)
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), mountEnv+"="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == cannotMount {
		Lacks(t, fmt.Sprintf("allow user namespaces, in which this test mounts a small file system (%v %s)", err, out))
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
