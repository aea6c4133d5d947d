// Package faulttest breaks each step that a piece of code takes through package
// durable, one at a time, so that a test can check what is left. Start with [Each].
package faulttest

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/reprise/reprise/internal/durable"
)

// ErrInjected is the cause of every failure that this package makes.
var ErrInjected = errors.New("injected fault")

// mode is a way for a step to go wrong.
type mode struct {
	name     string
	tear     bool // half of a write happens; other steps are not tried in this mode
	dies     bool // every later step fails too, as if the process had been killed
	powerCut bool // afterwards, whatever was not synced is lost
}

var modes = []mode{
	{name: "fail"},
	{name: "tear", tear: true},
	{name: "kill", dies: true},
	{name: "tear-and-kill", tear: true, dies: true},
	{name: "power-cut", dies: true, powerCut: true},
}

// Each calls trial many times, each with a new directory. The trial prepares
// the directory, passes the code under test to broken, and then checks what is
// on disk. Inside broken, one step under dir fails; over all the trials each
// step fails, is torn, is the point at which the process dies, and is the point
// at which the power goes. Some trials break no step, and one of those cuts the
// power after the code has finished.
func Each(t *testing.T, trial func(t *testing.T, dir string, broken func(run func()))) {
	t.Helper()
	attempt := func(name string, f *fault) {
		t.Run(name, func(t *testing.T) {
			dir, err := filepath.EvalSymlinks(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			trial(t, dir, func(run func()) { f.during(t, dir, run) })
		})
	}
	clean := &fault{at: -1}
	attempt("no-fault", clean)
	if len(clean.steps) == 0 && !t.Failed() {
		t.Fatal("the code under test took no step through package durable")
	}
	attempt("power-cut-at-end", &fault{at: -1, mode: mode{powerCut: true}})
	for at, op := range clean.steps {
		for _, m := range modes {
			if t.Failed() {
				return
			}
			if !m.tear || op == durable.OpWrite {
				attempt(fmt.Sprintf("%s-%d-%s", m.name, at, op), &fault{at: at, mode: m})
			}
		}
	}
}

type fault struct {
	at   int
	mode mode

	mu    sync.Mutex
	steps []durable.Op
	disk  *disk
}

func (f *fault) during(t *testing.T, dir string, run func()) {
	t.Helper()
	var err error
	if f.disk, err = newDisk(dir); err != nil {
		t.Fatal(err)
	}
	func() {
		defer durable.Intercept(dir, f.step)()
		run()
	}()
	if f.mode.powerCut {
		if err := f.disk.cutPower(); err != nil {
			t.Fatal(err)
		}
	}
}

func (f *fault) step(s durable.Step, do func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := len(f.steps)
	f.steps = append(f.steps, s.Op)
	err := fmt.Errorf("%s %s: %w", s.Op, s.Path, ErrInjected)
	switch {
	case n == f.at && f.mode.tear && s.Op == durable.OpWrite:
		return &durable.Torn{After: int(s.Size / 2), Err: err}
	case n == f.at, f.mode.dies && n > f.at:
		return err
	}
	return f.disk.apply(s, do)
}
