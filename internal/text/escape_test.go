package text_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/text"
)

func TestEscapes(t *testing.T) {
	const raw = "é\x00\t\n\x1b\x7f\u009b\u202e\u2066\u2028\uffff\x9b\ufffd"
	for _, c := range []struct{ got, want string }{
		{text.Escape(raw), `é\x00\t\n\x1b\x7f\u009b\u202e\u2066\u2028\uffff\x9b` + "\ufffd"},
		{text.EscapeLines("a\t\r\n"), "a\t\\r\n"},
		{text.EscapeInvalid("\x1b\u202e\x9b"), "\x1b\u202e\\x9b"},
		{string(text.EscapeJSON([]byte("[\n\"é\x7f\u009b\u202e\x9b\"]"))), "[\n" + `"é\u007f\u009b\u202e\\x9b"]`},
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
		if text.NeedsEscape(r) { // so that it comes at each place of a word of eight bytes
			for n := range 17 {
				all.WriteString(strings.Repeat("x", n) + string(r))
			}
		}
	}
	raw, err := json.Marshal(all.String())
	if err != nil {
		t.Fatal(err)
	}
	whole := text.EscapeJSON(raw)
	var read string
	err = json.Unmarshal(whole, &read)
	if err != nil || read != all.String() || bytes.ContainsFunc(whole, text.NeedsEscape) {
		t.Fatalf("the text has changed its meaning, or still has a control character (%v)", err)
	}
	for _, size := range []int{1, 2, 3, 7} {
		var written bytes.Buffer
		w := text.JSONWriter(&written)
		for i := 0; i < len(raw); i += size {
			if _, err := w.Write(raw[i:min(i+size, len(raw))]); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(written.Bytes(), whole) {
			t.Errorf("writes of %d bytes give different text", size)
		}
	}
}
