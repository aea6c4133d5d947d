package observe

import (
	"cmp"
	"slices"
	"strings"
)

// A Summary is what an observer found besides problems.
type Summary struct {
	// Observed has the origins of the servers whose statements were compared.
	Observed []string `json:"observed"`
	// Matched counts the changes that were as recorded. Skipped counts the writes of requests that were not sent.
	Matched int `json:"writes_matched"`
	Skipped int `json:"writes_skipped"`
	// ChangedReads has the reads that a route makes and did not, or the reverse.
	ChangedReads []Listed `json:"changed_reads"`
	// NotCompared has the writes that are new or gone, and do not fail.
	NotCompared []Listed `json:"writes_not_compared"`
	// Omitted counts the statements for which those lists had no room.
	Omitted int `json:"omitted,omitzero"`
	// Redacted counts, by path, the values that were not compared because the recording has no fingerprint of them.
	Redacted map[string]int64 `json:"-"`
}

// Listed are Count statements with one text that are new or gone.
type Listed struct {
	Route     string `json:"route,omitempty"`
	Statement string `json:"statement"`
	Change    Change `json:"change"`
	Why       Why    `json:"why,omitempty"`
	Count     int    `json:"count"`
}

// A Change says on which side a statement is missing.
type Change string

// The changes.
const (
	StatementNew  Change = "new"
	StatementGone Change = "gone"
)

// Describe returns the change in words.
func (c Change) Describe() string {
	if c == StatementGone {
		return "no longer made"
	}
	return string(c)
}

// A Why is the reason for which a write is not compared.
type Why string

// The reasons.
const (
	WhyStartup    Why = "startup"    // it came before the first request, as a migration does
	WhyNoRows     Why = "no-rows"    // it changed no row, and a poller may have made it
	WhyUnanswered Why = "unanswered" // the recording does not show whether it was committed
)

// Describe returns the reason in words.
func (w Why) Describe() string {
	switch w {
	case WhyStartup:
		return "at start-up"
	case WhyNoRows:
		return "changes no row"
	}
	return "its outcome was not recorded"
}

// maxListed bounds each list of a summary.
const maxListed = 1000

type summarizer struct {
	matched, skipped, omitted int
	// The keys of reads and writes have no Count.
	reads, writes map[Listed]int
	redacted      map[string]int64
}

func newSummarizer() summarizer {
	return summarizer{reads: map[Listed]int{}, writes: map[Listed]int{}, redacted: map[string]int64{}}
}

func (s *summarizer) list(write Listed) { s.add(s.writes, write, 1) }

func (s *summarizer) addRead(read Listed, count int) { s.add(s.reads, read, count) }

func (s *summarizer) add(counts map[Listed]int, item Listed, count int) {
	if counts[item] == 0 && len(counts) >= maxListed {
		s.omitted += count
		return
	}
	item.Statement = strings.Clone(item.Statement)
	counts[item] += count
}

func (s *summarizer) addRedacted(paths []string) {
	for _, path := range paths {
		if s.redacted[path] > 0 || len(s.redacted) < maxListed {
			s.redacted[strings.Clone(path)]++
		}
	}
}

func (s *summarizer) finish(x *Index) *Summary {
	return &Summary{
		Observed:     x.Origins(),
		Matched:      s.matched,
		Skipped:      s.skipped,
		ChangedReads: sortedList(s.reads),
		NotCompared:  sortedList(s.writes),
		Omitted:      s.omitted,
		Redacted:     s.redacted,
	}
}

func sortedList(counts map[Listed]int) []Listed {
	list := make([]Listed, 0, len(counts))
	for item, count := range counts {
		item.Count = count
		list = append(list, item)
	}
	slices.SortFunc(list, func(a, b Listed) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Why, b.Why), cmp.Compare(a.Change, b.Change),
			cmp.Compare(a.Statement, b.Statement))
	})
	return list
}
