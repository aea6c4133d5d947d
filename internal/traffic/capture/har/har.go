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

// Members that start with an underscore are extensions, as HAR allows. Ours hold the fields of a recording that HAR has
// no place for.

type entry struct {
	Started    string         `json:"startedDateTime"`
	Time       looseNumber    `json:"time"`
	Request    request        `json:"request"`
	Response   response       `json:"response"`
	Cache      jsontext.Value `json:"cache"`
	Timings    jsontext.Value `json:"timings"`
	Connection looseString    `json:"connection"`
	Reprise    *extension     `json:"_reprise,omitzero"`

	// These are only read. See browser.go.
	ServerAddress looseString `json:"serverIPAddress,omitzero"`
	FromCache     looseString `json:"_fromCache,omitzero"` // Chrome's
	FetchType     looseString `json:"_fetchType,omitzero"` // Safari's
}

type extension struct {
	Direction   recording.Direction `json:"direction"`
	Destination string              `json:"destination"`
	State       recording.State     `json:"state"`
	Reason      string              `json:"reason,omitzero"`
	// URL is the request's as it was sent, if HAR does not allow that.
	URL      *string          `json:"url,omitzero"`
	Request  messageExtension `json:"request,omitzero"`
	Response messageExtension `json:"response,omitzero"`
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
	HeadersSize looseNumber    `json:"headersSize"`
	BodySize    *looseNumber   `json:"bodySize"`
}

type request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	message
	Query    []pair    `json:"queryString"`
	PostData *postData `json:"postData,omitzero"`
}

type response struct {
	Status     looseNumber `json:"status"`
	StatusText string      `json:"statusText"`
	message
	Content     content      `json:"content"`
	RedirectURL string       `json:"redirectURL"`
	Error       *looseString `json:"_error,omitzero"`
	ViaWorker   looseString  `json:"_fetchedViaServiceWorker,omitzero"` // Chrome's
}

type pair struct {
	Name  string      `json:"name"`
	Value looseString `json:"value"`
}

type postData struct {
	MimeType string  `json:"mimeType"`
	Text     string  `json:"text"`
	Encoding string  `json:"encoding,omitzero"`
	Params   []param `json:"params,omitempty"`
}

type param struct {
	Name        string      `json:"name"`
	Value       looseString `json:"value"`
	FileName    string      `json:"fileName"`
	ContentType string      `json:"contentType"`
}

type content struct {
	Size     *looseNumber `json:"size"`
	MimeType string       `json:"mimeType"`
	Text     *string      `json:"text,omitzero"`
	Encoding string       `json:"encoding,omitzero"`
	Comment  string       `json:"comment,omitzero"`
}

// looseString is text, which some tools write as a number or null.
type looseString string

func (l *looseString) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case 'n':
	case '"':
		text, _ := jsontext.AppendUnquote(nil, data) // the only error is invalid UTF-8, which it replaces
		*l = looseString(text)
	default:
		*l = looseString(data)
	}
	return nil
}

// looseNumber is a size, a time or a status, which some tools write as text or null.
type looseNumber float64

func (n *looseNumber) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if text == "null" || text == "" {
		*n = -1
		return nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || math.Abs(f) > 1e12 {
		return errors.New("it is not a number of a likely size")
	}
	*n = looseNumber(f)
	return nil
}

// size returns a size, or -1 if it is not known.
func (n *looseNumber) size() int64 {
	if n == nil || *n < 0 {
		return -1
	}
	return int64(*n)
}
