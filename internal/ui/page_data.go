package ui

import (
	"net/http"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/lang/compiled"
)

// dataPage shows one of a version's tables or files. It shortens nothing, since an approver has to read all of it.
type dataPage struct {
	*release.Version
	Title, Size string
	Table       *changes.TableContents
	Lines       []string // of a file
	Pages       pager
}

func (s *Site) dataPage(r *http.Request) (view, error) {
	_, v, err := s.findVersion(r)
	if err != nil {
		return view{}, err
	}
	program, err := v.Program()
	if err != nil {
		return view{}, err
	}
	parts := compiled.Of(program)
	t := parts.Table(r.URL.Query().Get("table"))
	file := number(r.URL.Query(), "file")
	p := &dataPage{Version: v}
	switch {
	case t != nil:
		p.Title = "Table " + t.Name
		p.Pages = newPager(r, "rows", int64(len(t.Rows)), linesPerPage)
		p.Table = new(changes.Excerpt(t, int(p.Pages.From-1), int(p.Pages.To)))
	case file >= 1 && file <= int64(len(parts.Artifact.Data)):
		f := &parts.Artifact.Data[file-1]
		p.Title = f.Path
		p.Size = changes.SizeOf(f)
		p.Lines, p.Pages = paged(r, "rows", changes.LinesOf(f), linesPerPage)
	default:
		return view{}, &problem{
			Status: http.StatusNotFound,
			Title:  "The version has no such table or file",
			Text:   "Choose one on the version's page.",
		}
	}
	return view{"data.html", p.Title, p}, nil
}
