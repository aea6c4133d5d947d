package journal

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

// A Writer encodes journals. It caches the last header, since consecutive runs usually have the same one.
type Writer struct {
	header     Header
	headerLine []byte
}

// Add puts a journal and its large parts in batch, and returns the journal's hash.
func (w *Writer) Add(batch *ledger.Batch, header *Header, input []byte, entries []tape.Entry, output []byte,
) (ledger.Digest, error) {
	// The salt is the last member, so a new one can overwrite it in place.
	if !header.Salt.IsZero() && !w.header.Salt.IsZero() {
		w.header.Salt = header.Salt
		hex.Encode(w.headerLine[len(w.headerLine)-len("\n")-saltTail:], header.Salt[:])
	}
	if *header != w.header {
		line, err := json.Marshal(*header)
		if err != nil {
			return ledger.Digest{}, err
		}
		w.header = *header
		w.headerLine = append(line, '\n')
	}
	batch.Grow(len(w.headerLine) + len(input) + len(output) + sizeHint(entries))
	addBody := func(_ [sha256.Size]byte, data []byte) error {
		batch.Add(data)
		return batch.Err()
	}
	for i := range entries {
		if err := entries[i].Spill(addBody); err != nil {
			return ledger.Digest{}, err
		}
	}
	return batch.AddFunc(func(text []byte) (_ []byte, err error) {
		text = append(text, w.headerLine...)
		text = appendWrapped(text, inputPrefix, input)
		for i := range entries {
			if text, err = entries[i].AppendJSON(text); err != nil {
				return nil, err
			}
			text = append(text, '\n')
		}
		return appendWrapped(text, outputPrefix, output), nil
	})
}

// sizeHint returns a little more than the bytes that a journal's effects and framing take in a batch.
func sizeHint(entries []tape.Entry) int {
	const perLine, perAttachment = 96, 512
	room := perLine
	for i := range entries {
		e := &entries[i]
		size := len(e.Args.String()) + len(e.Result.String())
		room += perLine + size + size/tape.SpillSize*perAttachment
		if e.Err != nil {
			room += perLine + int(value.JSONLength(value.Text(e.Err.Error())))
		}
	}
	return room
}

// appendWrapped appends the line of an input or an output.
func appendWrapped(dst []byte, prefix string, text []byte) []byte {
	dst = append(dst, prefix...)
	dst = append(dst, text...)
	return append(dst, "}\n"...)
}
