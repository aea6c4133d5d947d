// Package httpcompare compares a live HTTP response with the recorded one. It knows which headers count and how a
// body is decoded, and leaves the comparison of values to package compare. Start with [Responses].
//
// Without comparison settings, two responses are equal if they have the same status, the same headers in the same
// order and the same decoded bytes. The only exceptions are the headers in [unstable], the service's own origins, a
// multipart boundary, and an Expires that moves with Date.
package httpcompare

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/value"
)

// Options describe one comparison.
type Options struct {
	compare.Options
	Scope   compare.Scope
	Origins Origins
	Limits  httpmsg.Limits
	// SortedHeaders is true if the recording has lost the order of headers with different names, and its trailers,
	// as a HAR file has.
	SortedHeaders bool
	// BodyRewritten is true if the caller has substituted values in the recorded body. Its digests no longer apply.
	BodyRewritten bool
}

var (
	statusPath  = value.Path{{Key: "status"}}
	bodyPath    = value.Path{{Key: "body"}}
	headerPath  = value.Path{{Key: "header"}}
	trailerPath = value.Path{{Key: "trailer"}}
)

// Identical reports whether two responses are the same byte for byte, apart from the unstable headers. It decodes
// nothing and does not allocate.
func Identical(want, got *httpmsg.Response) bool {
	return want.Status == got.Status &&
		want.Body.Omitted == "" && got.Body.Omitted == "" &&
		slices.Equal(want.Trailer, got.Trailer) &&
		sameFields(want.Header, got.Header) &&
		bytes.Equal(want.Body.Data, got.Body.Data)
}

// Responses compares a live response with the recorded one. It changes neither.
func Responses(want, got *httpmsg.Response, opts Options) compare.Result {
	c := comparison{opts: opts, want: *want, got: *got, skipDigests: opts.BodyRewritten}
	c.Options = opts.Options
	AdoptBoundary(&c.want.Message, &c.got.Message, opts.Limits)
	withExpiryOf(&c.want.Message, &c.got.Message)

	if want.Status != got.Status {
		c.Note(statusPath, fmt.Sprintf("changed from %d to %d", want.Status, got.Status))
	}
	if want.Body.Omitted != "" || got.Body.Omitted != "" {
		c.compareOmittedBodies()
	} else {
		c.compareBodies()
	}
	c.compareFields(headerPath, c.want.Header, c.got.Header)
	if !opts.SortedHeaders {
		c.compareFields(trailerPath, c.want.Trailer, c.got.Trailer)
	}
	for _, path := range slices.Concat(want.Redacted, got.Redacted) {
		if path != "header.set-cookie" && !slices.Contains(c.Redacted, path) {
			c.Redacted = append(c.Redacted, path)
		}
	}
	return c.Result
}

// comparison is the state of one call of Responses.
type comparison struct {
	compare.Comparison
	opts      Options
	want, got httpmsg.Response
	// skipDigests is set once a setting, a fresh value, an origin or redaction has changed what a body is compared as.
	skipDigests bool
}

// propose makes no proposal after a change of status, which is never noise.
func (c *comparison) propose(root value.Path, want, got value.Value) {
	if c.want.Status == c.got.Status {
		c.ProposeFor(root, want, got)
	}
}

func (c *comparison) proposeUnordered(root value.Path) {
	if c.Propose {
		c.Proposals = append(c.Proposals, compare.Proposal{Kind: compare.Unordered, Path: root.String()})
	}
}
