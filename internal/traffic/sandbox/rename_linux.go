package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// A renameCall has the arguments of renameat2, with the paths read from the caller's memory.
type renameCall struct {
	fromDir, toDir int
	from, to       string
	flags          uint
}

// renameWatches let an [overlay.Mover] see each rename of an isolated tree first.
func (s *Sandbox) renameWatches() (watches []seccomp.Watch) {
	if !s.isolated {
		return nil
	}
	for number, convert := range renameSyscalls() {
		watches = append(watches, seccomp.Watch{
			Syscall: number,
			Rules:   []seccomp.Rule{{}},
			Handle:  func(call *seccomp.Call) { s.rename(call, convert(call.Args)) },
		})
	}
	return watches
}

// renameSyscalls returns the system calls that rename, each with what converts its arguments to those of renameat2.
func renameSyscalls() map[int]func([6]uint64) [6]uint64 {
	calls := map[int]func([6]uint64) [6]uint64{unix.SYS_RENAMEAT2: func(a [6]uint64) [6]uint64 { return a }}
	// Package unix names the older ones only where they exist.
	if renameat, exists := map[string]int{"amd64": 264, "arm64": 38}[runtime.GOARCH]; exists {
		calls[renameat] = func(a [6]uint64) [6]uint64 { return [6]uint64{a[0], a[1], a[2], a[3]} }
	}
	if runtime.GOARCH == "amd64" {
		const rename, workingDir = 82, unix.AT_FDCWD & math.MaxUint32
		calls[rename] = func(a [6]uint64) [6]uint64 { return [6]uint64{workingDir, a[0], workingDir, a[1]} }
	}
	return calls
}

func (s *Sandbox) rename(call *seccomp.Call, args [6]uint64) {
	r := renameCall{
		fromDir: int(int32(args[0])),
		from:    readPath(call.Thread, args[1]),
		toDir:   int(int32(args[2])),
		to:      readPath(call.Thread, args[3]),
		flags:   uint(uint32(args[4])),
	}
	last, _ := s.files.lastMoves.LoadAndDelete(call.Thread)
	from, err := findEntry(call.Thread, r.fromDir, r.from)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(from.Dir) }()
	// A signal can restart a call that we have already performed.
	if last == r && unix.Fstatat(from.Dir, from.Name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) != nil {
		s.answerMove(call, r)
		return
	}
	to, err := findEntry(call.Thread, r.toDir, r.to)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(to.Dir) }()
	if !call.Waiting() {
		return
	}
	done, err := s.files.mover.Rename(from, to, r.flags)
	if errno, failed := errors.AsType[unix.Errno](err); failed {
		call.Fail(errno)
	} else if done && err == nil {
		s.answerMove(call, r)
	}
}

// answerMove remembers a move whose caller has stopped waiting for the answer.
func (s *Sandbox) answerMove(call *seccomp.Call, r renameCall) {
	if !call.TrySucceed() {
		s.files.lastMoves.Store(call.Thread, r)
	}
}

// readPath returns "" if a thread's memory holds no path at the address.
func readPath(thread int, address uint64) string {
	var text []byte
	for len(text) < unix.PathMax {
		// The next page may not be mapped.
		const smallestPage = 4096
		at := address + uint64(len(text))
		piece, err := readMemory(thread, at, smallestPage-at%smallestPage)
		if err != nil {
			return ""
		}
		piece, _, ended := bytes.Cut(piece, []byte{0})
		text = append(text, piece...)
		if ended {
			return string(text)
		}
	}
	return ""
}

// findEntry opens the directory in which a thread would look for the last name of a path.
func findEntry(thread, dirFD int, name string) (overlay.Entry, error) {
	dir, base := path.Split(strings.TrimRight(name, "/"))
	if base == "" || base == "." || base == ".." {
		return overlay.Entry{}, unix.EINVAL
	}
	if !path.IsAbs(dir) {
		link := fmt.Sprintf("/proc/%d/fd/%d", thread, dirFD)
		if dirFD == unix.AT_FDCWD {
			link = fmt.Sprintf("/proc/%d/cwd", thread)
		}
		start, err := os.Readlink(link)
		if err != nil {
			return overlay.Entry{}, err
		}
		dir = start + "/" + dir
	}
	fd, err := openAs(thread, dir)
	return overlay.Entry{Dir: fd, Name: base}, err
}
