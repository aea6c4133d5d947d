package overlay

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Layout is what [Enter] needs to know. Its paths are absolute, and have no symbolic links.
type Layout struct {
	Dir                                   string // the working directory
	Writable, Protected, Hidden, Replaced []string
	// Mentioned are the paths that the commands were told of, and Temporary the directories for temporary files.
	Mentioned, Temporary []string
	// AllIDs is true if the namespace maps every user and group. Otherwise Unmapped lists what an overlay could not
	// copy to its upper layer.
	AllIDs   bool
	Unmapped []string
}

// Plan works out the layout for a namespace that maps all ids, or only the caller's.
func Plan(opts Options, allIDs bool) (Layout, error) {
	dir, err := unix.Getwd()
	if err != nil {
		return Layout{}, fmt.Errorf("find the working directory: %w", err)
	}
	l := Layout{
		Dir:       dir,
		Protected: existing(opts.Protected),
		Hidden:    existing(opts.Hidden),
		Replaced:  opts.Replaced,
		Mentioned: mentionedPaths(opts.Mentions),
		Temporary: existing([]string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm"}),
		AllIDs:    allIDs,
	}
	l.Mentioned = slices.DeleteFunc(l.Mentioned, func(path string) bool { return slices.Contains(l.Temporary, path) })
	for _, path := range opts.Writable {
		resolved, err := ResolveWritable(path)
		if err != nil {
			return Layout{}, err
		}
		l.Writable = append(l.Writable, resolved)
	}
	slices.Sort(l.Writable)
	l.Hidden = append(l.Hidden, socketsIn(l.Writable)...)
	for _, path := range l.Replaced {
		if WithinAny(path, l.Writable) || IsSystem(path) {
			return Layout{}, fmt.Errorf("%q cannot be replaced", path)
		}
	}
	if !allIDs {
		l.Unmapped, err = findUnmapped(l)
	}
	return l, err
}

// socketsIn finds the socket files below dirs. Seen through an overlay they lead nowhere, but a writable path has none.
func socketsIn(dirs []string) (sockets []string) {
	for _, dir := range dirs {
		left := 50_000
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type() == fs.ModeSocket {
				sockets = append(sockets, path)
			}
			left--
			if left == 0 {
				return fs.SkipAll
			}
			return nil
		})
	}
	return sockets
}

// existing resolves those of the paths that exist.
func existing(paths []string) (found []string) {
	for _, path := range paths {
		resolved, err := Resolve(path)
		if path != "" && err == nil && unix.Access(resolved, unix.F_OK) == nil && !slices.Contains(found, resolved) {
			found = append(found, resolved)
		}
	}
	return found
}

// mentionedPaths finds the absolute paths in texts such as "DB=sqlite:///var/lib/app/db?mode=rwc". For one that does
// not exist yet it gives the directory.
func mentionedPaths(texts []string) []string {
	const most = 64
	var paths []string
	for _, text := range texts {
		name, _, _ := strings.Cut(text, "=")
		if slices.Contains([]string{"PATH", "HOME", "PWD", "OLDPWD"}, name) {
			continue
		}
		for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("=:,;? \"'", r) }) {
			if !filepath.IsAbs(word) && !strings.HasPrefix(word, "../") {
				continue
			}
			found := existing([]string{word, filepath.Dir(word)})
			if len(found) > 0 && !IsSystem(found[0]) && !slices.Contains(paths, found[0]) && len(paths) < most {
				paths = append(paths, found[0])
			}
		}
	}
	return paths
}

// wanted reports whether the commands are likely to write at path.
func (l *Layout) wanted(path string) bool {
	return l.Dir != "/" && Within(path, l.Dir) || filepath.Dir(path) == l.Dir || WithinAny(path, l.Mentioned)
}
