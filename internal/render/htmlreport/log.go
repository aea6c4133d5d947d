package htmlreport

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// LogReplay is the page of an audit log's replay. Call Add with each verdict, and then Finish.
// The page includes no inputs or outputs.
type LogReplay struct {
	// Caveats lists anything unchecked that the verdicts do not already show.
	Caveats []string

	counts   outcome.Counts
	from     int64
	head     ledger.Position
	causes   map[causeKey]*cause
	versions map[version]int64
	others   int64 // runs of the versions beyond maxDistinct
}

type causeKey struct {
	outcome       reprise.Outcome
	reason, paths string
}

// A cause is a group of verdicts that differ only in their numbers and hashes.
type cause struct {
	reprise.Verdict // the first of the group
	Count           int64
	Lines           []int64 // the first few
}

type version struct {
	RuleID, RuleVersion string
	Artifact            ledger.Digest
}

// maxDistinct bounds how many causes and how many versions are counted separately.
const maxDistinct = 1000

// Add counts a record that did not pass. Records must be added in line order.
func (r *LogReplay) Add(v reprise.Verdict) {
	key := causeKey{v.Outcome, withoutFigures(v.Reason), withoutFigures(strings.Join(v.Paths, " "))}
	if r.causes[key] == nil && len(r.causes) >= maxDistinct {
		key = causeKey{outcome: v.Outcome}
		v.Reason = "there are too many causes to list"
		v.Paths = nil
	}
	c := r.causes[key]
	if c == nil {
		c = &cause{Verdict: v}
		if r.causes == nil {
			r.causes = map[causeKey]*cause{}
		}
		r.causes[key] = c
	}
	c.Count++
	if len(c.Lines) < 5 {
		c.Lines = append(c.Lines, v.Line)
	}
}

// withoutFigures removes the numbers and hashes from text.
func withoutFigures(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" []:;,", r) })
	return strings.Join(slices.DeleteFunc(words, func(w string) bool {
		return strings.Trim(w, "0123456789") == "" || len(w) >= 12 && strings.Trim(w, "0123456789abcdef") == ""
	}), " ")
}

// Finish sets the counts, and scans the replayed lines to count the runs of each rule version.
// head is the last replayed line. Its hash may be zero if it is unknown.
func (r *LogReplay) Finish(
	ctx context.Context, log *ledger.Log, counts outcome.Counts, from int64, head ledger.Position,
) error {
	r.counts = counts
	r.from = from
	r.versions = map[version]int64{}
	if head.Line < from {
		return nil
	}
	var run reprise.Record
	scanned, err := log.Scan(ctx, ledger.ScanOptions{From: from, To: head.Line}, func(lines []ledger.Record) error {
		for i := range lines {
			if !lines[i].IsKind(record.KindRun) || run.Read(&lines[i]) != nil {
				continue // the replay has already reported it
			}
			v := version{run.RuleID, run.RuleVersion, run.Artifact}
			if r.versions[v] > 0 || len(r.versions) < maxDistinct {
				r.versions[v]++
			} else {
				r.others++
			}
		}
		return nil
	})
	r.head = scanned.Head
	if err == nil && !head.Hash.IsZero() && r.head != head {
		err = &ledger.BrokenError{Line: head.Line, Reason: "changed while the log was being replayed"}
	}
	return err
}

func rangeFacts(from, to int64, head ledger.Digest) []Fact {
	if to == 0 {
		return []Fact{{"Lines", "none"}}
	}
	return []Fact{
		{"Lines", fmt.Sprintf("%s to %s", humanize.Comma(from), humanize.Comma(to))},
		{"Hash of the last line", head.String()},
	}
}

type logPage struct {
	frontMatter
	Tally             tally
	Caveats           []string
	Failed, Unchecked excerpt[*cause]
	Versions          excerpt[versionRuns]
	Others            int64
}

type versionRuns struct {
	version
	Runs int64
}

// Write implements [Page].
func (r *LogReplay) Write(w io.Writer, c Command) error {
	c.Facts = slices.Concat(c.Facts, rangeFacts(r.from, r.head.Line, r.head.Hash))
	failed, unchecked := r.sortedCauses()
	p := &logPage{
		frontMatter: frontMatter{
			Command: c,
			Title:   "Replay of an audit log",
			Lead:    "Each archived rule was run again on its recorded input and answers. No live calls were made.",
			Verdict: replayVerdict(c.Exit, r.counts, "record"),
		},
		Tally:     replayTally(r.counts),
		Caveats:   r.Caveats,
		Failed:    first(50, failed),
		Unchecked: first(30, unchecked),
		Versions:  first(50, r.sortedVersions()),
		Others:    r.others,
	}
	return p.write(w, "log.html", "", p)
}

// sortedCauses returns the causes by outcome, and then with the most frequent first.
func (r *LogReplay) sortedCauses() (failed, unchecked []*cause) {
	causes := slices.SortedFunc(maps.Values(r.causes), func(a, b *cause) int {
		return cmp.Or(cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Line, b.Line))
	})
	for _, c := range causes {
		if c.Outcome == outcome.Failed {
			failed = append(failed, c)
		} else {
			unchecked = append(unchecked, c)
		}
	}
	return failed, unchecked
}

// sortedVersions returns the versions with the most runs first.
func (r *LogReplay) sortedVersions() []versionRuns {
	var versions []versionRuns
	for v, runs := range r.versions {
		versions = append(versions, versionRuns{v, runs})
	}
	slices.SortFunc(versions, func(a, b versionRuns) int {
		return cmp.Or(
			cmp.Compare(b.Runs, a.Runs),
			cmp.Compare(a.RuleID, b.RuleID),
			slices.Compare(a.Artifact[:], b.Artifact[:]),
		)
	})
	return versions
}
