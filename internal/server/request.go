package server

import (
	"errors"
	"io"
	"mime"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/text/textfile"
)

// runRequest is what a decision and a resume both send.
type runRequest struct {
	query  url.Values
	labels map[string]string
	key    string // "" if it has no Idempotency-Key
	input  []byte
}

// readRunRequest takes the one parameter that the route has besides label.
func (s *Server) readRunRequest(c *call, parameter string) (r runRequest, p *problem) {
	r.query, p = readQuery(c, "label", parameter)
	if p != nil {
		return r, p
	}
	r.labels, p = readLabels(r.query)
	if p != nil {
		return r, p
	}
	r.key, p = readKey(c)
	if p != nil {
		return r, p
	}
	r.input, p = s.readInput(c)
	return r, p
}

// readInput returns the request's body, which lasts until the call is answered.
func (s *Server) readInput(c *call) ([]byte, *problem) {
	if !isJSON(c.Header.Get("Content-Type")) {
		// A page's form cannot send this type, and its script must ask first.
		return nil, notJSON.with("send the input in UTF-8, with Content-Type: application/json")
	}
	if coding := c.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, notJSON.with("send the input without a Content-Encoding")
	}
	limit := min(s.options.Limits.InputBytes, s.Limits.BodyBytes)
	for c.ContentLength <= limit && c.holding.body <= limit {
		// Bytes are charged as they come, so that a client cannot hold the budget with a promise.
		c.buffer = slices.Grow(c.buffer, 512)
		n, err := c.Body.Read(c.buffer[len(c.buffer):min(int64(cap(c.buffer)), limit+1)])
		if int64(len(c.buffer)+n) > limit {
			break
		}
		if !s.bodyBytes.take(int64(n)) {
			s.discardBody(c, limit)
			return nil, overloaded.with("the requests under way have %d bytes of input (serve.body_bytes); nothing was run", s.Limits.BodyBytes)
		}
		c.buffer = c.buffer[:len(c.buffer)+n]
		c.holding.addBody(int64(n))
		switch {
		case err == nil:
		case errors.Is(err, io.EOF):
			input, err := textfile.Decode(c.buffer)
			if err != nil {
				return nil, badInput.with("%v", err)
			}
			return input, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, tooSlow.with("a request has %v to arrive (serve.client_timeout)", s.Limits.ClientTimeout)
		default:
			return nil, badInput.with("the body could not be read: %v", err)
		}
	}
	setting := "limits.input_bytes"
	if limit < s.options.Limits.InputBytes {
		setting = "serve.body_bytes"
	}
	return nil, tooLarge.with("an input may have %d bytes (%s)", limit, setting)
}

// discardBody gives back what has arrived and reads past the rest. Most clients look for an answer
// only once they have sent everything, and would otherwise see a broken connection.
func (s *Server) discardBody(c *call, limit int64) {
	s.bodyBytes.give(c.holding.body)
	c.holding.release()
	c.buffer, c.holding = nil, holding{memory: &s.memory}
	_, _ = io.CopyN(io.Discard, c.Body, limit) // the request is refused either way
}

func isJSON(contentType string) bool {
	if contentType == "application/json" {
		return true
	}
	media, parameters, err := mime.ParseMediaType(contentType)
	charset := parameters["charset"]
	return err == nil && media == "application/json" && (charset == "" || strings.EqualFold(charset, "utf-8"))
}

// readQuery refuses a parameter that is not known, since a caller who sends one expects it to count.
func readQuery(c *call, known ...string) (url.Values, *problem) {
	if c.URL.RawQuery == "" {
		return nil, nil
	}
	query, err := url.ParseQuery(c.URL.RawQuery)
	if err != nil {
		return nil, badInput.with("the query cannot be read: %v", err)
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return nil, badInput.with("the query has %.40q, and may have only %s", name, strings.Join(known, " and "))
		}
	}
	return query, nil
}

func readLabels(query url.Values) (labels map[string]string, _ *problem) {
	for _, pair := range query["label"] {
		key, text, ok := strings.Cut(pair, "=")
		if _, twice := labels[key]; !ok || key == "" || twice {
			return nil, badInput.with("label takes key=value, once for each key, not %.80q", pair)
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[key] = text
	}
	return labels, nil
}
