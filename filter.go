package reprise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// Ending is how a record says that its run ended.
type Ending string

// The endings. A run that succeeded responded or finished.
const (
	EndedInSuccess Ending = "success"
	EndedInFailure Ending = "failed"
	EndedInPause   Ending = "paused"
)

// Ending returns how the run ended.
func (r *Record) Ending() Ending {
	switch {
	case r.Paused:
		return EndedInPause
	case r.Success:
		return EndedInSuccess
	}
	return EndedInFailure
}

// Filter picks runs. A run must meet all that is set, so the zero Filter picks every one.
type Filter struct {
	RuleID, RuleVersion string
	Labels              map[string]string
	Since, Until        time.Time // Until is excluded
	Ending              Ending
	Where               []Where // these need the runs' journals
}

// MatchesRecord reports whether a record meets all of f but its Where.
func (f *Filter) MatchesRecord(r *Record) bool {
	for key, want := range f.Labels {
		if got, ok := r.Labels[key]; !ok || got != want {
			return false
		}
	}
	return (f.RuleID == "" || f.RuleID == r.RuleID) && (f.RuleVersion == "" || f.RuleVersion == r.RuleVersion) &&
		!r.Time.Before(f.Since) && (f.Until.IsZero() || r.Time.Before(f.Until)) && (f.Ending == "" || f.Ending == r.Ending())
}

// MatchesJournal reports whether a journal meets f's Where.
func (f *Filter) MatchesJournal(j *Journal) bool {
	return !slices.ContainsFunc(f.Where, func(w Where) bool { return !w.matches(j) })
}

// Where is a test of a run's input or output.
type Where struct {
	source   string
	inOutput bool
	path     value.Path
	text     string
	value    value.Value
}

// ParseWhere reads PATH=VALUE, as in input.customer.id=42 or output.response.tier=gold.
// "response" is short for "output.response". VALUE matches the JSON value that it spells,
// and text that is spelt like it, so 42 also finds "42"; in double quotes it finds only text.
// With wildcards, one part that matches is enough.
func ParseWhere(s string) (Where, error) {
	path, rest, err := value.CutPath(s, "=")
	text, hasValue := strings.CutPrefix(rest, "=")
	if err != nil || !hasValue || len(path) == 0 || !slices.Contains([]string{"input", "output", "response"}, path[0].Key) {
		// The value may be somebody's, so it is not repeated.
		return Where{}, errors.New("a condition is PATH=VALUE with a path from input, output or response, such as input.customer.id=42")
	}
	w := Where{source: s, inOutput: path[0].Key != "input", path: path[1:], text: text}
	if path[0].Key == "response" {
		w.path = path
	}
	if w.value, err = value.Parse([]byte(text)); err != nil {
		w.value = value.Text(text)
	}
	return w, nil
}

// MarshalText returns the text that w was parsed from.
func (w Where) MarshalText() ([]byte, error) { return []byte(w.source), nil }

// UnmarshalText is [ParseWhere].
func (w *Where) UnmarshalText(text []byte) (err error) {
	*w, err = ParseWhere(string(text))
	return err
}

// pathText is the path in full, without the value.
func (w Where) pathText() string {
	root := "input"
	if w.inOutput {
		root = "output"
	}
	return append(value.Path{}.Key(root), w.path...).String()
}

// parts returns what is at w's path.
func (w Where) parts(j *Journal) []value.Value {
	text := j.Input
	if w.inOutput {
		text = j.Output
	}
	whole, _ := value.Parse(text) // what is not JSON has no parts
	return w.path.Select(whole)
}

func (w Where) matches(j *Journal) bool {
	return slices.ContainsFunc(w.parts(j), func(part value.Value) bool {
		return value.Equal(part, w.value) || part.Kind() == value.KindText && part.Text() == w.text
	})
}

// Listing is what [List] came to.
type Listing struct {
	ledger.Summary
	Matched int64
	// Erased and Unjournaled count the runs that a Where could not be held against.
	Erased, Unjournaled int64
}

// List verifies a log's chain and calls visit, in order, for each line that filter picks.
// run is nil for a record of another kind, which only a filter by time alone picks.
// Both last until visit returns. journal is needed only for a Where.
func List(ctx context.Context, log *ledger.Log, journal ledger.Store, filter Filter, scan ledger.ScanOptions,
	visit func(line *ledger.Record, run *Record) error,
) (listing Listing, err error) {
	if len(filter.Where) > 0 && journal == nil {
		return listing, errors.New("a condition on inputs or outputs needs the journal")
	}
	erased := newErasures(log)
	listing.Summary, err = log.ScanParallel(ctx, scan, func() ledger.Worker {
		l := &lister{Filter: &filter, erasures: erased}
		if len(filter.Where) > 0 {
			l.archive = NewArchive(journal.NewReader())
		}
		return ledger.Worker{
			Prepare: func(lines []ledger.Record) error { return l.prepare(ctx, lines) },
			Visit:   func(lines []ledger.Record) error { return l.visit(lines, &listing, visit) },
		}
	})
	return listing, err
}

type lister struct {
	*Filter
	archive  *Archive
	erasures *erasures
	record   Record

	picked              []int
	erased, unjournaled int64
}

func (l *lister) prepare(ctx context.Context, lines []ledger.Record) error {
	l.picked, l.erased, l.unjournaled = l.picked[:0], 0, 0
	for i := range lines {
		ok, err := l.picks(ctx, &lines[i])
		if isDisproof(err) {
			return &VerifyError{lines[i].Line, err}
		} else if err != nil {
			return fmt.Errorf("line %d: %w", lines[i].Line, err)
		}
		if ok {
			l.picked = append(l.picked, i)
		}
	}
	return nil
}

func (l *lister) picks(ctx context.Context, line *ledger.Record) (bool, error) {
	if !line.IsKind(KindRun) {
		return l.Ending == "" && l.archive == nil && l.MatchesRecord(&Record{Time: line.Time()}), nil
	}
	if err := l.record.Read(line); err != nil || !l.MatchesRecord(&l.record) || l.archive == nil {
		return err == nil && l.MatchesRecord(&l.record), err
	}
	j, err := l.archive.Journal(ctx, &l.record)
	if errors.Is(err, ErrNoJournal) {
		l.unjournaled++
		return false, nil
	}
	if erasable(err) {
		if by, _ := l.erasures.of(ctx, line.Line); by != 0 { // if the log cannot be read, this scan says so too
			l.erased++
			return false, nil
		}
	}
	return err == nil && l.MatchesJournal(j), err
}

func (l *lister) visit(lines []ledger.Record, listing *Listing, visit func(*ledger.Record, *Record) error) error {
	listing.Erased += l.erased
	listing.Unjournaled += l.unjournaled
	for _, i := range l.picked {
		run := &l.record
		if !lines[i].IsKind(KindRun) || run.Read(&lines[i]) != nil {
			run = nil
		}
		listing.Matched++
		if err := visit(&lines[i], run); err != nil {
			return err
		}
	}
	return nil
}
