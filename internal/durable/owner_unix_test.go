//go:build unix

package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

func TestRootGivesNewFilesToThePrivateDirectorysOwner(t *testing.T) {
	const user = 54321
	for mode, want := range map[fs.FileMode]uint32{0o700: user, 0o755: 0} {
		dir := t.TempDir()
		if err := os.Chown(dir, user, user); err != nil {
			testenv.Lacks(t, "run as root, which it takes to give a file away")
		}
		path := filepath.Join(dir, "packs", "one")
		if err := errors.Join(os.Chmod(dir, mode), MkdirAll(filepath.Dir(path)), WriteFile(path, nil)); err != nil {
			t.Fatal(err)
		}
		for _, made := range []string{filepath.Dir(path), path} {
			if info, err := os.Stat(made); err != nil || info.Sys().(*syscall.Stat_t).Uid != want {
				t.Errorf("under %v, %s is not user %d's: %v", mode, made, want, err)
			}
		}
	}
}
