package visible_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/visible"
)

func TestSpellings(t *testing.T) {
	const text = "é\x00\t\n\x1b\x7f\u009b\u202e\u2066\u2028\uffff\x9b\ufffd"
	for _, c := range []struct{ got, want string }{
		{visible.Line(text), `é\x00\t\n\x1b\x7f\u009b\u202e\u2066\u2028\uffff\x9b` + "\ufffd"},
		{visible.Lines("a\t\r\n"), "a\t\\r\n"},
		{visible.UTF8("\x1b\u202e\x9b"), "\x1b\u202e\\x9b"},
		{string(visible.JSON([]byte("[\n\"é\x7f\u009b\u202e\x9b\"]"))), "[\n" + `"é\u007f\u009b\u202e\\x9b"]`},
	} {
		if c.got != c.want {
			t.Errorf("got %+q, want %+q", c.got, c.want)
		}
	}
}

func TestJSONKeepsItsMeaningHoweverItIsSplit(t *testing.T) {
	var all strings.Builder
	for r := range rune(unicode.MaxRune + 1) {
		if utf8.ValidRune(r) {
			all.WriteRune(r)
		}
		if visible.Steers(r) { // so that it comes at each place of a word of eight bytes
			for n := range 17 {
				all.WriteString(strings.Repeat("x", n) + string(r))
			}
		}
	}
	text, err := json.Marshal(all.String())
	if err != nil {
		t.Fatal(err)
	}
	whole := visible.JSON(text)
	var read string
	if err := json.Unmarshal(whole, &read); err != nil || read != all.String() || bytes.ContainsFunc(whole, visible.Steers) {
		t.Fatalf("the text has changed its meaning, or still steers (%v)", err)
	}
	for _, size := range []int{1, 2, 3, 7} {
		var written bytes.Buffer
		w := visible.JSONWriter(&written)
		for i := 0; i < len(text); i += size {
			if _, err := w.Write(text[i:min(i+size, len(text))]); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(written.Bytes(), whole) {
			t.Errorf("writes of %d bytes give other text", size)
		}
	}
}
