package ledger

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// An editor may save a log with a UTF-8 byte-order mark (BOM), which is no part of the first record. Other files are
// read through package textfile, whose decoder drops it. A log cannot be: it is read backwards from its end, searched
// by byte offset and appended to in place, so every offset must be one in the file itself. A decoder would also
// convert UTF-16, and so verify a log that cannot be appended to. All handling of the BOM is therefore in this file.
const utf8BOM = "\uFEFF"

// maxLineOverhead is the most that a line can hold besides its record and its "\n".
const maxLineOverhead = len(utf8BOM + "\r")

// trimBOM removes a BOM from text, which must come from the start of the log.
func trimBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte(utf8BOM)) }

// bomLength returns the length of the BOM at the start of f, or 0 if there is none.
func bomLength(f io.ReaderAt) int64 {
	var start [len(utf8BOM)]byte
	if readAt(f, start[:], 0) != nil || string(start[:]) != utf8BOM {
		return 0
	}
	return int64(len(utf8BOM))
}

// discardBOM skips a BOM at the start of r.
func discardBOM(r *bufio.Reader) {
	if start, _ := r.Peek(len(utf8BOM)); string(start) == utf8BOM {
		_, _ = r.Discard(len(utf8BOM)) // cannot fail: the bytes are in the buffer
	}
}

// isUTF16 reports whether line begins with a UTF-16 BOM of either byte order.
func isUTF16(line []byte) bool {
	const codeUnit = 2
	if len(line) < codeUnit {
		return false
	}
	_, err := unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM).NewDecoder().Bytes(line[:codeUnit])
	return err == nil
}
