// Package cgroup finds, checks and creates the cgroup v2 directories that live capture attaches to. Start with
// [Mounted].
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/internal/traffic/option"
)

// ErrNotMounted is returned where there is no cgroup v2 file system.
var ErrNotMounted = errors.New("cgroup v2 is not mounted")

// Hierarchy is a cgroup v2 file system, with the process table that goes with it.
type Hierarchy struct {
	Names option.Names // for hints
	Mount string       // where it is mounted
	Root  string       // the cgroup that is at Mount, as /proc names it
	Proc  string       // where /proc is
}

// Group is the directory of a cgroup.
type Group string

// Of returns the cgroup that a process is in.
func (h Hierarchy) Of(pid int) (Group, error) {
	text, err := os.ReadFile(filepath.Join(h.Proc, fmt.Sprint(pid), "cgroup"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no process %d", pid)
	} else if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		name, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "0::")
		if !ok {
			continue
		}
		if group, ok := h.groupByName(name); ok {
			return group, nil
		}
		return "", fmt.Errorf("process %d is in the cgroup %s, which is not under %s\n"+
			"hint: run reprise on the host, or in that process's container", pid, name, h.Mount)
	}
	return "", fmt.Errorf("process %d is in no cgroup v2", pid)
}

// groupByName returns the directory of a cgroup that is named as in /proc.
func (h Hierarchy) groupByName(name string) (Group, bool) {
	rest, ok := strings.CutPrefix(name+"/", strings.TrimSuffix(h.Root, "/")+"/")
	rest = strings.Trim(rest, "/")
	if !ok || rest != "" && !filepath.IsLocal(rest) {
		return "", false
	}
	return Group(filepath.Join(h.Mount, rest)), true
}

// Find returns the cgroup at path, which is either a directory or a name as /proc and systemctl show it.
func (h Hierarchy) Find(path string) (Group, error) {
	dirs := []string{path}
	if group, ok := h.groupByName("/" + strings.TrimPrefix(path, "/")); ok {
		dirs = append(dirs, string(group))
	}
	for _, dir := range dirs {
		// Version 1 has no such file.
		if _, err := os.Stat(filepath.Join(dir, "cgroup.controllers")); err == nil {
			if dir, err = filepath.Abs(dir); err == nil {
				dir, err = filepath.EvalSymlinks(dir)
			}
			return Group(dir), err
		}
	}
	return "", fmt.Errorf("%s is not a cgroup v2 directory\nhint: those are under %s; "+
		"or give the service's process with %s",
		path, h.Mount, h.Names.Of(option.PID))
}

// New makes an empty cgroup inside this process's own, so that this process's resource limits also apply to it.
func (h Hierarchy) New() (Group, error) {
	own, err := h.Of(os.Getpid())
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(string(own), "reprise-")
	if err != nil {
		return "", fmt.Errorf("make a cgroup for the command: %w", err)
	}
	// A service may read its own limits there, under any user.
	return Group(dir), os.Chmod(dir, 0o755)
}

// Remove removes a cgroup that has no process left, if it is still there.
func (g Group) Remove() error {
	if err := os.Remove(string(g)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Exists reports whether the cgroup is still there.
func (g Group) Exists() bool {
	_, err := os.Stat(string(g))
	return err == nil
}

// IsRoot reports whether g holds every process of the machine. A cgroup that cannot be read counts as the root.
func (g Group) IsRoot() bool {
	_, err := os.Stat(filepath.Join(string(g), "cgroup.events")) // every other cgroup has this file
	return err != nil
}
