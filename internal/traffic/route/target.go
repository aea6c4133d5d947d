package route

import (
	"strings"
)

// A Target is what a request is addressed to, in any protocol. It holds no query and no other value.
type Target struct {
	Method string // the method or the verb, such as GET or SELECT
	Origin string // the server, such as "https://pay.example.com"
	Path   string // starts with a slash, and is escaped as in a URL
}

// Subject returns the segment that says what a path is about: orders in /orders/7 and in /orders/7/cancel.
// That is the last plural, or else the last segment that is not an id.
func Subject(path string) string {
	var last, plural string
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || LooksLikeID(segment) {
			continue
		}
		last = segment
		if strings.HasSuffix(segment, "s") && !strings.HasSuffix(segment, "ss") && !strings.HasSuffix(segment, "us") {
			plural = segment
		}
	}
	if plural != "" {
		return plural
	}
	return last
}

// EscapeNonASCII makes a part of a URL valid UTF-8 by percent-encoding every byte that is not ASCII.
func EscapeNonASCII(text string) string {
	const hex = "0123456789ABCDEF"
	var out []byte
	for _, c := range []byte(text) {
		if c < 0x80 {
			out = append(out, c)
		} else {
			out = append(out, '%', hex[c>>4], hex[c&15])
		}
	}
	return string(out)
}
