package text

import (
	"encoding/binary"
	"fmt"
	"io"
	"unicode/utf8"
)

// EscapeJSON returns JSON text with the same meaning, in which each character that [NeedsEscape] is a \u escape.
// JSON itself requires that only of C0 controls. A byte that is not UTF-8 has no JSON form, so it becomes the text
// that [Escape] gives it. If nothing needs an escape, the result is text itself.
func EscapeJSON(text []byte) []byte {
	var escaped []byte
	copied := 0
	for i := skipPlain(text, 0); i < len(text); i = skipPlain(text, i) {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case r == utf8.RuneError && size == 1:
			escaped = fmt.Appendf(append(escaped, text[copied:i]...), `\\x%02x`, text[i])
			copied = i + size
		case NeedsEscape(r): // none lies past U+FFFF
			escaped = fmt.Appendf(append(escaped, text[copied:i]...), `\u%04x`, r)
			copied = i + size
		}
		i += size
	}
	if escaped == nil {
		return text
	}
	return append(escaped, text[copied:]...)
}

// skipPlain returns the index of the first byte from i on that is DEL or not ASCII.
// Every result of a batch passes through it, so it takes eight bytes at a time.
func skipPlain(text []byte, i int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		// Adding one to DEL sets its high bit.
		if word := binary.LittleEndian.Uint64(text[i:]); (word|(word+ones))&highBits != 0 {
			break
		}
	}
	for i < len(text) && text[i] < 0x7f {
		i++
	}
	return i
}

// JSONWriter returns a writer that passes JSON text through [EscapeJSON] on its way to w.
// If a write ends in the middle of a character, those bytes are buffered until the next write.
func JSONWriter(w io.Writer) io.Writer { return &jsonWriter{to: w} }

type jsonWriter struct {
	to      io.Writer
	partial []byte // the start of a character whose end has not been written yet
}

func (w *jsonWriter) Write(p []byte) (int, error) {
	text := p
	if len(w.partial) > 0 {
		text = append(w.partial, p...)
	}
	complete := len(text)
	for i := max(len(text)-utf8.UTFMax+1, 0); i < len(text); i++ {
		if !utf8.FullRune(text[i:]) {
			complete = i
			break
		}
	}
	w.partial = append([]byte(nil), text[complete:]...)
	if _, err := w.to.Write(EscapeJSON(text[:complete])); err != nil {
		return 0, err
	}
	return len(p), nil
}
