package recorder

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
	"github.com/reprise/reprise/internal/traffic/snapshot"
)

// sqliteNotes names the SQLite databases that changed while the service was recorded, and have no snapshot. It looks
// at the files that the service has open, and at the working directory for a service that opens one for each request.
func (t Target) sqliteNotes(box *sandbox.Sandbox, snapshots []snapshot.Source, began time.Time) (notes []string) {
	const most = 3
	dir, err := overlay.Resolve(".")
	if err != nil {
		return nil
	}
	paths := append(box.OpenForWriting(), filesIn(dir, 2)...)
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		covered := slices.ContainsFunc(snapshots, func(s snapshot.Source) bool { return s.Covers(path) })
		if covered || len(notes) == most || !changedSince(path, began) || !isSQLite(path) {
			continue
		}
		path = strings.TrimPrefix(path, dir+string(filepath.Separator))
		notes = append(notes, t.Names.Sprintf("the SQLite database %q changed during the recording, and a replay will "+
			"begin from what it holds then\nhint: record with %s %s", path, option.Snapshot, path))
	}
	return notes
}

// filesIn lists the first of the files in dir, down to a depth.
func filesIn(dir string, depth int) (paths []string) {
	const mostInOne = 100
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(mostInOne)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Type().IsRegular() {
			paths = append(paths, path)
		} else if entry.IsDir() && depth > 1 {
			paths = append(paths, filesIn(path, depth-1)...)
		}
	}
	return paths
}

// changedSince also looks at the write-ahead log, which opening a database creates empty.
func changedSince(path string, began time.Time) bool {
	return slices.ContainsFunc([]string{path, path + "-wal"}, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.ModTime().After(began)
	})
}

func isSQLite(path string) bool {
	const magic = "SQLite format 3\x00"
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, int64(len(magic))))
	return string(start) == magic
}
