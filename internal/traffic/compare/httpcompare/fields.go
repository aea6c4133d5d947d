package httpcompare

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/value"
)

// unstable lists the headers that are never compared, because they vary between responses or only describe framing.
var unstable = []string{
	"Date", "Content-Length", "Server", "Set-Cookie", "Connection", "Keep-Alive", "Transfer-Encoding", "Trailer",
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
func (c *comparison) compareFields(root value.Path, want, got httpmsg.Header) {
	scope := c.opts.Scope
	if len(want)+len(got) == 0 || !scope.Loosens(root) && sameFields(want, got) {
		return
	}
	want = c.fieldsThatCount(root, want)
	got = c.fieldsThatCount(root, got)
	if slices.Equal(want, got) && !scope.Loosens(root) {
		return
	}
	wantValue, _ := scope.Apply(want.View(), slices.Clip(root))
	gotValue, _ := scope.Apply(got.View(), slices.Clip(root))
	if found, _ := c.Diff(root, wantValue, gotValue); found {
		// A digest changes with its body, so it needs no setting once the body has one.
		if len(c.Proposals) > 0 {
			wantValue = want.Without(digests...).View()
			gotValue = got.Without(digests...).View()
		}
		c.propose(root, wantValue, gotValue)
		return
	}
	sameName := func(a, b httpmsg.Field) bool { return a.Name == b.Name }
	if !c.opts.SortedHeaders && !slices.EqualFunc(want, got, sameName) && !scope.Matches(compare.Unordered, root) {
		c.Note(root, "has the same fields in another order")
		c.proposeUnordered(root)
	}
}

// fieldsThatCount returns the fields of h to compare, with names in lower case and origins normalized.
func (c *comparison) fieldsThatCount(root value.Path, h httpmsg.Header) httpmsg.Header {
	scope := c.opts.Scope
	if scope.Matches(compare.Ignore, root) {
		return nil
	}
	var kept httpmsg.Header
	for _, f := range h {
		// This comes first so that a redundant ignore path gets its hit, and is not reported as misspelt.
		ignored := len(scope) > 0 && scope.Matches(compare.Ignore, root.Key(strings.ToLower(f.Name)))
		if ignored || slices.ContainsFunc(unstable, f.Is) || c.skipDigests && slices.ContainsFunc(digests, f.Is) {
			continue
		}
		kept = append(kept, httpmsg.Field{
			Name:  strings.ToLower(f.Name),
			Value: redact.Unlabel(string(c.opts.Origins.Normalize([]byte(f.Value)))),
		})
	}
	return kept
}
