// Package textfile turns the bytes of a file that a person saved into text.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a UTF-8 byte-order mark and converts UTF-16 that has one. Other
// bytes pass unchanged, so the parser that follows can name the ones that are not UTF-8.
// The result may be data itself.
func Decode(data []byte) ([]byte, error) {
	if len(data) > 0 && data[0] < 0xef { // the first byte of no mark
		return data, nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// NewReader is Decode for a stream.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// TooLargeError is text past a limit.
type TooLargeError struct{ Limit int64 }

func (e *TooLargeError) Error() string { return fmt.Sprintf("it is larger than %d MiB", e.Limit>>20) }

// ReadAll decodes all of r, or gives a [*TooLargeError]. A file that is too large is not read at all.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > limit {
			return nil, &TooLargeError{limit}
		}
	}
	text, err := io.ReadAll(io.LimitReader(NewReader(r), limit+1))
	if err == nil && int64(len(text)) > limit {
		return nil, &TooLargeError{limit}
	}
	return text, err
}

// ReadFile is [ReadAll] for the file at path, which its errors name.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := ReadAll(file, limit)
	if _, tooLarge := errors.AsType[*TooLargeError](err); tooLarge {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}
