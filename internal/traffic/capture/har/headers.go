package har

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
)

// headerOf returns a message's headers as HTTP/1 has them, apart from its cookies.
func headerOf(pairs []pair) (header httpmsg.Header) {
	for _, h := range pairs {
		if strings.HasPrefix(h.Name, ":") {
			continue
		}
		// Some tools join the values of a repeated header with line breaks.
		for text := range strings.SplitSeq(strings.TrimSpace(string(h.Value)), "\n") {
			header = append(header, httpmsg.Field{Name: h.Name, Value: strings.TrimSpace(text)})
		}
	}
	return header
}

// joinCookies makes one Cookie header of several. HTTP/2 and HTTP/3 may send each cookie by itself, and an HTTP/1
// server need read only the first (RFC 9113, section 8.2.3).
func joinCookies(header httpmsg.Header) httpmsg.Header {
	cookies := header.Values("Cookie")
	if len(cookies) < 2 {
		return header
	}
	first := slices.IndexFunc(header, func(f httpmsg.Field) bool { return f.Is("Cookie") })
	cookies = slices.DeleteFunc(cookies, func(cookie string) bool { return cookie == "" })
	joined := httpmsg.Field{Name: header[first].Name, Value: strings.Join(cookies, "; ")}
	return slices.Insert(header.Without("Cookie"), first, joined)
}

// nextCookie matches the comma before a cookie's name. The comma in a date is followed by no "=".
var nextCookie = regexp.MustCompile(`, [^\s=;,]+=`)

// splitSetCookies gives each cookie a Set-Cookie header of its own, where Safari has joined them with commas. Redaction
// would otherwise take all but the first for attributes.
func splitSetCookies(header httpmsg.Header) (split httpmsg.Header) {
	for _, f := range header {
		start := 0
		if f.Is("Set-Cookie") {
			for _, at := range nextCookie.FindAllStringIndex(f.Value, -1) {
				split = append(split, httpmsg.Field{Name: f.Name, Value: f.Value[start:at[0]]})
				start = at[0] + len(", ")
			}
		}
		split = append(split, httpmsg.Field{Name: f.Name, Value: f.Value[start:]})
	}
	return split
}
