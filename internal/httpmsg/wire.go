package httpmsg

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// maxInterim bounds the 1xx responses kept with a response; more are read and dropped.
const maxInterim = 16

// AddInterim appends a 1xx response to list, unless the list is full.
func AddInterim(list []Response, interim Response) []Response {
	if len(list) >= maxInterim {
		return list
	}
	return append(list, interim)
}

// ReadRequest reads one request. It returns io.EOF if the stream ends before its first byte, and io.ErrUnexpectedEOF if
// it ends later. If the request has "Expect: 100-continue", it writes "100 Continue" to client before it reads the
// body.
func ReadRequest(r *bufio.Reader, client io.Writer, scheme string, limits Limits) (Request, error) {
	head, err := ReadHead(r, limits)
	if err != nil {
		return Request{}, err
	}
	req, err := ParseRequestHead(head, scheme)
	if err != nil {
		return req, err
	}
	framing, err := req.Framing()
	if err == nil && strings.EqualFold(req.Header.Get("Expect"), "100-continue") {
		_, err = io.WriteString(client, "HTTP/1.1 100 Continue\r\n\r\n")
	}
	if err != nil {
		return req, err
	}
	err = readBody(r, &req.Message, framing, limits, nil)
	return req, err
}

// ReadResponse reads the final response to a request with the given method,
// and the interim ones before it. The body is appended to buf[:0], which may be
// nil. It returns io.EOF only if the stream ends before any byte of a response.
func ReadResponse(r *bufio.Reader, method string, limits Limits, buf []byte) (Response, error) {
	var interim []Response
	for {
		head, err := ReadHead(r, limits)
		if err != nil {
			if interim != nil {
				err = unexpectedEOF(err)
			}
			return Response{}, err
		}
		resp, err := ParseResponseHead(head)
		if err != nil {
			return resp, err
		}
		if resp.IsInterim() {
			interim = AddInterim(interim, resp)
			continue
		}
		resp.Interim = interim
		framing, err := resp.Framing(method)
		if err != nil {
			return resp, err
		}
		return resp, readBody(r, &resp.Message, framing, limits, buf)
	}
}

// readBody reads m's body and trailers, appending to buf[:0]. After an error m has the part that was read.
func readBody(r *bufio.Reader, m *Message, framing Framing, limits Limits, buf []byte) error {
	var s BodyScanner
	s.Start(framing, limits, buf)
	defer s.Fill(m)
	for !s.Done() {
		p, err := Buffered(r)
		if errors.Is(err, io.EOF) && framing == UntilClose {
			return nil
		}
		if err != nil {
			return unexpectedEOF(err)
		}
		n, err := s.Scan(p)
		if err != nil {
			return err
		}
		_, _ = r.Discard(n) // cannot fail: the bytes are buffered
	}
	return nil
}

// ReadHead reads a start line and headers. Its errors at the end of the stream are those of [ReadRequest].
func ReadHead(r *bufio.Reader, limits Limits) (string, error) {
	s := HeadScanner{Limits: limits}
	for {
		p, err := Buffered(r)
		if err != nil {
			if len(s.Pending()) > 0 {
				err = unexpectedEOF(err)
			}
			return "", err
		}
		head, n, err := s.Scan(p)
		_, _ = r.Discard(n) // cannot fail: the bytes are buffered
		if head != "" || err != nil {
			return head, err
		}
	}
}

// Buffered returns the bytes in r's buffer without consuming them. It waits for at least one.
func Buffered(r *bufio.Reader) ([]byte, error) {
	if _, err := r.Peek(1); err != nil {
		return nil, err
	}
	return r.Peek(r.Buffered())
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// AppendWire appends the request as HTTP/1 bytes, with exactly its headers. It rejects a request that would not parse
// back to itself: one with a line break in a header, or with a body that was not kept or does not match its
// Content-Length.
func (r *Request) AppendWire(dst []byte) ([]byte, error) {
	target := r.Target()
	if !httpguts.ValidHeaderFieldName(r.Method) || !validTarget(target) {
		return dst, malformed("the method or target cannot be written on a request line")
	}
	framing, err := r.Framing()
	if err != nil {
		return dst, err
	}
	dst = appendStrings(dst, r.Method, " ", target, " ", r.wireVersion(), "\r\n")
	if dst, err = appendFields(dst, r.Header); err != nil {
		return dst, err
	}
	return r.appendBody(dst, framing)
}

// AppendWire appends the response to a request with the given method as HTTP/1 bytes, without its interim responses. It
// makes the same checks as [Request.AppendWire].
func (r *Response) AppendWire(dst []byte, method string) ([]byte, error) {
	if r.Status < 100 || r.Status > 999 || !validValue(r.Reason) {
		return dst, malformed("the status cannot be written on a status line")
	}
	framing, err := r.Framing(method)
	if err != nil {
		return dst, err
	}
	dst = appendStrings(dst, r.wireVersion(), " ")
	dst = strconv.AppendInt(dst, int64(r.Status), 10)
	dst = appendStrings(dst, " ", cmp.Or(r.Reason, http.StatusText(r.Status)), "\r\n")
	if dst, err = appendFields(dst, r.Header); err != nil || r.Bodiless(method) {
		return dst, err
	}
	return r.appendBody(dst, framing)
}

func (m *Message) wireVersion() string {
	if m.Version == "HTTP/1.0" {
		return m.Version
	}
	return "HTTP/1.1"
}

func appendFields(dst []byte, h Header) ([]byte, error) {
	for _, f := range h {
		if !httpguts.ValidHeaderFieldName(f.Name) || !validValue(f.Value) {
			return dst, malformed(fmt.Sprintf("header %q cannot be written on one line", f.Name))
		}
		dst = appendStrings(dst, f.Name, ": ", f.Value, "\r\n")
	}
	return append(dst, "\r\n"...), nil
}

func (m *Message) appendBody(dst []byte, framing Framing) ([]byte, error) {
	switch {
	case m.Body.Omitted != "":
		return dst, fmt.Errorf("%w: %s", ErrOmitted, m.Body.Omitted)
	case framing == Chunked:
		for _, piece := range m.Body.Pieces() {
			dst = strconv.AppendInt(dst, int64(len(piece)), 16)
			dst = appendStrings(dst, "\r\n", asString(piece), "\r\n")
		}
		return appendFields(append(dst, "0\r\n"...), m.Trailer)
	case framing != UntilClose && int64(framing) != m.Body.Len():
		return dst, malformed(fmt.Sprintf("the headers declare a body of %d bytes, and it has %d", framing, m.Body.Len()))
	}
	return append(dst, m.Body.Data...), nil
}

func appendStrings(dst []byte, parts ...string) []byte {
	for _, s := range parts {
		dst = append(dst, s...)
	}
	return dst
}
