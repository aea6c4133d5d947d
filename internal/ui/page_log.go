package ui

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/ui/logindex"
	"github.com/reprise/reprise/ledger"
)

type logPage struct {
	Verdict card
	Checks  []card
	Checked time.Time
	Records int64
	Broken  bool // so there may be lines that are not shown

	Filter   logFilter
	Rules    []string
	Outcomes []string

	logindex.Found
	Periods              periods
	ByVersion, ByOutcome *layout.Chart
	Rows                 []logRow
	Pager                pager
	Problem              *problem // in place of the rows
}

type logRow struct {
	entry
	Breach string // why the registry did not allow it
}

var errNoLog = &problem{Status: http.StatusOK, Title: "No audit log is open", Command: "reprise ui audit.jsonl",
	Text: "Name a log when you start the viewer, to see its runs, replay them and compare them."}

const rowsPerPage = 25

func (s *Site) logPage(r *http.Request) (view, error) {
	if s.index == nil {
		return view{}, errNoLog
	}
	ctx := r.Context()
	query := r.URL.Query()
	fault := s.index.CatchUp(ctx, nil)
	p := &logPage{Records: s.index.Head().Line, Broken: is[*ledger.BrokenError](fault), Filter: logFilter{query}}
	p.Rules, p.Outcomes = choices(s.index.Classes(), query.Get("rule"))

	if q, err := p.Filter.query(); err != nil {
		p.Problem = &problem{Tone: layout.Doubt, Title: "That filter cannot be used", Text: sentence(err.Error())}
	} else if err := s.search(r, q, p); err != nil {
		p.Problem = problemOf(err)
		fault = err
	}

	status := s.status(ctx, fault)
	p.Checked = status.quick.began
	p.Verdict = status.verdictCard()
	p.Checks = status.cards()
	return view{"log.html", "Log", p}, nil
}

// search fills in the charts and the rows.
func (s *Site) search(r *http.Request, q logindex.Query, p *logPage) error {
	// Later pages show only the records that the first one counted, so rows do not shift as the log grows.
	pinned := r.Clone(r.Context())
	q.Through = number(p.Filter.Values, "through")
	if q.Through == 0 || number(p.Filter.Values, "rows") <= 1 {
		q.Through = p.Records
	}
	_, pinned.URL.RawQuery, _ = strings.Cut(linkWith("", p.Filter.Values, "through", q.Through), "?")
	p.Pager = newPager(pinned, "rows", s.index.Search(q, 0, 0).Total, rowsPerPage)
	p.Found = s.index.Search(q, p.Pager.From-1, rowsPerPage)
	if p.Total == 0 {
		return nil
	}
	records, err := s.index.Records(r.Context(), p.Lines...)
	if err != nil {
		return err
	}
	registry, _ := s.registry.get(r.Context()) // the Releases card shows the error
	for _, record := range records {
		p.Rows = append(p.Rows, rowOf(entryOf(record), registry))
	}
	p.Periods = periodsOf(p.First, p.Last)
	p.chart(s.index.Tally(q, p.Periods.start, p.Periods.length, p.Periods.count))
	return nil
}

func rowOf(e entry, registry *release.Registry) logRow {
	if e.Run == nil || registry == nil {
		return logRow{entry: e}
	}
	return logRow{e, registry.Breach(e.Run)}
}

// logFilter is the form, as it was sent.
type logFilter struct{ url.Values }

// Active reports whether it leaves anything out.
func (f logFilter) Active() bool {
	return slices.ContainsFunc([]string{"rule", "outcome", "since", "until", "label"}, func(name string) bool {
		return f.Get(name) != ""
	})
}

const otherKinds = "not a run"

func endingOf(c logindex.Class) string { return cmp.Or(string(c.Ending), otherKinds) }

// versionOf formats a class as the page shows it, because the form sends that text back.
func versionOf(c logindex.Class) (id, version string) {
	id = text.Escape(text.Shorten(c.RuleID, maxNameLength))
	return id, id + "@" + text.Escape(text.Shorten(c.RuleVersion, maxNameLength))
}

const maxNameLength = 200

func (f logFilter) query() (q logindex.Query, err error) {
	rule := f.Get("rule")
	outcome := f.Get("outcome")
	q.Class = func(c logindex.Class) bool {
		id, version := versionOf(c)
		return (rule == "" || c.IsRun() && (rule == id || rule == version)) && (outcome == "" || outcome == endingOf(c))
	}
	if q.Since, _, err = runs.ParseTime(strings.TrimSpace(f.Get("since"))); err != nil {
		return q, errors.New("“Since” " + err.Error())
	}
	if _, q.Until, err = runs.ParseTime(strings.TrimSpace(f.Get("until"))); err != nil {
		return q, errors.New("“Until” " + err.Error())
	}
	if label := f.Get("label"); label != "" {
		var paired bool
		q.LabelKey, q.Label, paired = strings.Cut(label, "=")
		if !paired || q.LabelKey == "" {
			return q, errors.New("a label is key=value, such as order=1042")
		}
	}
	return q, nil
}

// choices returns what the form offers. It always has the rule that is chosen.
func choices(classes []logindex.Class, chosen string) (rules, outcomes []string) {
	const most = 1000
	names := map[string]bool{}
	for _, c := range slices.Backward(classes) {
		if c.IsRun() && len(names) < most {
			id, version := versionOf(c)
			names[id] = true
			names[version] = true
		}
	}
	if chosen != "" {
		names[chosen] = true
	}
	return slices.Sorted(maps.Keys(names)), []string{
		string(reprise.EndedInSuccess),
		string(reprise.EndedInFailure),
		string(reprise.EndedInPause),
		otherKinds,
	}
}

func (p *logPage) chart(tally map[logindex.Class][]int64) {
	maps.DeleteFunc(tally, func(c logindex.Class, _ []int64) bool { return !c.IsRun() })
	if len(tally) == 0 {
		return
	}
	versions := map[string]int64{}
	endings := map[string]bool{}
	for class, counts := range tally {
		_, version := versionOf(class)
		endings[endingOf(class)] = true
		for _, n := range counts {
			versions[version] += n
		}
	}
	var series []layout.Series
	for _, outcome := range p.Outcomes {
		if endings[outcome] {
			series = append(series, layout.Series{Name: outcome, Tone: toneOf(outcome)})
		}
	}
	p.ByOutcome = p.stack("Runs by outcome", tally, series, endingOf)
	p.ByVersion = p.stack("Runs by version", tally, topSeries(versions), func(c logindex.Class) string {
		_, version := versionOf(c)
		return version
	})
}

// topSeries gives a colour to each of the names with the highest counts, and one to all the others.
func topSeries(counts map[string]int64) (series []layout.Series) {
	byCount := func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) }
	names := slices.SortedFunc(maps.Keys(counts), byCount)
	top := names[:min(len(names), layout.Hues)]
	for i, name := range slices.Sorted(slices.Values(top)) {
		series = append(series, layout.Series{Name: name, Tone: layout.Hue(i)})
	}
	if len(names) > layout.Hues {
		series = append(series, layout.Series{Name: "others", Tone: layout.Plain})
	}
	return series
}

// stack counts each class under the series that has its name, or else under the last.
func (p *logPage) stack(
	title string,
	tally map[logindex.Class][]int64,
	series []layout.Series,
	nameOf func(logindex.Class) string,
) *layout.Chart {
	columns := p.Periods.columns(len(series))
	for class, counts := range tally {
		name := nameOf(class)
		at := slices.IndexFunc(series, func(s layout.Series) bool { return s.Name == name })
		if at < 0 {
			at = len(series) - 1
		}
		for i, n := range counts {
			columns[i].Counts[at] += n
		}
	}
	for i := range columns {
		first, last := p.Periods.bounds(i)
		columns[i].URL = linkWith("log", p.Filter.Values, "since", first.Format(time.RFC3339), "until",
			last.Format(time.RFC3339), "rows", "", "through", "")
	}
	return layout.Stacked(title, series, columns)
}
