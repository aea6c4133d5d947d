package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

// A LogCheckReport is the JSON of "reprise audit-verify". OK is true exactly when the command exits 0.
type LogCheckReport struct {
	OK      bool           `json:"ok"`
	Records int64          `json:"records"`
	Head    *ledger.Digest `json:"head"`
	Line    int64          `json:"line,omitzero"`
	Error   string         `json:"error,omitzero"`

	ReachedLine int64              `json:"reached_line,omitzero"`
	TornBytes   int64              `json:"torn_bytes,omitzero"`
	AnchorLines []int64            `json:"anchor_lines,omitempty"`
	Seals       *sealCounts        `json:"seals,omitzero"`
	Registry    *release.Audit     `json:"registry,omitzero"`
	Journals    *journalCounts     `json:"journals,omitzero"`
	Unrecorded  []marks.Unrecorded `json:"unrecorded,omitempty"`
	Unerased    []int64            `json:"unerased_lines,omitempty"`
	NotChecked  []string           `json:"not_checked"`
}

// sealCounts says how much of the log the seals cover.
type sealCounts struct {
	Checked  int   `json:"checked"`
	Sealed   int64 `json:"sealed_records"`
	Unsealed int64 `json:"newer_records"`
}

type journalCounts struct {
	Checked      int64 `json:"checked"`
	Unjournaled  int64 `json:"unjournaled"`
	Erased       int64 `json:"erased"`
	Inconclusive int64 `json:"inconclusive"`
}

// LogCheck writes what passed and what was not checked. It writes nothing for a log that failed or is empty,
// because the command's error then says all there is to say.
func LogCheck(w io.Writer, r *check.Report) {
	verdict := r.Verdict()
	if verdict == outcome.Failed || r.Facts.Records == 0 {
		return
	}
	label := green("ok:")
	if verdict != outcome.Passed {
		label = yellow("inconclusive:")
	}
	all := r.All()
	passed := all.With(outcome.Passed)
	for _, f := range passed {
		if f.Kind == check.Intact {
			fmt.Fprintln(w, label, f.Text)
		}
	}
	for _, f := range passed {
		if f.Kind != check.Intact {
			fmt.Fprintln(w, text.Escape(f.Text))
		}
	}
	writeNotChecked(w, check.Texts(all.With(outcome.Skipped)))
}

// LogCheckJSON returns the JSON of a check that was made with opts.
func LogCheckJSON(r *check.Report, opts check.Options) *LogCheckReport {
	facts := &r.Facts
	all := r.All()
	out := &LogCheckReport{OK: r.Verdict() == outcome.Passed, Records: facts.Records, TornBytes: facts.Torn}
	if facts.Records > 0 {
		out.Head = &facts.Head.Hash
	}
	if failures := all.With(outcome.Failed); len(failures) > 0 {
		out.Line = failures[0].Line
		out.Error = failures[0].Text
		if failures[0].Kind != check.Unpublished {
			return out // the other members are only for a log that is itself intact
		}
	} else {
		out.Error = strings.Join(check.Texts(all.With(outcome.Inconclusive)), "\n")
		if facts.Torn > 0 {
			out.Line = facts.Head.Line + 1
		}
	}
	out.ReachedLine = facts.Reached
	out.AnchorLines = facts.Anchors
	out.Registry = r.Releases
	out.Unrecorded = facts.Unrecorded
	out.Unerased = facts.Unerased
	out.NotChecked = check.Texts(all.With(outcome.Skipped))
	if r.Sealed != nil {
		out.Seals = &sealCounts{
			Checked:  len(opts.Seals),
			Sealed:   r.Sealed.Size,
			Unsealed: facts.Records - r.Sealed.Size,
		}
	}
	if opts.Store != nil {
		out.Journals = &journalCounts{
			Checked:      facts.Journals,
			Unjournaled:  facts.Unjournaled,
			Erased:       facts.Erased,
			Inconclusive: facts.UnknownRuntime + facts.Unexplained,
		}
	}
	return out
}
