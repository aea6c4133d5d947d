package live

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// WatchProcess returns a channel that is closed when a process ends. It sends the
// process nothing, not even signal 0. The caller must call stop.
func WatchProcess(pid int) (ended <-chan struct{}, stop func(), err error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return nil, nil, fmt.Errorf("there is no process %d", pid)
	} else if err != nil {
		return nil, nil, fmt.Errorf("watch process %d: %w", pid, err)
	}
	// Go's poller waits on a non-blocking descriptor, and Close interrupts that wait.
	err = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "pidfd")
	raw, rawErr := file.SyscallConn()
	if err := errors.Join(err, rawErr); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	gone := make(chan struct{})
	go func() {
		readable := func(fd uintptr) bool {
			for {
				n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
				if !errors.Is(err, unix.EINTR) {
					return n > 0
				}
			}
		}
		if raw.Read(readable) == nil {
			close(gone)
		}
	}()
	return gone, func() { _ = file.Close() }, nil
}
