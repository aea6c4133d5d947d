package http1

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// Target implements [proto.Replayable].
func (x *Exchange) Target() route.Target {
	return route.Target{
		Method: x.Request.Method,
		Origin: httpmsg.NormalOrigin(x.Request.Origin()),
		Path:   x.Request.Path(),
	}
}

// Route returns the path, with {id} for each segment that looks like one.
func (x *Exchange) Route() string { return route.Of(x.Request.ComparablePath()) }

// Clone implements [proto.Replayable].
func (x *Exchange) Clone() proto.Replayable {
	clone := *x
	if x.Response != nil {
		clone.Response = new(*x.Response)
	}
	return &clone
}

// Identity returns the path as a list of segments, the query, the decoded body with its type, and the headers that
// count.
func (x *Exchange) Identity(opts proto.IdentityOptions) proto.Identity {
	req := x.Request
	origin := req.Origin()
	req.URL = origin + string(opts.Normalize([]byte(req.URL[len(origin):])))

	var body value.Value
	var bodyType string
	if plain, err := req.Decoded(httpmsg.Limits(opts.Limits)); err == nil {
		body, bodyType = BodyValue(opts.Normalize(plain), req.Header.Get("Content-Type"))
	} else {
		body, bodyType = req.BodyView(httpmsg.Limits(opts.Limits))
	}
	var segments []value.Value
	for segment := range strings.SplitSeq(strings.TrimPrefix(req.Path(), "/"), "/") {
		segments = append(segments, value.Text(route.EscapeNonASCII(segment)))
	}
	return proto.Identity{
		Value: value.Record(
			value.Field{Key: "body", Value: body},
			value.Field{Key: "body_type", Value: value.Text(bodyType)},
			value.Field{Key: "header", Value: HeaderValue(headersThatCount(req.Header, opts))},
			value.Field{Key: "path", Value: value.List(segments)},
			value.Field{Key: "query", Value: httpmsg.QueryView(req.Query())},
		),
		SizeOnly: req.Body.Omitted != "" && req.Body.SHA256 == "",
	}
}

func headersThatCount(h httpmsg.Header, opts proto.IdentityOptions) (kept httpmsg.Header) {
	hopByHop := h.Tokens("Connection")
	for _, f := range h {
		name := strings.ToLower(f.Name)
		switch {
		case slices.Contains(opts.Headers, name):
		case !opts.Meaningful, knownToVary(name), slices.Contains(hopByHop, name):
			continue
		case name == "accept" && f.Value == "*/*", name == "accept-language" && f.Value == "*":
			continue // that is what no such header means
		case name == "content-type":
			f.Value = document.MediaType(f.Value) // a multipart boundary is random
		}
		f.Value = string(opts.Normalize([]byte(f.Value)))
		kept = append(kept, f)
	}
	return kept
}

var answerSeed = maphash.MakeSeed()

// StoredAnswer implements [proto.Replayable]. Its hash covers the status and the body.
func (x *Exchange) StoredAnswer() proto.StoredAnswer {
	resp := x.Response
	if resp == nil {
		return proto.StoredAnswer{}
	}
	stored := proto.StoredAnswer{
		Hash:         uint32(maphash.Bytes(answerSeed, resp.Body.Data)) + uint32(resp.Status),
		Omitted:      string(resp.Body.Omitted),
		ServedStatus: resp.Status,
		GrantsCredential: slices.Contains(resp.Redacted, "body.access_token") ||
			slices.Contains(resp.Redacted, "body.token"),
	}
	if x.whyNotServed() != "" {
		stored.ServedStatus = refusalStatus
	}
	return stored
}
