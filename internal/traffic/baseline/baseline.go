// Package baseline holds what a calibration learned about a recording: what varies between two runs of one build,
// what looks as if it might and does not, and which writes are accepted as skipped. It knows no protocol.
//
// A [Learner] turns the findings of a calibration into a [Baseline]. [Parse] reads a stored one, and
// [Baseline.ForRoute] gives the entries that a comparison needs.
package baseline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/value"
)

const format = 1

// A Kind says what an entry allows.
type Kind string

// The kinds of entry.
const (
	Fresh     Kind = "fresh"     // the value is made up in each run, and is bound one to one
	Varies    Kind = "varies"    // any value of the same shape will do
	Unordered Kind = "unordered" // the items may be in any order
	Layout    Kind = "layout"    // the same value may come in other bytes, such as with its keys in another order
	Stable    Kind = "stable"    // the value looks fresh and is not, so it is compared exactly
	// Paced has no path. The route suggests that the service finishes writes after it responds, so every request waits.
	Paced Kind = "paced"
)

var kinds = []Kind{Fresh, Varies, Unordered, Layout, Stable, Paced}

// AnyRoute is the route of an entry that applies to every response.
const AnyRoute = "*"

// An Entry is one place in the messages of a route.
type Entry struct {
	// Route is a method and a route, as reports give them.
	Route string `json:"route"`
	Kind  Kind   `json:"kind"`
	Path  string `json:"path,omitempty"`
	Context
	Shape Shape `json:"shape,omitempty"`
	// Only narrows a stable entry to some recorded values, or labels, at a place that also has fresh ones. It is sorted.
	Only []string `json:"only,omitempty"`

	pattern value.Path
}

// A Skip accepts that the writes of a route are not sent.
type Skip struct {
	Route string `json:"route"`
	// Why is the class or the state that keeps them from being sent.
	Why string `json:"why"`
}

// A Habit is a way in which a service does not make a statement just as it did when it was recorded.
type Habit string

// The habits. Of two that a calibration sees, the later holds.
const (
	Moved    Habit = "moved"    // it is made apart from its request, and as often
	Optional Habit = "optional" // it is not always made: a cached read, or work on a timer
	// Background is for one that the service makes apart from its requests. A write is still made as often. A read may be
	// extra or absent now and then, but not in nearly every request of a route.
	Background Habit = "background"
	Uncounted  Habit = "uncounted" // like Background, for one that requests make more or less often, as to fill a cache
	Repeated   Habit = "repeated"  // like Background, for a read that one request may make many more times
	Polled     Habit = "polled"    // it is a write that the service repeats by itself
)

var habits = []Habit{Moved, Optional, Background, Uncounted, Repeated, Polled}

// A Statement gives the habit of the statements that have a text.
type Statement struct {
	Habit Habit  `json:"habit"`
	Text  string `json:"text"`
}

// A Maker says that the requests of a route make a statement. For a write, it names the request that no longer does,
// where the recording has several in flight. For a read that has a habit, it says that every one of them made it.
type Maker struct {
	Route string `json:"route"`
	Text  string `json:"text"`
}

func (m Maker) compare(other Maker) int {
	return cmp.Or(cmp.Compare(m.Route, other.Route), cmp.Compare(m.Text, other.Text))
}

// A Baseline does not change once it is made. A nil Baseline has no entries and accepts no skip.
type Baseline struct {
	Format int `json:"format"`
	// RecordingSHA256 is the digest of the recording that was calibrated.
	RecordingSHA256 string  `json:"recording_sha256"`
	Entries         []Entry `json:"entries"`
	Skips           []Skip  `json:"skips"`
	// Statements is sorted by text.
	Statements []Statement `json:"statements"`
	// Makers is sorted by route, and then by text.
	Makers []Maker `json:"makers"`
	// Unsettled has the seqs of the requests that overlapped a write and did not pass, in order. Any other that did is
	// known to pass in the order in which a replay sends it. It is nil if that was not noted.
	Unsettled []int `json:"unsettled"`
	// Forwarded is true if the calibration observed a real database. Recorded answers hide what the order of requests
	// does to one, so Unsettled holds for such a replay only if this is set.
	Forwarded bool `json:"forwarded,omitzero"`

	byRoute map[string]Entries
}

// Parse reads what [Baseline.Marshal] wrote.
func Parse(data []byte) (*Baseline, error) {
	var version struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &version); err != nil || version.Format < 1 {
		return nil, errors.New("it is not a baseline")
	}
	if version.Format > format {
		return nil, fmt.Errorf("it has format %d and this version of reprise reads up to %d; upgrade reprise",
			version.Format, format)
	}
	b := new(Baseline)
	if err := json.Unmarshal(data, b, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	for i := range b.Entries {
		e := &b.Entries[i]
		if !slices.Contains(kinds, e.Kind) || e.Shape != "" && !slices.Contains(shapes, e.Shape) {
			return nil, fmt.Errorf("entry %d has an unknown kind or shape", i+1)
		}
		if e.Kind == Paced {
			continue
		}
		slices.Sort(e.Only)
		var err error
		if e.pattern, err = value.ParsePath(e.Path); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	for i, s := range b.Statements {
		if !slices.Contains(habits, s.Habit) {
			return nil, fmt.Errorf("statement %d has an unknown habit", i+1)
		}
	}
	b.index()
	return b, nil
}

func (b *Baseline) index() {
	b.byRoute = map[string]Entries{}
	for i := range b.Entries {
		e := &b.Entries[i]
		b.byRoute[e.Route] = append(b.byRoute[e.Route], e)
	}
}

// Marshal returns the baseline as JSON with one entry on each line, so that it reads well and a diff of it is short.
func (b *Baseline) Marshal() ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, "{\n  \"format\": %d,\n  \"recording_sha256\": %q,\n", b.Format, b.RecordingSHA256)
	err := writeList(&out, "entries", b.Entries)
	out.WriteString(",\n")
	err = errors.Join(err, writeList(&out, "skips", b.Skips))
	if len(b.Statements) > 0 {
		out.WriteString(",\n")
		err = errors.Join(err, writeList(&out, "statements", b.Statements))
	}
	if b.Forwarded {
		out.WriteString(",\n  \"forwarded\": true")
	}
	if len(b.Makers) > 0 {
		out.WriteString(",\n")
		err = errors.Join(err, writeList(&out, "makers", b.Makers))
	}
	if b.Unsettled != nil {
		out.WriteString(",\n")
		err = errors.Join(err, writeList(&out, "unsettled", b.Unsettled))
	}
	out.WriteString("\n}\n")
	return out.Bytes(), err
}

func writeList[T any](out *bytes.Buffer, name string, items []T) error {
	lines := make([]string, len(items))
	for i, item := range items {
		line, err := json.Marshal(item,
			jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		lines[i] = "\n    " + string(line)
	}
	fmt.Fprintf(out, "  %q: [%s\n  ]", name, strings.Join(lines, ","))
	return nil
}

// Entries are those that apply to one message.
type Entries []*Entry

// ForRoute returns the entries for the responses of a route.
func (b *Baseline) ForRoute(route string) Entries {
	if b == nil {
		return nil
	}
	return slices.Concat(b.byRoute[route], b.byRoute[AnyRoute])
}

// ForCall returns the entries for the calls of a route.
func (b *Baseline) ForCall(route string) Entries {
	if b == nil {
		return nil
	}
	return b.byRoute[route]
}

// Has reports whether any entry is of the given kind.
func (b *Baseline) Has(kind Kind) bool {
	return b != nil && slices.ContainsFunc(b.Entries, func(e Entry) bool { return e.Kind == kind })
}

// Accepts reports whether a skipped write is accepted.
func (b *Baseline) Accepts(s Skip) bool { return b != nil && slices.Contains(b.Skips, s) }

// HabitOf returns the habit of the statements that have a text, or "".
func (b *Baseline) HabitOf(text string) Habit {
	if b == nil {
		return ""
	}
	byText := func(s Statement, text string) int { return strings.Compare(s.Text, text) }
	if i, ok := slices.BinarySearchFunc(b.Statements, text, byText); ok {
		return b.Statements[i].Habit
	}
	return ""
}

// Makes reports whether the requests of a route were seen to make a statement. See [Maker].
func (b *Baseline) Makes(text, route string) bool {
	if b == nil {
		return false
	}
	_, ok := slices.BinarySearchFunc(b.Makers, Maker{Route: route, Text: text}, Maker.compare)
	return ok
}

// IsSettled reports whether a request that overlapped a write passed the calibration all the same.
func (b *Baseline) IsSettled(seq int) bool {
	if b == nil || b.Unsettled == nil {
		return false
	}
	_, listed := slices.BinarySearch(b.Unsettled, seq)
	return !listed
}

// Names reports whether an entry of the given kind is for the path at.
func (es Entries) Names(kind Kind, at value.Path) bool {
	return slices.ContainsFunc(es, func(e *Entry) bool { return e.Kind == kind && e.pattern.Matches(at) })
}

// IsStable reports whether a recorded value, or the label of a secret, is stable at a path.
func (es Entries) IsStable(at value.Path, recorded string) bool {
	return slices.ContainsFunc(es, func(e *Entry) bool {
		if e.Kind != Stable || !e.pattern.Matches(at) {
			return false
		}
		_, listed := slices.BinarySearch(e.Only, recorded)
		return listed || len(e.Only) == 0
	})
}

// Allows reports whether an entry of the given kind lets recorded become live, in a context of the text at a path.
func (es Entries) Allows(kind Kind, at value.Path, in Context, recorded, live string) bool {
	return slices.ContainsFunc(es, func(e *Entry) bool {
		return e.Kind == kind && e.Context == in && e.pattern.Matches(at) && e.Shape.Fits(recorded, live)
	})
}

// HasShape reports whether an entry gives a place a shape. It is for the shapes that two texts alone do not show.
func (es Entries) HasShape(shape Shape, at value.Path, in Context) bool {
	return slices.ContainsFunc(es, func(e *Entry) bool {
		return e.Shape == shape && e.Context == in && e.pattern.Matches(at)
	})
}

// AllowsSecret reports whether an entry of the given kind is for a redacted value at a place.
func (es Entries) AllowsSecret(kind Kind, at value.Path, in Context) bool {
	return slices.ContainsFunc(es, func(e *Entry) bool {
		return e.Kind == kind && e.Shape == Secret && e.Context == in && e.pattern.Matches(at)
	})
}
