package release

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// VersionSummary counts how the draft's inputs, tables, files and zones differ from a recorded version's. It quotes
// none of them, since that version need not be in the registry.
type VersionSummary struct {
	Version  string        `json:"rule_version"`
	Artifact ledger.Digest `json:"artifact_sha256"`
	Runs     int64         `json:"runs"`
	Changed  int64         `json:"changed"`

	Inputs int            `json:"inputs,omitzero"`
	Files  int            `json:"files,omitzero"`
	Zones  int            `json:"zones,omitzero"`
	Tables []TableSummary `json:"tables,omitempty"`
}

// TableSummary is how many of a table's rows differ, and how many of those some run used.
type TableSummary struct {
	Name string `json:"name"`
	Rows int    `json:"rows"`
	Used int    `json:"used"`
	// MostUsed has the 20 used rows that changed most runs.
	MostUsed []RowSummary `json:"most_used,omitempty"`
}

// RowSummary is a row that differs, by its lines in the two sheets. One is 0 if that version lacks the row.
type RowSummary struct {
	How     changes.How `json:"how"`
	OldLine int         `json:"old_line,omitzero"`
	NewLine int         `json:"new_line,omitzero"`
	changes.Use
}

// String says what differs, and how many runs changed.
func (v VersionSummary) String() string {
	var parts []string
	note := func(n int, noun string) {
		if n > 0 {
			parts = append(parts, text.Count(n, noun))
		}
	}
	note(v.Inputs, "input")
	note(len(v.Tables), "table")
	note(v.Files, "file")
	note(v.Zones, "time zone")
	return fmt.Sprintf("against %s, with changes to %s: %d of %s changed",
		v.Version, strings.Join(parts, ", "), v.Changed, text.Count(v.Runs, "run"))
}

// String says how many of the rows were used.
func (t TableSummary) String() string {
	return fmt.Sprintf("table %s: runs used %d of %s", t.Name, t.Used, text.Count(t.Rows, "changed row"))
}

// Describe names a row, with its cells if it is in the draft. draft may be nil.
func (r RowSummary) Describe(draft *rule.Program, table string) string {
	if r.NewLine == 0 {
		return fmt.Sprintf("old line %d %s", r.OldLine, r.How)
	}
	s := fmt.Sprintf("line %d %s: %s", r.NewLine, r.How, changes.DescribeLine(draft, table, r.NewLine))
	return strings.TrimSuffix(s, ": ")
}

func summarizeVersions(counts []backtest.VersionCount) (versions []VersionSummary) {
	const maxVersions = 10
	for _, v := range counts {
		if v.Changes.IsEmpty() || len(versions) == maxVersions {
			continue
		}
		summary := VersionSummary{
			Version:  v.Version,
			Artifact: v.Artifact,
			Runs:     v.Runs,
			Changed:  v.Changed,
			Inputs:   len(v.Changes.Inputs),
			Files:    len(v.Changes.Files),
			Zones:    len(v.Changes.Zones),
		}
		for _, t := range v.Changes.Tables {
			summary.Tables = append(summary.Tables, summarizeTable(&t))
		}
		versions = append(versions, summary)
	}
	return versions
}

func summarizeTable(t *changes.Table) TableSummary {
	const maxRows = 20
	s := TableSummary{Name: t.Name, Rows: t.Counts.Total()}
	for _, row := range t.MostUsed(len(t.Rows)) {
		if row.Use == nil || row.Use.Runs == 0 {
			continue
		}
		s.Used++
		if len(s.MostUsed) < maxRows {
			old, now := row.Lines()
			s.MostUsed = append(s.MostUsed, RowSummary{row.How, old, now, *row.Use})
		}
	}
	return s
}
