package http1

import (
	"hash/maphash"
	"slices"
	"strings"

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

// Identity returns the path as a list of segments, the query, the decoded body with its type, and the headers that
// the options name.
func (x *Exchange) Identity(opts proto.IdentityOptions) proto.Identity {
	limits := httpmsg.Limits(opts.Limits)
	req := x.Request
	origin := req.Origin()
	req.URL = origin + string(opts.Normalize([]byte(req.URL[len(origin):])))
	if plain, err := req.Decoded(limits); err == nil {
		req.Header = req.Header.Without("Content-Encoding")
		req.Body = httpmsg.Body{Data: opts.Normalize(plain)}
	}
	view, exact := req.Meaning(opts.Headers, limits)

	var segments []value.Value
	for segment := range strings.SplitSeq(strings.TrimPrefix(req.ComparablePath(), "/"), "/") {
		segments = append(segments, value.Text(route.EscapeNonASCII(segment)))
	}
	return proto.Identity{
		Value: value.Record(
			value.Field{Key: "body", Value: view.Field("body")},
			value.Field{Key: "body_type", Value: view.Field("body_type")},
			value.Field{Key: "header", Value: view.Field("header")},
			value.Field{Key: "path", Value: value.List(segments)},
			value.Field{Key: "query", Value: view.Field("query")},
		),
		SizeOnly: !exact,
	}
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
