// Package httpcompare compares a live HTTP response with the recorded one. It knows which headers count and how a
// body is decoded, and leaves the comparison of values to package compare. Start with [Comparer.Responses].
//
// Two responses are equal if they have the same status, the same headers in the same order and the same decoded bytes,
// apart from what package compare excuses. HTTP adds only these exceptions: the headers in [unstable], the service's
// own origins, a multipart boundary, an Expires that moves with Date, and the spelling of HTML and XML.
package httpcompare

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/value"
)

// Options describe one comparison.
type Options struct {
	compare.Message
	Origins Origins
	Limits  httpmsg.Limits
	// SortedHeaders is true if the recording has lost the order of headers with different names, and its trailers,
	// as a HAR file has.
	SortedHeaders bool
	// NoCookies is true if the recording has lost its Set-Cookie headers, as a sanitized HAR file has.
	NoCookies bool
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

// A Comparer makes one comparison at a time, and reuses its memory. Its Matcher has the result, until the next.
type Comparer struct {
	*compare.Matcher

	opts      Options
	want, got httpmsg.Response
	bodies    bodies
	// skipDigests is set if a body is not compared as the bytes from which its digests were computed.
	skipDigests bool
	decoder     value.Decoder
	arena       value.Arena
	once        func(recorded, live string) bool // eachOccursOnce, bound once
}

// Responses compares a live response with the recorded one. It changes neither.
func (c *Comparer) Responses(want, got *httpmsg.Response, opts Options) {
	c.opts = opts
	c.want = *want
	c.got = *got
	AdoptBoundary(&c.want.Message, &c.got.Message, opts.Limits)
	withExpiryOf(&c.want.Message, &c.got.Message)
	c.readBodies()
	c.opts.Redacted = want.Redacted
	if c.once == nil {
		c.once = c.eachOccursOnce
	}
	c.opts.EachOccursOnce = c.once
	c.Run(c.opts.Message, c.compareParts)
}

// eachOccursOnce is [compare.Message.EachOccursOnce]. It is sure only of JSON with no escape that could hide a value.
func (c *Comparer) eachOccursOnce(recorded, live string) bool {
	once := func(text string, body []byte, m *httpmsg.Message) bool {
		has := func(f httpmsg.Field) bool { return strings.Contains(f.Value, text) || strings.Contains(f.Name, text) }
		return bytes.Count(body, []byte(text)) == 1 && !bytes.Contains(body, []byte(`\u`)) &&
			!slices.ContainsFunc(m.Header, has) && !slices.ContainsFunc(m.Trailer, has)
	}
	b := &c.bodies
	return b.wantType == httpmsg.TypeJSON &&
		once(recorded, b.wantText, &c.want.Message) && once(live, b.gotText, &c.got.Message)
}

func (c *Comparer) compareParts() {
	if c.want.Status != c.got.Status {
		c.Note(statusPath, fmt.Sprintf("changed from %d to %d", c.want.Status, c.got.Status))
	}
	if c.want.Body.Omitted != "" || c.got.Body.Omitted != "" {
		c.compareOmittedBodies()
	} else {
		c.compareBodies()
	}
	c.compareFields(headerPath, c.want.Header, c.got.Header)
	if !c.opts.SortedHeaders {
		c.compareFields(trailerPath, c.want.Trailer, c.got.Trailer)
	}
}
