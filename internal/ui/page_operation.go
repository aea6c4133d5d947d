package ui

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/traffic/inspect"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

type operationPage struct {
	*operation
	Name       string // of the recording
	ShowValues bool
	Messages   []message
	Statement  *statementView // set in place of Messages

	// Related has an inbound operation and a page of its calls, or a call and the requests that it may be for.
	Related     []timedOperation
	Pages       pager
	Routine     int // how many routine statements are not shown
	Overlapping int // other inbound operations, whose calls these may be
}

const relatedPerPage = 100

type timedOperation struct {
	*operation
	Span span
}

// message is a request or a response. Its values are empty unless they are to be shown.
type message struct {
	Title    string
	Absent   bool
	NotHTTP  bool // it has no head, and Body is all of it, if its protocol is known
	URL      string
	Header   httpmsg.Header
	Size     int64
	Omitted  httpmsg.Omission
	Body     *listing
	Redacted []string
}

func (s *Site) operationPage(r *http.Request) (view, error) {
	opened, v, err := s.openRecording(r)
	if err != nil {
		return view{}, err
	}
	defer opened.Close()
	seq := number(r.URL.Query(), "seq")
	i := slices.IndexFunc(v.operations, func(o operation) bool { return int64(o.Seq) == seq })
	if i < 0 {
		return view{}, &problem{
			Status: http.StatusNotFound,
			Title:  "There is no such operation",
			Text: fmt.Sprintf("%s has %s, counted from 1.", opened.Name,
				layout.Count(int64(len(v.operations)), "operation")),
		}
	}
	p := &operationPage{operation: &v.operations[i], Name: opened.Name, ShowValues: s.config.ShowValues}
	op, err := p.read(opened)
	if err != nil {
		return view{}, err
	}
	if statement, ok := op.Exchange.(proto.Statement); ok {
		p.Statement = statementViewOf(r, statement, opened.Limits(), p.ShowValues)
	} else {
		p.describe(op)
	}
	p.relate(r, v, i)
	return view{"operation.html", fmt.Sprintf("Operation %d of %s", seq, opened.Name), p}, nil
}

func (p *operationPage) describe(op *recording.Operation) {
	request := message{Absent: !op.Exchange.HasRequest(), NotHTTP: !http1.Is(op)}
	response := message{Absent: !op.Exchange.HasResponse(), NotHTTP: !http1.Is(op)}
	switch x := op.Exchange.(type) {
	case *http1.Exchange:
		if x.HasRequest() {
			request = p.message(&x.Request.Message)
			if p.ShowValues {
				request.URL = x.Request.URL
			}
		}
		if x.HasResponse() {
			response = p.message(&x.Response.Message)
		}
	case proto.Exchange:
		if p.ShowValues {
			limits := recording.Limits{MaxBody: maxParsed}
			request.Body = listValue(x.RequestValue(limits), maxListed)
			response.Body = listValue(x.ResponseValue(limits), maxListed)
		}
	}
	request.Title = "Request"
	response.Title = "Response"
	p.Messages = []message{request, response}
}

// message describes an HTTP message. Only it, describe and statementViewOf let a recording's values reach a page.
func (p *operationPage) message(m *httpmsg.Message) message {
	shown := message{Size: m.Body.Len(), Omitted: m.Body.Omitted}
	for _, f := range slices.Concat(m.Header, m.Trailer) {
		if !p.ShowValues {
			f.Value = ""
		}
		shown.Header = append(shown.Header, f)
	}
	if p.ShowValues {
		shown.Redacted = m.Redacted
		if len(m.Body.Data) > 0 {
			body, _ := m.BodyView(httpmsg.Limits{MaxBody: maxParsed})
			shown.Body = listValue(body, maxListed)
		}
	}
	return shown
}

// ownCalls returns a page of the calls that the request at index i made, or may have made.
func (p *operationPage) ownCalls(r *http.Request, v *recordingIndex, i int) (calls []*operation) {
	calls = v.calls(i)
	all := len(calls)
	if r.URL.Query().Get("routine") == "" {
		calls = slices.DeleteFunc(calls, func(o *operation) bool { return o.Kind().Routine })
	}
	p.Routine = all - len(calls)
	calls, p.Pages = paged(r, "calls", calls, relatedPerPage)
	return calls
}

// requestsOfCall returns a page of the requests that the call was made for, or may have been.
func (p *operationPage) requestsOfCall(r *http.Request, v *recordingIndex) (requests []*operation) {
	requests = v.overlapping(p.start, p.start, nil)
	if p.Request != 0 {
		requests = slices.DeleteFunc(requests, func(o *operation) bool { return o.Seq != p.Request })
	}
	requests, p.Pages = paged(r, "calls", requests, relatedPerPage)
	return requests
}

// Evidence says how it is known which request a call was made for.
func (k operationKind) Evidence() string { return evidence[k.Basis] }

var evidence = map[inspect.Basis]string{
	"":                    "The recording does not show which request this was for.",
	inspect.Alone:         "No other request was under way.",
	inspect.ByTiming:      "Inferred: the other requests ended before this call did.",
	inspect.ByValues:      "Inferred: it has a credential or an id that only this request has.",
	inspect.ByTransaction: "Inferred from the rest of its transaction.",
	inspect.ByConnection:  "Inferred: its connection was used only during this request.",
}

// relate lays out, on one time line, the operation at index i with its calls or its request.
func (p *operationPage) relate(r *http.Request, v *recordingIndex, i int) {
	var related []*operation
	if p.Inbound() {
		related = slices.Insert(p.ownCalls(r, v, i), 0, p.operation)
		p.Overlapping = len(v.overlapping(p.start, p.end(), p.operation))
	} else {
		related = append(p.requestsOfCall(r, v), p.operation)
	}
	if len(related) == 1 {
		return
	}
	start := related[0].Start()
	end := related[0].Start()
	for _, o := range related {
		if ended := o.Start().Add(o.Duration); ended.After(end) {
			end = ended
		}
	}
	for _, o := range related {
		tone := layout.Hue(1)
		if o.Inbound() {
			tone = layout.Hue(0)
		}
		title := "after " + layout.Duration(o.Start().Sub(start))
		bar := spanOf(tone, title, o.Start(), o.Start().Add(o.Duration), start, end)
		p.Related = append(p.Related, timedOperation{o, bar})
	}
}
