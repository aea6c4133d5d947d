package httpmsg

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/document"
)

// Errors from reading the wire wrap one of these. None quotes the bytes that
// caused it, since those have not been redacted.
var (
	ErrMalformed    = errors.New("malformed HTTP")
	ErrUnsupported  = errors.New("unsupported HTTP")
	ErrHeadTooLarge = errors.New("HTTP head is larger than the limit")
)

func malformed(why string) error { return fmt.Errorf("%w: %s", ErrMalformed, why) }

// HeadScanner collects a start line and headers from bytes that arrive in
// pieces. The zero value is ready, and it is ready again after each head.
type HeadScanner struct {
	Limits Limits
	buf    []byte
}

// Pending returns the bytes of an unfinished head, valid until the next Scan.
func (s *HeadScanner) Pending() []byte { return s.buf }

// Reset discards an unfinished head.
func (s *HeadScanner) Reset() { s.buf = nil }

// Scan consumes n bytes of p. Once it has seen the blank line that ends the head, it returns the head; until then head
// is empty and n is len(p). It does not retain p.
func (s *HeadScanner) Scan(p []byte) (head string, n int, err error) {
	if len(s.buf) == 0 {
		// Some clients send an extra CRLF after a body.
		for n < len(p) && (p[n] == '\r' || p[n] == '\n') {
			n++
		}
		p = p[n:]
	}
	end := s.end(p)
	size := end
	if end < 0 {
		size = len(p)
	}
	if limit := s.Limits.head(); len(s.buf)+size > limit {
		return "", n, fmt.Errorf("%w of %d bytes", ErrHeadTooLarge, limit)
	}
	switch {
	case end < 0:
		s.buf = append(s.buf, p...)
	case len(s.buf) == 0:
		head = string(p[:end])
	default:
		head = string(s.buf) + string(p[:end])
		s.buf = nil
	}
	return head, n + size, nil
}

// end returns the offset in p just past the blank line, or -1.
func (s *HeadScanner) end(p []byte) int {
	at := func(i int) byte {
		if i >= 0 {
			return p[i]
		}
		i += len(s.buf)
		if i >= 0 {
			return s.buf[i]
		}
		return 0
	}
	for i := 0; ; i++ {
		n := bytes.IndexByte(p[i:], '\n')
		if n < 0 {
			return -1
		}
		i += n
		if before := at(i - 1); before == '\n' || before == '\r' && at(i-2) == '\n' {
			return i + 1
		}
	}
}

// ParseRequestHead reads a head from a HeadScanner. A target that is only a
// path becomes a URL with the given scheme and the Host header. With an error,
// the request still has whatever was understood before it.
func ParseRequestHead(head, scheme string) (Request, error) {
	line, rest := cutLine(head)
	method, line, _ := strings.Cut(line, " ")
	target, version, _ := strings.Cut(line, " ")
	if !httpguts.ValidHeaderFieldName(method) || !validTarget(target) || !strings.HasPrefix(version, "HTTP/") {
		return Request{}, malformed("the request line is not METHOD TARGET VERSION")
	}
	req := Request{Method: method}
	var err error
	if req.Version, err = parseVersion(version); err != nil {
		return req, err
	}
	req.Header, err = parseFields(rest)
	host := req.Header.Get("Host")
	if !httpguts.ValidHostHeader(host) {
		host = ""
		err = malformed("the Host header is not a host")
	}
	switch origin, _ := document.SplitURL(target); {
	case target[0] == '/':
		req.URL = scheme + "://" + host + target
	case target == "*" && method == http.MethodOptions:
		req.URL = scheme + "://" + host
	case origin != "" || method == http.MethodConnect && httpguts.ValidHostHeader(target):
		req.URL = target
	default:
		return req, malformed("the request target is neither a path nor a URL")
	}
	return req, err
}

// ParseResponseHead reads a head from a HeadScanner.
func ParseResponseHead(head string) (Response, error) {
	line, rest := cutLine(head)
	version, line, _ := strings.Cut(line, " ")
	code, reason, _ := strings.Cut(line, " ")
	status, err := strconv.Atoi(code)
	if err != nil || len(code) != 3 || status < 100 || !strings.HasPrefix(version, "HTTP/") || !validValue(reason) {
		return Response{}, malformed("the status line is not VERSION CODE REASON")
	}
	resp := Response{Status: status}
	if reason != http.StatusText(status) {
		resp.Reason = reason
	}
	if resp.Version, err = parseVersion(version); err != nil {
		return resp, err
	}
	resp.Header, err = parseFields(rest)
	return resp, err
}

func parseVersion(version string) (string, error) {
	switch version {
	case "HTTP/1.1":
		return "", nil
	case "HTTP/1.0":
		return "HTTP/1.0", nil
	}
	return "", fmt.Errorf("%w: the version is not 1.0 or 1.1", ErrUnsupported)
}

func parseFields(text string) (Header, error) {
	header := make(Header, 0, strings.Count(text, "\n"))
	for {
		var line string
		line, text = cutLine(text)
		if line == "" {
			return header, nil
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return header, malformed("a header line is not NAME: VALUE")
		}
		value = trimBlanks(value)
		if folded(text) {
			parts := []string{value}
			for folded(text) {
				line, text = cutLine(text)
				parts = append(parts, trimBlanks(line))
			}
			value = trimBlanks(strings.Join(parts, " "))
		}
		if !validValue(value) {
			return header, malformed("a header value holds a NUL or a bare carriage return")
		}
		header = append(header, Field{name, value})
	}
}

// folded reports whether text continues the header line before it (obsolete line folding, RFC 9112 section 5.2).
func folded(text string) bool { return text != "" && isBlank(text[0]) }

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func trimBlanks(s string) string {
	for s != "" && isBlank(s[0]) {
		s = s[1:]
	}
	for s != "" && isBlank(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

func validValue(value string) bool {
	for i := range len(value) {
		if c := value[i]; c <= '\r' && (c == 0 || c == '\r' || c == '\n') {
			return false
		}
	}
	return true
}

func validTarget(target string) bool {
	for i := range len(target) {
		if target[i] <= ' ' || target[i] == 0x7f {
			return false
		}
	}
	return target != ""
}
