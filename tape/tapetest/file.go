package tapetest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/reprise/reprise/tape"
)

// saving keeps parallel tests from both passing checkCase.
var saving sync.Mutex

// save stores recorded at the absolute path target, whose last depth names are the test's.
// A test's tape is source code, so it is as readable as its directory: whoever commits it
// may not be the user, or the container, that recorded it.
func save(recorded *tape.Tape, target string, depth int) error {
	saving.Lock()
	defer saving.Unlock()
	if err := checkCase(target, depth); err != nil {
		return err
	}
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if err := recorded.Save(target); err != nil {
		return err
	}
	// Some file systems have no modes, and the tape is usable without them.
	mode := info.Mode().Perm() & 0o755
	_ = os.Chmod(target, mode&^0o111)
	_ = filepath.WalkDir(target+".attachments", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Chmod(path, mode)
		}
		return os.Chmod(path, mode&^0o111)
	})
	return nil
}

// checkCase refuses a name that differs from a sibling's only by case. The two are one
// file on macOS and Windows, and a module that has both cannot be downloaded.
func checkCase(path string, depth int) error {
	for range depth {
		name := filepath.Base(path)
		siblings, _ := os.ReadDir(filepath.Dir(path))
		for _, sibling := range siblings {
			if sibling.Name() != name && strings.EqualFold(sibling.Name(), name) {
				return fmt.Errorf("%s and %s differ only by case, which macOS and Windows cannot keep apart; "+
					"rename one of the tests, or remove the tape that is no longer used", path, sibling.Name())
			}
		}
		path = filepath.Dir(path)
	}
	return nil
}
