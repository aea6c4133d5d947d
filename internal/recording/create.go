package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/reprise/reprise/internal/durable"
)

// Options describe a new recording.
type Options struct {
	Name   string // empty makes one up
	Header Header
	// Overwrite replaces a recording of the same name once this one has finished
	// whole, with something to replay. Until then the old one is kept, with its id added to its name.
	Overwrite bool
	// Patience is how long Add waits for a disk that has stopped before it counts
	// operations as lost. Zero is for ever.
	Patience time.Duration
	// OnFailure, if set, is called once, as soon as operations begin to be lost.
	OnFailure func(error)
}

// Create starts a recording, whose header is durable when it returns. The
// caller ends it with [Writer.Finish] or [Writer.Discard].
func (c Catalog) Create(opts Options) (*Writer, error) {
	opts.Header.ID, opts.Header.Created = newID(), time.Now().UTC()
	name := cmp.Or(opts.Name, defaultName(opts.Header))
	if err := CheckName(name); err != nil {
		return nil, err
	}
	redactor, err := opts.Header.NewRedactor()
	if err != nil {
		return nil, err
	}
	first, err := canonical(headerLine{format, headerKind, opts.Header})
	if err != nil {
		return nil, err
	}
	first = append(first, '\n')
	// Nobody should learn only after an hour's recording that it cannot be audited.
	log, err := c.OpenAudit(context.Background())
	if err == nil {
		err = log.Close()
	}
	if err != nil {
		return nil, err
	}
	home := &home{catalog: c, name: name, dir: c.dirOf(name)}
	file, err := home.claim(first, opts.Overwrite)
	if err != nil {
		return nil, err
	}
	return newWriter(opts, home, redactor, newStore(file, first)), nil
}

// home is the directory of a recording that is being written.
type home struct {
	catalog   Catalog
	name, dir string
	lock      *flock.Flock
	displaced string // where the recording that had this name is now
}

func (h *home) claim(header []byte, overwrite bool) (*durable.File, error) {
	path := filepath.Join(h.dir, fileName)
	inUse := fmt.Errorf("%w: there is already a recording %q in %s", ErrExists, h.name, h.catalog.Dir)
	if _, err := os.Lstat(path); err == nil {
		if running(h.dir) {
			return nil, fmt.Errorf("%w, and it is still being recorded", inUse)
		}
		if !overwrite {
			return nil, inUse
		}
		if err := h.displace(); err != nil {
			return nil, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err := durable.MkdirAll(h.dir)
	if err == nil {
		h.lock = flock.New(filepath.Join(h.dir, lockName), flock.SetPermissions(0o600))
		var mine bool
		if mine, err = h.lock.TryLock(); err == nil && !mine {
			return nil, inUse
		}
	}
	if err == nil {
		if err = durable.WriteNew(path, header); errors.Is(err, fs.ErrExist) {
			return nil, errors.Join(inUse, h.lock.Close())
		}
	}
	var file *durable.File
	if err == nil {
		file, err = durable.OpenFile(path, os.O_WRONLY)
	}
	if err != nil {
		return nil, errors.Join(err, h.abandon())
	}
	return file, nil
}

func (h *home) displace() error {
	id := newID()
	if old, err := Open(h.dir); err == nil {
		id = old.ID
		_ = old.Close() // nothing was written
	}
	to := h.catalog.dirOf(h.name + "." + id)
	if err := durable.Rename(h.dir, to); err != nil {
		return err
	}
	h.displaced = to
	return nil
}

// release lets go of the name. A lock file left behind does no harm.
func (h *home) release() {
	if h.lock != nil {
		_ = h.lock.Close()
		_ = os.Remove(h.lock.Path())
	}
}

// abandon removes the new recording and gives the old one its name back.
func (h *home) abandon() error {
	var err error
	if h.lock != nil && h.lock.Locked() {
		err = errors.Join(os.RemoveAll(filepath.Join(h.dir, fileName)), os.RemoveAll(filepath.Join(h.dir, fileName+attachmentsSuffix)))
	}
	h.release()
	_ = os.Remove(h.dir) // fails if it holds something that is not ours
	if err != nil || h.displaced == "" {
		return err
	}
	return durable.Rename(h.displaced, h.dir)
}

// dropDisplaced removes the recording that has been overwritten: its file first,
// so that a crash cannot leave it without its attachments.
func (h *home) dropDisplaced() error {
	if h.displaced == "" {
		return nil
	}
	if err := durable.Remove(filepath.Join(h.displaced, fileName)); err != nil {
		return err
	}
	return os.RemoveAll(h.displaced)
}
