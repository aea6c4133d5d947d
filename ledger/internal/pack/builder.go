package pack

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
)

// A Selector reports whether an attachment is to be removed.
type Selector func(Hash) bool

// filter calls visit for each span of a pack, and says whether a removal of the selected attachments keeps it. A
// torn end is dropped. Damaged bytes are kept as evidence, unless their header or their content shows that they are
// a selected attachment.
func filter(ctx context.Context, f File, selected Selector, visit func(span Span, text []byte, keep bool) error) error {
	return Each(ctx, f, 0, func(spans *Scanner, span Span) error {
		if span.State == Torn || selected(span.Hash) {
			return visit(span, nil, false)
		}
		text, err := spans.Bytes(span.Start, span.End)
		if err != nil {
			return err
		}
		selectedByContent := span.State == Damaged && len(text) >= HeaderSize && selected(sha256.Sum256(text[HeaderSize:]))
		return visit(span, text, !selectedByContent)
	})
}

// Builder writes a new pack and keeps its index.
type Builder struct {
	w     io.Writer
	size  int64
	table Table
}

// NewBuilder returns a builder that writes nothing to w until it is given an entry.
func NewBuilder(w io.Writer) *Builder { return &Builder{w: w} }

// Copy adds the entries of f, except the selected ones and any torn end. It reports whether it dropped anything.
func (b *Builder) Copy(ctx context.Context, f File, selected Selector) (dropped bool, err error) {
	err = filter(ctx, f, selected, func(span Span, text []byte, keep bool) error {
		dropped = dropped || !keep
		if !keep {
			return nil
		}
		return b.Add(&span.Hash, text)
	})
	return dropped, err
}

// Add adds one entry, with its header.
func (b *Builder) Add(hash *Hash, entry []byte) error {
	if b.size == 0 {
		if _, err := io.WriteString(b.w, Magic); err != nil {
			return err
		}
		b.size = int64(len(Magic))
	}
	if b.size > MaxOffset {
		return errors.New("a pack would be over 4 GiB")
	}
	b.table.Add(hash, b.size)
	b.size += int64(len(entry))
	_, err := b.w.Write(entry)
	return err
}

// Size returns how many bytes were written.
func (b *Builder) Size() int64 { return b.size }

// Index returns the index file of what was written.
func (b *Builder) Index() []byte { return b.table.Encode(b.size) }
