package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/durable"
)

type readCloser struct {
	io.Reader
	io.Closer
}

func (b *fileLog) Lines(ctx context.Context, from int64) (io.ReadCloser, int64, error) {
	if b.stream {
		return b.streamLines(from)
	}
	// Under the lock no append is half done. What precedes the last line end never
	// changes, but a torn line after it may be set aside, so that is read now.
	f, err := durable.OpenLocked(ctx, b.path, os.O_RDONLY, durable.Shared)
	if err != nil {
		return nil, 0, err
	}
	r, size, err := b.snapshot(ctx, f, from)
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return readCloser{r, f}, size, nil
}

func (b *fileLog) snapshot(ctx context.Context, f *durable.File, from int64) (io.Reader, int64, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, 0, err
	}
	tail, err := lineBefore(f, info.Size())
	if err := cmp.Or(err, f.Unlock()); err != nil {
		return nil, 0, err
	}
	whole := info.Size() - int64(len(tail))
	var start seekPoint
	if from > 1 {
		if start, err = b.lineIndex.seek(ctx, f, whole, from-1); err != nil {
			return nil, 0, err
		}
		if start.head.Line < from-1 {
			return bytes.NewReader(nil), 0, nil
		}
	}
	return io.MultiReader(&section{f, start.offset, whole}, bytes.NewReader(tail)), info.Size() - start.offset, nil
}

func (b *fileLog) streamLines(from int64) (io.ReadCloser, int64, error) {
	f, err := os.Open(b.path)
	if err != nil {
		return nil, 0, err
	}
	r := bufio.NewReader(f)
	if from > 1 {
		discardBOM(r)
	}
	if _, _, err := skipLines(r, from-1); err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return readCloser{r, f}, 0, nil
}

// section reads part of a file. Unlike an io.SectionReader it fails if the file ends early.
type section struct {
	f       io.ReaderAt
	at, end int64
}

func (s *section) Read(p []byte) (int, error) {
	if s.at >= s.end {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), s.end-s.at)]
	if err := readAt(s.f, p, s.at); err != nil {
		return 0, err
	}
	s.at += int64(len(p))
	return len(p), nil
}

// lineIndex remembers where every lineIndexStride-th line ends, so that a process that reads many single records
// counts the lines of the file only once.
type lineIndex struct {
	mu     sync.Mutex
	points []seekPoint
}

const lineIndexStride = 4096

// seek returns the point after the first n records of f[:size], or after all if there are fewer. The result may
// lack its hash.
func (x *lineIndex) seek(ctx context.Context, f io.ReaderAt, size, n int64) (seekPoint, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	at := seekPoint{offset: bomLength(f)}
	if i := min(int(n/lineIndexStride), len(x.points)) - 1; i >= 0 {
		if x.points[i].matches(f, size) {
			at = x.points[i]
		} else {
			x.points = slices.Delete(x.points, 0, len(x.points))
		}
	}
	r := bufio.NewReaderSize(&section{f, at.offset, size}, 64<<10)
	for at.head.Line < n {
		want := min(n-at.head.Line, lineIndexStride)
		lines, skipped, err := skipLines(r, want)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return seekPoint{}, err
		}
		at = seekPoint{at.offset + skipped, Position{Line: at.head.Line + lines}}
		if lines < want {
			break
		}
		if at.head.Line == int64(len(x.points)+1)*lineIndexStride {
			raw, err := lastContent(f, at.offset)
			if err != nil {
				return seekPoint{}, err
			}
			x.points = append(x.points, seekPoint{at.offset, Position{at.head.Line, Sum(raw)}})
		}
	}
	return at, nil
}
