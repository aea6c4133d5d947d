package har

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/value"
)

// Write writes operations as a HAR file, an entry a line, and returns their number.
// version is reprise's. After an error the output is not valid JSON.
func Write(
	w io.Writer, version string, limits httpmsg.Limits, ops iter.Seq2[*recording.Operation, error],
) (n int, err error) {
	out := bufio.NewWriterSize(w, 64<<10)
	// The enclosing object is printed by hand, so that each entry can be streamed onto a line of its own.
	fmt.Fprintf(out, `{"log":{"version":"1.2","creator":{"name":"reprise","version":%s},"entries":[`, value.Text(version))
	separator := "\n"
	for op, err := range ops {
		var text []byte
		if err == nil {
			text, err = json.Marshal(entryOf(op, limits), jsontext.AllowInvalidUTF8(true))
		}
		if err == nil {
			_, err = fmt.Fprintf(out, "%s%s", separator, text)
		}
		if err != nil {
			return n, err
		}
		separator = ",\n"
		n++
	}
	fmt.Fprint(out, "\n]}}\n")
	return n, out.Flush()
}

// timings puts all of an operation's time under wait, since a recording does not divide it.
type timings struct {
	Send    float64 `json:"send"`
	Wait    float64 `json:"wait"`
	Receive float64 `json:"receive"`
}

func entryOf(op *recording.Operation, limits httpmsg.Limits) *entry {
	exchange := http1.Of(op)
	ms := float64(op.Duration) / float64(time.Millisecond)
	timingsJSON, _ := json.Marshal(timings{Wait: ms}) // a finite number cannot fail
	e := &entry{
		Started: formatTime(op.Start),
		Time:    looseNumber(ms),
		Request: request{
			Method:  exchange.Request.Method,
			URL:     uriOf(&exchange.Request),
			message: messageOf(&exchange.Request.Message),
		},
		Cache:      jsontext.Value("{}"),
		Timings:    timingsJSON,
		Connection: looseString(strconv.FormatInt(op.Connection, 10)),
		Reprise: &extension{
			Direction:   op.Direction,
			Destination: op.Destination,
			State:       op.State,
			Reason:      op.Reason,
			Request:     extensionOf(&exchange.Request.Message),
		},
	}
	if sent := exchange.Request.URL; sent != e.Request.URL && utf8.ValidString(sent) {
		e.Reprise.URL = &sent
	}
	if !http1.Is(op) {
		// HAR has no form for it. The entry keeps it in the count, so that a replay of the file cannot pass it.
		e.Reprise.State = recording.Unsupported
		e.Reprise.Reason = cmp.Or(op.Reason, fmt.Sprintf("HAR cannot hold the ability %q", op.Ability()))
	}
	for name, text := range exchange.Request.Parameters() {
		e.Request.Query = append(e.Request.Query, pair{name, looseString(text)})
	}
	if c := contentOf(&exchange.Request.Message, limits); c.Text != nil && *c.Text != "" {
		e.Request.PostData = &postData{MimeType: c.MimeType, Text: *c.Text, Encoding: c.Encoding}
	}
	resp := exchange.Response
	if resp == nil {
		e.Response = response{
			message: messageOf(new(httpmsg.Message)),
			Content: content{Size: new(looseNumber)},
			Error:   new(looseString(op.Reason)),
		}
		return e
	}
	e.Reprise.Response = extensionOf(&resp.Message)
	e.Response = response{
		Status:      looseNumber(resp.Status),
		StatusText:  cmp.Or(resp.Reason, http.StatusText(resp.Status)),
		message:     messageOf(&resp.Message),
		Content:     contentOf(&resp.Message, limits),
		RedirectURL: resp.Header.Get("Location"),
	}
	return e
}

// formatTime gives a time from a damaged capture as the start of 1970, if its year would not have four digits.
func formatTime(t time.Time) string {
	t = t.UTC()
	if t.Year() < 0 || t.Year() > 9999 {
		t = time.Unix(0, 0).UTC()
	}
	return t.Format("2006-01-02T15:04:05.000000Z")
}

func extensionOf(m *httpmsg.Message) messageExtension {
	ext := messageExtension{Redacted: m.Redacted, Omitted: m.Body.Omitted, Size: m.Body.Size, SHA256: m.Body.SHA256}
	for _, f := range m.Trailer {
		ext.Trailers = append(ext.Trailers, pair{f.Name, looseString(f.Value)})
	}
	return ext
}

func messageOf(m *httpmsg.Message) message {
	out := message{
		Version:     cmp.Or(m.Version, "HTTP/1.1"),
		Cookies:     jsontext.Value("[]"),
		HeadersSize: -1,
		BodySize:    new(looseNumber(m.Body.Len())),
	}
	for _, f := range m.Header {
		out.Headers = append(out.Headers, pair{f.Name, looseString(f.Value)})
	}
	return out
}

func contentOf(m *httpmsg.Message, limits httpmsg.Limits) content {
	c := content{MimeType: m.Header.Get("Content-Type"), Size: new(looseNumber(m.Body.Len()))}
	plain, err := m.Decoded(limits)
	if err != nil {
		c.Comment = err.Error()
		return c
	}
	c.Size = new(looseNumber(len(plain)))
	c.Text = new(string(plain))
	// Text in another charset would be converted by whoever reads the file.
	_, charset, _ := strings.Cut(strings.ToLower(c.MimeType), "charset=")
	if !utf8.Valid(plain) || len(plain) > 0 && charset != "" && !strings.Contains(charset, "utf-8") {
		c.Text = new(base64.StdEncoding.EncodeToString(plain))
		c.Encoding = "base64"
	}
	return c
}
