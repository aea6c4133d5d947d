package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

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

// isTorn reports whether tail, the text after a log's last line end, is the remains of an interrupted write. That
// is so if it is not a whole JSON object, or ends in the zeros with which some file systems fill lost data. first
// says that no record precedes it. Then it must also begin like a record: otherwise the file is not a log at all,
// and must not be cut.
func isTorn(tail []byte, first bool) bool {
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
	nonBlank := false
	for lines < n {
		part, err := r.ReadSlice('\n')
		size += int64(len(part))
		nonBlank = nonBlank || !blank(part)
		switch {
		case err == nil:
			if nonBlank {
				lines++
			}
			nonBlank = false
		case errors.Is(err, io.EOF):
			return lines, size, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return lines, size, err
		}
	}
	return lines, size, nil
}
