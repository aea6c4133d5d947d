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

// LogReplay is the page of an audit log's replay. Give it each verdict with Add, and then call Finish.
// It holds no input or output.
type LogReplay struct {
	// Caveats says what was not checked, beyond the verdicts.
	Caveats []string

	counts   outcome.Counts
	from     int64
	head     ledger.Position
	causes   map[causeKey]*cause
	versions map[version]int64
	others   int64 // runs of the versions that there was no room for
}

type causeKey struct {
	outcome       reprise.Outcome
	reason, paths string
}

// A cause is the verdicts that differ only in their numbers and hashes.
type cause struct {
	reprise.Verdict // the first
	Count           int64
	Lines           []int64
}

type version struct {
	RuleID, RuleVersion string
	Artifact            ledger.Digest
}

const mostKept = 1000 // causes, and versions

// Add counts a record that did not pass. They must come in order.
func (r *LogReplay) Add(v reprise.Verdict) {
	key := causeKey{v.Outcome, withoutFigures(v.Reason), withoutFigures(strings.Join(v.Paths, " "))}
	if r.causes[key] == nil && len(r.causes) >= mostKept {
		key, v.Reason, v.Paths = causeKey{outcome: v.Outcome}, "there are too many causes to list", nil
	}
	c := r.causes[key]
	if c == nil {
		c = (&cause{Verdict: v})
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

// withoutFigures leaves out the numbers and the hashes.
func withoutFigures(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" []:;,", r) })
	return strings.Join(slices.DeleteFunc(words, func(w string) bool {
		return strings.Trim(w, "0123456789") == "" || len(w) >= 12 && strings.Trim(w, "0123456789abcdef") == ""
	}), " ")
}

// Finish takes the counts, and reads the lines that were replayed for the rules that they name.
// head is the last of them. Its hash is zero if that is not known.
func (r *LogReplay) Finish(ctx context.Context, log *ledger.Log, counts outcome.Counts, from int64, head ledger.Position) error {
	r.counts, r.from, r.versions = counts, from, map[version]int64{}
	if head.Line < from {
		return nil
	}
	var run reprise.Record
	scanned, err := log.Scan(ctx, ledger.ScanOptions{From: from, To: head.Line}, func(lines []ledger.Record) error {
		for i := range lines {
			if !lines[i].IsKind(record.KindRun) || run.Read(&lines[i]) != nil {
				continue // it has its verdict
			}
			if v := (version{run.RuleID, run.RuleVersion, run.Artifact}); r.versions[v] > 0 || len(r.versions) < mostKept {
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
	return []Fact{{"Lines", fmt.Sprintf("%s to %s", humanize.Comma(from), humanize.Comma(to))}, {"Hash of the last line", head.String()}}
}

type logPage struct {
	frontMatter
	Tally             tally
	Caveats           []string
	Failed, Unchecked some[*cause]
	Versions          some[versionRuns]
	Others            int64
}

type versionRuns struct {
	version
	Runs int64
}

// Write implements [Page].
func (r *LogReplay) Write(w io.Writer, c Command) error {
	c.Facts = slices.Concat(c.Facts, rangeFacts(r.from, r.head.Line, r.head.Hash))
	var failed, unchecked []*cause
	for _, c := range slices.SortedFunc(maps.Values(r.causes), func(a, b *cause) int {
		return cmp.Or(cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Line, b.Line))
	}) {
		if c.Outcome == reprise.Failed {
			failed = append(failed, c)
		} else {
			unchecked = append(unchecked, c)
		}
	}
	var versions []versionRuns
	for v, runs := range r.versions {
		versions = append(versions, versionRuns{v, runs})
	}
	slices.SortFunc(versions, func(a, b versionRuns) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.RuleID, b.RuleID), slices.Compare(a.Artifact[:], b.Artifact[:]))
	})
	p := &logPage{
		frontMatter: frontMatter{c, "Replay of an audit log", "Each archived rule was run again on its recorded input and answers. Nothing was live.", replayVerdict(c.Exit, r.counts, "record")},
		Tally:       replayTally(r.counts), Caveats: r.Caveats, Failed: first(50, failed), Unchecked: first(30, unchecked), Versions: first(50, versions), Others: r.others,
	}
	return p.write(w, "log.html", "", p)
}
