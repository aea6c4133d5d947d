package ui

import (
	"net/http"

	"github.com/reprise/reprise/internal/audit/release"
)

type versionPage struct {
	*release.Version
	HasKeys, HasLog bool
	Cases           []release.CaseVerdict
	CasePages       pager
	Source          []sourceLine
	SourcePages     pager
}

func (s *Site) versionPage(r *http.Request) (view, error) {
	registry, err := s.openRegistry(r)
	if err != nil {
		return view{}, err
	}
	v := registry.Version(release.Identity{ID: r.URL.Query().Get("rule"), Version: r.URL.Query().Get("version")})
	if v == nil {
		return view{}, &problem{
			Status: http.StatusNotFound,
			Title:  "The registry has no such version",
			Text:   "Choose one under Releases.",
		}
	}
	const casesPerPage = 25
	p := &versionPage{Version: v, HasKeys: registry.HasKeys(), HasLog: s.index != nil}
	p.Cases, p.CasePages = paged(r, "cases", v.Evidence.Cases, casesPerPage)
	p.Source, p.SourcePages = paged(r, "source", covered(v), linesPerPage)
	return view{"version.html", v.String(), p}, nil
}
