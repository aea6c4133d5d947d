package httpcompare

import (
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
)

// response reads a status, header lines, and perhaps a blank line and a body.
func response(text string) *httpmsg.Response {
	head, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	resp := new(httpmsg.Response)
	resp.Status, _ = strconv.Atoi(lines[0])
	for _, line := range lines[1:] {
		name, text, _ := strings.Cut(line, ": ")
		resp.Header = append(resp.Header, httpmsg.Field{Name: name, Value: text})
	}
	resp.Body.Data = []byte(body)
	return resp
}

func TestResponses(t *testing.T) {
	multipart := func(boundary string) string {
		return "200\nContent-Type: multipart/mixed; boundary=" + boundary + "\n\n--" + boundary + "\r\n\r\na\r\n--" +
			boundary + "--"
	}
	opts := Options{Origins: NewOrigins("http://shop.test", "http://127.0.0.1:8080")}
	for _, c := range []struct {
		name, want, got string
		identical       bool
		differs         string
	}{
		{name: "unstable headers", want: "200\nDate: a\n\nx", got: "200\nServer: b\n\nx", identical: true},
		{name: "status", want: "200", got: "500", differs: "status"},
		{name: "header value", want: "200\nA: 1", got: "200\nA: 2", differs: "header.a"},
		{name: "header case", want: "200\nA: 1", got: "200\na: 1"},
		{name: "header order", want: "200\nA: 1\nB: 1", got: "200\nB: 1\nA: 1", differs: "header"},
		{name: "text", want: "200\n\nabc", got: "200\n\nabd", differs: "body"},
		{name: "JSON member", want: "200\n\n{\"a\":1}", got: "200\n\n{\"a\":2}", differs: "body.a"},
		{name: "JSON spacing", want: "200\n\n[1,2]", got: "200\n\n[1, 2]", differs: "body"},
		{name: "digest", want: "200\nETag: 1\n\nx", got: "200\nETag: 2\n\nx", differs: "header.etag"},
		{name: "origin", want: "200\nETag: 1\n\nhttp://shop.test/", got: "200\nETag: 2\n\nhttp://127.0.0.1:8080/"},
		{name: "longer port", want: "200\n\nhttp://shop.test", got: "200\n\nhttp://127.0.0.1:80801", differs: "body"},
		{name: "boundary", want: multipart("one"), got: multipart("three")},
	} {
		t.Run(c.name, func(t *testing.T) {
			want, got := response(c.want), response(c.got)
			var paths []string
			comparer := Comparer{Matcher: compare.NewMatcher(compare.Options{Values: fresh.NewTable()})}
			comparer.Responses(want, got, opts)
			for _, d := range comparer.Result().Differences {
				paths = append(paths, d.Path)
			}
			if differs := strings.Join(paths, " "); differs != c.differs {
				t.Errorf("differs in %q, want %q", differs, c.differs)
			}
			if identical := Identical(want, got); identical != c.identical {
				t.Errorf("Identical is %v, want %v", identical, c.identical)
			}
			if !Identical(got, response(c.got)) {
				t.Error("the comparison changed the live response")
			}
		})
	}
}
