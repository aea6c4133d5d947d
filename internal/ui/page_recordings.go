package ui

import (
	"net/http"
	"slices"

	"github.com/reprise/reprise/internal/traffic/catalog"
)

type recordingsPage struct {
	Entries []catalog.Entry
	Pages   pager
}

func (s *Site) recordingsPage(r *http.Request) (view, error) {
	entries, err := s.config.Catalog.List()
	if err != nil {
		return view{}, err
	} else if len(entries) == 0 {
		return view{}, &problem{
			Status:  http.StatusOK,
			Title:   "No recordings yet",
			Command: "reprise record --name checkout --listen 127.0.0.1:8080 -- ./service",
			Text: s.config.Catalog.Dir + " has none. Record a service or import a capture, " +
				"or start the viewer with --data-dir if they are elsewhere.",
		}
	}
	slices.Reverse(entries)
	p := new(recordingsPage)
	p.Entries, p.Pages = paged(r, "rows", entries, rowsPerPage)
	return view{"recordings.html", "Recordings", p}, nil
}
