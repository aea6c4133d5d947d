// Package textfile turns the bytes of a file that a person saved into text.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decoder drops a UTF-8 byte-order mark and converts UTF-16 that has one. Other bytes pass unchanged, so that the
// parser that follows can report the ones that are not UTF-8.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode returns data as UTF-8 with no byte-order mark. The result may be data itself.
func Decode(data []byte) ([]byte, error) {
	// The library always copies its input. That would double the memory of every request to serve and of every file
	// that a rule reads, so text that cannot start with a byte-order mark skips it.
	if len(data) > 0 && data[0] < utf8.RuneSelf {
		return data, nil
	}
	text, _, err := transform.Bytes(decoder(), data)
	return text, err
}

// NewReader is Decode for a stream.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

// A TooLargeError reports text that is longer than its limit, in bytes.
type TooLargeError struct{ Limit int64 }

func (e *TooLargeError) Error() string { return fmt.Sprintf("it is larger than %d MiB", e.Limit>>20) }

// ReadAll decodes all of r, or returns a [*TooLargeError]. A file that is too large is not read at all.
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
