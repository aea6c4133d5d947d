// Package diff lists the differences between two tape files or two recorded runs. It compares HTTP calls
// by their meaning and not their bytes, and can ignore given paths. Start with [Compare].
package diff

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

// An Execution is one side of a comparison.
type Execution struct {
	Tape *tape.Tape
	// Run is nil for a tape file.
	Run *Run
}

// A Run is what a run has besides its tape.
type Run struct {
	Program       string // its rule's id and version
	Artifact      ledger.Digest
	Input, Output value.Value
	Rule          *rule.Program // nil if it was not loaded
}

// Options says which differences to ignore.
type Options struct {
	// Ignore lists paths from args, result, error, input or output.
	Ignore []string
	// IgnoreHost compares HTTP URLs without their origins.
	IgnoreHost bool
	// Exact compares HTTP calls as they are stored, and not by meaning.
	Exact bool
}

// The parts of an execution, in the order in which they happen.
const (
	PartInput  = "input"
	PartEffect = "effect"
	PartOutput = "output"
)

// A Divergence is a part in which two executions differ.
type Divergence struct {
	Part string
	// For an effect: its number, and its entries, of which one may be missing.
	Seq  int
	A, B *tape.Entry

	Differences []tape.Difference
}

// A Report is the result of a comparison.
type Report struct {
	Divergences []Divergence // in the order in which they happened
	ByMeaning   bool         // there were HTTP calls, and they were compared by meaning
	Unchecked   []int        // the effects with an HTTP body of which only the size is known
	Hits        []int        // for each of Options.Ignore, how many differences it hid
	// Changes is how B's rule differs from A's in its input types, tables, files and zones, or nil. It explains
	// divergences, and is not one.
	Changes *changes.Set
}

// Compare returns where a and b differ. Inputs and outputs count only if both are runs.
func Compare(a, b Execution, opts Options) (*Report, error) {
	ignored, err := ignoreSyntax.ParseList(opts.Ignore)
	if err != nil {
		return nil, err
	}
	report := &Report{Hits: make([]int, len(ignored)), Unchecked: unchecked(a.Tape)}
	var frames []*tape.Frame
	if headers, found := requestHeaders(a.Tape, b.Tape); found && !opts.Exact {
		frame, err := httptape.Frame(httptape.Options{MatchHeaders: headers, IgnoreHost: opts.IgnoreHost})
		if err != nil {
			return nil, err
		}
		frames = append(frames, frame)
		report.ByMeaning = true
	}
	isIgnored := func(d tape.Difference) bool { return report.hides(ignored, d) }
	add := func(d Divergence) {
		d.Differences = slices.DeleteFunc(d.Differences, isIgnored)
		if len(d.Differences) > 0 || (d.A == nil) != (d.B == nil) {
			report.Divergences = append(report.Divergences, d)
		}
	}
	runs := a.Run != nil && b.Run != nil
	if runs {
		report.Changes = changesBetween(a.Run, b.Run)
		add(diffPart(PartInput, a.Run.Input, b.Run.Input))
	}
	for _, d := range tape.Diff(a.Tape, b.Tape, frames...) {
		add(Divergence{Part: PartEffect, Seq: d.Seq, A: d.A, B: d.B, Differences: d.Differences()})
	}
	if runs {
		add(diffPart(PartOutput, a.Run.Output, b.Run.Output))
	}
	return report, nil
}

// changesBetween returns nil unless the two runs are of versions of one rule that differ in more than their source.
func changesBetween(a, b *Run) *changes.Set {
	if a.Artifact == b.Artifact || a.Rule == nil || b.Rule == nil || a.Rule.Header().ID != b.Rule.Header().ID {
		return nil
	}
	if set := changes.Between(a.Rule, b.Rule); !set.IsEmpty() {
		return set
	}
	return nil
}

func diffPart(part string, a, b value.Value) Divergence {
	side := func(v value.Value, present bool) string {
		if !present {
			return ""
		}
		return v.String()
	}
	divergence := Divergence{Part: part}
	for _, d := range value.Diff(a, b) {
		path := append(value.Path{}.Key(part), d.Path...)
		difference := tape.Difference{Path: path.String(), A: side(d.A, d.InA), B: side(d.B, d.InB)}
		divergence.Differences = append(divergence.Differences, difference)
	}
	return divergence
}

// requestHeaders returns the names of the headers in the tapes' HTTP requests, apart from
// those that only frame the body, and reports whether there are such requests.
func requestHeaders(tapes ...*tape.Tape) (names []string, found bool) {
	seen := map[string]bool{"content-length": true, "transfer-encoding": true}
	for _, t := range tapes {
		for _, e := range t.Entries() {
			if e.Ability != httpmsg.Ability || e.Op != httpmsg.Op {
				continue
			}
			found = true
			// If it is not a request, tape.Diff compares it as a whole.
			req, _ := httpmsg.ParseRequest([]byte(e.Args.String()))
			for _, f := range slices.Concat(req.Header, req.Trailer) {
				if name := strings.ToLower(f.Name); !seen[name] {
					names = append(names, name)
					seen[name] = true
				}
			}
		}
	}
	return names, found
}

// unchecked returns the effects with a body that was not stored. One tape is enough to
// look at, since a body that only one of the two lacks is reported as a difference.
func unchecked(t *tape.Tape) (seqs []int) {
	lacksBody := func(message tape.Value) bool {
		if !strings.Contains(message.String(), `"omitted"`) {
			return false
		}
		v, _ := value.Parse([]byte(message.String()))
		return !v.Field("body").Field("omitted").IsNil() && v.Field("body").Field("sha256").IsNil()
	}
	for _, e := range t.Entries() {
		if e.Ability == httpmsg.Ability && (lacksBody(e.Args) || lacksBody(e.Result)) {
			seqs = append(seqs, e.Seq)
		}
	}
	return seqs
}

var ignoreSyntax = ignore.Syntax{
	Roots:    []string{"args", "result", "error", PartInput, PartOutput},
	Caseless: []string{"args.header", "args.trailer", "result.header", "result.trailer"},
	Example:  "result.header.etag",
}

// hides reports whether d is ignored, and counts the hit. An ignored value must still be
// there, with the same JSON type.
func (r *Report) hides(ignored ignore.List, d tape.Difference) bool {
	at, err := value.ParsePath(d.Path)
	return err == nil && ignored.Covers(at) && ignored.Excuses(at, kindOf(d.A) == kindOf(d.B), r.Hits)
}

// kindOf returns the JSON type of one side of a [tape.Difference].
func kindOf(text string) string {
	if v, err := value.Parse([]byte(text)); err == nil {
		return v.Kind().String()
	}
	if text == "" {
		return "absent"
	}
	return "not JSON"
}
