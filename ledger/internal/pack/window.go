package pack

import (
	"io"
	"slices"
)

// window buffers consecutive entries of a pack, so that reading attachments in about the order they were written
// needs few reads. The zero window is empty.
type window struct {
	buffer []byte
	offset int64 // of buffer in its pack
	first  int   // where the first entry begins
	next   int   // where the entry after the last one found begins

	// The whole entries, listed the first time that one is wanted out of order.
	prefixes []uint32
	starts   []int
}

// Next returns the data of the entry after the last one found, if that has the given hash.
func (w *window) Next(hash *Hash) ([]byte, bool) { return w.at(w.next, hash) }

func (w *window) at(start int, hash *Hash) ([]byte, bool) {
	h, data, rest, ok := Cut(w.buffer[start:])
	if !ok || *h != *hash || !HasValidHeader(w.buffer[start:]) {
		return nil, false
	}
	w.next = len(w.buffer) - len(rest)
	return data, true
}

// Search looks through the whole window.
func (w *window) Search(hash *Hash) ([]byte, bool) {
	if len(w.starts) == 0 {
		for rest := w.buffer[w.first:]; ; {
			h, _, after, ok := Cut(rest)
			if !ok {
				break
			}
			w.prefixes = append(w.prefixes, prefix(h))
			w.starts = append(w.starts, len(w.buffer)-len(rest))
			rest = after
		}
	}
	if i := slices.Index(w.prefixes, prefix(hash)); i >= 0 {
		return w.at(w.starts[i], hash)
	}
	return nil, false
}

// Load reads n bytes of a pack, of which up to behind come before the entry at offset, and makes that entry the
// next. If that entry has the given hash, it is read whole even if it is longer than n.
func (w *window) Load(f File, offset int64, n, behind int, hash *Hash) error {
	left := max(f.Size()-offset, 0)
	behind = int(max(min(int64(behind), offset-int64(len(Magic))), 0))
	if err := w.read(f, offset-int64(behind), behind+int(min(int64(n-behind), left))); err != nil {
		return err
	}
	w.next = min(behind, len(w.buffer))
	for w.first < w.next && !HasValidHeader(w.buffer[w.first:]) {
		w.first++
	}
	h, size, ok := Header(w.buffer[w.next:])
	if end := HeaderSize + size; ok && *h == *hash && end > len(w.buffer)-w.next && int64(end) <= left {
		return w.read(f, offset, end)
	}
	return nil
}

// Oversized reports whether the window holds a long attachment, which is not worth keeping.
func (w *window) Oversized() bool { return cap(w.buffer) > 1<<20 }

func (w *window) read(f File, offset int64, n int) error {
	if cap(w.buffer) < n {
		w.buffer = make([]byte, n)
	}
	got, err := f.ReadAt(w.buffer[:n], offset)
	*w = window{buffer: w.buffer[:got], offset: offset, prefixes: w.prefixes[:0], starts: w.starts[:0]}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failed read
		return nil
	}
	return err
}
