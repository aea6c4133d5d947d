package httptape

import (
	"fmt"
	"mime"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/secrets"
)

// Frame returns the frame that makes [tape.Diff] compare HTTP calls by meaning, with
// paths such as args.body.model and result.header.etag.
//
// Requests are compared as in replay. Responses are compared by status, headers and
// decoded body, without chunk sizes and without the headers Date, Content-Length and
// Transfer-Encoding. [Options.Ignore] applies to both, unless a path starts with "args."
// or "result.".
func Frame(opts Options) (*tape.Frame, error) {
	m, err := newMatcher(opts)
	if err != nil {
		return nil, err
	}
	return m.frame(), nil
}

// A matcher reduces messages to the parts that must match.
type matcher struct {
	headers               []string
	ignoreHost            bool
	inRequest, inResponse ignore.List
	patterns              secrets.Patterns
	limits                httpmsg.Limits
	// redaction, if set, is applied to each request again. A tape may be from a version that found fewer secrets, or
	// from a recording, which stores some in other forms.
	redaction *redact.Options
}

var ignoreSyntax = ignore.Syntax{
	Roots:    []string{"header", "trailer", "query", "body"},
	Caseless: []string{"header", "trailer"},
	Example:  "body.request_id",
}

func newMatcher(opts Options) (*matcher, error) {
	m := &matcher{
		headers:    slices.Clone(opts.MatchHeaders),
		ignoreHost: opts.IgnoreHost,
		limits:     httpmsg.Limits{MaxBody: opts.MaxBody},
	}
	var err error
	if m.patterns, err = secrets.Compile(opts.IgnorePatterns); err != nil {
		return nil, fmt.Errorf("httptape: %w", err)
	}
	for i, text := range inMessage(opts.Ignore) {
		path, err := ignoreSyntax.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("httptape: %w; for part of a URL or of a text, use Options.IgnorePatterns", err)
		}
		if !strings.HasPrefix(opts.Ignore[i], "result.") {
			m.inRequest = append(m.inRequest, path)
		}
		if !strings.HasPrefix(opts.Ignore[i], "args.") {
			m.inResponse = append(m.inResponse, path)
		}
	}
	return m, nil
}

// inMessage turns paths that start from an entry into paths that start from its message.
func inMessage(paths []string) []string {
	out := make([]string, len(paths))
	for i, path := range paths {
		var cut bool
		out[i], cut = strings.CutPrefix(path, "args.")
		if !cut {
			out[i] = strings.TrimPrefix(path, "result.")
		}
	}
	return out
}

func (m *matcher) frame() *tape.Frame {
	return tape.NewFrame(httpmsg.Ability, tape.Op{Name: httpmsg.Op, Match: m.request, MatchResult: m.response})
}

func (m *matcher) request(args tape.Value) (tape.Value, error) {
	req, err := httpmsg.ParseRequest([]byte(args.String()))
	if err != nil {
		return tape.Value{}, err
	}
	if m.redaction != nil {
		// A new redactor remembers nothing, so the result does not depend on the order of the requests.
		redactor, err := redact.New(*m.redaction)
		if err != nil {
			return tape.Value{}, err
		}
		httpredact.Request(redactor, &req)
	}
	headers := m.headers
	if m.ignoreHost {
		req.URL = req.Target()
	} else if overridesHost(&req) {
		headers = append(slices.Clip(headers), "Host")
	}
	meaning, _ := req.Meaning(headers, m.limits)
	if trailer := m.matchedFields(req.Trailer); len(trailer) > 0 {
		meaning = meaning.With("trailer", trailer.View())
	}
	return m.masked(meaning, m.inRequest)
}

// matchedFields returns the fields that [Options.MatchHeaders] names.
func (m *matcher) matchedFields(fields httpmsg.Header) httpmsg.Header {
	var matched httpmsg.Header
	for _, f := range fields {
		if slices.ContainsFunc(m.headers, f.Is) {
			matched = append(matched, f)
		}
	}
	return matched
}

// overridesHost reports whether the Host header names a host other than the URL's.
func overridesHost(req *httpmsg.Request) bool {
	scheme, authority, _ := strings.Cut(req.Origin(), "://")
	authority = authority[strings.LastIndexByte(authority, '@')+1:]
	host := req.Header.Get("Host")
	return host != "" && httpmsg.NormalOrigin(scheme+"://"+host) != httpmsg.NormalOrigin(scheme+"://"+authority)
}

func (m *matcher) response(result tape.Value) (tape.Value, error) {
	r, err := parseResponse(result)
	if err != nil {
		return tape.Value{}, err
	}
	r.Header = r.Header.Without("Date", "Content-Length", "Transfer-Encoding")
	view := r.View(m.limits)
	if len(r.Trailer) > 0 {
		view = view.With("trailer", r.Trailer.View())
	}
	if r.bodyError != nil {
		view = view.With(bodyErrorKey, r.bodyError.Value())
	}
	return m.masked(view, m.inResponse)
}

func (m *matcher) ignoresRequestBody() bool {
	return slices.ContainsFunc(m.inRequest, func(p ignore.Path) bool {
		return len(p.Pattern) == 1 && p.Pattern[0].Key == "body"
	})
}

// masked replaces each ignored part of view by the name of its type.
func (m *matcher) masked(view value.Value, ignored ignore.List) (tape.Value, error) {
	if view.Field("body_type").Text() == httpmsg.TypeMultipart {
		view = contentType.Replace(view, withoutBoundary)
	}
	if len(m.patterns) > 0 {
		for _, part := range []string{"url", "query", "header", "body"} {
			if v, ok := view.Get(part); ok {
				view = view.With(part, secrets.Strings(v, m.maskText))
			}
		}
	}
	return tape.JSON(value.AppendJSON(nil, ignored.Blank(view)))
}

func (m *matcher) maskText(text string) string {
	return m.patterns.Replace(text, func(string) string { return "(ignored)" })
}

var contentType = value.Path{}.Key("header").Key("content-type")

// withoutBoundary takes the random part out of a multipart body's type.
func withoutBoundary(_ value.Path, v value.Value) value.Value {
	media, params, err := mime.ParseMediaType(v.Text())
	if err != nil {
		return v
	}
	delete(params, "boundary")
	return value.Text(mime.FormatMediaType(media, params))
}
