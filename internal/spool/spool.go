// Package spool keeps data in a temporary file while a command runs, so that it need not fit in memory. A [File]
// holds it as it is. A [Buffer] is for secrets, and uses the disk only when a shared [Budget] of memory is spent.
package spool

import (
	"io"
	"os"
)

// File is a temporary file that only its owner can read.
type File struct{ *os.File }

// New returns an empty file.
func New() (*File, error) { return newIn("") }

// newIn returns an empty file in a directory, or in the temporary directory if dir is empty.
func newIn(dir string) (*File, error) {
	file, err := os.CreateTemp(dir, "reprise-spool-")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, this leaves nothing behind even if the process is killed.
	_ = os.Remove(file.Name())
	return &File{file}, nil
}

// Copy returns a file that holds the rest of r.
func Copy(r io.Reader) (*File, error) {
	f, err := New()
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(f.File, r); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close discards the file.
func (f *File) Close() {
	_ = f.File.Close()
	_ = os.Remove(f.Name())
}
