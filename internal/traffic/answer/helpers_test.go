package answer

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/route"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// exchange makes an exchange from "METHOD HOST/PATH [BODY]" and "STATUS [BODY]". The response may be empty.
func exchange(request, response string) *http1.Exchange {
	x := new(http1.Exchange)
	method, rest, _ := strings.Cut(request, " ")
	url, body, _ := strings.Cut(rest, " ")
	x.Request = httpmsg.Request{Method: method, URL: "http://" + url}
	x.Request.Body.Data = []byte(body)
	if response != "" {
		status, body, _ := strings.Cut(response, " ")
		x.Response = &httpmsg.Response{Status: must(strconv.Atoi(status))}
		x.Response.Body.Data = []byte(body)
	}
	return x
}

// formatReply returns "STATUS [BODY]", or "refused".
func formatReply(reply proto.Reply) string {
	if reply.Recorded == nil {
		return "refused"
	}
	resp := reply.Recorded.(*http1.Exchange).Response
	return strings.TrimSpace(strconv.Itoa(resp.Status) + " " + string(resp.Body.Data))
}

// An entry is an operation of a test's recording, with its role if it is inbound.
type entry struct {
	op   *recording.Operation
	role Role
}

// The roles of inbound requests.
var (
	read         = Role{Sent: true}
	write        = Role{Sent: true, Write: true}
	skippedRead  = Role{}
	skippedWrite = Role{Write: true}
)

func operation(direction recording.Direction, startMillis, endMillis int, x *http1.Exchange) *recording.Operation {
	return &recording.Operation{
		Direction:   direction,
		Destination: x.Request.Origin(),
		Start:       time.Unix(1, 0).Add(time.Duration(startMillis) * time.Millisecond),
		Duration:    time.Duration(endMillis-startMillis) * time.Millisecond,
		State:       recording.Complete,
		Exchange:    x,
	}
}

// call is an outbound call at a time in milliseconds.
func call(at int, request, response string) entry {
	return entry{op: operation(recording.Out, at, at, exchange(request, response))}
}

// inbound is a request to the service between two times in milliseconds.
func inbound(start, end int, role Role, response string) entry {
	return entry{op: operation(recording.In, start, end, exchange("POST shop.test/orders", response)), role: role}
}

func (e entry) withState(state recording.State) entry {
	e.op.State = state
	return e
}

// record stores the entries, whose seqs count from 1, and opens the recording.
func record(t *testing.T, entries ...entry) *recording.Recording {
	recordings := catalog.Catalog{Dir: t.TempDir()}
	w := must(recordings.Create(catalog.Options{Name: "r"}))
	for _, e := range entries {
		// The writer redacts in place, and parallel tests share entries.
		op := *e.op
		exchange := *http1.Of(e.op)
		if exchange.Response != nil {
			exchange.Response = new(*exchange.Response)
		}
		op.Exchange = &exchange
		w.Add(&op)
	}
	must(w.Finish(catalog.Ending{}))
	rec := must(recordings.Open("r"))
	t.Cleanup(func() { _ = rec.Close() })
	return rec
}

func settings(pattern string, anyCount bool, paths compare.Paths) *compare.Settings {
	group := compare.Group{Route: new(must(route.Parse(pattern))), AnyCount: anyCount, Paths: paths}
	return must(compare.NewSettings(protocols.All.PathSyntax(), group))
}
