package backtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// The outcomes of a run in a backtest are these two, [outcome.Inconclusive] and [outcome.Skipped].
const (
	Same    outcome.Outcome = "same"    // the draft gives the same output and makes the same writes
	Changed outcome.Outcome = "changed" // it does not
)

// Report is what a draft would have done to recorded runs. Its size does not
// grow with the log, and it survives a round trip through JSON.
type Report struct {
	RuleID      string        `json:"rule_id"`
	RuleVersion string        `json:"rule_version"` // the draft's
	Artifact    ledger.Digest `json:"artifact_sha256"`

	// From and To are the first and last lines that were read, or 0 if none was.
	// Prev is the hash of the record before them, and Head that of the last.
	From int64         `json:"from_line"`
	To   int64         `json:"to_line"`
	Prev ledger.Digest `json:"prev_sha256,omitzero"`
	Head ledger.Digest `json:"head_sha256,omitzero"`
	Torn int64         `json:"torn_bytes,omitzero"` // of an unfinished line after them
	// Reached is set if the log ends before a line that its writers saw, and is that line.
	Reached int64 `json:"reached_line,omitzero"`

	Counts Counts `json:"counts"`
	// Versions has the recorded versions on whose runs the draft was tried, most runs first.
	Versions []VersionCount `json:"versions"`
	// Unfinished counts the changed runs whose new output is not known, because the draft
	// came to an effect with no recorded answer. They add nothing to Paths.
	Unfinished int64 `json:"unfinished"`
	// Assumed counts the runs that were answered under narrower path or URL scopes than they
	// had. A tape does not show where links and redirects led, so those are taken to be in scope.
	Assumed int64 `json:"assumed"`

	// Paths has the parts of the output that changed, most often first. Past 256 it keeps
	// the shortest, and MorePaths is set.
	Paths     []PathChanges  `json:"paths"`
	MorePaths bool           `json:"more_paths,omitzero"`
	Writes    []WriteChanges `json:"writes"`
	// LeftOut has the numbers of the runs that ended in another way or whose new output is not known, by
	// path. Past 256 paths it keeps the shortest, and MoreLeftOut is set.
	LeftOut     []LeftOut `json:"left_out"`
	MoreLeftOut bool      `json:"more_left_out,omitzero"`
	// Largest has the 10 runs that changed most: by their largest delta, then by how many parts differ.
	Largest []RunResult `json:"largest"`
	// Divergences says at which lines the changed runs first differ from the draft's, most often first.
	Divergences []DivergenceCount `json:"partings"`
	// Causes says why runs were inconclusive, most often first.
	Causes []Cause `json:"causes"`
}

// Counts is how many runs of the rule had each outcome. Those that were filtered out or erased are skipped.
type Counts struct {
	Same         int64 `json:"same"`
	Changed      int64 `json:"changed"`
	Inconclusive int64 `json:"inconclusive"`
	Skipped      int64 `json:"skipped"`
}

// VersionCount is how many runs of one recorded artifact the draft was tried on, and how many it changed.
type VersionCount struct {
	Version  string        `json:"rule_version"`
	Artifact ledger.Digest `json:"artifact_sha256"`
	Runs     int64         `json:"runs"`
	Changed  int64         `json:"changed"`
	// Changes is how the draft's input types, tables, files and zones differ from this version's, or nil if they do not.
	// Of each table it lists the first 1,000 rows that differ and every other that a run used, and of each file the
	// first 1,000 values.
	Changes *changes.Set `json:"changes,omitzero"`
}

// Name returns v's version, with the start of its artifact's hash if another of all has the same version.
func (v VersionCount) Name(all []VersionCount) string {
	isNamesake := func(other VersionCount) bool { return other.Version == v.Version && other.Artifact != v.Artifact }
	if slices.ContainsFunc(all, isNamesake) {
		return fmt.Sprintf("%s (artifact %.12s)", v.Version, v.Artifact)
	}
	return v.Version
}

// RunResult is a run that changed or was inconclusive.
type RunResult struct {
	Line    int64             `json:"line"`
	Outcome outcome.Outcome   `json:"outcome"`
	Version string            `json:"rule_version"` // that was recorded
	Labels  map[string]string `json:"labels,omitzero"`

	// Reason says why the draft's output is not known, and Request what it asked for, shortened.
	Reason  string `json:"reason,omitzero"`
	Request string `json:"request,omitzero"`

	// Differences has the first 100 parts that differ, of Parts in all.
	Differences  []Difference `json:"differences"`
	Parts        int          `json:"parts"`
	LargestDelta Value        `json:"largest_delta,omitzero"`
	Divergence   *Divergence  `json:"parting,omitzero"` // nil if the runs are too long to tell
}

// Difference is one part in which a draft's run differs from the recorded one.
type Difference struct {
	// Path is "ending", a path from "response" or "output", or "effects." and an ability and op.
	// For an input that the draft refuses, it is a path from "input".
	Path  string `json:"path"`
	Old   Value  `json:"old,omitzero"`
	New   Value  `json:"new,omitzero"`
	Delta Value  `json:"delta,omitzero"` // New minus Old, for numbers
	// Write is "added", "changed", "dropped" or "moved" for a write or a checkpoint.
	// Old and New are then its arguments.
	Write string `json:"write,omitzero"`
}

// PathChanges is how one part of the output changed. [*] stands for every element of a list.
type PathChanges struct {
	Path string `json:"path"`
	Runs int64  `json:"runs"`
	// Transitions counts the changes that are not from a number to a number, most often first.
	// With more than 256 different changes the values are not categories, so it is empty and Varied is set.
	Transitions []Transition `json:"transitions"`
	Varied      bool         `json:"varied,omitzero"`
	Deltas      *Deltas      `json:"deltas,omitzero"`
}

// Transition counts the changes from one value to another.
type Transition struct {
	Old   Value `json:"old,omitzero"`
	New   Value `json:"new,omitzero"`
	Count int64 `json:"count"`
}

// Deltas summarizes the changes from one number to another. Total is exact.
type Deltas struct {
	Count     int64    `json:"count"`
	Total     Value    `json:"total"`
	Mean      Value    `json:"mean"` // of the numbers that changed
	Min       Value    `json:"min"`
	MinLine   int64    `json:"min_line"`
	Max       Value    `json:"max"`
	MaxLine   int64    `json:"max_line"`
	Histogram []Bucket `json:"histogram"` // lowest first, with no empty bucket
	// LeftOut is the part of [Report.LeftOut] for this path: what Total does not include.
	LeftOut []LeftOut `json:"left_out,omitempty"`
}

// Bucket counts the deltas between two bounds, which are 1, 2 or 5 times a power of ten.
// The bound nearer to zero is included.
type Bucket struct {
	From  Value `json:"from"`
	To    Value `json:"to"`
	Count int64 `json:"count"`
}

// WriteChanges counts the writes of one kind, or the checkpoints, that differ in one way.
type WriteChanges struct {
	Path  string `json:"path"` // such as "effects.file.append"
	How   string `json:"how"`  // as in [Difference.Write]
	Count int64  `json:"count"`
}

// Divergence is where a recorded version and a draft first do something different.
type Divergence struct {
	Version string     `json:"rule_version"` // of Old
	Old     SourceLine `json:"old"`
	New     SourceLine `json:"new"`
	// At is set if Old and New are in a table or a data file. It is the line of the draft that uses them.
	At    SourceLine `json:"at,omitzero"`
	Table string     `json:"table,omitzero"` // the name of that table
}

// SourceLine is a line of a rule, a row of a table, or something in a data file.
type SourceLine struct {
	File string `json:"file,omitzero"` // as the rule names it; empty for the main file
	Line int    `json:"line"`          // 0 in a data file, and where no one row is meant
	Text string `json:"text"`
}

// DivergenceCount is how many runs first differ at one pair of lines.
type DivergenceCount struct {
	Divergence
	Runs      int64 `json:"runs"`
	FirstLine int64 `json:"first_line"` // of the log
}

// Cause is how many runs were inconclusive for one reason.
type Cause struct {
	Reason    string `json:"reason"`
	Runs      int64  `json:"runs"`
	FirstLine int64  `json:"first_line"`
}

// Value is canonical JSON, or "" for a part that is absent. A value of more than
// about 200 bytes is given as text that ends in "...".
type Value string

// String returns v for people: text without its quotes, unless it could then be taken for something else.
func (v Value) String() string {
	const absent = "(absent)"
	if v == "" {
		return absent
	}
	text := strings.Trim(string(v), `"`)
	isPlain := v[0] == '"' && text != "" && text == strings.TrimSpace(text) && !strings.Contains(text, `\`)
	if !isPlain {
		return string(v)
	}
	isKeyword := slices.Contains([]string{"true", "false", "null", absent}, text)
	if isKeyword || value.SpellsNumber(text) || strings.ContainsAny(text[:1], "[{") {
		return string(v)
	}
	return text
}

// MarshalJSON returns v's own text, or null if it is absent.
func (v Value) MarshalJSON() ([]byte, error) {
	if v == "" {
		return []byte("null"), nil
	}
	return []byte(v), nil
}

// UnmarshalJSON sets v to the canonical form of text.
func (v *Value) UnmarshalJSON(text []byte) error {
	canonical, err := value.Canonical(text)
	*v = Value(canonical)
	return err
}

// Merge adds the report on the lines just after r's, or just before them, for the same draft
// and filter. The result is exactly the report on all those lines. On an error r is unchanged.
func (r *Report) Merge(other *Report) error {
	first, second := r, other
	if first.To == 0 || second.To != 0 && second.From < first.From {
		first, second = second, first
	}
	merged := *first
	switch {
	case r.Artifact != other.Artifact || r.RuleID != other.RuleID:
		return errors.New("the reports are on different drafts or rules")
	case second.To == 0:
		merged.Torn = max(first.Torn, second.Torn)
	case second.From != first.To+1:
		return fmt.Errorf("the reports are on lines %d-%d and %d-%d, which are not adjacent",
			first.From, first.To, second.From, second.To)
	case second.Prev != first.Head:
		return &ledger.BrokenError{Line: second.From, Reason: "does not link to the last line of the other report"}
	default:
		merged.To = second.To
		merged.Head = second.Head
		merged.Torn = second.Torn
	}
	merged.Reached = max(first.Reached, second.Reached)
	t := newTally()
	if err := errors.Join(t.merge(first), t.merge(second)); err != nil {
		return err
	}
	t.fill(&merged)
	*r = merged
	return nil
}
