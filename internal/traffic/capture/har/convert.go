package har

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// converter turns entries into operations.
type converter struct {
	limits      httpmsg.Limits
	budget      *spool.Budget
	connections map[string]int64
	creator     string // the program that wrote the file

	missingBodies int
	setAside      map[string]int
	credentials   credentialEvidence
}

// operation returns nil for an entry that is set aside.
func (c *converter) operation(e *entry, at time.Time) *recording.Operation {
	made := browserMade(e, c.creator)
	if made == fromWorker && mayHideWrite(e, c.creator) {
		e.Response = response{Error: new(looseString("a service worker answered, and may have passed it on"))}
	} else if made != "" {
		if c.setAside == nil {
			c.setAside = map[string]int{}
		}
		c.setAside[made]++
		return nil
	}
	exchange := new(http1.Exchange)
	op := &recording.Operation{
		Direction: recording.In,
		State:     recording.Complete,
		Exchange:  exchange,
		Start:     at,
		Duration:  time.Duration(max(0, float64(e.Time)) * float64(time.Millisecond)),
	}
	setState := func(state recording.State, reason string) {
		if op.State == recording.Complete {
			op.State = state
			op.Reason = reason
		}
	}
	ext := cmp.Or(e.Reprise, new(extension))
	if ext.Direction == recording.Out {
		op.Direction = recording.Out
	}
	if slices.Contains(recording.States, ext.State) {
		setState(ext.State, ext.Reason)
	}

	req := &exchange.Request
	req.Method = e.Request.Method
	req.URL, _, _ = strings.Cut(strings.ReplaceAll(e.Request.URL, " ", "%20"), "#")
	// Whoever has edited the entry's URL since it was exported means the new one.
	if ext.URL != nil && uriOf(&httpmsg.Request{Method: req.Method, URL: *ext.URL}) == e.Request.URL {
		req.URL = *ext.URL
	}
	switch scheme, _, _ := strings.Cut(strings.ToLower(req.URL), ":"); {
	case !httpguts.ValidHeaderFieldName(req.Method), !strings.Contains(req.URL, ":"):
		setState(recording.Malformed, "the entry lacks a method or an absolute URL")
	case req.Method == http.MethodConnect && !strings.Contains(req.URL, "/"): // a bare host and port
	case scheme == "ws", scheme == "wss":
		setState(recording.Unsupported, "it is a WebSocket")
	case scheme != "http" && scheme != "https" || req.Origin() == "":
		// The rest of a data: URL is content.
		req.URL = scheme[:min(len(scheme), 32)] + ":"
		setState(recording.Unsupported, "its URL is not HTTP, so nothing was sent")
		return op
	}
	op.Destination = cmp.Or(ext.Destination, httpmsg.NormalOrigin(req.Origin()))
	op.Connection = c.connection(op.Destination + " " + string(e.Connection))
	req.Message = c.message(&e.Request.message, ext.Request, func(m *httpmsg.Message) { requestBody(m, &e.Request) })
	if e.Reprise == nil {
		req.Header = joinCookies(req.Header)
	}
	if req.Body.Omitted == httpmsg.Missing || req.Body.Omitted == httpmsg.TooLarge {
		setState(recording.Truncated, "the request's body is not in the file, or is larger than the limit")
	}
	req.Body.Spool(c.budget)

	status := int(e.Response.Status)
	if status < 100 || status > 999 {
		why := cmp.Or(e.Response.Error, new(looseString))
		setState(recording.Incomplete, strings.TrimSuffix("no response came: "+string(*why), ": "))
		return op
	}
	if c.creator == chrome {
		c.credentials.add(e, req)
	}
	resp := &httpmsg.Response{Status: status}
	if e.Response.StatusText != http.StatusText(status) {
		resp.Reason = e.Response.StatusText
	}
	resp.Message = c.message(&e.Response.message, ext.Response, func(m *httpmsg.Message) {
		// For a 304, browsers give the body that they had cached.
		if !resp.Bodiless(req.Method) {
			responseBody(m, &e.Response)
		}
	})
	if e.Reprise == nil && c.creator != chrome && c.creator != firefox {
		resp.Header = splitSetCookies(resp.Header)
	}
	resp.Body.Spool(c.budget)
	exchange.Response = resp
	if resp.Tunnels(req.Method) {
		setState(recording.Unsupported, "the connection became a tunnel")
	}
	if resp.IsInterim() {
		setState(recording.Incomplete, "only an interim response came")
	}
	return op
}

func (c *converter) connection(key string) int64 {
	if c.connections[key] == 0 {
		c.connections[key] = int64(len(c.connections) + 1)
	}
	return c.connections[key]
}

func (c *converter) message(from *message, ext messageExtension, body func(*httpmsg.Message)) httpmsg.Message {
	m := httpmsg.Message{Header: headerOf(from.Headers), Redacted: ext.Redacted}
	if strings.EqualFold(from.Version, "HTTP/1.0") {
		m.Version = "HTTP/1.0"
	}
	for _, t := range ext.Trailers {
		m.Trailer = append(m.Trailer, httpmsg.Field{Name: t.Name, Value: string(t.Value)})
	}
	if slices.Contains([]httpmsg.Omission{httpmsg.TooLarge, httpmsg.Undecodable, httpmsg.Withheld}, ext.Omitted) {
		m.Body = httpmsg.Body{Omitted: ext.Omitted, Size: ext.Size, SHA256: ext.SHA256}
		return m
	}
	body(&m)
	if m.Body.Omitted == httpmsg.Missing {
		c.missingBodies++
	}
	if int64(len(m.Body.Data)) > cmp.Or(c.limits.MaxBody, httpmsg.DefaultMaxBody) {
		m.Body = httpmsg.Oversized(m.Body.Data)
	}
	return m
}

// declaredLength returns Content-Length, or -1.
func declaredLength(m *httpmsg.Message) int64 {
	if n, err := strconv.ParseInt(m.Header.Get("Content-Length"), 10, 64); err == nil && n >= 0 {
		return n
	}
	return -1
}

func missingBody(size int64) httpmsg.Body {
	if size == 0 {
		size = -1
	}
	return httpmsg.Body{Omitted: httpmsg.Missing, Size: size}
}

// ensureContentType adds the file's MIME type as Content-Type if there is none, so that the body is redacted as that
// type.
func ensureContentType(m *httpmsg.Message, mimeType string) {
	if mimeType != "" && !m.Header.Has("Content-Type") {
		m.Header = append(m.Header, httpmsg.Field{Name: "Content-Type", Value: mimeType})
	}
}

func requestBody(m *httpmsg.Message, from *request) {
	post := cmp.Or(from.PostData, new(postData))
	length := declaredLength(m)
	size := max(length, from.BodySize.size())
	switch {
	case post.Text != "":
		ensureContentType(m, post.MimeType)
		// Chrome leaves the contents of uploaded files out of the text.
		setText(m, post.Text, post.Encoding)
		if !m.Header.Has("Content-Encoding") && m.Body.Len() < length {
			m.Body = missingBody(length)
		}
	case len(post.Params) > 0:
		ensureContentType(m, cmp.Or(post.MimeType, "application/x-www-form-urlencoded"))
		if data, ok := encodeForm(post.Params, m.Header.Get("Content-Type")); !ok || m.SetDecoded(data) != nil {
			m.Body = missingBody(size)
		}
	case size > 0 || from.PostData == nil && m.Header.Has("Transfer-Encoding"):
		m.Body = missingBody(size)
	}
}

// encodeForm rebuilds the body of a form for which the file has only the fields.
func encodeForm(params []param, contentType string) ([]byte, bool) {
	var out bytes.Buffer
	media, options, _ := mime.ParseMediaType(contentType)
	if media == "application/x-www-form-urlencoded" {
		for _, p := range params {
			out.WriteString("&" + url.QueryEscape(p.Name) + "=" + url.QueryEscape(string(p.Value)))
		}
		return out.Bytes()[1:], true
	}
	w := multipart.NewWriter(&out)
	if media != "multipart/form-data" || w.SetBoundary(options["boundary"]) != nil {
		return nil, false
	}
	for _, p := range params {
		text := string(p.Value)
		disposition := map[string]string{"name": p.Name}
		if p.FileName != "" {
			disposition["filename"] = p.FileName
		}
		header := textproto.MIMEHeader{"Content-Disposition": {mime.FormatMediaType("form-data", disposition)}}
		if p.ContentType != "" {
			header.Set("Content-Type", p.ContentType)
		}
		part, err := w.CreatePart(header)
		if err != nil || text == "(binary)" || p.FileName != "" && text == "" {
			return nil, false
		}
		_, _ = part.Write([]byte(text)) // writing to a buffer cannot fail
	}
	err := w.Close()
	return out.Bytes(), err == nil
}

// sizeSlack allows for tools whose content.size counts a small body with its compression's overhead.
const sizeSlack = 64

func responseBody(m *httpmsg.Message, from *response) {
	size := from.Content.Size.size()
	length := declaredLength(m)
	switch text := from.Content.Text; {
	case text != nil && *text != "":
		// Firefox keeps only the first megabyte.
		if setText(m, *text, from.Content.Encoding)+sizeSlack < size {
			m.Body = missingBody(size)
		}
	case length == 0:
	case size > 0, length > 0, from.BodySize.size() > 0 && text == nil:
		m.Body = missingBody(max(size, length))
	case text == nil && (size < 0 || from.BodySize.size() < 0):
		m.Body = missingBody(-1)
	}
}

// setText decodes text into m's body, and returns how many bytes of the body the file holds.
func setText(m *httpmsg.Message, text, encoding string) int64 {
	data := []byte(text)
	if strings.EqualFold(encoding, "base64") {
		var err error
		if data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n")); err != nil {
			m.Body = missingBody(-1)
			return 0
		}
		// Some proxies keep a body as it was sent, still compressed.
		m.Body.Data = data
		if plain, err := m.Decoded(httpmsg.Limits{}); err == nil {
			return int64(max(len(plain), len(data)))
		}
	} else if _, options, err := mime.ParseMediaType(m.Header.Get("Content-Type")); err == nil {
		// HAR has text in UTF-8, whatever it was sent in.
		if charset, err := htmlindex.Get(options["charset"]); err == nil {
			if sent, err := charset.NewEncoder().Bytes(data); err == nil {
				data = sent
			}
		}
	}
	m.Body.Data = data
	if m.Header.Has("Content-Encoding") && m.SetDecoded(data) != nil {
		// The file has the decoded text, and its content coding is not one that we can apply again.
		m.Header = m.Header.Without("Content-Encoding")
	}
	return int64(len(data))
}
