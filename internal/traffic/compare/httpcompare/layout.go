package httpcompare

import (
	"bytes"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// sameLayout reports whether two bodies whose values match have the same bytes, apart from the given number of scalars
// that were accepted. A client that signs or caches the bytes would notice anything else.
func (b *bodies) sameLayout(accepted int) bool {
	switch {
	case b.wantType == proto.TypeHTML, b.wantType == proto.TypeXML, bytes.Equal(b.wantText, b.gotText):
		return true
	case b.wantType == httpmsg.TypeJSON:
		return sameJSONLayout(b.wantText, b.gotText, accepted)
	}
	return accepted > 0
}

// sameJSONLayout takes two valid JSON texts. They must have the same keys, punctuation and white space, and no more
// scalars with other bytes than were accepted.
func sameJSONLayout(a, b []byte, accepted int) bool {
	for nextSkip := len(a); len(a) > 0 && len(b) > 0; {
		if len(a) <= nextSkip {
			same := sameTokens(a, b)
			a = a[same:]
			b = b[same:]
			nextSkip = len(a) - layoutChunk
		}
		n, m := scalarLength(a), scalarLength(b)
		switch {
		case n == 0 && m == 0 && a[0] == b[0]:
			n, m = 1, 1
		case n == 0 || m == 0:
			return false
		case !bytes.Equal(a[:n], b[:m]):
			isKey := bytes.HasPrefix(bytes.TrimLeft(a[n:], " \t\r\n"), []byte(":"))
			accepted--
			if isKey || accepted < 0 {
				return false
			}
		}
		a = a[n:]
		b = b[m:]
	}
	return len(a) == len(b)
}

// layoutChunk is how many equal bytes are skipped at a time. After a skip, that many are read token by token, so
// that the next skip starts beyond whatever ended this one.
const layoutChunk = 64

// sameTokens returns the length of some whole tokens with which two texts start. It leaves at least a byte of each.
func sameTokens(a, b []byte) int {
	n := 0
	for n+layoutChunk < min(len(a), len(b)) {
		chunk := a[n : n+layoutChunk]
		if !bytes.Equal(chunk, b[n:n+layoutChunk]) || bytes.IndexByte(chunk, '\\') >= 0 {
			break
		}
		n += layoutChunk
	}
	// With no escapes, the quotes alternate between opening a string and closing it.
	afterQuote := bytes.LastIndexByte(a[:n], '"') + 1
	if bytes.Count(a[:n], []byte(`"`))%2 == 1 {
		return afterQuote - 1
	}
	for n > afterQuote && inLiteral(a[n-1]) {
		n--
	}
	return n
}

// scalarLength returns the length of the string, number or literal with which text starts, or 0.
func scalarLength(text []byte) int {
	n := 0
	if text[0] != '"' {
		for n < len(text) && inLiteral(text[n]) {
			n++
		}
		return n
	}
	for n = 1; n < len(text) && text[n] != '"'; n++ {
		if text[n] == '\\' {
			n++
		}
	}
	return min(n+1, len(text))
}

func inLiteral(c byte) bool { return inHost(c) || c == '.' || c == '+' }
