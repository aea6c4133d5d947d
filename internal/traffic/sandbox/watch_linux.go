package sandbox

import (
	"encoding/gob"
	"fmt"
	"net"
	"os"

	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// watch has us told of the watched system calls of every command started from now on. The kernel allows it once for a
// sandbox, so it takes all the watches together.
//
// We answer the calls, and not the supervisor, which has dropped its capabilities. As the owner of the user namespace
// we may inspect a process of an isolated tree even after it has switched users. hold is as for [seccomp.Install].
func (s *Sandbox) watch(watches []seccomp.Watch, hold bool) error {
	filter, err := seccomp.Compile(watches)
	if err != nil {
		return err
	}
	reply, err := s.request(message{op: opFilter})
	if err != nil {
		return err
	}
	defer reply.Close()
	if gob.NewEncoder(reply).Encode(filterRequest{Filter: filter, Hold: hold}) != nil {
		return errSupervisorGone
	}
	answer, err := receive(reply)
	if err != nil {
		return errSupervisorGone
	}
	if answer.op != opReady || len(answer.files) != 1 {
		return fmt.Errorf("the kernel refused a seccomp filter: %s", answer.text)
	}
	listener, err := seccomp.Listen(answer.files[0], watches)
	if err != nil {
		return err
	}
	s.closeAtStop(listener)
	return nil
}

type filterRequest struct {
	Filter seccomp.Filter
	Hold   bool
}

// installFilter is the supervisor's side of watch. The filter applies to the one thread that starts all commands.
func installFilter(reply *net.UnixConn) {
	var req filterRequest
	if gob.NewDecoder(reply).Decode(&req) != nil {
		return
	}
	file, err := seccomp.Install(req.Filter, req.Hold)
	if err != nil {
		_ = send(reply, message{op: opFailed, text: []byte(err.Error())})
		return
	}
	defer file.Close()
	_ = send(reply, message{op: opReady, files: []*os.File{file}})
}
