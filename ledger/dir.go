package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger/internal/group"
	"github.com/reprise/reprise/ledger/internal/mark"
	"github.com/reprise/reprise/ledger/internal/pack"
)

// attributesFile keeps Git from converting line ends.
const attributesFile = ".gitattributes"

// dirStore is a [Store] in a directory.
type dirStore struct {
	dirMarks
	dir     string
	queue   *group.Queue[*Batch] // nil unless it may be written
	packer  packer
	catalog *pack.Catalog
	locks   lockCache
}

// OpenDir opens the store in a directory. Of opts it uses Write and MustExist.
// If the directory is needed and absent, the error matches [fs.ErrNotExist].
func OpenDir(ctx context.Context, dir string, opts Options) (Store, error) {
	s := &dirStore{dir: dir, dirMarks: dirMarks{filepath.Join(dir, mark.Dir), opts.Write}}
	s.packer.dir = s.path(pack.Dir)
	s.catalog = pack.NewCatalog(dirSource(dir), dirTuning)
	if opts.Write && !opts.MustExist {
		if err := durable.MkdirAll(dir); err != nil {
			return nil, err
		}
	}
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory, so it cannot hold attachments", dir)
	}
	current, err := s.checkFormat()
	if err != nil {
		return nil, err
	}
	if opts.Write {
		if err := s.prepare(ctx, current); err != nil {
			return nil, err
		}
		s.queue = group.New(s.packer.commit)
	}
	return s, nil
}

func (s *dirStore) path(names ...string) string {
	return filepath.Join(s.dir, filepath.Join(names...))
}

func (s *dirStore) String() string { return s.dir }

// checkFormat reports whether the store has the current format. It accepts a store with no format file, because "cp
// dir/*" skips that file.
func (s *dirStore) checkFormat() (current bool, err error) {
	text, err := os.ReadFile(s.path(pack.FormatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return pack.CheckFormat(s.dir, text)
}

// prepare checks that the store can be written, and sets it up if it is new or of an older format. It writes the
// format file last, so that file shows that the setup is complete.
func (s *dirStore) prepare(ctx context.Context, current bool) error {
	lock, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer s.release(lock)
	if current {
		probe, err := durable.Begin(s.path("attachment"))
		if err == nil {
			probe.Abort()
		}
		return err
	}
	// The process that made the directory may have died before it synced the name.
	if err := durable.SyncDir(filepath.Dir(filepath.Clean(s.dir))); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := durable.WriteNew(s.path(attributesFile), []byte("* -text\n")); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return durable.WriteFile(s.path(pack.FormatFile), []byte(pack.FormatText))
}

func (s *dirStore) Close() error {
	if s.queue == nil {
		return nil
	}
	s.queue.Close()
	return s.packer.close()
}

func (s *dirStore) NewWriter(ctx context.Context) (Writer, error) {
	if s.queue == nil {
		return nil, fmt.Errorf("%s: %w", s.dir, ErrReadOnly)
	}
	lock, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	return &dirWriter{store: s, lock: lock}, nil
}

// Mark opens a writer, so that a removal does not mistake the mark's temporary file for a leftover and delete it.
func (s *dirStore) Mark(ctx context.Context, name string, value []byte) error {
	w, err := s.NewWriter(ctx)
	if err != nil {
		return err
	}
	return errors.Join(w.Mark(ctx, name, value), w.Close())
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// eachName lists a directory of any size in constant memory. An absent directory is empty.
func eachName(dir string, visit func(name string) error) error {
	d, err := os.Open(dir)
	if err != nil {
		return ignoreAbsent(err)
	}
	defer d.Close()
	for {
		names, err := d.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
	}
}

// putLoose stores data in a file of its own. It keeps an intact file that is already there, and replaces a damaged
// one.
func (s *dirStore) putLoose(data []byte) (Digest, error) {
	hash := Sum(data)
	path := s.path(hash.String())
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		// Its writer synced it before naming it, but may not have synced the name.
		return hash, durable.SyncDir(s.dir)
	}
	return hash, durable.WriteFile(path, data)
}

// makeDir makes dir if it is absent. It syncs the parent even if dir exists, because the process that made it may
// have died before doing so.
func makeDir(dir string) error {
	if err := durable.MkdirAll(dir); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(dir))
}
