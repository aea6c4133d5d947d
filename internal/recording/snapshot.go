package recording

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Snapshot describes the stored state of one path from before the service started.
type Snapshot struct {
	// Path is as the user gave it. Origin is the absolute path that a relative one stood for.
	Path   string `json:"path"`
	Origin string `json:"origin,omitempty"`
	// Directory is false for a file, and for a path that did not exist.
	Directory bool `json:"directory,omitzero"`
	// Files and Bytes count the regular files, before compression.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// SHA256 is of the encrypted file, and is its name.
	SHA256 string `json:"sha256"`
}

// SnapshotsDir returns the directory of the snapshots of the recording in the given file.
func SnapshotsDir(file string) string { return filepath.Join(filepath.Dir(file), "snapshots") }

// OpenSnapshot opens the encrypted file of a snapshot, once it has checked its hash. The error wraps [ErrDamaged] if
// the file is missing or has changed.
func (r *Recording) OpenSnapshot(s Snapshot) (*os.File, error) {
	if len(s.SHA256) != 2*sha256.Size || strings.Trim(s.SHA256, "0123456789abcdef") != "" {
		return nil, damaged(fmt.Errorf("the snapshot of %q has no valid hash", s.Path))
	}
	path := filepath.Join(SnapshotsDir(r.Path), s.SHA256)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, damaged(fmt.Errorf("the snapshot of %q is missing: there is no file %s", s.Path, path))
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	if _, err = io.Copy(hash, f); err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err == nil && Digest(hash.Sum(nil)).String() != s.SHA256 {
		err = damaged(fmt.Errorf("the snapshot of %q has changed: %s does not match its hash", s.Path, path))
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// VerifySnapshots checks the hash of every snapshot. It needs no key.
func (r *Recording) VerifySnapshots() error {
	for _, s := range r.Snapshots {
		f, err := r.OpenSnapshot(s)
		if err != nil {
			return err
		}
		_ = f.Close() // nothing was written
	}
	return nil
}
