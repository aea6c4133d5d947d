// Package har converts between operations and HAR 1.2, the archive that browsers
// and proxies save. Start with [Read] or [Write].
package har

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
)

// Members that start with an underscore are extensions, as HAR allows. Ours keep
// what a recording knows and HAR has no place for.

type entry struct {
	Started    string         `json:"startedDateTime"`
	Time       number         `json:"time"`
	Request    request        `json:"request"`
	Response   response       `json:"response"`
	Cache      jsontext.Value `json:"cache"`
	Timings    jsontext.Value `json:"timings"`
	Connection loose          `json:"connection"`
	Own        *extension     `json:"_reprise,omitzero"`
}

type extension struct {
	Direction   recording.Direction `json:"direction"`
	Destination string              `json:"destination"`
	State       recording.State     `json:"state"`
	Reason      string              `json:"reason,omitzero"`
	Request     messageExtension    `json:"request,omitzero"`
	Response    messageExtension    `json:"response,omitzero"`
}

type messageExtension struct {
	Redacted []string         `json:"redacted,omitempty"`
	Omitted  httpmsg.Omission `json:"omitted,omitzero"`
	Size     int64            `json:"size,omitzero"`
	SHA256   string           `json:"sha256,omitzero"`
	Trailers []pair           `json:"trailers,omitempty"`
}

type message struct {
	Version     string         `json:"httpVersion"`
	Headers     []pair         `json:"headers"`
	Cookies     jsontext.Value `json:"cookies"`
	HeadersSize number         `json:"headersSize"`
	BodySize    *number        `json:"bodySize"`
}

type request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	message
	Query    []pair    `json:"queryString"`
	PostData *postData `json:"postData,omitzero"`
}

type response struct {
	Status     number `json:"status"`
	StatusText string `json:"statusText"`
	message
	Content     content `json:"content"`
	RedirectURL string  `json:"redirectURL"`
	Error       loose   `json:"_error,omitzero"`
}

type pair struct {
	Name  string `json:"name"`
	Value loose  `json:"value"`
}

type postData struct {
	MimeType string  `json:"mimeType"`
	Text     string  `json:"text"`
	Encoding string  `json:"encoding,omitzero"`
	Params   []param `json:"params,omitempty"`
}

type param struct {
	Name        string `json:"name"`
	Value       *loose `json:"value"`
	FileName    string `json:"fileName"`
	ContentType string `json:"contentType"`
}

type content struct {
	Size     *number `json:"size"`
	MimeType string  `json:"mimeType"`
	Text     *string `json:"text,omitzero"`
	Encoding string  `json:"encoding,omitzero"`
	Comment  string  `json:"comment,omitzero"`
}

// loose is text, which some tools write as a number or null.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case 'n':
	case '"':
		text, _ := jsontext.AppendUnquote(nil, data) // only mends invalid UTF-8
		*l = loose(text)
	default:
		*l = loose(data)
	}
	return nil
}

// number is a size, a time or a status, which some tools write as text or null.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if text == "null" || text == "" {
		*n = -1
		return nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || math.Abs(f) > 1e12 {
		return errors.New("it is not a number of a likely size")
	}
	*n = number(f)
	return nil
}

// size returns a size, or -1 if it is not known.
func (n *number) size() int64 {
	if n == nil || *n < 0 {
		return -1
	}
	return int64(*n)
}
