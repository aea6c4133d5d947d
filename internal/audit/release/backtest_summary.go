package release

import (
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// BacktestSummary is what an approver sees of a backtest. A registry is never erased,
// so the summary includes text from runs only if that text also appears in the rule's source, or among the
// results of its tables.
type BacktestSummary struct {
	Records  int64         `json:"records"`    // how many the log had
	LogHead  ledger.Digest `json:"log_sha256"` // the last of them
	Filtered bool          `json:"filtered,omitzero"`

	Counts     backtest.Counts         `json:"counts"`
	Unfinished int64                   `json:"unfinished,omitzero"`
	Assumed    int64                   `json:"assumed,omitzero"`
	Writes     []backtest.WriteChanges `json:"writes,omitempty"`
	Paths      []PathSummary           `json:"paths"`
	MorePaths  bool                    `json:"more_paths,omitzero"`

	MoreLeftOut bool `json:"more_left_out,omitzero"`

	// Versions has the first 10 recorded versions from which the draft differs in more than its source.
	Versions []VersionSummary `json:"versions,omitempty"`
}

// PathSummary is how one part of the output changed.
type PathSummary struct {
	Path        string                `json:"path"`
	Runs        int64                 `json:"runs"`
	Transitions []backtest.Transition `json:"transitions,omitempty"`
	Withheld    int64                 `json:"withheld,omitzero"` // transitions whose values are not kept here

	// These are of the deltas, for numbers.
	Total backtest.Value `json:"total,omitzero"`
	Mean  backtest.Value `json:"mean,omitzero"`
	Min   backtest.Value `json:"min,omitzero"`
	Max   backtest.Value `json:"max,omitzero"`

	LeftOut []backtest.LeftOut `json:"left_out,omitempty"` // of Total
}

// format returns the lowest format of evidence that can hold s, which may be nil.
func (s *BacktestSummary) format() int {
	hasLeftOut := func(p PathSummary) bool { return len(p.LeftOut) > 0 }
	hasRefusals := func(p PathSummary) bool { return slices.ContainsFunc(p.LeftOut, backtest.LeftOut.IsRefusal) }
	switch {
	case s == nil:
	case len(s.Versions) > 0 || slices.ContainsFunc(s.Paths, hasRefusals):
		return tablesFormat
	case s.MoreLeftOut || slices.ContainsFunc(s.Paths, hasLeftOut):
		return leftOutFormat
	}
	return evidenceFormat
}

// AddBacktest puts the summary of a backtest of the whole of a log in the evidence.
// versions are the programs whose words may appear in it: the draft and those before it.
func (e *Evidence) AddBacktest(r *backtest.Report, filtered bool, versions []*rule.Program) error {
	if r.Artifact != e.Artifact {
		return refuse("the backtest is of another artifact than the evidence")
	}
	var source strings.Builder
	for _, program := range versions {
		for _, file := range program.Sources() {
			source.WriteString(file.Text)
		}
		writeTableWords(&source, program)
	}
	words := vocabularyOf(source.String())
	const maxPaths, maxTransitions = 20, 10
	s := &BacktestSummary{
		Records:     r.To,
		LogHead:     r.Head,
		Filtered:    filtered,
		Counts:      r.Counts,
		Unfinished:  r.Unfinished,
		Assumed:     r.Assumed,
		Writes:      r.Writes,
		Paths:       []PathSummary{},
		MorePaths:   r.MorePaths || len(r.Paths) > maxPaths,
		MoreLeftOut: r.MoreLeftOut,
		Versions:    summarizeVersions(r.Versions),
	}
	for _, p := range r.Paths[:min(len(r.Paths), maxPaths)] {
		summary := PathSummary{Path: words.path(p.Path), Runs: p.Runs}
		for _, t := range p.Transitions {
			if len(summary.Transitions) < maxTransitions && words.has(t.Old) && words.has(t.New) {
				summary.Transitions = append(summary.Transitions, t)
			} else {
				summary.Withheld += t.Count
			}
		}
		if d := p.Deltas; d != nil {
			summary.Total = d.Total
			summary.Mean = d.Mean
			summary.Min = d.Min
			summary.Max = d.Max
			summary.LeftOut = d.LeftOut
		}
		s.Paths = append(s.Paths, summary)
	}
	e.Backtest = s
	e.rehash()
	return nil
}

// writeTableWords writes the keys of a program's result columns, and each text in them as JSON.
func writeTableWords(w *strings.Builder, program *rule.Program) {
	seen := map[string]bool{}
	for _, t := range compiled.Of(program).Artifact.Tables {
		for _, column := range t.Results {
			w.WriteString(" " + column.Key + " ")
		}
		for _, row := range t.Rows {
			for _, result := range row.Results {
				if result.Kind() == value.KindText && !seen[result.Text()] {
					seen[result.Text()] = true
					w.WriteString(result.String() + " ")
				}
			}
		}
	}
}

// A vocabulary is the source text of some rules. A word that appears there is not personal data.
type vocabulary struct{ source, keys string }

// outputWords are those that reprise itself puts in a path or a transition.
const outputWords = `"responded" "failed" "paused" "finished" "refused" ending input response output error prompt asking
context checkpoint variables outputs assertions validations validation id passed last error message status`

func vocabularyOf(source string) vocabulary {
	source += outputWords
	return vocabulary{source, asWords(source)}
}

// asWords leaves only letters and digits, with one space around each run of them.
func asWords(text string) string {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	words := strings.FieldsFunc(strings.ToLower(text), isSeparator)
	return " " + strings.Join(words, " ") + " "
}

// has reports whether a value is safe to keep: a constant that identifies nobody, or a string from the source.
func (w vocabulary) has(v backtest.Value) bool {
	switch v {
	case "", "null", "true", "false", "0", "[]", "{}":
		return true
	}
	return v[0] == '"' && strings.Contains(w.source, string(v))
}

// path replaces the keys that came from data with *.
func (w vocabulary) path(text string) string {
	path, _ := value.ParsePath(text) // the backtest formatted it from a valid path
	for i, step := range path {
		if step.Kind == value.StepKey && !strings.Contains(w.keys, asWords(step.Key)) {
			path[i] = value.Step{Kind: value.StepAnyKey}
		}
	}
	return path.String()
}
