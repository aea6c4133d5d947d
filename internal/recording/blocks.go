package recording

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

const blockSize = 16 << 10

// A blockCache keeps the parts of a file that were read last. A replay reads many short lines that lie close together,
// and a system call for each would cost about as much as parsing it.
type blockCache struct {
	mu    sync.Mutex
	slots [16]block
}

type block struct {
	start int64
	data  []byte // empty if the slot is
}

// lineAt returns the line at an offset, if that ends within its block. It leaves errors to the caller's own read.
func (c *blockCache) lineAt(file io.ReaderAt, offset int64) (_ string, ok bool) {
	if offset < 0 {
		return "", false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	start := offset - offset%blockSize
	b := &c.slots[offset/blockSize%int64(len(c.slots))]
	if b.start != start || len(b.data) == 0 {
		b.load(file, start)
	}
	line, _, ok := bytes.Cut(b.data[min(int(offset-start), len(b.data)):], newline)
	if !ok {
		return "", false
	}
	return string(line), true
}

func (b *block) load(file io.ReaderAt, start int64) {
	if b.data == nil {
		b.data = make([]byte, blockSize)
	}
	n, err := file.ReadAt(b.data[:blockSize], start)
	if err != nil && !errors.Is(err, io.EOF) {
		n = 0
	}
	b.start = start
	b.data = b.data[:n]
}
