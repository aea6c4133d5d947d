package pack

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
)

// The errors that package ledger exports.
var (
	ErrMissing     = errors.New("missing from the store")
	ErrDamaged     = errors.New("damaged: its bytes do not have that hash")
	ErrNewerFormat = errors.New("written in a newer format; upgrade reprise to read it")
)

// The layout that all stores share. Loose attachments are at the top.
const (
	FormatFile  = ".format"
	Dir         = "packs"
	Suffix      = ".pack"
	IndexSuffix = ".idx"
)

// FormatText is the contents of a store's [FormatFile]. Format 2 has the same files as format 1, but requires more
// of writers: they bind the store to one log, and keep writing during a removal. So a writer upgrades the number.
const FormatText = "reprise-store 2\n"

const format = 2

// CheckFormat checks the contents of a [FormatFile]. It accepts this format or an earlier one, and reports which.
func CheckFormat(store string, text []byte) (current bool, err error) {
	var version int
	if _, err := fmt.Sscanf(string(text), "reprise-store %d\n", &version); err != nil || version < 1 {
		return false, fmt.Errorf("%s in %s is damaged: expected %q", FormatFile, store, strings.TrimSpace(FormatText))
	}
	if version > format {
		return false, fmt.Errorf("the store %s has format %d: %w", store, version, ErrNewerFormat)
	}
	return version == format, nil
}

// NewName returns a name for a pack that was never used, and that sorts by the given time.
func NewName(at time.Time) string {
	return fmt.Sprintf("%016x-%s%s", at.UnixNano(), strings.ToLower(rand.Text()[:10]), Suffix)
}

// NameAfter returns a new name that sorts just after a pack's.
func NameAfter(name string) string {
	var nanos int64
	if _, err := fmt.Sscanf(name, "%16x-", &nanos); err != nil {
		return NewName(time.Now())
	}
	return NewName(time.Unix(0, nanos+1))
}

// IndexName returns the name or path of a pack's index.
func IndexName(pack string) string { return strings.TrimSuffix(pack, Suffix) + IndexSuffix }

// IsPack reports whether a name in [Dir] is a pack's.
func IsPack(name string) bool { return strings.HasSuffix(name, Suffix) && name[0] != '.' }

// Source is where a store's files are. Its errors match [fs.ErrNotExist] for
// one that is absent. It must be safe for concurrent use.
type Source interface {
	// Loose returns the loose attachment with the given hash, without checking it.
	Loose(ctx context.Context, hash Hash) ([]byte, error)
	// EachLoose lists the hashes of the loose attachments.
	EachLoose(ctx context.Context, visit func(Hash) error) error
	// Packs returns the names of the packs.
	Packs(ctx context.Context) ([]string, error)
	// Open opens a pack or an index by name.
	Open(ctx context.Context, name string) (File, error)
}

// File is an open pack or index.
type File interface {
	io.ReaderAt
	io.Closer
	// Size returns its length when it was opened.
	Size() int64
}

// MemoryFile returns a file with the given contents.
func MemoryFile(text []byte) File { return memoryFile{bytes.NewReader(text)} }

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Each calls visit for the spans of a pack from the entry at offset from. It
// refuses a newer format. Other damage to the first line does not matter, since
// every entry is checked.
func Each(ctx context.Context, f File, from int64, visit func(*Scanner, Span) error) error {
	spans := newScanner(f, from, f.Size())
	if from == 0 && f.Size() >= int64(len(Magic)) {
		magic, err := spans.Bytes(0, int64(len(Magic)))
		if err != nil {
			return err
		}
		const version = len(Magic) - 2
		if string(magic[:version]) == Magic[:version] && '1' < magic[version] && magic[version] <= '9' {
			return fmt.Errorf("a pack is %w", ErrNewerFormat)
		}
	}
	for spans.at < spans.size {
		if err := ctx.Err(); err != nil {
			return err
		}
		span, err := spans.next()
		if err == nil {
			err = visit(spans, span)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
