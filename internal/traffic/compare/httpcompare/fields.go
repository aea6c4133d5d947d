package httpcompare

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/value"
)

// unstable lists the headers that are never compared, because they vary between responses or only describe framing.
var unstable = []string{
	"Date", "Content-Length", "Server", "Connection", "Keep-Alive", "Transfer-Encoding", "Trailer",
}

// digests lists the headers that are computed from the body.
var digests = []string{"ETag", "Content-MD5", "Digest", "Content-Digest", "Repr-Digest"}

// sameFields reports whether a and b are equal, apart from the unstable headers.
func sameFields(a, b httpmsg.Header) bool {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(a) > 0 && len(b) > 0 && a[0] == b[0]:
			a, b = a[1:], b[1:]
		case len(a) > 0 && slices.ContainsFunc(unstable, a[0].Is):
			a = a[1:]
		case len(b) > 0 && slices.ContainsFunc(unstable, b[0].Is):
			b = b[1:]
		default:
			return false
		}
	}
	return true
}

// compareFields compares headers or trailers.
func (c *Comparer) compareFields(root value.Path, want, got httpmsg.Header) {
	scope := c.opts.Scope
	if len(want)+len(got) == 0 || !scope.Loosens(root) && sameFields(want, got) && !mayHoldFreshValue(want) {
		return
	}
	if scope.Matches(compare.Ignore, root) && !want.Has("Set-Cookie") {
		return
	}
	wantFields, wantCookies := c.fieldsThatCount(root, want)
	gotFields, gotCookies := c.fieldsThatCount(root, got)
	before := c.Differences()
	if root[0] == headerPath[0] {
		c.compareCookies(wantCookies, gotCookies)
	}
	if scope.Matches(compare.Ignore, root) {
		return
	}
	for _, section := range []proto.Section{proto.Metadata, proto.Location} {
		other := func(f httpmsg.Field) bool { return http1.SectionOf(f) != section }
		was := slices.DeleteFunc(slices.Clone(wantFields), other)
		now := slices.DeleteFunc(slices.Clone(gotFields), other)
		if len(was)+len(now) > 0 {
			c.Compare(root, section, "", http1.HeaderValue(was), http1.HeaderValue(now))
		}
	}
	if c.Differences() > before || c.opts.SortedHeaders {
		return
	}
	ignored := func(f httpmsg.Field) bool { return len(scope) > 0 && scope.Matches(compare.Ignore, root.Key(f.Name)) }
	sameName := func(a, b httpmsg.Field) bool { return a.Name == b.Name }
	wantFields = slices.DeleteFunc(wantFields, ignored)
	gotFields = slices.DeleteFunc(gotFields, ignored)
	if !slices.EqualFunc(wantFields, gotFields, sameName) && !c.AllowsLayout(root, proto.Metadata) {
		c.Note(root, "has the same fields in another order")
	}
}

// mayHoldFreshValue reports whether a header could be wrong, or show a stable value, although it has not changed.
func mayHoldFreshValue(h httpmsg.Header) bool {
	return slices.ContainsFunc(h, func(f httpmsg.Field) bool {
		return !f.Is("Content-Type") && !slices.ContainsFunc(unstable, f.Is)
	})
}

// fieldsThatCount returns the fields of h to compare, with names in lower case and origins normalized, and the values
// of Set-Cookie apart from the others.
func (c *Comparer) fieldsThatCount(root value.Path, h httpmsg.Header) (fields httpmsg.Header, cookies []string) {
	for _, f := range h {
		name := strings.ToLower(f.Name)
		text := string(c.opts.Origins.Normalize([]byte(f.Value)))
		switch {
		case slices.ContainsFunc(unstable, f.Is):
			// A redundant ignore path still gets its hit, so that it is not reported as misspelt.
			c.opts.Scope.Matches(compare.Ignore, root.Key(name))
		case f.Is("Set-Cookie") && root[0] == headerPath[0]:
			cookies = append(cookies, f.Value)
		case c.skipDigests && slices.ContainsFunc(digests, f.Is):
			if !c.opts.Scope.Matches(compare.Ignore, root.Key(name)) {
				fields = append(fields, httpmsg.Field{Name: name, Value: "(computed from the body)"})
			}
		default:
			fields = append(fields, httpmsg.Field{Name: name, Value: text})
		}
	}
	return fields, cookies
}
