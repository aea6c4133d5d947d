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
	for len(a) > 0 && len(b) > 0 {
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
			if bytes.Equal(a[n:], b[m:]) {
				return true
			}
		}
		a = a[n:]
		b = b[m:]
	}
	return len(a) == len(b)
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
