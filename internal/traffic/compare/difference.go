package compare

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// A Difference is one part of a message that is not as it was recorded.
type Difference struct {
	Path string `json:"path"`
	// Pattern is Path with wildcards for its indexes and ids, so differences with one cause have the same.
	Pattern string `json:"-"`
	// Change says how the part differs, without its values.
	Change string `json:"change"`
	// InSchema is true if a JSON member with a fixed name has come or gone, which other data would seldom cause.
	InSchema bool `json:"-"`
	// Recorded and Replayed are the values as JSON, shortened. They are set only with [Display.ShowValues].
	Recorded string `json:"recorded,omitempty"`
	Replayed string `json:"replayed,omitempty"`
}

// An Excuse is a value that differs from the recorded one and was accepted.
type Excuse struct {
	Path string // with wildcards, as a Difference's Pattern is
	Why  Why
}

// A Why is the evidence on which a value was accepted.
type Why string

// The kinds of evidence.
const (
	FreshValue Why = "fresh"     // it first appears here, and is now bound
	Timestamp  Why = "timestamp" // it lies as far from its request as the recorded one did
	Varied     Why = "varies"    // it did so in the calibration, and has the same shape
	Reordered  Why = "order"     // it was in another order in the calibration too
)

// An Echo is a value of a call that changed and was not bound. The answer must repeat the new one if it repeated the
// old.
type Echo struct {
	Name           string // under which it stood
	Recorded, Live string
}

// Display says what a report may show.
type Display struct {
	ShowValues bool // put the values in each Difference
	// HideText removes the secrets from a path, and HideValue from the JSON of the value at a path. Each may be nil.
	HideText  func(string) string
	HideValue func(at value.Path, json string) string
}

// A Result is what one comparison found. It shares no memory with the messages.
type Result struct {
	Differences []Difference
	// Unchecked says why a part that should have been compared could not be.
	Unchecked string
	// Redacted lists the paths whose values were not compared, because the recording has no fingerprint of them.
	Redacted []string
	Excuses  []Excuse
	// Findings is empty if anything differs, since they may all follow from that.
	Findings []baseline.Finding
}

// A difference is one that has not been formatted yet. Its live value may hold secrets.
type difference struct {
	path               value.Path
	change             string
	recorded, live     value.Value
	inRecorded, inLive bool
	inSchema           bool
}

const (
	// After maxAlike differences, another is listed only if its pattern is new.
	maxAlike       = 16
	maxDifferences = 64
	maxNoted       = 10_000 // of which those are chosen
	maxShown       = 200    // bytes of a value
)

func (m *Matcher) add(d difference) {
	if !m.trying && !m.ignoring && !m.estimating && len(m.differences) < maxNoted {
		d.path = slices.Clone(m.site.Path)
	}
	m.differences = append(m.differences, d)
}

func (m *Matcher) differ(change string, recorded, live value.Value) {
	m.add(difference{change: change, recorded: recorded, live: live, inRecorded: true, inLive: true})
}

// Note adds a difference that the caller found, with no values.
func (m *Matcher) Note(at value.Path, change string) {
	m.differences = append(m.differences, difference{path: at, change: change})
}

// NoteValues is Note for a difference between two values.
func (m *Matcher) NoteValues(at value.Path, change string, recorded, live value.Value) {
	m.differences = append(m.differences,
		difference{path: at, change: change, recorded: recorded, live: live, inRecorded: true, inLive: true})
}

// NoteUnchecked says why a part could not be compared.
func (m *Matcher) NoteUnchecked(why string) { m.unchecked = append(m.unchecked, why) }

// NoteWithheld adds a part that was redacted whole.
func (m *Matcher) NoteWithheld(at value.Path) { m.notCompared = append(m.notCompared, at.String()) }

func (m *Matcher) excuse(why Why) { m.excuses = append(m.excuses, Excuse{Path: m.pattern(), Why: why}) }

func (m *Matcher) echo(recorded, live string) {
	if m.msg.Call {
		m.echoes = append(m.echoes, Echo{Name: fresh.NameAt(&m.site), Recorded: recorded, Live: live})
	}
}

// pattern returns the present path with wildcards. Most responses have the same few, so they are kept.
func (m *Matcher) pattern() string {
	var h maphash.Hash
	h.SetSeed(m.seed)
	for _, step := range m.site.Path {
		_, _ = h.WriteString(step.Key) // a Hash never fails
		_ = h.WriteByte(byte(step.Kind))
		if m.site.Path[0].Key == pathRoot {
			maphash.WriteComparable(&h, step.Index) // see [Generalize]
		}
	}
	pattern, ok := m.patterns[h.Sum64()]
	if !ok {
		const maxPatterns = 4096
		if len(m.patterns) >= maxPatterns {
			clear(m.patterns)
		}
		pattern = redact.Unlabel(baseline.FormatPath(Generalize(m.site.Path)))
		m.patterns[h.Sum64()] = pattern
	}
	return pattern
}

// Differences returns how many differences the last comparison found.
func (m *Matcher) Differences() int { return len(m.differences) }

// Echoes returns those of the last comparison of a call.
func (m *Matcher) Echoes() []Echo { return slices.Clone(m.echoes) }

// Commit adds what the last comparison bound to the replay's table. Call it before [Matcher.Result].
func (m *Matcher) Commit() {
	if !m.draft.Commit() {
		m.Note(value.Path{{Key: bodyRoot}}, "has a fresh value to which another message gave another value")
	}
}

// Result returns what the last comparison found. Its values must still be valid.
func (m *Matcher) Result() Result {
	var r Result
	for _, d := range m.differences[:min(len(m.differences), maxNoted)] {
		r.Differences = m.opts.appendDifference(r.Differences, d)
	}
	if len(m.unchecked) > 0 {
		r.Unchecked = m.unchecked[0]
	}
	r.Redacted = slices.Compact(slices.Sorted(slices.Values(m.notCompared)))
	if len(r.Differences) > 0 {
		return r
	}
	r.Excuses = append(r.Excuses, m.excuses...)
	r.Findings = append(r.Findings, m.findings...)
	for _, f := range m.firsts {
		r.Excuses = append(r.Excuses, f.excuse)
		if f.finding != nil {
			r.Findings = append(r.Findings, *f.finding)
		}
	}
	return r
}

func (o *Display) appendDifference(list []Difference, d difference) []Difference {
	if len(list) >= maxDifferences {
		return list
	}
	pattern := o.hideText(baseline.FormatPath(Generalize(d.path)))
	if len(list) >= maxAlike && slices.ContainsFunc(list, func(d Difference) bool { return d.Pattern == pattern }) {
		return list
	}
	path := o.hideText(baseline.FormatPath(d.path))
	formatted := Difference{Path: path, Pattern: pattern, Change: d.change, InSchema: d.inSchema}
	if o.ShowValues {
		formatted.Recorded, formatted.Replayed = o.excerpts(d)
	}
	return append(list, formatted)
}

func (o *Display) hideText(text string) string {
	if o.HideText != nil {
		text = o.HideText(text)
	}
	return redact.Unlabel(text)
}

// excerpts returns the two sides of d as JSON. Long values are shown from just before their first difference.
func (o *Display) excerpts(d difference) (recorded, live string) {
	a, b := d.recorded.String(), d.live.String()
	// The live value has that secret too, and where it could not be aligned, nothing says how far it extends.
	if redact.HasPlaceholder(a) {
		d.inLive = false
	}
	if o.HideValue != nil {
		b = o.HideValue(d.path, b)
	}
	a = o.hideText(a)
	b = o.hideText(b)
	from := 0
	if max(len(a), len(b)) > maxShown {
		from = max(0, commonPrefix(a, b)-maxShown/4)
	}
	if d.inRecorded {
		recorded = strings.Clone(text.Excerpt(a, from, maxShown))
	}
	if d.inLive {
		live = strings.Clone(text.Excerpt(b, from, maxShown))
	}
	return recorded, live
}

var jsonTypes = [...]string{
	value.KindNil:    "null",
	value.KindBool:   "boolean",
	value.KindNumber: "number",
	value.KindText:   "string",
	value.KindList:   "array",
	value.KindRecord: "object",
}

func typeChange(recorded, live value.Value) string {
	return "changed from " + jsonTypes[recorded.Kind()] + " to " + jsonTypes[live.Kind()]
}

// Generalize returns p with a wildcard for each index, and for each key in a body that is an id.
func Generalize(p value.Path) value.Path {
	if len(p) == 0 || p[0].Key == pathRoot {
		return p
	}
	general := p.AnyIndex()
	for i := range p {
		if isID(p, i) {
			general[i] = value.Step{Kind: value.StepAnyKey}
		}
	}
	return general
}

// isID reports whether a step of a path is a key in a body that names one thing.
func isID(p value.Path, step int) bool {
	key := p[step].Key
	return p[0].Key == bodyRoot && hasDigit(key) && route.LooksLikeID(key)
}
