// Package inspect describes a recording without its bodies or header values:
// its endpoints, and what a replay would do with them. Start with [Survey].
package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/replay"
	"github.com/reprise/reprise/internal/traffic/route"
)

// Operation is what may be shown of one operation.
type Operation struct {
	Seq         int                 `json:"seq"`
	Direction   recording.Direction `json:"direction"`
	Destination string              `json:"destination"`
	Method      string              `json:"method"`
	Path        string              `json:"path"` // without the query
	Status      *int                `json:"status"`
	State       recording.State     `json:"state"`
	Effect      replay.Effect       `json:"effect"`
	Reason      string              `json:"reason,omitzero"` // for the state
	// Replay says what a replay would do with it.
	Replay   string   `json:"replay"`
	Redacted []string `json:"redacted,omitempty"`

	// These are for the viewer. Line holds values, and Endpoint is nil past the first thousand.
	Start    time.Time      `json:"-"`
	Duration time.Duration  `json:"-"`
	Line     recording.Line `json:"-"`
	Endpoint *EndpointCount `json:"-"`
}

// What a replay would do with an operation that nothing stands in the way of.
const (
	Sent          = "sent"
	SentIfAllowed = "sent with --allow-write"
	Answered      = "answered from the recording"
)

// Endpoint is the operations of one route that would be treated alike.
type Endpoint struct {
	Direction   recording.Direction `json:"direction"`
	Destination string              `json:"destination"`
	Method      string              `json:"method"`
	Route       string              `json:"route"`
	State       recording.State     `json:"state"`
	Effect      replay.Effect       `json:"effect"`
	Replay      string              `json:"replay"`
}

// EndpointCount is an endpoint with what was recorded of it.
type EndpointCount struct {
	Endpoint
	Count    int   `json:"count"`
	Statuses []int `json:"statuses"`
}

// Report sums a recording up.
type Report struct {
	Checked   bool                    `json:"checked"` // against the audit log
	Inbound   int                     `json:"inbound"`
	Outbound  int                     `json:"outbound"`
	States    map[recording.State]int `json:"states"`
	Effects   map[replay.Effect]int   `json:"effects"` // of inbound operations
	Reads     int                     `json:"replayable_reads"`
	Writes    int                     `json:"replayable_writes"`
	Endpoints []*EndpointCount        `json:"endpoints"`
	// Unlisted counts the operations of endpoints past the first thousand.
	Unlisted int `json:"unlisted,omitzero"`
	// Credentials counts inbound requests by the label of their Authorization, for the first few.
	Credentials map[string]int `json:"credentials"`
}

const (
	maxEndpoints   = 1000
	maxCredentials = 20
)

// Survey checks a recording against the audit log, and only then passes each
// operation to visit. Its memory does not grow with the recording.
func Survey(ctx context.Context, c recording.Catalog, r *recording.Recording, settings config.Replay, visit func(Operation) error) (*Report, error) {
	classifier, err := replay.NewClassifier(settings)
	if err != nil {
		return nil, err
	}
	report := &Report{States: map[recording.State]int{}, Effects: map[replay.Effect]int{}, Credentials: map[string]int{}}
	var namer route.Namer
	digest, err := r.Visit(ctx, func(op *recording.Operation, _ recording.Line) error {
		namer.Learn(pathOf(&op.Request))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if report.Checked, err = c.Check(ctx, r, digest); err != nil {
		return nil, err
	}
	namer.Settle()
	endpoints := map[Endpoint]*EndpointCount{}
	_, err = r.Visit(ctx, func(op *recording.Operation, line recording.Line) error {
		o := describe(op, classifier)
		report.count(op, o)
		key := Endpoint{o.Direction, o.Destination, o.Method, o.Path, o.State, o.Effect, o.Replay}
		if strings.HasPrefix(o.Path, "/") {
			key.Route = namer.Name(o.Path)
		}
		o.Line, o.Endpoint = line, report.list(endpoints, key, o.Status)
		return visit(o)
	})
	if err != nil {
		return nil, err
	}
	report.Endpoints = slices.SortedFunc(maps.Values(endpoints), func(a, b *EndpointCount) int {
		return cmp.Or(cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.Route, b.Route),
			cmp.Compare(a.Method, b.Method), cmp.Compare(a.State, b.State), cmp.Compare(a.Effect, b.Effect), cmp.Compare(a.Replay, b.Replay))
	})
	return report, nil
}

func pathOf(req *httpmsg.Request) string {
	if req.URL == "" {
		return ""
	}
	return req.Path()
}

func describe(op *recording.Operation, classifier *replay.Classifier) Operation {
	o := Operation{
		Seq: op.Seq, Direction: op.Direction, Destination: op.Destination, Method: op.Request.Method, Path: pathOf(&op.Request),
		State: op.State, Reason: op.Reason, Redacted: op.Request.Redacted, Start: op.Start, Duration: op.Duration,
	}
	if op.Response != nil {
		o.Status = &op.Response.Status
	}
	if op.Direction == recording.Out {
		o.Effect, o.Replay = classifier.Effect(&op.Request), Answered
		if op.State != recording.Complete && op.State != recording.Pipelined {
			o.Replay = "no whole answer was recorded"
		}
		return o
	}
	d := classifier.Decide(op, replay.Allowed{Read: true, Write: true})
	o.Effect = d.Effect
	switch {
	case !d.Sends():
		o.Replay = string(d.Outcome) + ": " + strings.TrimPrefix(d.Reason, string(o.State)+": ")
	case d.Effect == replay.Write:
		o.Replay = SentIfAllowed
	default:
		o.Replay = Sent
	}
	return o
}

func (r *Report) count(op *recording.Operation, o Operation) {
	r.States[o.State]++
	if o.Direction == recording.Out {
		r.Outbound++
		return
	}
	r.Inbound++
	r.Effects[o.Effect]++
	switch o.Replay {
	case Sent:
		r.Reads++
	case SentIfAllowed:
		r.Writes++
	}
	if label := redact.Label(op.Request.Header.Get("Authorization")); label != "" && (r.Credentials[label] > 0 || len(r.Credentials) < maxCredentials) {
		r.Credentials[strings.Clone(label)]++
	}
}

func (r *Report) list(endpoints map[Endpoint]*EndpointCount, key Endpoint, status *int) *EndpointCount {
	e := endpoints[key]
	if e == nil && len(endpoints) == maxEndpoints {
		r.Unlisted++
		return nil
	}
	if e == nil {
		e = &EndpointCount{Endpoint: key}
		endpoints[key] = e
	}
	e.Count++
	if status != nil && !slices.Contains(e.Statuses, *status) {
		e.Statuses = append(e.Statuses, *status)
		slices.Sort(e.Statuses)
	}
	return e
}
