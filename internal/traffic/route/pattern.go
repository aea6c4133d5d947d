// Package route names kinds of request, such as GET /orders/{id}. A [Namer] gives a request its route,
// and a [Pattern] matches the routes that a user names.
package route

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A Pattern is "[METHOD ][HOST]/PATH". In the path, * or {name} is any one segment and a final ** is
// any number of them. The host * is any host, and one without a port is that host on any port.
type Pattern struct {
	text         string
	method, host string
	segments     []string
}

// Parse reads a pattern.
func Parse(text string) (Pattern, error) {
	bad := func(why string) (Pattern, error) {
		const examples = `"GET /orders/{id}" or "POST pay.example.com/charges"`
		return Pattern{}, fmt.Errorf("route %q: %s; write it like %s", text, why, examples)
	}
	p := Pattern{text: text}
	words := strings.Fields(text)
	if len(words) == 2 && httpguts.ValidHeaderFieldName(words[0]) {
		p.method = strings.TrimPrefix(strings.ToUpper(words[0]), "*")
		words = words[1:]
	}
	if len(words) != 1 {
		return bad("it is not a path with perhaps a method before it")
	}
	host, rest, ok := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(words[0], "http://"), "https://"), "/")
	switch {
	case !ok:
		return bad("it has no path")
	case strings.Contains(rest, "?"):
		return bad("a route has no query")
	case host != "*" && strings.Contains(host, "*"):
		return bad("* stands for a whole host, not a part of one")
	}
	p.host = strings.ToLower(host)
	p.segments = strings.Split(rest, "/")
	for i, s := range p.segments {
		switch {
		case strings.HasPrefix(s, "{") && strings.HasSuffix(s, "}"):
			p.segments[i] = "*"
		case s == "**" && i < len(p.segments)-1:
			return bad("** can only come last")
		case s != "*" && s != "**" && strings.Contains(s, "*"):
			return bad("* stands for a whole segment, not a part of one")
		}
	}
	return p, nil
}

func (p Pattern) String() string { return p.text }

// HasHost reports whether the pattern names a host, even as *.
func (p Pattern) HasHost() bool { return p.host != "" }

// OnAnyHost returns p with the host *.
func (p Pattern) OnAnyHost() Pattern {
	p.host = "*"
	return p
}

// Matches reports whether p names a request to t.
func (p Pattern) Matches(t Target) bool {
	if p.method != "" && p.method != t.Method || !p.matchesOrigin(t.Origin) {
		return false
	}
	rest := strings.TrimPrefix(t.Path, "/")
	more := true
	for _, want := range p.segments {
		if want == "**" {
			return true
		}
		if !more {
			return false
		}
		var got string
		got, rest, more = strings.Cut(rest, "/")
		if want != got && (want != "*" || got == "") && want != unescape(got) {
			return false
		}
	}
	return !more
}

// MayReach is Matches for a setting that forbids. It also accepts each spelling that some server treats as
// the same route: other case, escapes, dot segments, repeated slashes, ;parameters, a format suffix such
// as .json, HEAD for GET, and more segments after a final *.
func (p Pattern) MayReach(t Target) bool {
	if p.Matches(t) {
		return true
	}
	method := strings.ToUpper(t.Method)
	methodMatches := p.method == "" || p.method == method || p.method == "GET" && method == "HEAD"
	if !methodMatches || !p.matchesOrigin(t.Origin) {
		return false
	}
	want := plainSegments(strings.Join(p.segments, "/"))
	got := plainSegments(t.Path)
	for i, segment := range want {
		last := i == len(want)-1
		switch {
		case segment == "**", last && segment == "*" && i < len(got):
			return true
		case i >= len(got):
			return false
		case segment != "*" && segment != got[i] && (!last || segment != strings.TrimSuffix(got[i], path.Ext(got[i]))):
			return false
		}
	}
	return len(got) == len(want)
}

// plainSegments splits a path after removing case, escapes, parameters, dot segments and repeated slashes.
func plainSegments(escapedPath string) []string {
	segments := strings.Split(strings.ToLower(unescape(escapedPath)), "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.FieldsFunc(path.Clean("/"+strings.Join(segments, "/")), func(r rune) bool { return r == '/' })
}

func (p Pattern) matchesOrigin(origin string) bool {
	if p.host == "" || p.host == "*" {
		return true
	}
	host := Host(origin)
	if strings.HasPrefix(host, p.host) {
		return len(host) == len(p.host) || host[len(p.host)] == ':'
	}
	return p.host == host+":"+defaultPort(origin)
}

// Host returns an origin's host in lower case, with its port unless that is the scheme's default.
func Host(origin string) string {
	host := origin
	if _, after, ok := strings.Cut(origin, "://"); ok {
		host = after
	}
	host = host[strings.LastIndexByte(host, '@')+1:]
	return strings.TrimSuffix(strings.ToLower(host), ":"+defaultPort(origin))
}

func defaultPort(origin string) string {
	if strings.HasPrefix(origin, "https:") {
		return "443"
	}
	return "80"
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
