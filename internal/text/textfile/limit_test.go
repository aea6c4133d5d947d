package textfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTextPastALimitIsRefused(t *testing.T) {
	if text, err := ReadAll(strings.NewReader("\uFEFFabc"), 3); string(text) != "abc" || err != nil {
		t.Errorf("at the limit: %q, %v", text, err)
	}
	path := filepath.Join(t.TempDir(), "four")
	if err := os.WriteFile(path, []byte("abcd"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, r := range []io.Reader{strings.NewReader("abcd"), file} {
		if _, err := ReadAll(r, 3); !errors.As(err, new(*TooLargeError)) {
			t.Errorf("past the limit: %v", err)
		}
	}
	if read, _ := file.Seek(0, io.SeekCurrent); read != 0 {
		t.Errorf("%d bytes of the file were read", read)
	}
}
