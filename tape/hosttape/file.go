package hosttape

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/reprise/reprise/tape/internal/stored"
)

// A fileInfo is an fs.FileInfo as a tape holds it.
type fileInfo struct {
	Base     stored.Data    `json:"name"`
	Length   int64          `json:"size"`
	Bits     fs.FileMode    `json:"mode"`
	Modified stored.Instant `json:"modified"`
}

func infoOf(live fs.FileInfo) fileInfo {
	return fileInfo{
		Base:     stored.Data(live.Name()),
		Length:   live.Size(),
		Bits:     live.Mode(),
		Modified: stored.Instant(live.ModTime().UTC()),
	}
}

func (i fileInfo) Name() string       { return string(i.Base) }
func (i fileInfo) Size() int64        { return i.Length }
func (i fileInfo) Mode() fs.FileMode  { return i.Bits }
func (i fileInfo) ModTime() time.Time { return time.Time(i.Modified) }
func (i fileInfo) IsDir() bool        { return i.Bits.IsDir() }
func (i fileInfo) Sys() any           { return nil }

func (c contents) open(path string) fs.File {
	if c.Info.IsDir() {
		return &directory{handle: handle{c.Info}, path: path, rest: c.Entries}
	}
	return file{handle{c.Info}, strings.NewReader(string(c.Data))}
}

type handle struct{ info fileInfo }

func (h handle) Stat() (fs.FileInfo, error) { return h.info, nil }
func (h handle) Close() error               { return nil }

type file struct {
	handle
	*strings.Reader
}

type directory struct {
	handle
	path string
	rest []fileInfo
}

func (d *directory) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.path, Err: errors.New("is a directory")}
}

func (d *directory) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.rest) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.rest) {
		n = len(d.rest)
	}
	entries := make([]fs.DirEntry, n)
	for i := range entries {
		entries[i] = fs.FileInfoToDirEntry(d.rest[i])
	}
	d.rest = d.rest[n:]
	return entries, nil
}
