package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/traffic/option"
)

// ErrTooWide is wrapped by Check's error when more than the service would be recorded.
var ErrTooWide = errors.New("refused")

// Scope is what a user asked to record in a cgroup.
type Scope struct {
	// PID is the service, with its descendants. Zero means the cgroup's only process tree.
	PID         int
	AllowShared bool
}

// Check refuses the root cgroup. Unless scope.AllowShared is set, it also refuses one that holds more than the service.
// Capture sees every socket of the cgroup and of those below it.
func (h Hierarchy) Check(g Group, scope Scope) error {
	if g.IsRoot() {
		return fmt.Errorf("%w: %s is the root cgroup, so every process on this machine would be recorded\n"+
			"hint: start the service in a cgroup of its own: as a systemd unit, in a container, "+
			"or with reprise record %s -- COMMAND", ErrTooWide, g, h.Names.Of(option.CaptureEBPF))
	}
	if scope.AllowShared {
		return nil
	}
	members, err := h.members(g)
	if err != nil {
		return err
	}
	others := outsiders(members, scope.PID, os.Getpid())
	if len(others) == 0 {
		return nil
	}
	const shown = 5
	var names []string
	for _, pid := range others[:min(len(others), shown)] {
		names = append(names, fmt.Sprintf("%d (%s)", pid, members[pid].name))
	}
	if len(others) > shown {
		names = append(names, fmt.Sprintf("%d more", len(others)-shown))
	}
	return fmt.Errorf("%w: the cgroup %s is shared with other processes, whose traffic would be recorded too: %s\n"+
		"hint: start the service in a cgroup of its own, or give %s",
		ErrTooWide, g, strings.Join(names, ", "), h.Names.Of(option.AllowSharedCgroup))
}

type process struct {
	name   string
	parent int
}

// outsiders lists the members that are not part of the service.
func outsiders(members map[int]process, service, self int) (pids []int) {
	// topAncestor follows parents until it reaches the service or would leave the cgroup.
	topAncestor := func(pid int) int {
		for range members {
			parent := members[pid].parent
			_, inside := members[parent]
			if pid == service || !inside || parent == foreignPID {
				break
			}
			pid = parent
		}
		return pid
	}
	all := slices.Sorted(maps.Keys(members))
	if _, includesSelf := members[self]; service == 0 && includesSelf {
		// A cgroup that contains this process is a login session, whose shell would be mistaken for the service.
		service = self
	}
	for _, pid := range all {
		if service == 0 && pid != foreignPID {
			service = topAncestor(pid)
		}
	}
	for _, pid := range all {
		if pid == foreignPID || pid != self && topAncestor(pid) != service {
			pids = append(pids, pid)
		}
	}
	return pids
}

// foreignPID is how the kernel lists a process of another PID namespace.
const foreignPID = 0

// Processes lists the processes in g and below it that this one can see.
func (h Hierarchy) Processes(g Group) ([]int, error) {
	members, err := h.members(g)
	delete(members, foreignPID)
	return slices.Sorted(maps.Keys(members)), err
}

// members returns the processes in g and in the cgroups below it.
func (h Hierarchy) members(g Group) (map[int]process, error) {
	members := map[int]process{}
	err := filepath.WalkDir(string(g), func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		list, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		if errors.Is(err, errors.ErrUnsupported) && dir != string(g) {
			return nil // a threaded cgroup, whose processes its parent lists
		}
		for _, field := range strings.Fields(string(list)) {
			if pid, err := strconv.Atoi(field); err == nil {
				members[pid] = h.describe(pid)
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the processes of the cgroup: %w", err)
	}
	// A process that has since exited cannot be recorded, and must not count as an outsider.
	maps.DeleteFunc(members, func(pid int, p process) bool {
		return p.name == "" && pid != foreignPID && !stillListed(g, pid)
	})
	return members, nil
}

func stillListed(g Group, pid int) bool {
	list, err := os.ReadFile(filepath.Join(string(g), "cgroup.procs"))
	return err != nil || slices.Contains(strings.Fields(string(list)), strconv.Itoa(pid))
}

// describe returns the zero process if it cannot be read.
func (h Hierarchy) describe(pid int) (p process) {
	if pid == foreignPID {
		return process{name: "in another PID namespace"}
	}
	status, _ := os.ReadFile(filepath.Join(h.Proc, strconv.Itoa(pid), "status"))
	for line := range strings.Lines(string(status)) {
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "Name":
			p.name = strings.TrimSpace(value)
		case "PPid":
			p.parent, _ = strconv.Atoi(strings.TrimSpace(value))
		}
	}
	return p
}
