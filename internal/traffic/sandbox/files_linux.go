package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
)

// files is what we know of an isolated tree's files.
//
// The isolator sends us a socket, over which we tell it where to put the stage. It sends the stage, and we restore the
// snapshots there, so the key stays in this process. We then send the layout, and it answers with a filesReply.
type files struct {
	stage     *os.File
	inMemory  bool
	readOnly  []overlay.ReadOnly
	mover     *overlay.Mover
	lastMoves sync.Map // a renameCall by thread
}

type filesReply struct {
	ReadOnly []overlay.ReadOnly
}

// buildFiles is our side of enterFiles. Its error wraps ErrNoIsolation only if the fault is the kernel's.
func (s *Sandbox) buildFiles(opts overlay.Options) error {
	if keyFile, err := secret.KeyFile(); err == nil {
		opts.Hidden = append(slices.Clip(opts.Hidden), keyFile)
	}
	// What is restored was encrypted, so it is kept off the disk.
	scratch := ""
	if opts.Restore == nil {
		if disk := overlay.NewDisk(opts.Writable); disk != nil {
			s.closeAtStop(disk)
			scratch = disk.Dir
			opts.Replaced = append(slices.Clip(opts.Replaced), scratch)
		}
	}
	s.files.inMemory = scratch == ""
	layout, err := overlay.Plan(opts, mapsAllIDs())
	if err != nil {
		return err
	}
	if s.files.mover, err = overlay.NewMover(layout); err != nil {
		return err
	}
	socket, err := s.awaitFile()
	if err != nil {
		return err
	}
	conn, err := unixConn(socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	enc := gob.NewEncoder(conn)
	_ = enc.Encode(scratch) // the isolator's failure comes over the control socket
	if s.files.stage, err = s.awaitFile(); err != nil {
		return err
	}
	s.closeAtStop(s.files.stage)
	if err := s.restore(opts.Restore); err != nil {
		return err
	}
	var reply filesReply
	if enc.Encode(layout) != nil || gob.NewDecoder(conn).Decode(&reply) != nil {
		_, err = s.awaitFile()
		return err
	}
	s.files.readOnly = reply.ReadOnly
	return nil
}

// awaitFile receives a file from the isolator, or its failure.
func (s *Sandbox) awaitFile() (*os.File, error) {
	p, err := receive(s.control)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoIsolation, errSupervisorGone)
	}
	if p.op != opReady || len(p.files) != 1 {
		return nil, fmt.Errorf("%w: %s", ErrNoIsolation, p.text)
	}
	return p.files[0], nil
}

func (s *Sandbox) restore(restore func(*os.Root) error) error {
	if restore == nil {
		return nil
	}
	root, err := os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", s.files.stage.Fd()))
	if err != nil {
		return err
	}
	defer root.Close()
	err = restore(root)
	if errors.Is(err, unix.ENOSPC) {
		return errors.Join(err, s.FilesFull())
	}
	return err
}

// enterFiles gives the isolator, and so the tree, its view of the files.
func enterFiles(control *net.UnixConn) error {
	conn, theirs, err := socketPair(unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := errors.Join(send(control, message{op: opReady, files: []*os.File{theirs}}), theirs.Close()); err != nil {
		return err
	}
	dec := gob.NewDecoder(conn)
	var scratch string
	if err := dec.Decode(&scratch); err != nil {
		return err
	}
	stage, err := overlay.OpenStage(scratch)
	if err != nil {
		return err
	}
	if err := send(control, message{op: opReady, files: []*os.File{stage.Root}}); err != nil {
		return err
	}
	var layout overlay.Layout
	if err := dec.Decode(&layout); err != nil {
		return err
	}
	readOnly, err := overlay.Enter(stage, layout)
	if err != nil {
		return fmt.Errorf("make the copy's files copy-on-write: %w", err)
	}
	return gob.NewEncoder(conn).Encode(filesReply{ReadOnly: readOnly})
}

// ReadOnly lists the paths that an isolated tree cannot write although we can.
func (s *Sandbox) ReadOnly() []overlay.ReadOnly { return s.files.readOnly }

// SeesOuterProcesses reports whether an isolated tree has our /proc, because the kernel refused it one of its own. A
// process then finds another's entry there under its own id.
func (s *Sandbox) SeesOuterProcesses() bool {
	ours, _ := os.Stat("/proc")
	theirs, _ := os.Stat(fmt.Sprintf("/proc/%d/root/proc", s.pid))
	return s.isolated && os.SameFile(ours, theirs)
}

// FilesFull returns an error if an isolated tree has no more room for its changes. Call it before Stop.
func (s *Sandbox) FilesFull() error {
	const nearlyFull = 4 << 20
	var space unix.Statfs_t
	measured := s.isolated && unix.Fstatfs(int(s.files.stage.Fd()), &space) == nil
	if !measured || space.Bavail*uint64(space.Bsize) > nearlyFull {
		return nil
	}
	if s.files.inMemory {
		return fmt.Errorf("the copy's files are kept in memory, of which they may take half, and that is full at %s",
			humanize.IBytes(space.Blocks*uint64(space.Bsize)))
	}
	return errors.New("the disk that keeps the copy's changed files is full; set TMPDIR to a directory on another")
}

// Share makes sure that an isolated tree sees a directory of ours that was made after New. Its path must be absolute.
func (s *Sandbox) Share(dir string) error {
	if !s.isolated {
		return nil
	}
	resolved, err := overlay.Resolve(dir)
	if err != nil {
		return err
	}
	inside := fmt.Sprintf("/proc/%d/root%s", s.pid, resolved)
	if _, err := os.Stat(inside); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.CopyFS(inside, os.DirFS(dir))
}
