package ui

import (
	"fmt"
	"net/http"
	"time"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/rule"
)

type versionPage struct {
	*release.Version
	HasKeys, HasLog bool
	Against         *release.Baseline
	Changes         changes.Outline
	ChangePages     pager
	Tables          []heldTable
	Files           []heldFile
	FilePages       pager
	Zones           []string
	Cases           []release.CaseVerdict
	CasePages       pager
	Source          []sourceLine
	SourcePages     pager
}

// heldTable is a table of a version, with the first rows that its cases never hit.
type heldTable struct {
	release.TableCoverage
	NeverHit []found
	More     int
}

// heldFile is a data file of a version. Number is its place among them, from 1.
type heldFile struct {
	Number     int
	Path, Size string
}

// findVersion returns the version that a request names.
func (s *Site) findVersion(r *http.Request) (*release.Registry, *release.Version, error) {
	registry, err := s.openRegistry(r)
	if err != nil {
		return nil, nil, err
	}
	v := registry.Version(release.Identity{ID: r.URL.Query().Get("rule"), Version: r.URL.Query().Get("version")})
	if v == nil {
		return nil, nil, &problem{
			Status: http.StatusNotFound,
			Title:  "The registry has no such version",
			Text:   "Choose one under Releases.",
		}
	}
	return registry, v, nil
}

func (s *Site) versionPage(r *http.Request) (view, error) {
	registry, v, err := s.findVersion(r)
	if err != nil {
		return view{}, err
	}
	const casesPerPage, sectionsPerPage, itemsPerSection, filesPerPage = 25, 20, 50, 50
	program, err := v.Program()
	if err != nil {
		return view{}, err
	}
	comparison, err := registry.Compare(v, effective.Day(time.Now()))
	if err != nil {
		return view{}, err
	}
	p := &versionPage{Version: v, HasKeys: registry.HasKeys(), HasLog: s.index != nil, Against: comparison.Against}
	p.Changes, p.ChangePages = paged(r, "changes", comparison.Outline(itemsPerSection), sectionsPerPage)
	p.Tables = heldTables(v, program)
	artifact := compiled.Of(program).Artifact
	for i, f := range artifact.Data {
		p.Files = append(p.Files, heldFile{i + 1, f.Path, changes.SizeOf(&f)})
	}
	p.Files, p.FilePages = paged(r, "holds", p.Files, filesPerPage)
	for _, z := range artifact.Zones {
		p.Zones = append(p.Zones, z.Name)
	}
	p.Cases, p.CasePages = paged(r, "cases", v.Evidence.Cases, casesPerPage)
	p.Source, p.SourcePages = paged(r, "source", covered(v, program), linesPerPage)
	return view{"version.html", v.String(), p}, nil
}

// heldTables lists the artifact's tables, whatever the evidence says of them.
func heldTables(v *release.Version, program *rule.Program) (tables []heldTable) {
	const shown = 5
	for _, t := range compiled.Of(program).Artifact.Tables {
		held := heldTable{TableCoverage: release.TableCoverage{Name: t.Name, File: t.File}}
		held.Rows.Total = len(t.Rows)
		for _, c := range v.Evidence.Coverage.Tables {
			if c.Name != t.Name {
				continue
			}
			held.Rows.Covered = c.Rows.Covered
			for _, line := range c.NeverHit[:min(len(c.NeverHit), shown)] {
				row := changes.DescribeLine(program, t.Name, line)
				held.NeverHit = append(held.NeverHit, found{fmt.Sprintf("line %d:", line), row})
			}
		}
		held.More = held.Rows.Total - held.Rows.Covered - len(held.NeverHit)
		tables = append(tables, held)
	}
	return tables
}
