package compare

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
	hosts     [][]byte // what any spelling contains
}

type spelling struct{ text, as []byte }

// ownHost stands for any of the origins' hosts.
const ownHost = "service.invalid"

// NewOrigins makes the given origins equal, also where one is escaped for JSON or for a query, and
// where a host and port stand without a scheme.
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
			o.spellings = append(o.spellings, spelling{[]byte(escape(httpmsg.NormalOrigin(origin))), []byte(escape("http://" + ownHost))})
		}
		o.hosts = append(o.hosts, []byte(host))
		// A name alone, such as "shop", could be any word.
		if strings.Contains(host, ":") {
			bare, o.hosts = append(bare, spelling{[]byte(host), []byte(ownHost)}), append(o.hosts, []byte(url.QueryEscape(host)))
		}
	}
	o.spellings = append(o.spellings, bare...)
	return o
}

// level returns text with each of the origins spelled alike. It does not write to text.
func (o Origins) level(text []byte) []byte {
	if !slices.ContainsFunc(o.hosts, func(host []byte) bool { return bytes.Contains(text, host) }) {
		return text
	}
	for _, s := range o.spellings {
		var out []byte
		copied := 0
		for at := 0; ; {
			i := bytes.Index(text[at:], s.text)
			if i < 0 {
				break
			}
			start := at + i
			at = start + len(s.text)
			if (start == 0 || !inHost(text[start-1]) && text[start-1] != '.') && endsHost(text[at:]) {
				out, copied = append(append(out, text[copied:start]...), s.as...), at
			}
		}
		if out != nil {
			text = append(out, text[copied:]...)
		}
	}
	return text
}

func inHost(c byte) bool { return c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// endsHost tells example.com from the start of example.com.au or example.com:8443.
func endsHost(rest []byte) bool {
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ':' || rest[0] == '@') {
		rest = rest[1:]
	}
	return len(rest) == 0 || !inHost(rest[0]) && !bytes.HasPrefix(rest, []byte("%3A"))
}
