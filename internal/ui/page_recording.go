package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/text"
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

	Statements         []statementRow
	StatementPages     pager
	UnlistedStatements int

	Filter    url.Values
	Protocols []string
	States    []recording.State
	Rows      []*operation
	Pages     pager
}

// OtherCalls counts the outbound operations that are not statements.
func (p *recordingPage) OtherCalls() int { return p.Report.Outbound - p.Report.Statements }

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
		Protocols:  v.protocols,
	}
	p.Endpoints, p.EndpointPages = paged(r, "endpoints", v.Endpoints, endpointsPerPage)
	p.chart(v)
	p.listStatements(r, v.Databases)
	var picked []int32
	picked, p.Pages = paged(r, "operations", v.pick(p.Filter), operationsPerPage)
	for _, i := range picked {
		p.Rows = append(p.Rows, &v.operations[i])
	}
	return view{"recording.html", opened.Name, p}, nil
}

// pick returns the indexes of the operations that match a filter. The filter's path is a substring of a path or of a
// statement, or a route. Routine statements match only if the filter asks for them.
func (v *recordingIndex) pick(filter url.Values) (picked []int32) {
	path := strings.TrimSpace(filter.Get("path"))
	// A million statements are of a few kinds, so each kind is judged once.
	type verdict struct{ matches, dependsOnPath bool }
	verdicts := map[unique.Handle[operationKind]]verdict{}
	for i := range v.operations {
		o := &v.operations[i]
		found, ok := verdicts[o.kind]
		if !ok {
			kind := o.Kind()
			found = verdict{matches: kind.matches(filter), dependsOnPath: path != "" && !kind.IsStatement}
			verdicts[o.kind] = found
		}
		if found.matches && (!found.dependsOnPath || o.matchesPath(path)) {
			picked = append(picked, int32(i))
		}
	}
	return picked
}

func (k operationKind) matches(filter url.Values) bool {
	differs := func(name, own string) bool { return filter.Get(name) != "" && filter.Get(name) != own }
	switch {
	case differs("direction", string(k.Direction)), differs("state", string(k.State)), differs("protocol", k.Protocol):
		return false
	case k.Routine && filter.Get("routine") == "":
		return false
	case k.IsStatement && !strings.Contains(k.Text, strings.TrimSpace(filter.Get("path"))):
		return false
	}
	status := strings.TrimSpace(filter.Get("status"))
	if k.IsStatement && status != "" {
		return k.Failed && (status == "error" || strings.HasPrefix(k.Error, strings.TrimRight(status, "xX")))
	}
	return strings.HasPrefix(strconv.Itoa(k.Status), strings.TrimRight(status, "xX"))
}

func (o *operation) matchesPath(path string) bool {
	method := o.Kind().Method
	return strings.Contains(method+" "+o.Path, path) || o.endpoint != nil && path == method+" "+o.endpoint.Route
}

// A statementRow is one of the distinct statements of a database.
type statementRow struct {
	*inspect.StatementCount
	Database *inspect.Database
}

// Sought returns the text by which the list of operations finds the statement.
func (s statementRow) Sought() string { return text.Shorten(s.Text, maxIndexedText) }

// listStatements sets the page's distinct statements, the most frequent first and the routine ones last.
func (p *recordingPage) listStatements(r *http.Request, databases []*inspect.Database) {
	const perPage = 15
	var usual, routine []statementRow
	for _, database := range databases {
		p.UnlistedStatements += database.Unlisted
		for _, s := range database.Statements {
			if s.Routine() {
				routine = append(routine, statementRow{s, database})
			} else {
				usual = append(usual, statementRow{s, database})
			}
		}
	}
	slices.SortStableFunc(usual, func(a, b statementRow) int { return cmp.Compare(b.Count, a.Count) })
	p.Statements, p.StatementPages = paged(r, "statements", append(usual, routine...), perPage)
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
	seriesOf := map[unique.Handle[operationKind]]int{}
	for i := range v.operations {
		o := &v.operations[i]
		at, ok := seriesOf[o.kind]
		if !ok {
			at = slices.IndexFunc(series, func(s layout.Series) bool { return s.Name == string(o.Kind().State) })
			seriesOf[o.kind] = at
		}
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
