package durable_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/test/faulttest"
	"github.com/reprise/reprise/internal/test/testenv"
)

func TestWriteFileIsAllOrNothing(t *testing.T) {
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		path := filepath.Join(dir, "file")
		if err := durable.WriteFile(path, []byte("old")); err != nil {
			t.Fatal(err)
		}
		var err error
		broken(func() { err = durable.WriteFile(path, []byte("new contents")) })
		got, readErr := os.ReadFile(path)
		if string(got) != "new contents" && (err == nil || string(got) != "old") {
			t.Errorf("the write returned %v and the file holds %q (%v)", err, got, readErr)
		}
	})
}

func TestNewFileInNewDirectorySurvives(t *testing.T) {
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		path := filepath.Join(dir, "a", "b", "file")
		var err error
		broken(func() {
			if err = durable.MkdirAll(filepath.Dir(path)); err == nil {
				err = durable.WriteNew(path, []byte("contents"))
			}
		})
		got, readErr := os.ReadFile(path)
		if string(got) != "contents" && (err == nil || !errors.Is(readErr, fs.ErrNotExist)) {
			t.Errorf("the write returned %v and the file holds %q (%v)", err, got, readErr)
		}
	})
}

func TestPowerCutLosesWhatWasNotSynced(t *testing.T) {
	lost := 0
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		path := filepath.Join(dir, "file")
		var err error
		broken(func() {
			var f *durable.File
			if f, err = durable.OpenFile(path, os.O_WRONLY|os.O_CREATE); err == nil {
				err = errors.Join(f.Sync(), f.Close())
			}
		})
		if _, statErr := os.Stat(path); err == nil && statErr != nil {
			lost++
		}
	})
	if lost != 1 {
		t.Errorf("a file in an unsynced directory was lost in %d trials, want 1", lost)
	}
}

func TestWriteNewHasOneWinner(t *testing.T) {
	dir := t.TempDir()
	var wins atomic.Int32
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if err := durable.WriteNew(filepath.Join(dir, "claim"), []byte("mine")); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, fs.ErrExist) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if entries, _ := os.ReadDir(dir); wins.Load() != 1 || len(entries) != 1 {
		t.Errorf("%d callers won and left %v", wins.Load(), entries)
	}
}

func TestFailedSyncIsRemembered(t *testing.T) {
	dir := t.TempDir()
	f, err := durable.OpenFile(filepath.Join(dir, "file"), os.O_WRONLY|os.O_CREATE)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	stop := durable.Intercept(dir, func(durable.Step, func() error) error { return faulttest.ErrInjected })
	first := f.Sync()
	stop()
	_, write := f.Write([]byte("x"))
	for _, err := range []error{first, f.Sync(), write} {
		if !errors.Is(err, faulttest.ErrInjected) {
			t.Errorf("got %v, want the first failure", err)
		}
	}
}

func TestModes(t *testing.T) {
	if runtime.GOOS == "windows" {
		testenv.Lacks(t, "Windows has no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "dir")
	file := filepath.Join(dir, "file")
	if err := errors.Join(durable.MkdirAll(dir), durable.WriteFile(file, nil)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]fs.FileMode{dir: 0o700, file: 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", path, info, err, want)
		}
	}
}

func TestErrorsNameTheDestination(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "report.json")
	if err := durable.WriteFile(path, nil); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}
