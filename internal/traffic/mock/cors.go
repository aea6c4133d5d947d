package mock

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// CORS says which origins' pages may read the answers, with credentials. The zero value changes nothing.
type CORS struct{ origins []string }

const anyOrigin = "*"

// ParseCORS takes origins such as http://localhost:5173, or "*" for all.
func ParseCORS(origins []string) (CORS, error) {
	var c CORS
	for _, text := range origins {
		origin := strings.TrimSuffix(text, "/")
		u, err := url.Parse(origin)
		isOrigin := err == nil && u.Host != "" && strings.EqualFold(origin, u.Scheme+"://"+u.Host)
		if text != anyOrigin && (!isOrigin || strings.ContainsAny(origin, "*,")) {
			return CORS{}, fmt.Errorf("%q is not an origin; give a page's scheme, host and port, "+
				"such as http://localhost:5173, or * for any page", text)
		}
		c.origins = append(c.origins, httpmsg.NormalOrigin(origin))
	}
	return c, nil
}

// grant returns the headers that let the page that sent req read a response, or nil if it may not.
func (c CORS) grant(req *httpmsg.Request) httpmsg.Header {
	origin := req.Header.Get("Origin")
	isAllowed := slices.Contains(c.origins, anyOrigin) || slices.Contains(c.origins, httpmsg.NormalOrigin(origin))
	if origin == "" || !isAllowed {
		return nil
	}
	// A browser takes no wildcard for a request with credentials, here or in any other of these headers.
	return httpmsg.Header{
		{Name: "Access-Control-Allow-Origin", Value: origin},
		{Name: "Access-Control-Allow-Credentials", Value: "true"},
	}
}

// preflight returns the response to req if that is a preflight from an allowed origin, and otherwise nil.
func (c CORS) preflight(req *httpmsg.Request) *httpmsg.Response {
	header := c.grant(req)
	if header == nil || req.Method != http.MethodOptions || !req.Header.Has("Access-Control-Request-Method") {
		return nil
	}
	for _, names := range [][2]string{
		{"Method", "Methods"}, {"Headers", "Headers"}, {"Private-Network", "Private-Network"},
	} {
		for _, asked := range req.Header.Values("Access-Control-Request-" + names[0]) {
			header = append(header, httpmsg.Field{Name: "Access-Control-Allow-" + names[1], Value: asked})
		}
	}
	return &httpmsg.Response{Status: http.StatusNoContent, Message: httpmsg.Message{Header: header}}
}

// share lets an allowed page read a reply and all its headers.
func (c CORS) share(reply proto.Reply, req *httpmsg.Request) proto.Reply {
	if len(c.origins) == 0 {
		return reply
	}
	// A refusal needs the headers too, or the page would see only a CORS error.
	recorded, ok := reply.Recorded.(*http1.Exchange)
	switch {
	case !ok:
		recorded = refusal(reply.Refusal)
	case recorded.Response == nil:
		return reply
	case recorded.Response.Body.Omitted != "":
		why := recorded.Response.Body.Omitted
		recorded = refusal(fmt.Sprintf("the recording does not hold this answer's body (%s)", why))
		reply.CutShort = false
	}
	resp := *recorded.Response
	resp.Header = slices.Clone(resp.Header)
	if granted := c.grant(req); granted != nil {
		resp.Header = slices.DeleteFunc(resp.Header, func(f httpmsg.Field) bool {
			return strings.HasPrefix(strings.ToLower(f.Name), "access-control-")
		})
		if names := strings.Join(resp.Header.View().Keys(), ", "); names != "" {
			granted = append(granted, httpmsg.Field{Name: "Access-Control-Expose-Headers", Value: names})
		}
		resp.Header = append(resp.Header, granted...)
	}
	// Without this, a browser could reuse one origin's answer for another.
	if !slices.Contains(resp.Header.Tokens("Vary"), "origin") {
		resp.Header = append(resp.Header, httpmsg.Field{Name: "Vary", Value: "Origin"})
	}
	reply.Recorded = withResponse(recorded, resp)
	return reply
}

// refusal is what package http1 sends for a reply with no answer.
func refusal(why string) *http1.Exchange {
	return &http1.Exchange{Response: &httpmsg.Response{Status: http.StatusBadGateway, Message: httpmsg.Message{
		Header: httpmsg.Header{
			{Name: "Content-Type", Value: "text/plain; charset=utf-8"},
			{Name: "X-Content-Type-Options", Value: "nosniff"},
		},
		Body: httpmsg.Body{Data: []byte("reprise: " + why + "\n")},
	}}}
}
