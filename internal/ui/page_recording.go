package ui

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/inspect"
)

type recordingPage struct {
	*recording.Recording
	Report     *inspect.Report
	Checks     []card
	ShowValues bool

	Periods periods
	Chart   *layout.Chart

	Endpoints     []*inspect.EndpointCount
	EndpointPages pager

	Filter url.Values
	States []recording.State
	Rows   []operationRow
	Pages  pager
}

type operationRow struct {
	*operation
	Calls int
}

func (s *Site) recordingPage(r *http.Request) (view, error) {
	opened, v, err := s.openRecording(r)
	if err != nil {
		return view{}, err
	}
	defer opened.Close()
	const endpointsPerPage, operationsPerPage = 15, 50
	p := &recordingPage{
		Recording:  opened,
		Report:     v.Report,
		Checks:     recordingChecks(opened, v),
		ShowValues: s.config.ShowValues,
		Filter:     r.URL.Query(),
		States:     recording.States,
	}
	p.Endpoints, p.EndpointPages = paged(r, "endpoints", v.Endpoints, endpointsPerPage)
	p.chart(v)
	var picked []int
	picked, p.Pages = paged(r, "operations", v.pick(p.Filter), operationsPerPage)
	for _, i := range picked {
		row := operationRow{operation: &v.operations[i]}
		if row.Inbound() {
			row.Calls = len(v.calls(i))
		}
		p.Rows = append(p.Rows, row)
	}
	return view{"recording.html", opened.Name, p}, nil
}

// pick returns the indexes of the operations that match a filter. The filter's path is a substring of a path, or a
// route.
func (v *recordingIndex) pick(filter url.Values) (picked []int) {
	direction := filter.Get("direction")
	state := filter.Get("state")
	status := strings.TrimSpace(filter.Get("status"))
	path := strings.TrimSpace(filter.Get("path"))
	for i := range v.operations {
		o := &v.operations[i]
		kind := v.operations[i].Kind()
		switch {
		case direction != "" && direction != string(kind.Direction):
		case state != "" && state != string(kind.State):
		case status != "" && !strings.HasPrefix(strconv.Itoa(kind.Status), strings.TrimRight(status, "xX")):
		case path != "" && !o.matchesPath(path):
		default:
			picked = append(picked, i)
		}
	}
	return picked
}

func (o *operation) matchesPath(path string) bool {
	method := o.Kind().Method
	return strings.Contains(method+" "+o.Path, path) || o.endpoint != nil && path == method+" "+o.endpoint.Route
}

func (p *recordingPage) chart(v *recordingIndex) {
	if len(v.operations) == 0 {
		return
	}
	var series []layout.Series
	for _, state := range recording.States {
		if v.States[state] > 0 {
			series = append(series, layout.Series{Name: string(state), Tone: toneOf(state)})
		}
	}
	p.Periods = periodsOf(v.operations[0].Start(), v.operations[len(v.operations)-1].Start())
	columns := p.Periods.columns(len(series))
	for i := range v.operations {
		o := &v.operations[i]
		at := slices.IndexFunc(series, func(s layout.Series) bool { return s.Name == string(o.Kind().State) })
		if at >= 0 {
			columns[p.Periods.of(o.Start())].Counts[at]++
		}
	}
	p.Chart = layout.Stacked("Operations by state", series, columns)
}

func recordingChecks(r *recording.Recording, v *recordingIndex) []card {
	audit := card{
		Name:    "Audit log",
		Tone:    layout.Good,
		Verdict: "Matches its record",
		Detail:  "It has the hash that was recorded when it ended.",
	}
	if !v.Checked {
		audit.Tone = layout.Doubt
		audit.Verdict = "Not checked"
		audit.Detail = "The audit log has no record of it, as when it is unfinished or was copied here."
	}
	capture := card{Name: "Capture", Tone: layout.Doubt}
	partial := len(v.operations) - v.States[recording.Complete]
	switch {
	case catalog.EntryOf(r).Running:
		capture.Tone = layout.Info
		capture.Verdict = "Still recording"
		capture.Detail = "Reload to see more."
	case r.Interrupted:
		capture.Verdict = "Interrupted"
		capture.Detail = "Its recorder was killed, so its last operations may be missing."
	case r.Summary.Lost > 0:
		capture.Verdict = layout.Count(int64(r.Summary.Lost), "operation") + " lost"
		capture.Detail = "They took place and could not be stored."
	case len(r.Summary.Bypassed) > 0:
		capture.Verdict = "Some calls were not recorded"
		capture.Detail = sentence("The service connected straight to " + strings.Join(r.Summary.Bypassed, ", "))
	case len(v.operations) == 0:
		capture.Verdict = "Empty"
		capture.Detail = "No operation was recorded."
	case partial > 0:
		capture.Verdict = layout.Count(int64(partial), "operation") + " not complete"
		capture.Detail = "Filter by state to see them, and open one for the reason."
	default:
		capture.Tone = layout.Good
		capture.Verdict = "Complete"
		capture.Detail = "Every operation has a complete request and a complete response."
	}
	replay := card{
		Name:    "A replay would send",
		Tone:    layout.Info,
		Verdict: layout.Count(int64(v.Reads), "read"),
		Detail: fmt.Sprintf("With --allow-write, also %s. It would leave out %s.",
			layout.Count(int64(v.Writes), "write"), layout.Count(int64(v.Inbound-v.Reads-v.Writes), "request")),
	}
	return []card{audit, capture, replay}
}
