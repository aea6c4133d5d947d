package document

import (
	"encoding/hex"
	"iter"
	"net/url"
	"strings"
)

// SplitURL splits an absolute URL after its authority. It does not use net/url, which would reject or normalise some of
// what real clients send.
func SplitURL(url string) (origin, rest string) {
	i := strings.Index(url, "://")
	if i < 0 || strings.ContainsAny(url[:i], "/?#") {
		return "", url
	}
	i += len("://")
	if n := strings.IndexAny(url[i:], "/?#"); n >= 0 {
		return url[:i+n], url[i+n:]
	}
	return url, ""
}

// A Pair is one name=value of a query or a form, still escaped.
type Pair struct {
	Name, Value string
	Bare        bool // it has no "="
	Offset      int  // where Value starts in the text
}

// Pairs yields the pairs of a query or a form, in order.
func Pairs(text string) iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		at := 0
		for item := range strings.SplitSeq(text, "&") {
			name, value, found := strings.Cut(item, "=")
			pair := Pair{Name: name, Value: value, Bare: !found, Offset: at + len(item) - len(value)}
			if item != "" && !yield(pair) {
				return
			}
			at += len(item) + 1
		}
	}
}

// Unescape decodes a name or a value of a query. If an escape is broken, it decodes only the well-formed ones.
func Unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+3 <= len(text) {
			if decoded, err := hex.AppendDecode(plain, []byte(text[i+1:i+3])); err == nil {
				plain = decoded
				i += 2
				continue
			}
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}
