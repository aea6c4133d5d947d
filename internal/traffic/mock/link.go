package mock

import (
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
)

// An escaping is how a text spells the punctuation of a URL.
type escaping struct{ slash, colon string }

var escapings = []escaping{
	{"/", ":"}, {`\/`, ":"}, {`\\\/`, ":"}, {`\u002F`, ":"}, {`\u002f`, ":"}, {"&#x2F;", ":"}, {"&#47;", ":"},
	{"%2F", "%3A"}, {"%2f", "%3a"}, {"%252F", "%253A"},
}

// A link is the origin at the start of a URL in a text.
type link struct {
	start, end int
	// scheme is empty in a link such as //example.com/a.
	scheme string
	// host has any port.
	host string
	escaping
}

// maxHost is more than the longest name and port, even if escaped.
const maxHost = 300

var (
	hostAndPort = regexp.MustCompile(`^(?:[\w-]+(?:\.[\w-]+)*|\[[\da-fA-F:.]+\]|%5[Bb](?:[\da-fA-F.]|%3[Aa])+%5[Dd])` +
		`(?:(?::|%3[Aa]|%253A)\d+)?`)
	// An XML namespace looks like a link, but clients know it by its exact text.
	beforeNamespace = regexp.MustCompile(`(?:xmlns(?::[\w.-]+)?|[Nn]amespace)=\\?["']$`)
)

// linksIn yields the http and https links of a text, in order.
func linksIn(text string) iter.Seq[link] {
	return func(yield func(link) bool) {
		done := 0
		for at := 0; at < len(text); at++ {
			if c := text[at]; c != '/' && c != '\\' && c != '%' && c != '&' {
				continue
			}
			l, ok := linkAt(text, at)
			if !ok || l.start < done {
				continue
			}
			if !yield(l) {
				return
			}
			done = l.end
			at = l.end - 1
		}
	}
}

// linkAt reads the link whose two slashes start at an offset.
func linkAt(text string, at int) (link, bool) {
	i := slices.IndexFunc(escapings, func(e escaping) bool {
		return strings.HasPrefix(text[at:], e.slash) && strings.HasPrefix(text[at+len(e.slash):], e.slash)
	})
	if i < 0 {
		return link{}, false
	}
	l := link{start: at, escaping: escapings[i]}
	from := at + 2*len(l.slash)
	host := hostAndPort.FindString(text[from:min(from+maxHost, len(text))])
	l.end = from + len(host)
	l.host = unescape(unescape(host))
	if host == "" || strings.HasPrefix(text[l.end:], "@") {
		return link{}, false
	}
	for _, colon := range []string{":", "%3A", "%253A"} {
		for _, scheme := range []string{"http", "https"} {
			start := at - len(colon) - len(scheme)
			if start >= 0 && strings.EqualFold(text[start:at], scheme+colon) {
				l.start = start
				l.scheme = scheme
				l.colon = text[at-len(colon) : at]
				return l, true
			}
		}
	}
	// With no scheme, the slashes must start a value. Elsewhere they follow another scheme, or are in a path.
	return l, at == 0 || strings.IndexByte("\"'`(<=, \t\n", text[at-1]) >= 0
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// isTo reports whether l leads to an origin that has been through [httpmsg.NormalOrigin].
func (l link) isTo(has func(origin string) bool) bool {
	if l.scheme != "" {
		return has(httpmsg.NormalOrigin(l.scheme + "://" + l.host))
	}
	return has(httpmsg.NormalOrigin("http://"+l.host)) || has(httpmsg.NormalOrigin("https://"+l.host))
}

// spell returns an origin with the same escapes as l, and with a scheme only if l has one.
func (l link) spell(origin string) string {
	scheme, host, _ := strings.Cut(origin, "://")
	if l.colon != ":" {
		percent := l.colon[:len(l.colon)-len("3A")]
		host = strings.NewReplacer(":", l.colon, "[", percent+"5B", "]", percent+"5D").Replace(host)
	}
	if l.scheme == "" {
		return l.slash + l.slash + host
	}
	return scheme + l.colon + l.slash + l.slash + host
}

// rewrite gives each link of a text the origin that to returns for it, unless that is empty.
// It returns text itself if nothing changes.
func rewrite(text string, to func(text string, l link) string) string {
	var b strings.Builder
	done := 0
	for l := range linksIn(text) {
		origin := to(text, l)
		if origin == "" || beforeNamespace.MatchString(text[max(0, l.start-64):l.start]) {
			continue
		}
		b.WriteString(text[done:l.start])
		b.WriteString(l.spell(origin))
		done = l.end
	}
	if done == 0 {
		return text
	}
	b.WriteString(text[done:])
	return b.String()
}
