// Package inspect describes a recording without its bodies, header values or rows: its endpoints, what a replay would
// do with them, its statements and its labels. Start with [Survey]. attribution.go finds which request made each call.
package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/replay"
	"github.com/reprise/reprise/internal/traffic/route"
)

// An Operation holds the parts of one recorded operation that are safe to show.
type Operation struct {
	Seq         int                 `json:"seq"`
	Direction   recording.Direction `json:"direction"`
	Protocol    string              `json:"protocol"`
	Destination string              `json:"destination"`
	Method      string              `json:"method"`
	Path        string              `json:"path"` // without the query
	Status      *int                `json:"status"`
	State       recording.State     `json:"state"`
	Class       replay.Class        `json:"effect"`
	Reason      string              `json:"reason,omitzero"` // why the state is not complete
	// Replay says what a replay would do with it.
	Replay   string       `json:"replay"`
	Redacted []string     `json:"redacted,omitempty"`
	Duration Milliseconds `json:"duration_ms"`

	// These are for an outbound operation. Statement is nil unless it is a call to a database.
	Statement *Statement `json:"statement,omitzero"`
	Attribution

	// These are for an inbound one. OwnStatements and PossibleStatements count the statements that it made and that it
	// may have made, as [StatementsMade] does. Statements is set only by [Nest].
	OwnStatements      int         `json:"own_statements,omitzero"`
	PossibleStatements int         `json:"possible_statements,omitzero"`
	Statements         []Operation `json:"statements,omitempty"`

	// These are for the viewer. Line includes bodies and header values. Endpoint is nil if the operation's endpoint is
	// not among the first maxEndpoints.
	Start    time.Time      `json:"-"`
	Line     recording.Line `json:"-"`
	Endpoint *EndpointCount `json:"-"`

	sent       bool   // a replay would send it, if its class were allowed
	credential string // the label of its credential
}

// An Endpoint identifies the operations of one route that a replay would treat alike.
type Endpoint struct {
	Direction   recording.Direction `json:"direction"`
	Destination string              `json:"destination"`
	Method      string              `json:"method"`
	Route       string              `json:"route"`
	State       recording.State     `json:"state"`
	Class       replay.Class        `json:"effect"`
	Replay      string              `json:"replay"`
}

// An EndpointCount is an endpoint with the number of its operations and their distinct statuses.
type EndpointCount struct {
	Endpoint
	Count    int   `json:"count"`
	Statuses []int `json:"statuses"`
	// Statements is set for an inbound endpoint, if the recording has any.
	Statements *StatementsMade `json:"statements,omitzero"`
}

// A Report summarises a recording.
type Report struct {
	Checked    bool                    `json:"checked"` // against the audit log
	Inbound    int                     `json:"inbound"`
	Outbound   int                     `json:"outbound"`
	Statements int                     `json:"statements"` // those of Outbound that are calls to a database
	States     map[recording.State]int `json:"states"`
	Classes    map[replay.Class]int    `json:"effects"` // of inbound operations
	Reads      int                     `json:"replayable_reads"`
	Writes     int                     `json:"replayable_writes"`
	Endpoints  []*EndpointCount        `json:"endpoints"`
	Databases  []*Database             `json:"databases"`
	// Unlisted counts the operations whose endpoints or databases are too many to list.
	Unlisted int `json:"unlisted,omitzero"`
	// Credentials counts inbound requests by the label of their Authorization, for the first maxCredentials labels.
	Credentials map[string]int `json:"credentials"`
	// Labels describes the first maxLabels labels, if [Options.Labels] is set. MoreLabels is true if there are others.
	Labels     []*Label `json:"labels"`
	MoreLabels bool     `json:"more_labels,omitzero"`
}

const (
	maxEndpoints   = 1000
	maxCredentials = 20
)

// Options configure a survey.
type Options struct {
	Catalog    catalog.Catalog // has the audit log
	Classifier *replay.Classifier
	Names      option.Names
	// Labels asks for [Report.Labels], which means searching every body.
	Labels bool
}

// Survey checks a recording against the audit log, and only then passes each
// operation to visit. If the recording has outbound calls, it keeps about 70 bytes for each operation.
func Survey(ctx context.Context, r *recording.Recording, opts Options, visit func(Operation) error) (*Report, error) {
	report := &Report{States: map[recording.State]int{}, Classes: map[replay.Class]int{}, Credentials: map[string]int{}}
	// The first pass hashes the recording and learns its routes and times. The second describes each operation.
	var namer route.Namer
	owners := newAttributor(r)
	hasStatements := false
	digest, err := r.Visit(ctx, func(op *recording.Operation, _ recording.Line) error {
		if op.IsStatement() {
			hasStatements = true
		} else {
			namer.Learn(proto.SummaryOf(op).Path)
		}
		if r.Interrupted || r.Summary.Outbound > 0 {
			owners.add(op)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	report.Checked, err = opts.Catalog.Check(ctx, r, digest)
	if err != nil {
		return nil, err
	}
	namer.Finish()
	owners.finish()
	databases := databaseSurvey{byOrigin: map[string]*Database{}}
	labels := labelSurvey{report: report, limits: r.Limits(), byName: map[string]*Label{}}
	endpoints := map[Endpoint]*EndpointCount{}
	_, err = r.Visit(ctx, func(op *recording.Operation, line recording.Line) error {
		o := opts.describe(op)
		o.Line = line
		if op.Direction == recording.Out {
			o.Attribution = owners.ofCall(report.Outbound)
		} else {
			request := owners.requests.find(op)
			o.OwnStatements = int(request.statements)
			o.PossibleStatements = int(request.possible)
		}
		report.count(o)
		if opts.Labels {
			labels.add(op)
		}
		if o.Statement == nil {
			o.Endpoint = report.countEndpoint(endpoints, endpointOf(o, &namer), o.Status)
		} else if !databases.add(o) {
			report.Unlisted++
		}
		if hasStatements && o.Direction == recording.In && o.Endpoint != nil {
			o.Endpoint.countStatements(o)
		}
		return visit(o)
	})
	if err != nil {
		return nil, err
	}
	report.Databases = databases.finish()
	report.Endpoints = slices.SortedFunc(maps.Values(endpoints), func(a, b *EndpointCount) int {
		return cmp.Or(
			cmp.Compare(a.Direction, b.Direction),
			cmp.Compare(a.Destination, b.Destination),
			cmp.Compare(a.Route, b.Route),
			cmp.Compare(a.Method, b.Method),
			cmp.Compare(a.State, b.State),
			cmp.Compare(a.Class, b.Class),
			cmp.Compare(a.Replay, b.Replay),
		)
	})
	return report, nil
}

func endpointOf(o Operation, namer *route.Namer) Endpoint {
	e := Endpoint{
		Direction:   o.Direction,
		Destination: o.Destination,
		Method:      o.Method,
		Route:       o.Path,
		State:       o.State,
		Class:       o.Class,
		Replay:      o.Replay,
	}
	if strings.HasPrefix(o.Path, "/") {
		e.Route = namer.Name(o.Path)
	}
	return e
}

func (e *EndpointCount) countStatements(request Operation) {
	if e.Statements == nil {
		e.Statements = new(StatementsMade)
	}
	e.Statements.add(request.OwnStatements, request.PossibleStatements)
}

func (opts Options) describe(op *recording.Operation) Operation {
	summary := proto.SummaryOf(op)
	decision := opts.Classifier.Decide(op, replay.Allowed{Read: true, Write: true})
	o := Operation{
		Seq:         op.Seq,
		Direction:   op.Direction,
		Protocol:    op.Ability(),
		Destination: op.Destination,
		Method:      summary.Method,
		Path:        summary.Path,
		State:       op.State,
		Class:       decision.Class,
		Reason:      op.Reason,
		Replay:      opts.inReplay(op, decision),
		Redacted:    summary.Redacted,
		Start:       op.Start,
		Duration:    Milliseconds(op.Duration),
		sent:        decision.Sends(),
		credential:  summary.Credential,
	}
	if summary.Status != 0 {
		o.Status = new(summary.Status)
	}
	if statement, ok := op.Exchange.(proto.Statement); ok && op.Direction == recording.Out {
		o.Statement = statementOf(op, statement)
		o.Class = classOf(statement)
	}
	return o
}

func classOf(s proto.Statement) replay.Class {
	switch {
	case !s.HasRequest():
		return replay.Unknown
	case s.MayWrite():
		return replay.Write
	}
	return replay.Read
}

// inReplay says what a replay would do with op.
func (opts Options) inReplay(op *recording.Operation, decision replay.Decision) string {
	_, unknownProtocol := op.Exchange.(recording.Opaque)
	if op.Direction == recording.Out && !unknownProtocol {
		if op.State == recording.Complete || op.State == recording.Pipelined {
			return "answered from the recording"
		}
		return "no complete response was recorded"
	}
	switch {
	case !decision.Sends():
		return string(decision.Outcome) + ": " + strings.TrimPrefix(decision.Reason, string(op.State)+": ")
	case decision.Class == replay.Write:
		return "sent with " + opts.Names.Of(option.AllowWrite)
	}
	return "sent"
}

func (r *Report) count(o Operation) {
	r.States[o.State]++
	if o.Direction == recording.Out {
		r.Outbound++
		if o.Statement != nil {
			r.Statements++
		}
		return
	}
	r.Inbound++
	r.Classes[o.Class]++
	if o.sent && o.Class == replay.Write {
		r.Writes++
	} else if o.sent {
		r.Reads++
	}
	if o.credential != "" && (r.Credentials[o.credential] > 0 || len(r.Credentials) < maxCredentials) {
		r.Credentials[strings.Clone(o.credential)]++
	}
}

// countEndpoint adds an operation to its endpoint and returns that, or nil if there are too many endpoints.
func (r *Report) countEndpoint(endpoints map[Endpoint]*EndpointCount, key Endpoint, status *int) *EndpointCount {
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
