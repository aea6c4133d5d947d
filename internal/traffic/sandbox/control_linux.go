package sandbox

import (
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The control socket carries messages of one operation byte, some text and some files.
//
// The first file of each request is a new socket that carries the rest of that exchange, so requests need no ids and
// can overlap.
const (
	opReady  = 'R' // from the supervisor; the files are the sockets of openRefusalWatchers
	opFailed = 'F' // from the supervisor, with the reason
	opEmpty  = 'E' // from the supervisor: the copy has been started, and the tree has no process left
	opSpawn  = 'P' // to the supervisor, with stdin, stdout and stderr
	opSocket = 'S' // to the supervisor, with the family and type as two bytes
	opFilter = 'I' // to the supervisor: install the seccomp filter that follows, and send back its listener
)

// A spawn sends a spawnRequest, and receives a spawnReply and later the wait status. They are encoded with gob, because
// JSON would alter arguments that are not UTF-8.
type spawnRequest struct {
	Path, Dir string
	Args, Env []string
	Cgroup    string
	IsCopy    bool // as opposed to a command that runs beside it
}

type spawnReply struct {
	Errno syscall.Errno
}

type message struct {
	op    byte
	text  []byte
	files []*os.File
}

func (p message) closeFiles() {
	for _, f := range p.files {
		_ = f.Close()
	}
}

// socketPair returns our end as a connection and the other as a file to hand over.
func socketPair(kind int) (*net.UnixConn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "control")
	ours, err := unixConn(os.NewFile(uintptr(fds[0]), "control"))
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

// unixConn converts f to a connection, and closes f.
func unixConn(f *os.File) (*net.UnixConn, error) {
	defer f.Close()
	c, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	u, ok := c.(*net.UnixConn)
	if !ok {
		_ = c.Close()
		return nil, syscall.ENOTSOCK
	}
	return u, nil
}

func send(c *net.UnixConn, p message) error {
	var rights []byte
	if len(p.files) > 0 {
		fds := make([]int, len(p.files))
		for i, f := range p.files {
			fds[i] = int(f.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	_, _, err := c.WriteMsgUnix(append([]byte{p.op}, p.text...), rights, nil)
	return err
}

func receive(c *net.UnixConn) (message, error) {
	buf := make([]byte, 1024)
	oob := make([]byte, unix.CmsgSpace(4*4))
	n, oobn, _, _, err := c.ReadMsgUnix(buf, oob)
	if err != nil {
		return message{}, err
	}
	if n == 0 {
		return message{}, io.EOF
	}
	p := message{op: buf[0], text: buf[1:n]}
	messages, err := unix.ParseSocketControlMessage(oob[:oobn])
	if err != nil {
		return message{}, err
	}
	for _, m := range messages {
		fds, err := unix.ParseUnixRights(&m)
		if err != nil {
			return message{}, err
		}
		for _, fd := range fds {
			p.files = append(p.files, os.NewFile(uintptr(fd), "passed"))
		}
	}
	return p, nil
}
