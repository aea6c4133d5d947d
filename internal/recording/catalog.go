package recording

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gofrs/flock"
)

// The files of a data directory. Each recording is recordings/NAME/recording.jsonl.
const (
	recordingsDir     = "recordings"
	fileName          = "recording.jsonl"
	lockName          = "lock" // held while the recorder runs
	attachmentsSuffix = ".attachments"
)

// Latest stands for the recording that was made last.
const Latest = "latest"

// Errors that callers tell apart.
var (
	ErrNotFound = errors.New("no such recording")
	ErrExists   = errors.New("the name is in use")
	ErrBadName  = errors.New("not a usable name")
)

// Catalog is the recordings in one data directory.
type Catalog struct{ Dir string }

// NewCatalog uses dir, or else $REPRISE_DATA_DIR, or else .reprise. It touches nothing.
func NewCatalog(dir string) Catalog {
	return Catalog{cmp.Or(dir, os.Getenv("REPRISE_DATA_DIR"), ".reprise")}
}

// RecordingsDir returns the directory that has a directory for each recording.
func (c Catalog) RecordingsDir() string { return c.dirOf("") }

func (c Catalog) dirOf(name string) string { return filepath.Join(c.Dir, recordingsDir, name) }

const idLength = 12

func newID() string {
	id := make([]byte, idLength/2)
	_, _ = rand.Read(id) // never fails
	return hex.EncodeToString(id)
}

func validID(id string) bool {
	return len(id) == idLength && strings.Trim(id, "0123456789abcdef") == ""
}

const maxName = 100

// CheckName refuses a name that is not safe as a directory's name and as an argument.
func CheckName(name string) error {
	odd := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !strings.ContainsRune("._-", r)
	}
	switch {
	case strings.EqualFold(name, Latest):
		return fmt.Errorf("%q is %w: it stands for the newest recording", name, ErrBadName)
	case name == "", len(name) > maxName, strings.ContainsFunc(name, odd), name[0] == '-', strings.Trim(name, ".") != name, !filepath.IsLocal(name):
		return fmt.Errorf("%q is %w: use up to %d letters, digits and underscores, with dots and hyphens between them", name, ErrBadName, maxName)
	}
	return nil
}

// Entry describes one recording in a catalog.
type Entry struct {
	Name string
	Header
	Summary     Summary // from List, zero if Interrupted
	Size        int64
	Interrupted bool
	Running     bool  // its recorder is still at work; Interrupted is then true too
	Err         error // why it could not be read
}

// List describes every recording, oldest first.
func (c Catalog) List() ([]Entry, error) {
	dirs, err := os.ReadDir(c.dirOf(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []Entry
	for _, dir := range dirs {
		if dir.Type().IsRegular() {
			continue
		}
		r, err := Open(filepath.Join(c.dirOf(dir.Name()), fileName))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			entries = append(entries, Entry{Name: dir.Name(), Err: err})
		default:
			entries = append(entries, Entry{r.Name, r.Header, r.Summary, r.Size, r.Interrupted, r.Running(), nil})
			_ = r.Close() // nothing was written
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Created.Compare(b.Created) })
	return entries, nil
}

// Describe is List with the operations of interrupted recordings counted, which means reading them.
func (c Catalog) Describe() ([]Entry, error) {
	entries, err := c.List()
	for i := range entries {
		if e := &entries[i]; e.Interrupted {
			var r *Recording
			r, e.Err = Open(c.dirOf(e.Name))
			if e.Err == nil {
				e.Summary, e.Err = r.Count()
				_ = r.Close() // nothing was written
			}
		}
	}
	return entries, err
}

// Running reports whether a recorder is still writing the recording.
func (r *Recording) Running() bool { return r.Interrupted && running(filepath.Dir(r.Path)) }

func running(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Open opens the recording that has the given name or id, or the [Latest].
func (c Catalog) Open(ref string) (*Recording, error) {
	if CheckName(ref) == nil {
		if r, err := Open(filepath.Join(c.dirOf(ref), fileName)); !errors.Is(err, fs.ErrNotExist) {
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
			// It may be the newest, and another recording must not pass in its place.
			return nil, fmt.Errorf("cannot tell which recording is the latest: %w", e.Err)
		}
		names = append(names, e.Name)
	}
	for _, e := range slices.Backward(entries) {
		if ref == Latest || e.Err == nil && ref == e.ID {
			return Open(c.dirOf(e.Name))
		}
	}
	const shown = 8
	hint := "there are none; make one with reprise record or reprise import, or give --data-dir"
	if len(names) > shown {
		hint = "reprise list shows the " + fmt.Sprint(len(names)) + " that are there"
	} else if len(names) > 0 {
		hint = "it has " + strings.Join(names, ", ")
	}
	return nil, fmt.Errorf("%w: %q in %s\nhint: %s", ErrNotFound, ref, c.Dir, hint)
}

// defaultName is for a recording that was given none.
func defaultName(h Header) string {
	return h.Created.Local().Format(time.DateOnly) + "-" + h.ID[:6]
}
