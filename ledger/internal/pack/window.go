package pack

import "io"

// window holds a run of a pack's entries, so that reading attachments in about
// the order they were written needs no index and few reads. The zero window is empty.
type window struct {
	buffer []byte
	start  int64 // the offset of buffer, where an entry begins
	next   int   // where in buffer the entry after the last one found begins
}

// Next returns the data of the entry after the last one found, if that has the given hash.
func (w *window) Next(hash *Hash) ([]byte, bool) {
	h, data, rest, ok := Cut(w.buffer[w.next:])
	if !ok || *h != *hash || !Sound(w.buffer[w.next:]) {
		return nil, false
	}
	w.next = len(w.buffer) - len(rest)
	return data, true
}

// Search looks through the whole window, beginning after the last entry found.
func (w *window) Search(hash *Hash) ([]byte, bool) {
	for _, part := range [...][2]int{{w.next, len(w.buffer)}, {0, w.next}} {
		for rest := w.buffer[part[0]:part[1]]; ; {
			h, data, after, ok := Cut(rest)
			if !ok {
				break
			}
			if *h == *hash && Sound(rest) {
				w.next = part[1] - len(after)
				return data, true
			}
			rest = after
		}
	}
	return nil, false
}

// Ahead returns the offset of the entry after the last one found, if the window
// ends before that entry does.
func (w *window) Ahead() (offset int64, ok bool) {
	_, _, _, whole := Cut(w.buffer[w.next:])
	return w.start + int64(w.next), w.next > 0 && !whole
}

// Size returns how many bytes the window holds.
func (w *window) Size() int { return len(w.buffer) }

// Load moves the window to offset and reads about n bytes of a pack:
// more, if the entry there has the given hash and is longer.
func (w *window) Load(r File, offset int64, n int, hash *Hash) error {
	size := r.Size()
	n = int(max(min(int64(max(n, HeaderSize)), size-offset), 0))
	if err := w.read(r, offset, n); err != nil {
		return err
	}
	h, length, ok := Header(w.buffer)
	if end := HeaderSize + length; ok && *h == *hash && end > len(w.buffer) && int64(end) <= size-offset {
		return w.read(r, offset, end)
	}
	return nil
}

func (w *window) read(r io.ReaderAt, offset int64, n int) error {
	const maxKept = 4 << 20
	if cap(w.buffer) < n || cap(w.buffer) > maxKept {
		w.buffer = make([]byte, n)
	}
	got, err := r.ReadAt(w.buffer[:n], offset)
	w.buffer, w.start, w.next = w.buffer[:got], offset, 0
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failed read
		return nil
	}
	return err
}
