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
	p := &recordingPage{Recording: opened, Report: v.Report, Checks: recordingChecks(opened, v), ShowValues: s.config.ShowValues,
		Filter: r.URL.Query(), States: recording.States}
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

// pick returns the places of the operations that meet a filter. Its path is a part of a path, or a whole route.
func (v *survey) pick(filter url.Values) (picked []int) {
	direction, state, status, path := filter.Get("direction"), filter.Get("state"), strings.TrimSpace(filter.Get("status")), strings.TrimSpace(filter.Get("path"))
	for i := range v.operations {
		o, kind := &v.operations[i], v.operations[i].Kind()
		if (direction == "" || direction == string(kind.Direction)) && (state == "" || state == string(kind.State)) &&
			(status == "" || strings.HasPrefix(strconv.Itoa(kind.Status), strings.TrimRight(status, "xX"))) &&
			(path == "" || strings.Contains(kind.Method+" "+o.Path, path) || o.endpoint != nil && path == kind.Method+" "+o.endpoint.Route) {
			picked = append(picked, i)
		}
	}
	return picked
}

func (p *recordingPage) chart(v *survey) {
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
		if at := slices.IndexFunc(series, func(s layout.Series) bool { return s.Name == string(o.Kind().State) }); at >= 0 {
			columns[p.Periods.of(o.Start())].Counts[at]++
		}
	}
	p.Chart = layout.Stacked("Operations by state", series, columns)
}

func recordingChecks(r *recording.Recording, v *survey) []card {
	audit := card{Name: "Audit log", Tone: layout.Good, Verdict: "Matches its record", Detail: "It has the hash that was recorded when it ended."}
	if !v.Checked {
		audit.Tone, audit.Verdict, audit.Detail = layout.Doubt, "Not checked", "The audit log has no record of it, as when it is unfinished or was copied here."
	}
	capture := card{Name: "Capture", Tone: layout.Doubt}
	switch partial := len(v.operations) - v.States[recording.Complete]; {
	case catalog.EntryOf(r).Running:
		capture.Tone, capture.Verdict, capture.Detail = layout.Info, "Still recording", "Reload to see more."
	case r.Interrupted:
		capture.Verdict, capture.Detail = "Interrupted", "Its recorder was killed, so its last operations may be missing."
	case r.Summary.Lost > 0:
		capture.Verdict, capture.Detail = layout.Count(int64(r.Summary.Lost), "operation")+" lost", "They took place and could not be stored."
	case len(r.Summary.Bypassed) > 0:
		capture.Verdict, capture.Detail = "Some calls were not recorded", sentence("The service connected straight to "+strings.Join(r.Summary.Bypassed, ", "))
	case len(v.operations) == 0:
		capture.Verdict, capture.Detail = "Empty", "No operation was recorded."
	case partial > 0:
		capture.Verdict, capture.Detail = layout.Count(int64(partial), "operation")+" not complete", "Filter by state to see them, and open one for the reason."
	default:
		capture.Tone, capture.Verdict, capture.Detail = layout.Good, "Complete", "Every operation has a whole request and a whole response."
	}
	replay := card{Name: "A replay would send", Tone: layout.Info, Verdict: layout.Count(int64(v.Reads), "read"),
		Detail: fmt.Sprintf("With --allow-write, also %s. It would leave out %s.", layout.Count(int64(v.Writes), "write"), layout.Count(int64(v.Inbound-v.Reads-v.Writes), "request"))}
	return []card{audit, capture, replay}
}
