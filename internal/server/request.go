package server

import (
	"errors"
	"io"
	"mime"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/text/textfile"
)

// runRequest is a parsed request for a decision or a resume.
type runRequest struct {
	query  url.Values
	labels map[string]string
	key    string // "" if it has no Idempotency-Key
	input  []byte
}

// forEngine returns the request as an engine takes it. key may be nil.
func (r *runRequest) forEngine(c *call, key *reprise.Key) reprise.Request {
	return reprise.Request{Input: r.input, Labels: r.labels, Key: key, Reserve: c.reserve}
}

// readRunRequest reads the query, the key and the body. parameter is the route's query parameter other than label.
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

// readInput returns the request's body. The bytes are valid until the handler returns.
func (s *Server) readInput(c *call) ([]byte, *problem) {
	if !isJSON(c.Header.Get("Content-Type")) {
		// An HTML form cannot send this type, and a page's script needs a CORS preflight to send it.
		return nil, notJSON.with("send the input in UTF-8, with Content-Type: application/json")
	}
	if coding := c.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, notJSON.with("send the input without a Content-Encoding")
	}
	limit := min(s.options.Limits.InputBytes, s.Limits.BodyBytes)
	for c.ContentLength <= limit && c.reservation.body <= limit {
		// Count bytes as they arrive. Trusting Content-Length would let a client tie up the budget without sending.
		c.buffer = slices.Grow(c.buffer, 512)
		n, err := c.Body.Read(c.buffer[len(c.buffer):min(int64(cap(c.buffer)), limit+1)])
		if int64(len(c.buffer)+n) > limit {
			break
		}
		if !s.bodyBytes.acquire(int64(n)) {
			s.discardBody(c, limit)
			return nil, overloaded.with(
				"the requests in progress have %d bytes of input (serve.body_bytes); nothing was run",
				s.Limits.BodyBytes)
		}
		c.buffer = c.buffer[:len(c.buffer)+n]
		c.reservation.addBody(int64(n))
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
	return nil, tooLarge.with("an input may have at most %d bytes (%s)", limit, setting)
}

// discardBody releases the part of the body that has arrived, and reads and drops the rest. Most clients read the
// response only after they have sent everything, and would otherwise see a broken connection.
func (s *Server) discardBody(c *call, limit int64) {
	s.bodyBytes.release(c.reservation.body)
	c.reservation.release()
	c.buffer = nil
	c.reservation = reservation{memory: &s.memory}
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

// readQuery parses the query. It rejects unknown parameters, because the client expects them to have an effect.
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
			return nil, badInput.with("unknown query parameter %.40q; this route takes %s",
				name, strings.Join(known, " and "))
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
