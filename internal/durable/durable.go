// Package durable changes files so that the change survives a power cut.
//
// Start with [WriteFile], or [Begin] for contents that are streamed. Files are
// made 0600 and directories 0700. Every step that alters the disk can be made
// to fail through [Intercept], which package faulttest builds on.
package durable

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	fileMode = 0o600
	dirMode  = 0o700

	tempPrefix = ".tmp-"
)

// WriteFile gives path the contents data. After a crash path has its old
// contents or its new ones, never a mixture.
func WriteFile(path string, data []byte) error {
	return writeWhole(path, data, (*Pending).Commit)
}

// WriteNew is [WriteFile] for a file that must not exist yet. Of several
// callers one succeeds; the errors of the others match [fs.ErrExist].
func WriteNew(path string, data []byte) error {
	return writeWhole(path, data, (*Pending).CommitNew)
}

func writeWhole(path string, data []byte, commit func(*Pending) error) error {
	p, err := Begin(path)
	if err != nil {
		return err
	}
	defer p.Abort()
	if _, err := p.Write(data); err != nil {
		return err
	}
	return commit(p)
}

// Pending is a temporary file that gets its real name once it is complete.
type Pending struct {
	*File
	path string
	done bool
}

// Begin starts a file that [Pending.Commit] will name path. The caller should
// defer [Pending.Abort].
func Begin(path string) (*Pending, error) {
	return BeginIn(filepath.Dir(path), path)
}

// BeginIn is [Begin] with the temporary file in dir, which must be on the same
// file system as path.
func BeginIn(dir, path string) (*Pending, error) {
	f, err := OpenFile(filepath.Join(dir, tempPrefix+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL)
	if err != nil {
		// The temporary name would mean nothing to the user.
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = &fs.PathError{Op: "create", Path: path, Err: cause.Err}
		}
		return nil, err
	}
	return &Pending{File: f, path: path}, nil
}

// IsTemp reports whether name is that of a [Pending] file. A killed process
// leaves its own behind.
func IsTemp(name string) bool {
	return strings.HasPrefix(filepath.Base(name), tempPrefix)
}

// Commit syncs the file, renames it over any file of that name and syncs the
// directory.
func (p *Pending) Commit() error {
	if err := p.finish(); err != nil {
		return err
	}
	if err := Rename(p.Name(), p.path); err != nil {
		return err
	}
	p.done = true
	return SyncDir(filepath.Dir(p.path))
}

// CommitNew is [Pending.Commit], except that it fails with an error that
// matches [fs.ErrExist] when the name is taken.
func (p *Pending) CommitNew() error {
	if err := p.finish(); err != nil {
		return err
	}
	err := step(Step{Op: OpRename, Path: p.path, From: p.Name()}, func() error {
		return renameNew(p.Name(), p.path)
	})
	if err != nil {
		return err
	}
	p.done = true
	return SyncDir(filepath.Dir(p.path))
}

func (p *Pending) finish() error {
	if err := p.Sync(); err != nil {
		return err
	}
	return p.Close()
}

// Abort removes the temporary file. After a commit it does nothing.
func (p *Pending) Abort() {
	if p.done {
		return
	}
	p.done = true
	_ = p.Close()
	_ = Remove(p.Name())
}

// Rename renames a file. The change is durable after [SyncDir].
func Rename(from, to string) error {
	return step(Step{Op: OpRename, Path: to, From: from}, func() error { return rename(from, to) })
}

// Remove unlinks a file. The change is durable after [SyncDir].
func Remove(path string) error {
	return step(Step{Op: OpRemove, Path: path}, func() error { return remove(path) })
}

// SyncDir makes the names in dir durable.
func SyncDir(dir string) error {
	return step(Step{Op: OpSyncDir, Path: dir}, func() error { return syncDir(dir) })
}

// MkdirAll makes dir and its missing parents, durably.
func MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	info, err := os.Stat(dir)
	if err == nil {
		if !info.IsDir() {
			return &fs.PathError{Op: "mkdir", Path: dir, Err: errors.New("not a directory")}
		}
		return nil
	}
	parent := filepath.Dir(dir)
	if parent == dir {
		return err
	}
	if err := MkdirAll(parent); err != nil {
		return err
	}
	err = step(Step{Op: OpMkdir, Path: dir}, func() error { return os.Mkdir(dir, dirMode) })
	if err != nil {
		if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() {
			return err
		}
		// Another process made it, and may not have synced it yet.
	} else if made, err := os.Open(dir); err == nil {
		giveToOwner(made)
		_ = made.Close() // it was only read
	}
	return SyncDir(parent)
}
