package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

const byteOrderMark = "\xef\xbb\xbf"

// content returns a line without its end, or nil for a blank line.
func content(line []byte) []byte {
	if len(line) > 0 && line[len(line)-1] == '\n' {
		line = line[:len(line)-1]
	}
	if len(line) > 0 && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	if blank(line) {
		return nil
	}
	return line
}

func blank(text []byte) bool {
	for _, c := range text {
		if c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return false
		}
	}
	return true
}

// torn reports whether the text after a log's last line end is what a write
// that was cut short leaves: not a whole JSON value, or ending in the zeros
// with which some file systems fill what they lost. A file that has no record
// and does not begin like one is no log, so none of it is torn.
func torn(tail []byte, first bool) bool {
	if first && tail[0] != '{' && tail[0] != 0 {
		return false
	}
	if tail[len(tail)-1] == 0 {
		return true
	}
	_, err := jsontext.NewDecoder(bytes.NewReader(tail),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)).ReadValue()
	return err != nil || tail[0] != '{'
}

// skipLines reads past up to n lines that are not blank, without checking them.
// It returns how many there were and the bytes that it consumed.
func skipLines(r *bufio.Reader, n int64) (lines, size int64, err error) {
	filled := false
	for lines < n {
		part, err := r.ReadSlice('\n')
		size += int64(len(part))
		filled = filled || !blank(part)
		switch {
		case err == nil:
			if filled {
				lines++
			}
			filled = false
		case errors.Is(err, io.EOF):
			return lines, size, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return lines, size, err
		}
	}
	return lines, size, nil
}
