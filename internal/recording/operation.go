// Package recording stores the HTTP traffic of a service. A recording is a tape
// whose entries also have a direction, a connection, times and a state.
//
// Start with a [Catalog]: [Catalog.Create] gives a [Writer], and [Catalog.Open]
// a [Recording] to read. Both work in flat memory.
package recording

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/value"
)

// Direction says who made a request.
type Direction string

// The directions.
const (
	In  Direction = "in"  // to the service
	Out Direction = "out" // from the service to a dependency
)

// State says how much of an operation was captured.
type State string

// The states.
const (
	Complete      State = "complete"       // a whole request and its whole response
	Incomplete    State = "incomplete"     // the connection or the recording ended first
	Truncated     State = "truncated"      // the capture or a limit cut part of it off
	Malformed     State = "malformed"      // not valid HTTP
	Unmatched     State = "unmatched"      // a response whose request was not seen
	Unsupported   State = "unsupported"    // not HTTP/1, or an upgrade or tunnel out of it
	Pipelined     State = "pipelined"      // sent before the previous response had ended
	AmbiguousLoss State = "ambiguous-loss" // bytes were lost, so its parts cannot be paired for sure
)

// States lists every state, in the order in which reports give them.
var States = []State{Complete, Incomplete, Truncated, Malformed, Unmatched, Unsupported, Pipelined, AmbiguousLoss}

// Operation is one request with its response.
type Operation struct {
	// Seq counts from 1. An operation that began after another had ended comes
	// after it. Of two that overlapped, a capture puts first the one that ended first.
	Seq        int
	Direction  Direction
	Connection int64 // the same for operations that shared one
	// Destination is the origin that the request was delivered to, such as
	// "http://127.0.0.1:8080". The request's URL has the one that its sender named.
	Destination string
	Start       time.Time // of the request's first byte, to the microsecond
	Duration    time.Duration
	State       State
	Reason      string // why the state is not Complete, such as a failed connection's error

	Request  httpmsg.Request   // Method is empty if none was seen
	Response *httpmsg.Response // nil if none was seen
}

// Weight estimates the memory that op holds.
func (op *Operation) Weight() int {
	n := 512 + len(op.Request.URL) + messageWeight(&op.Request.Message)
	if op.Response != nil {
		n += messageWeight(&op.Response.Message)
	}
	return n
}

func messageWeight(m *httpmsg.Message) int {
	n := cap(m.Body.Data) + 8*len(m.Body.Chunks)
	for _, f := range m.Header {
		n += 32 + len(f.Name) + len(f.Value)
	}
	return n
}

const entryStart = `{"ability":"` + httpmsg.Ability + `","args":`

// appendJSON appends op as a tape entry, in canonical JSON.
func (op *Operation) appendJSON(dst []byte) []byte {
	text := func(key, s string) { dst = value.AppendString(append(dst, key...), strings.ToValidUTF8(s, "\ufffd")) }
	number := func(key string, n int64) { dst = strconv.AppendInt(append(dst, key...), n, 10) }
	dst = op.Request.AppendJSON(append(dst, entryStart...))
	number(`,"connection":`, op.Connection)
	text(`,"destination":`, op.Destination)
	text(`,"direction":`, string(op.Direction))
	number(`,"duration_us":`, max(0, op.Duration.Microseconds()))
	if op.Response == nil {
		text(`,"error":{"message":`, op.Reason)
		dst = append(dst, '}')
	}
	dst = append(dst, `,"op":"`+httpmsg.Op+`"`...)
	if op.Response != nil {
		if op.Reason != "" {
			text(`,"reason":`, op.Reason)
		}
		dst = op.Response.AppendJSON(append(dst, `,"result":`...))
	}
	number(`,"seq":`, int64(op.Seq))
	number(`,"start_us":`, op.Start.UnixMicro())
	text(`,"state":`, string(op.State))
	return append(dst, '}')
}

func operationFrom(v value.Value) (*Operation, error) {
	// One allocation serves both.
	both := new(struct {
		Operation
		response httpmsg.Response
	})
	op, required := &both.Operation, 0
	number := func(member value.Value) int64 {
		n, ok := member.Int64()
		if ok {
			required++
		}
		return n
	}
	for i, key := range v.Keys() {
		var err error
		switch member := v.At(i); key {
		case "args":
			op.Request, err = httpmsg.RequestFrom(member)
			required++
		case "result":
			op.Response = &both.response
			both.response, err = httpmsg.ResponseFrom(member)
		case "error":
			op.Reason = member.Field("message").Text()
		case "reason":
			op.Reason = member.Text()
		case "connection":
			op.Connection = number(member)
		case "destination":
			op.Destination = member.Text()
		case "direction":
			op.Direction = Direction(member.Text())
		case "duration_us":
			op.Duration = time.Duration(number(member)) * time.Microsecond
		case "seq":
			op.Seq = int(number(member))
		case "start_us":
			op.Start = time.UnixMicro(number(member))
		case "state":
			op.State = State(member.Text())
		}
		if err != nil {
			return nil, err
		}
	}
	if required != 5 {
		return nil, errors.New(`an operation needs "args", "connection", "duration_us", "seq" and "start_us"`)
	}
	return op, op.check()
}

func (op *Operation) check() error {
	switch {
	case op.Direction != In && op.Direction != Out:
		return fmt.Errorf(`the direction is %.20q, not "in" or "out"`, op.Direction)
	case !slices.Contains(States, op.State):
		return fmt.Errorf("%.20q is not a state", op.State)
	case op.State == Complete && (op.Response == nil || op.Request.Method == ""):
		return errors.New("a complete operation lacks its request or its response")
	}
	return nil
}
