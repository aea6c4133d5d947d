// Package catalog keeps recordings in a data directory: it names, lists and creates them, and appends a record of each
// finished one to the directory's audit log. Each recording is recordings/NAME/recording.jsonl, in the format of
// package recording.
//
// Start with [New]. [Catalog.Create] gives a [Writer], and [Catalog.Open] a recording to read.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gofrs/flock"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/protocols"
)

const (
	recordingsDir = "recordings"
	lockName      = "lock" // in a recording's directory; held while its recorder runs
)

// Latest refers to the newest recording, wherever a name is accepted.
const Latest = "latest"

// Errors that callers check for.
var (
	ErrNotFound = errors.New("no such recording")
	ErrExists   = errors.New("the name is in use")
	ErrBadName  = errors.New("not a usable name")
)

// Catalog is the recordings in one data directory.
type Catalog struct {
	Dir   string
	Names option.Names // for hints
}

// New returns the catalog in dir, or else in $REPRISE_DATA_DIR, or else in .reprise. It does not touch the disk.
func New(dir string, names option.Names) Catalog {
	return Catalog{Dir: cmp.Or(dir, os.Getenv("REPRISE_DATA_DIR"), ".reprise"), Names: names}
}

// RecordingsDir returns the directory that has a directory for each recording.
func (c Catalog) RecordingsDir() string { return c.dirOf("") }

func (c Catalog) dirOf(name string) string { return filepath.Join(c.Dir, recordingsDir, name) }

const maxName = 100

// CheckName refuses a name that is not safe as a directory's name and as an argument.
func CheckName(name string) error {
	if strings.EqualFold(name, Latest) {
		return fmt.Errorf("%q is %w: it stands for the newest recording", name, ErrBadName)
	}
	forbidden := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !strings.ContainsRune("._-", r)
	}
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, forbidden) ||
		name[0] == '-' || strings.Trim(name, ".") != name || !filepath.IsLocal(name) {
		return fmt.Errorf("%q is %w: use up to %d letters, digits and underscores, with dots and hyphens between them",
			name, ErrBadName, maxName)
	}
	return nil
}

// Entry describes one recording in a catalog.
type Entry struct {
	Name string
	recording.Header
	Summary     recording.Summary // from List, zero if Interrupted
	Size        int64
	Interrupted bool
	Running     bool  // its recorder is still running; Interrupted is then true too
	Err         error // why it could not be read
}

// EntryOf describes an open recording.
func EntryOf(r *recording.Recording) Entry {
	return Entry{
		Name:        r.Name,
		Header:      r.Header,
		Summary:     r.Summary,
		Size:        r.Size,
		Interrupted: r.Interrupted,
		Running:     r.Interrupted && running(filepath.Dir(r.Path)),
	}
}

// List describes every recording, oldest first.
func (c Catalog) List() ([]Entry, error) {
	dirs, err := os.ReadDir(c.RecordingsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []Entry
	for _, dir := range dirs {
		if dir.Type().IsRegular() {
			continue
		}
		r, err := c.openByName(dir.Name())
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			entries = append(entries, Entry{Name: dir.Name(), Err: err})
		default:
			entries = append(entries, EntryOf(r))
			_ = r.Close() // nothing was written
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Created.Compare(b.Created) })
	return entries, nil
}

// Describe is List with the operations of interrupted recordings counted, which means reading them.
func (c Catalog) Describe() ([]Entry, error) {
	entries, err := c.List()
	for i, e := range entries {
		if e.Interrupted {
			entries[i].Summary, entries[i].Err = c.count(e.Name)
		}
	}
	return entries, err
}

func (c Catalog) count(name string) (recording.Summary, error) {
	r, err := c.openByName(name)
	if err != nil {
		return recording.Summary{}, err
	}
	defer r.Close()
	return r.Count()
}

// running reports whether a recorder holds the lock of a recording's directory.
func running(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func (c Catalog) openByName(name string) (*recording.Recording, error) {
	return recording.Open(filepath.Join(c.dirOf(name), recording.FileName), protocols.All.Parse)
}

// Open opens the recording that has the given name or id, or the [Latest].
func (c Catalog) Open(ref string) (*recording.Recording, error) {
	if CheckName(ref) == nil {
		r, err := c.openByName(ref)
		if !errors.Is(err, fs.ErrNotExist) {
			return r, err
		}
	}
	entries, err := c.List()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, e := range slices.Backward(entries) {
		if ref == Latest && e.Err != nil {
			// It may be the newest, and a replay of an older one must not pass in its place.
			return nil, fmt.Errorf("cannot tell which recording is the latest: %w", e.Err)
		}
		names = append(names, e.Name)
	}
	for _, e := range slices.Backward(entries) {
		if ref == Latest || e.Err == nil && ref == e.ID {
			return c.openByName(e.Name)
		}
	}
	return nil, fmt.Errorf("%w: %q in %s\nhint: %s", ErrNotFound, ref, c.Dir, c.notFoundHint(names))
}

func (c Catalog) notFoundHint(names []string) string {
	const maxShown = 8
	switch {
	case len(names) == 0:
		return "there are none; make one with reprise record or reprise import, or give " + c.Names.Of(option.DataDir)
	case len(names) > maxShown:
		return fmt.Sprintf("reprise list shows the %d that are there", len(names))
	}
	return "it has " + strings.Join(names, ", ")
}
