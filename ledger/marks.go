package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger/internal/mark"
)

// MarkStore holds marks. A mark is a small named value kept beside the attachments, such as a claim that must be
// taken only once. Every [Store] is a MarkStore, and [Log.Marks] provides one for a log that has no store. It is
// safe for concurrent use.
//
// A name is up to 200 lower-case letters, digits, "-", "_" and ".", and neither begins nor ends with ".".
type MarkStore interface {
	// Mark creates a mark durably. If several callers use one name, one succeeds, and the errors of the others
	// match [io/fs.ErrExist].
	Mark(ctx context.Context, name string, value []byte) error
	// SetMark makes or replaces a mark. After a power cut it may be absent, old or garbled.
	SetMark(ctx context.Context, name string, value []byte) error
	// ReadMark returns a mark's value, or an error that matches [io/fs.ErrNotExist].
	ReadMark(ctx context.Context, name string) ([]byte, error)
	// Unmark removes a mark durably. It is no error if there is none.
	Unmark(ctx context.Context, name string) error
	// EachMark lists the names that begin with prefix, in no set order. visit may call Unmark.
	EachMark(ctx context.Context, prefix string, visit func(name string) error) error
	// String names the place in messages. It holds no secret.
	String() string
}

// ListMarks returns the sorted names of the marks that begin with prefix.
func ListMarks(ctx context.Context, marks MarkStore, prefix string) ([]string, error) {
	var names []string
	err := marks.EachMark(ctx, prefix, func(name string) error {
		names = append(names, name)
		return nil
	})
	slices.Sort(names)
	return names, err
}

// dirMarks keeps each mark in a file. It creates the directory with the first mark.
type dirMarks struct {
	dir      string
	writable bool
}

func (m dirMarks) String() string { return m.dir }

// localMarks is implemented by marks in a directory, which can be read and set without a network round trip.
type localMarks interface{ marksPath() string }

func (m dirMarks) marksPath() string { return m.dir }

// areSameMarks reports whether a and b are known to be the same place.
func areSameMarks(a, b MarkStore) bool {
	if reflect.ValueOf(a).Comparable() && a == b {
		return true
	}
	localA, okA := a.(localMarks)
	localB, okB := b.(localMarks)
	if !okA || !okB {
		return false
	}
	infoA, errA := os.Stat(localA.marksPath())
	infoB, errB := os.Stat(localB.marksPath())
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (m dirMarks) checkWrite(name string) error {
	if !m.writable {
		return fmt.Errorf("%s: %w", m.dir, ErrReadOnly)
	}
	return mark.Check(name)
}

func (m dirMarks) Mark(_ context.Context, name string, value []byte) error {
	if err := m.checkWrite(name); err != nil {
		return err
	}
	if err := makeDir(m.dir); err != nil {
		return err
	}
	return durable.WriteNew(filepath.Join(m.dir, name), value)
}

// SetMark overwrites the file in place, under a lock that ReadMark also takes. It avoids a rename because ext4
// flushes a file that is renamed over another, and every commit calls SetMark.
func (m dirMarks) SetMark(ctx context.Context, name string, value []byte) error {
	if err := m.checkWrite(name); err != nil {
		return err
	}
	f, err := durable.OpenLocked(ctx, filepath.Join(m.dir, name), os.O_RDWR, durable.Exclusive)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeDir(m.dir); err != nil {
			return err
		}
		return durable.WriteFile(filepath.Join(m.dir, name), value)
	} else if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteAt(value, 0); err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil || info.Size() == int64(len(value)) {
		return err
	}
	return f.Truncate(int64(len(value)))
}

func (m dirMarks) ReadMark(ctx context.Context, name string) ([]byte, error) {
	if err := mark.Check(name); err != nil {
		return nil, err
	}
	f, err := durable.OpenLocked(ctx, filepath.Join(m.dir, name), os.O_RDONLY, durable.Shared)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	value := make([]byte, info.Size())
	return value, readAt(f, value, 0)
}

func (m dirMarks) Unmark(_ context.Context, name string) error {
	if err := m.checkWrite(name); err != nil {
		return err
	}
	if err := ignoreAbsent(durable.Remove(filepath.Join(m.dir, name))); err != nil {
		return err
	}
	return ignoreAbsent(durable.SyncDir(m.dir))
}

func (m dirMarks) EachMark(_ context.Context, prefix string, visit func(string) error) error {
	return eachName(m.dir, func(name string) error {
		if strings.HasPrefix(name, prefix) && mark.Check(name) == nil {
			return visit(name)
		}
		return nil
	})
}
