package httpmsg

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/reprise/reprise/internal/value"
)

// The encoders in this file are written by hand because the recorder runs them for every operation, and they
// allocate nothing. bench/record measures that path, and bench/replay measures the parsers.

// AppendJSON appends the request as the canonical JSON of a tape entry's args.
func (r *Request) AppendJSON(dst []byte) []byte {
	dst = r.appendContent(dst)
	dst = appendMember(dst, `,"method":`, r.Method)
	dst = r.appendRedacted(dst)
	dst = r.appendTrailers(dst)
	dst = appendMember(dst, `,"url":`, r.URL)
	dst = r.appendVersion(dst)
	return append(dst, '}')
}

// AppendJSON appends the response as the canonical JSON of a tape entry's result.
func (r *Response) AppendJSON(dst []byte) []byte {
	dst = r.appendContent(dst)
	if len(r.Interim) > 0 {
		dst = append(dst, `,"interim":[`...)
		for i := range r.Interim {
			dst = r.Interim[i].AppendJSON(appendComma(dst, i))
		}
		dst = append(dst, ']')
	}
	if r.Reason != "" {
		dst = appendMember(dst, `,"reason":`, r.Reason)
	}
	dst = r.appendRedacted(dst)
	dst = append(dst, `,"status":`...)
	dst = strconv.AppendInt(dst, int64(r.Status), 10)
	dst = r.appendTrailers(dst)
	dst = r.appendVersion(dst)
	return append(dst, '}')
}

// appendContent opens the object and appends the members up to "headers".
func (m *Message) appendContent(dst []byte) []byte {
	dst = append(dst, '{')
	switch b := &m.Body; {
	case b.Omitted != "":
		dst = append(dst, `"body":`...)
		dst = value.AppendJSON(dst, b.omittedValue())
		dst = append(dst, ',')
	case len(b.Data) > 0:
		dst = appendMember(dst, `"body":`, asString(b.Data))
		dst = append(dst, ',')
		if len(b.Chunks) > 1 {
			dst = append(dst, `"chunks":[`...)
			for i, n := range b.Chunks {
				dst = strconv.AppendInt(appendComma(dst, i), int64(n), 10)
			}
			dst = append(dst, "],"...)
		}
	}
	return m.Header.appendJSON(append(dst, `"headers":`...))
}

func (b *Body) omittedValue() value.Value {
	fields := []value.Field{
		{Key: "omitted", Value: value.Text(string(b.Omitted))},
		{Key: "size", Value: value.Int(b.Size)},
	}
	if b.SHA256 != "" {
		fields = append(fields, value.Field{Key: "sha256", Value: value.Text(b.SHA256)})
	}
	return value.Record(fields...)
}

func (m *Message) appendRedacted(dst []byte) []byte {
	if len(m.Redacted) == 0 {
		return dst
	}
	dst = append(dst, `,"redacted":[`...)
	for i, path := range m.Redacted {
		dst = appendText(appendComma(dst, i), path)
	}
	return append(dst, ']')
}

func (m *Message) appendTrailers(dst []byte) []byte {
	if len(m.Trailer) == 0 {
		return dst
	}
	return m.Trailer.appendJSON(append(dst, `,"trailers":`...))
}

func (m *Message) appendVersion(dst []byte) []byte {
	if m.Version == "" {
		return dst
	}
	return appendMember(dst, `,"version":`, m.Version)
}

func (h Header) appendJSON(dst []byte) []byte {
	dst = append(dst, '[')
	for i, f := range h {
		dst = appendComma(dst, i)
		dst = append(dst, '[')
		dst = appendText(dst, f.Name)
		dst = append(dst, ',')
		dst = appendText(dst, f.Value)
		dst = append(dst, ']')
	}
	return append(dst, ']')
}

// appendComma appends the comma that comes before every item of a list but the first.
func appendComma(dst []byte, position int) []byte {
	if position > 0 {
		return append(dst, ',')
	}
	return dst
}

// appendMember appends key, which includes its quotes and punctuation, and then s.
func appendMember(dst []byte, key, s string) []byte { return appendText(append(dst, key...), s) }

// appendText appends a string, or {"base64":...} for bytes that are not UTF-8.
func appendText(dst []byte, s string) []byte {
	if utf8.ValidString(s) {
		return value.AppendString(dst, s)
	}
	dst = append(dst, `{"base64":"`...)
	dst = base64.StdEncoding.AppendEncode(dst, asBytes(s))
	return append(dst, `"}`...)
}

// textValue returns s as a value, in the form that appendText writes.
func textValue(s string) value.Value {
	if utf8.ValidString(s) {
		return value.Text(s)
	}
	encoded := base64.StdEncoding.EncodeToString(asBytes(s))
	return value.Record(value.Field{Key: "base64", Value: value.Text(encoded)})
}

// asString and asBytes convert without copying. Pass the result only to code that neither modifies nor retains it.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// ParseRequest reads what [Request.AppendJSON] wrote.
func ParseRequest(data []byte) (Request, error) {
	v, err := value.Parse(data)
	if err != nil {
		return Request{}, err
	}
	return RequestFrom(v)
}

// ParseResponse reads what [Response.AppendJSON] wrote.
func ParseResponse(data []byte) (Response, error) {
	v, err := value.Parse(data)
	if err != nil {
		return Response{}, err
	}
	return ResponseFrom(v)
}

// RequestFrom is [ParseRequest] for JSON that is already decoded. The result
// shares v's text, apart from the body. Members that it does not know are ignored.
func RequestFrom(v value.Value) (req Request, err error) {
	if v.Field("method").Kind() != value.KindText || v.Field("url").IsNil() {
		return req, errors.New(`an HTTP request needs "method" and "url"`)
	}
	for i, key := range v.Keys() {
		switch member := v.At(i); key {
		case "method":
			req.Method = member.Text()
		case "url":
			req.URL, err = textFrom(member)
		default:
			err = req.setMember(key, member)
		}
		if err != nil {
			return Request{}, fmt.Errorf("%q of an HTTP request: %w", key, err)
		}
	}
	return req, nil
}

// ResponseFrom is [RequestFrom] for a response.
func ResponseFrom(v value.Value) (resp Response, err error) {
	status, ok := v.Field("status").Int64()
	if !ok || status < 100 || status > 999 {
		return resp, errors.New(`an HTTP response needs a "status" of three digits`)
	}
	resp.Status = int(status)
	for i, key := range v.Keys() {
		switch member := v.At(i); key {
		case "reason":
			resp.Reason, err = textFrom(member)
		case "interim":
			resp.Interim, err = listFrom(member, ResponseFrom)
		default:
			err = resp.setMember(key, member)
		}
		if err != nil {
			return Response{}, fmt.Errorf("%q of an HTTP response: %w", key, err)
		}
	}
	return resp, nil
}

// setMember is called in key order, so "body" comes before "chunks".
func (m *Message) setMember(key string, v value.Value) (err error) {
	switch key {
	case "body":
		m.Body, err = bodyFrom(v)
	case "chunks":
		left := int64(len(m.Body.Data))
		if left == 0 {
			left = math.MaxInt // the body is an attachment that has yet to be fetched
		}
		m.Body.Chunks, err = listFrom(v, func(v value.Value) (int, error) {
			n, ok := v.Int64()
			if !ok || n < 0 || n > left {
				return 0, errors.New("the sizes are not parts of the body")
			}
			left -= n
			return int(n), nil
		})
	case "headers":
		m.Header, err = listFrom(v, fieldFrom)
	case "trailers":
		m.Trailer, err = listFrom(v, fieldFrom)
	case "redacted":
		m.Redacted, err = listFrom(v, textFrom)
	case "version":
		m.Version, err = textFrom(v)
	}
	return err
}

func listFrom[T any](v value.Value, item func(value.Value) (T, error)) ([]T, error) {
	if v.Kind() != value.KindList {
		return nil, errors.New("not a list")
	}
	if v.Len() == 0 {
		return nil, nil
	}
	list := make([]T, v.Len())
	for i, x := range v.Items() {
		var err error
		if list[i], err = item(x); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func fieldFrom(v value.Value) (Field, error) {
	pair := v.Items()
	if len(pair) != 2 {
		return Field{}, errors.New("a header is not [name, value]")
	}
	name, err := textFrom(pair[0])
	if err != nil {
		return Field{}, err
	}
	text, err := textFrom(pair[1])
	return Field{name, text}, err
}

func textFrom(v value.Value) (string, error) {
	if v.Kind() == value.KindText {
		return v.Text(), nil
	}
	encoded := v.Field("base64")
	if encoded.Kind() != value.KindText {
		return "", errors.New(`neither a string nor {"base64":...}`)
	}
	data, err := base64.StdEncoding.DecodeString(encoded.Text())
	return asString(data), err
}

func bodyFrom(v value.Value) (Body, error) {
	if why, ok := v.Get("omitted"); ok {
		b := Body{Omitted: Omission(why.Text()), SHA256: v.Field("sha256").Text()}
		b.Size, ok = v.Field("size").Int64()
		known := slices.Contains([]Omission{TooLarge, Undecodable, Withheld, Missing}, b.Omitted)
		if !ok || !known {
			return Body{}, errors.New("a body that was not kept needs a known reason and a size")
		}
		return b, nil
	}
	if v.IsNil() {
		return Body{}, nil
	}
	text, err := textFrom(v)
	if text == "" {
		return Body{}, err
	}
	return Body{Data: []byte(text)}, err
}
