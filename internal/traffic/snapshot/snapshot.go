// Package snapshot stores the state of a file or a directory beside a recording, and restores it for a copy. Start with
// [Choose] and [Take], and with [Place] for a replay.
//
// A snapshot is a tar archive, compressed with zstd and encrypted with age. All three work on a stream, so memory does
// not grow with the files. docs/formats.md has the details.
package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
)

const (
	// rootName is what an archive calls the path itself.
	rootName = "state"
	// workFactor is the least that age allows. Stretching would add nothing to a passphrase of 256 derived bits.
	workFactor = 1
	// window bounds the memory of compression, and so of decompression.
	window       = 1 << 20
	maxSnapshots = 100
)

// sidecars are the endings of the files in which SQLite keeps a part of a database's state.
var sidecars = []string{"-wal", "-shm", "-journal"}

// passphrase is another for each path, so that an edit of the header cannot move a snapshot.
func passphrase(keyring *secret.Keyring, s recording.Snapshot) string {
	return keyring.Passphrase("snapshot\x00" + s.Path + "\x00" + s.Origin)
}

// A Source is a path to take a snapshot of.
type Source struct {
	Path     string // as the user gave it
	resolved string
}

// Covers reports whether the snapshot holds the file at a resolved path.
func (s Source) Covers(path string) bool {
	ending, isBeside := strings.CutPrefix(path, s.resolved)
	return overlay.Within(path, s.resolved) || isBeside && slices.Contains(sidecars, ending)
}

// Choose checks the paths for a service that command starts, and leaves out any that another covers.
func Choose(paths, command []string) ([]Source, error) {
	if len(paths) > maxSnapshots {
		return nil, fmt.Errorf("there are %d paths, and the most is %d; name their directory", len(paths), maxSnapshots)
	}
	var sources []Source
	for _, path := range paths {
		resolved, err := locate(path)
		if err != nil {
			return nil, err
		}
		if err := checkHoldsNoProgram(path, resolved, command); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(sources, func(s Source) bool { return s.Covers(resolved) }) {
			continue
		}
		source := Source{Path: path, resolved: resolved}
		sources = slices.DeleteFunc(sources, func(s Source) bool { return source.Covers(s.resolved) })
		sources = append(sources, source)
	}
	return sources, nil
}

func locate(path string) (string, error) {
	if path == "" || strings.ToValidUTF8(path, "") != path {
		return "", fmt.Errorf("%q is not a usable path", path)
	}
	resolved, err := overlay.Resolve(path)
	if err != nil {
		return "", fmt.Errorf("%q: %w", path, err)
	}
	if overlay.IsSystem(resolved) {
		return "", fmt.Errorf("%q cannot have a snapshot; name the files in which the service keeps its state", path)
	}
	return resolved, nil
}

// checkHoldsNoProgram refuses a snapshot that would bring back the recorded build, which would pass in place of the new
// one.
func checkHoldsNoProgram(path, resolved string, command []string) error {
	for _, file := range programFiles(command) {
		if real, err := overlay.Resolve(file); err == nil && overlay.Within(real, resolved) {
			return fmt.Errorf("%q holds the service's code (%s), so a replay would run the recorded build and not the "+
				"new one\nhint: record with a snapshot of only the files in which the service keeps its state", path, file)
		}
	}
	return nil
}

// programFiles returns the command's program, and the code that it names or has in its working directory.
func programFiles(command []string) (files []string) {
	if len(command) == 0 {
		return nil
	}
	if program, err := exec.LookPath(command[0]); err == nil || errors.Is(err, exec.ErrDot) {
		files = append(files, program)
	}
	entries, _ := os.ReadDir(".")
	names := slices.Clone(command[1:])
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		if info, err := os.Stat(name); err == nil && isCode(name, info) {
			files = append(files, name)
		}
	}
	return files
}

func isCode(name string, info fs.FileInfo) bool {
	extensions := []string{".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".go", ".java", ".class", ".jar", ".dll"}
	return info.Mode().IsRegular() && slices.Contains(extensions, filepath.Ext(name))
}
