package httptape

import (
	"fmt"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/stored"
)

// A response is an entry's result: the message, and what only a client knows of it.
type response struct {
	httpmsg.Response
	bodyError         *stored.Error // the error that a read returned instead of io.EOF
	bodyEnd           bodyEnd
	unrequestedCoding bool // it has a content coding although the request accepted none
}

// A bodyEnd says why the end of a body was never seen.
type bodyEnd string

const (
	endSeen    bodyEnd = ""
	endUnread  bodyEnd = "unread"  // the caller stopped reading
	endAwaited bodyEnd = "awaited" // the caller was waiting for more
)

const (
	bodyErrorKey = "body_error"
	bodyEndKey   = "body_end"
	codingKey    = "coding_unasked"
)

func (r *response) value() (tape.Value, error) {
	text := r.AppendJSON(nil)
	if r.bodyError == nil && r.bodyEnd == endSeen && !r.unrequestedCoding {
		return tape.JSON(text)
	}
	v, err := value.Parse(text)
	if err != nil {
		return tape.Value{}, err
	}
	if r.bodyError != nil {
		v = v.With(bodyErrorKey, r.bodyError.Value())
	}
	if r.bodyEnd != endSeen {
		v = v.With(bodyEndKey, value.Text(string(r.bodyEnd)))
	}
	if r.unrequestedCoding {
		v = v.With(codingKey, value.Bool(true))
	}
	return tape.JSONString(v.String())
}

func parseResponse(result tape.Value) (*response, error) {
	v, err := value.Parse([]byte(result.String()))
	if err != nil {
		return nil, err
	}
	r := &response{bodyEnd: bodyEnd(v.Field(bodyEndKey).Text()), unrequestedCoding: v.Field(codingKey).Bool()}
	if r.Response, err = httpmsg.ResponseFrom(v); err != nil {
		return nil, err
	}
	if recorded, ok := v.Get(bodyErrorKey); ok {
		if r.bodyError, err = stored.ParseError(recorded); err != nil {
			return nil, fmt.Errorf("%q: %w", bodyErrorKey, err)
		}
	}
	return r, nil
}
