//go:build linux

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// CPU returns the user and system time of a command that has ended.
func CPU(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// PeakKiB returns the peak resident size of a command that has ended. On Linux it is never less than
// the size that this process had when it started the command.
func PeakKiB(cmd *exec.Cmd) int64 {
	return cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
}

// MemoryKiB returns a field of /proc/PID/status, such as VmRSS, for a command that is still running.
func MemoryKiB(cmd *exec.Cmd, field string) (kib int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &kib)
	return kib
}
