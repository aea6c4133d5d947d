package ledger

import (
	"bytes"
	"context"
	"io"

	"github.com/reprise/reprise/internal/durable"
)

// fileTail is the end of a log file whose lock is held.
type fileTail struct {
	f   *durable.File
	end fileEnd
}

func (t fileTail) Head() Position { return t.end.head }

// Lines finds the line by counting back from the end, so its cost does not grow with the length of the log.
func (t fileTail) Lines(ctx context.Context, from int64) (io.Reader, error) {
	if from <= 1 {
		return &section{t.f, bomLength(t.f), t.end.size}, nil
	}
	wanted := t.end.head.Line - from + 1
	nonBlank := false // the current line is not blank
	var block []byte
	for at := t.end.size; at > 0; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(block) < chunkSize {
			block = make([]byte, max(4*len(block), 4<<10))
		}
		text := block[:min(int64(len(block)), at)]
		at -= int64(len(text))
		if err := readAt(t.f, text, at); err != nil {
			return nil, err
		}
		for {
			i := bytes.LastIndexByte(text, '\n')
			nonBlank = nonBlank || !blank(text[i+1:])
			if i < 0 {
				break
			}
			if nonBlank {
				wanted--
			}
			if wanted <= 0 {
				return &section{t.f, at + int64(i) + 1, t.end.size}, nil
			}
			text = text[:i]
			nonBlank = false
		}
	}
	return nil, errShrank
}
