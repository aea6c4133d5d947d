package pgvalue

import (
	"bytes"
	"strings"
	"time"
)

// The flags in the first byte of a range. Each finite bound follows, after its length.
const (
	rangeEmpty = 1 << iota
	lowerInclusive
	upperInclusive
	lowerInfinite
	upperInfinite
)

// rangeCodec converts a range of numbers or times, whose bounds never hold a comma or a quote.
func rangeCodec(element OID) *codec {
	return &codec{
		text: func(dst, src []byte, zone *time.Location) ([]byte, bool) {
			return rangeText(dst, element, src, zone)
		},
		binary: func(dst []byte, text string) ([]byte, bool) { return rangeBinary(dst, element, text) },
	}
}

func rangeText(dst []byte, element OID, src []byte, zone *time.Location) ([]byte, bool) {
	if len(src) == 0 {
		return dst, false
	}
	flags := src[0]
	rest := src[1:]
	if flags&rangeEmpty != 0 {
		return append(dst, "empty"...), true
	}
	ok := true
	bound := func(infinite byte) {
		if flags&infinite != 0 || !ok {
			return
		}
		var text []byte
		text, rest, ok = cutWithLength(nil, element, rest, zone)
		if bytes.ContainsRune(text, ' ') {
			text = []byte(`"` + string(text) + `"`)
		}
		dst = append(dst, text...)
	}
	dst = append(dst, "(["[flags&lowerInclusive/lowerInclusive])
	bound(lowerInfinite)
	dst = append(dst, ',')
	bound(upperInfinite)
	return append(dst, ")]"[flags&upperInclusive/upperInclusive]), ok && len(rest) == 0
}

func rangeBinary(dst []byte, element OID, text string) ([]byte, bool) {
	if text == "empty" {
		return append(dst, rangeEmpty), true
	}
	if len(text) < len("(,)") || !strings.Contains("([", text[:1]) || !strings.Contains(")]", text[len(text)-1:]) {
		return dst, false
	}
	lower, upper, ok := strings.Cut(text[1:len(text)-1], ",")
	flags := len(dst)
	dst = append(dst, 0)
	if text[0] == '[' {
		dst[flags] |= lowerInclusive
	}
	if text[len(text)-1] == ']' {
		dst[flags] |= upperInclusive
	}
	bound := func(text string, infinite byte) {
		if text == "" {
			dst[flags] |= infinite
		} else if ok {
			dst, ok = appendWithLength(dst, element, strings.Trim(text, `"`))
		}
	}
	bound(lower, lowerInfinite)
	bound(upper, upperInfinite)
	return dst, ok
}
