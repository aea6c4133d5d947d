package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fakeHierarchy lays out files as the kernel would, so that refusals are tested with nothing to attach to.
func fakeHierarchy(t *testing.T, files map[string]string) Hierarchy {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	return Hierarchy{Mount: filepath.Join(dir, "cgroup"), Root: "/", Proc: filepath.Join(dir, "proc")}
}

func TestRootCgroupIsAlwaysRefused(t *testing.T) {
	h := fakeHierarchy(t, map[string]string{
		"cgroup/cgroup.controllers": "",
		"cgroup/cgroup.procs":       "7\n",
		"proc/7/cgroup":             "1:cpu:/a\n0::/\n",
	})
	byProcess, err := h.Of(7)
	if err != nil {
		t.Fatal(err)
	}
	groups := []Group{byProcess}
	for _, path := range []string{"/", h.Mount, h.Mount + "/."} {
		g, err := h.Find(path)
		if err != nil {
			t.Fatal(err)
		}
		groups = append(groups, g)
	}
	for _, g := range groups {
		if err := h.Check(g, Scope{PID: 7, AllowShared: true}); !errors.Is(err, ErrTooWide) ||
			!strings.Contains(err.Error(), "root cgroup") {
			t.Errorf("%s: %v", g, err)
		}
	}
}

func TestSharedCgroupIsRefused(t *testing.T) {
	self := os.Getpid()
	const master, worker, helper, other, shell = 9_000_001, 9_000_002, 9_000_003, 9_000_004, 9_000_005
	files := map[string]string{"cgroup/app/cgroup.events": ""}
	for pid, parent := range map[int]int{master: 1, worker: master, helper: worker, other: 1, shell: 1, self: shell} {
		files[fmt.Sprint("proc/", pid, "/status")] = fmt.Sprintf("Name:\tp%d\nPPid:\t%d\n", pid, parent)
	}
	for name, test := range map[string]struct {
		inside, below []int
		pid           int
		outsider      int // -1 for none
	}{
		"a tree":                      {[]int{master, worker, helper}, nil, master, -1},
		"a tree, by its cgroup":       {[]int{helper, master}, []int{worker}, 0, -1},
		"no process yet":              {nil, nil, 0, -1},
		"the service and ourselves":   {[]int{master, self}, nil, master, -1},
		"a worker without its parent": {[]int{master, worker, helper}, nil, worker, master},
		"a neighbour":                 {[]int{master, other}, nil, master, other},
		"a neighbour, by the cgroup":  {[]int{master, other}, nil, 0, other},
		"a neighbour below":           {[]int{master}, []int{other}, master, other},
		"our own session":             {[]int{shell, self}, nil, 0, shell},
		"another PID namespace":       {[]int{master, foreignPID}, nil, master, foreignPID},
	} {
		files["cgroup/app/cgroup.procs"] = strings.Trim(fmt.Sprint(test.inside), "[]")
		files["cgroup/app/below/cgroup.procs"] = strings.Trim(fmt.Sprint(test.below), "[]")
		h := fakeHierarchy(t, files)
		g := Group(filepath.Join(h.Mount, "app"))
		err := h.Check(g, Scope{PID: test.pid})
		if test.outsider < 0 && err != nil ||
			test.outsider >= 0 && (!errors.Is(err, ErrTooWide) ||
				!strings.Contains(err.Error(), fmt.Sprintf("too: %d (", test.outsider))) {
			t.Errorf("%s: %v", name, err)
		}
		if err := h.Check(g, Scope{PID: test.pid, AllowShared: true}); err != nil {
			t.Errorf("%s, allowed: %v", name, err)
		}
	}
}

func TestFindByProcessAndPath(t *testing.T) {
	h := fakeHierarchy(t, map[string]string{
		"cgroup/app/cgroup.controllers": "", "v1/app/tasks": "",
		"proc/1/cgroup": "0::/box/app\n", "proc/2/cgroup": "0::/box2/app\n", "proc/3/cgroup": "0::/box/../../app\n",
		"proc/4/cgroup": "1:cpu:/box/app\n",
	})
	h.Root = "/box" // only a part of the hierarchy is mounted, as in a container
	want := Group(filepath.Join(h.Mount, "app"))
	if g, err := h.Of(1); g != want || err != nil {
		t.Error(g, err)
	}
	for pid := 2; pid <= 5; pid++ {
		if g, err := h.Of(pid); err == nil {
			t.Errorf("process %d is in %s", pid, g)
		}
	}
	for _, path := range []string{string(want), "/box/app", "box/app/"} {
		if g, err := h.Find(path); g != want || err != nil {
			t.Error(path, g, err)
		}
	}
	for _, path := range []string{filepath.Join(h.Mount, "../v1/app"), "/box/none"} {
		if g, err := h.Find(path); err == nil {
			t.Errorf("%s was taken for %s", path, g)
		}
	}
}
