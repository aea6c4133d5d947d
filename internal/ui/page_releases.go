package ui

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/render/layout"
)

type releasesPage struct {
	Check card
	Rules []ruleHistory
	Pages pager
	Only  string // the one rule that is shown, with all of its versions
}

// ruleHistory is some versions of a rule, highest first, on one time line that ends now.
type ruleHistory struct {
	ID       string
	InForce  *release.Version
	Versions []versionTimeline
	Older    int // versions that are left out
	Start    time.Time
}

type versionTimeline struct {
	*release.Version
	Spans []span
}

// span is a stretch of a time line, in percent of it.
type span struct {
	Tone     layout.Tone
	Title    string
	X, Width float64
}

// spanOf places the interval from..to on the time line start..end, with a minimum width so that it is visible.
func spanOf(tone layout.Tone, title string, from, to, start, end time.Time) span {
	const least = 0.8
	at := func(t time.Time) float64 {
		return min(max(float64(t.Sub(start))/float64(max(end.Sub(start), 1)), 0), 1) * (100 - least)
	}
	return span{Tone: tone, Title: title, X: at(from), Width: max(at(to)-at(from), 0) + least}
}

var errNoRegistry = &problem{
	Status:  http.StatusOK,
	Title:   "No registry is open",
	Command: "reprise ui audit.jsonl --registry registry.jsonl",
	Text: "A registry says which versions of each rule were proposed, approved and published. " +
		"reprise release propose makes one.",
}

func (s *Site) openRegistry(r *http.Request) (*release.Registry, error) {
	registry, err := s.registry.get(r.Context())
	if err == nil && registry == nil {
		return nil, errNoRegistry
	}
	return registry, err
}

func (s *Site) releasesPage(r *http.Request) (view, error) {
	registry, err := s.openRegistry(r)
	if err != nil {
		return view{}, err
	}
	const rulesPerPage, versionsPerRule, versionsPerPage = 20, 8, 50
	p := &releasesPage{Check: aspectCard("", check.Registry(registry, nil)), Only: r.URL.Query().Get("rule")}
	newestFirst := func(id string) []*release.Version {
		versions := slices.Clone(registry.Versions(id))
		slices.Reverse(versions)
		return versions
	}
	if p.Only != "" {
		var versions []*release.Version
		versions, p.Pages = paged(r, "versions", newestFirst(p.Only), versionsPerPage)
		if len(versions) == 0 {
			return view{}, &problem{
				Status: http.StatusNotFound,
				Title:  "The registry has no such rule",
				Text:   "Choose one under Releases.",
			}
		}
		p.Rules = []ruleHistory{historyOf(registry, versions, 0)}
		return view{"releases.html", p.Only, p}, nil
	}
	var ids []string
	ids, p.Pages = paged(r, "rules", registry.IDs(), rulesPerPage)
	for _, id := range ids {
		versions := newestFirst(id)
		shown := min(len(versions), versionsPerRule)
		p.Rules = append(p.Rules, historyOf(registry, versions[:shown], len(versions)-shown))
	}
	return view{"releases.html", "Releases", p}, nil
}

func historyOf(registry *release.Registry, versions []*release.Version, older int) ruleHistory {
	now := time.Now()
	h := ruleHistory{ID: versions[0].ID, Older: older, Start: now}
	h.InForce, _ = registry.InForce(h.ID, effective.Day(now)) // without one, the page says so
	for _, v := range versions {
		if proposed := v.History[0].Time; proposed.Before(h.Start) {
			h.Start = proposed
		}
	}
	for _, v := range versions {
		timeline := versionTimeline{Version: v}
		for i, e := range v.History {
			until := now
			status := v.StatusAt(e.Line)
			if i+1 < len(v.History) {
				until = v.History[i+1].Time
			}
			if status != release.Retired {
				title := fmt.Sprintf("%s %s", status, e.Time.UTC().Format(time.DateTime))
				timeline.Spans = append(timeline.Spans, spanOf(toneOf(status), title, e.Time, until, h.Start, now))
			}
		}
		h.Versions = append(h.Versions, timeline)
	}
	return h
}
