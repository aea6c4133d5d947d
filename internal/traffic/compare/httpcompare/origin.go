package httpcompare

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/route"
)

// Origins is the addresses under which one service has been known, such as http://127.0.0.1:8080.
// They compare as equal. The zero value has none.
type Origins struct {
	spellings []spelling
	probes    [][]byte // every spelling contains one of these
}

// A spelling is one way to write an origin, and the text that replaces it.
type spelling struct{ text, as []byte }

// ownHost stands for any of the origins' hosts.
const ownHost = "service.invalid"

// NewOrigins makes the given origins equal, also where one is escaped for JSON or for a query, and
// where a host and port appear without a scheme.
func NewOrigins(origins ...string) Origins {
	var o Origins
	var bare []spelling
	escapes := []func(string) string{
		func(s string) string { return s },
		func(s string) string { return strings.ReplaceAll(s, "/", `\/`) },
		url.QueryEscape,
	}
	for _, origin := range slices.Compact(slices.Sorted(slices.Values(origins))) {
		host := route.Host(origin)
		if host == "" {
			continue
		}
		for _, escape := range escapes {
			o.spellings = append(o.spellings, spelling{
				text: []byte(escape(httpmsg.NormalOrigin(origin))),
				as:   []byte(escape("http://" + ownHost)),
			})
		}
		o.addProbe(host)
		// A name alone, such as "shop", could be any word.
		if strings.Contains(host, ":") {
			bare = append(bare, spelling{text: []byte(host), as: []byte(ownHost)})
			o.addProbe(url.QueryEscape(host))
		}
	}
	o.spellings = append(o.spellings, bare...)
	return o
}

// addProbe adds a host from its first dot on. Every body is searched for the probes, and a search is much faster if
// its first byte is rare.
func (o *Origins) addProbe(host string) {
	o.probes = append(o.probes, []byte(host[max(0, strings.IndexByte(host, '.')):]))
}

// Normalize returns text with the same spelling for each of the origins. It does not write to text.
func (o Origins) Normalize(text []byte) []byte {
	if !slices.ContainsFunc(o.probes, func(probe []byte) bool { return bytes.Contains(text, probe) }) {
		return text
	}
	for _, s := range o.spellings {
		text = s.replace(text)
	}
	return text
}

// replace returns text with s replaced wherever it is not part of a longer host.
func (s spelling) replace(text []byte) []byte {
	var out []byte
	copied := 0
	for end := 0; ; {
		i := bytes.Index(text[end:], s.text)
		if i < 0 {
			break
		}
		start := end + i
		end = start + len(s.text)
		startsHost := start == 0 || !inHost(text[start-1]) && text[start-1] != '.'
		if startsHost && endsHost(text[end:]) {
			out = append(out, text[copied:start]...)
			out = append(out, s.as...)
			copied = end
		}
	}
	if out == nil {
		return text
	}
	return append(out, text[copied:]...)
}

func inHost(c byte) bool { return c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// endsHost reports whether a host ends before rest. It distinguishes example.com from
// the start of example.com.au or example.com:8443.
func endsHost(rest []byte) bool {
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ':' || rest[0] == '@') {
		rest = rest[1:]
	}
	return len(rest) == 0 || !inHost(rest[0]) && !bytes.HasPrefix(rest, []byte("%3A"))
}
