// Package overlay gives a mount namespace a copy-on-write view of every file system, with no privileges. [Plan] runs
// outside the namespace. [OpenStage] and then [Enter] run in its first process. It needs Linux.
//
// One overlay of / would do, but the kernel does not let a user namespace overlay a directory that has a mount below
// it, since that would uncover what the mount hides. So we build a new root in a scratch directory, the stage
// (tree_linux.go). A directory with a mount below it is rebuilt there entry by entry, with copies of the files that
// could be written. Any other gets an overlay, whose upper layer is the stage's directory of the same path. Whatever is
// put in the stage beforehand therefore appears at its own path, and that is how a snapshot is restored. What can be
// neither overlaid nor copied is mounted read-only, and reported.
//
// An overlay copies a file and its parents to the upper layer before it changes the file, and fails with EOVERFLOW if
// one of them has an owner or a group that the namespace does not map. An ordinary user can map only their own. So Plan
// looks for the places where that would happen, and they are put in the stage in advance (scan_linux.go).
package overlay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Options say how the view differs from a plain copy-on-write one. A relative path starts at the working directory.
type Options struct {
	// Writable paths are the real ones. Each must exist.
	Writable []string
	// Protected paths are read-only where they lie under a writable one.
	Protected []string
	// Hidden files cannot be read.
	Hidden []string
	// Replaced paths hold only what Restore puts there. They must come from [Resolve], and not contain each other.
	Replaced []string
	// Restore, if set, is given the stage, in which the path /a/b is a/b. It may write only at the Replaced paths.
	Restore func(stage *os.Root) error
	// Mentions are the arguments and the environment of the commands. A path in one is likely to be written.
	Mentions []string
}

// A ReadOnly is a path that could be written outside the view, and cannot be in it.
type ReadOnly struct {
	Path, Reason string
	// Near is true for the working directory, a mentioned path, and whatever is in or around one.
	Near bool
}

// Resolve makes a path absolute, and follows the symbolic links in as much of it as exists.
func Resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		// Join would cancel a ".." against the name before it, which may be a link.
		path = dir + string(filepath.Separator) + path
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return resolved, err
	}
	parent, name := filepath.Split(strings.TrimRight(path, string(filepath.Separator)))
	if name == "" {
		return "", err
	}
	if parent, err = Resolve(parent); err != nil {
		return "", err
	}
	return filepath.Join(parent, name), nil
}

// Within reports whether path is dir or lies below it. Both must be clean and absolute.
func Within(path, dir string) bool {
	const separator = string(filepath.Separator)
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, separator)+separator)
}

// WithinAny reports whether path is [Within] one of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// IsSystem reports whether a resolved path is the root, or is among the files that stand for the kernel's state.
func IsSystem(path string) bool {
	return path == "/" || WithinAny(path, []string{"/proc", "/sys", "/dev"}) && !Within(path, "/dev/shm")
}

// ResolveWritable is [Resolve] for a path of [Options.Writable]. It refuses one that cannot be made writable.
func ResolveWritable(path string) (string, error) {
	resolved, err := Resolve(path)
	if err != nil {
		return "", err
	}
	if resolved == "/" || Within(resolved, "/proc") {
		return "", fmt.Errorf("%q cannot be made writable; name the directories that the copy must change", path)
	}
	if _, err := os.Stat(resolved); err != nil {
		return "", fmt.Errorf("%q: %w; make it first, or name its directory", path, errors.Unwrap(err))
	}
	return resolved, nil
}

// Summarize names the first few paths of a list that is not empty, and says why the first is read-only.
func Summarize(list []ReadOnly) string {
	const shown = 3
	text := fmt.Sprintf("%s (%s)", list[0].Path, list[0].Reason)
	for _, p := range list[1:min(len(list), shown)] {
		text += ", " + p.Path
	}
	if len(list) > shown {
		text += fmt.Sprintf(" and %d more", len(list)-shown)
	}
	return text
}
