package runs

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// Where is a test of a run's input, effects or output.
type Where struct {
	source string
	root   string
	path   value.Path // below root
	text   string
	value  value.Value
}

// The parts of a journal from which a path starts.
const (
	RootInput   = "input"
	RootEffects = "effects"
	RootOutput  = "output"
)

// ParseWhere reads PATH=VALUE, as in input.customer.id=42 or output.response.tier=gold.
// "response" is short for "output.response". "effects" is a list of records with "ability", "op",
// "args", and "result" or "error". VALUE matches the JSON value that it spells,
// and text that is spelt like it, so 42 also finds "42"; in double quotes it finds only text.
// With wildcards, one part that matches is enough.
func ParseWhere(s string) (Where, error) {
	path, rest, err := value.CutPath(s, "=")
	text, hasValue := strings.CutPrefix(rest, "=")
	roots := []string{RootInput, RootEffects, RootOutput, "response"}
	if err != nil || !hasValue || len(path) == 0 || !slices.Contains(roots, path[0].Key) {
		// The value may be somebody's, so it is not repeated.
		return Where{}, errors.New("a condition is PATH=VALUE with a path from input, output, response or effects, " +
			"such as input.customer.id=42")
	}
	w := Where{source: s, root: path[0].Key, path: path[1:], text: text}
	if w.root == "response" {
		w.root, w.path = RootOutput, path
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

// Target returns what w looks for: its path below the root, and its value both parsed and as it was written.
func Target(w Where) (path value.Path, parsed value.Value, written string) {
	return w.path, w.value, w.text
}

// pathText is the path in full, without the value.
func (w Where) pathText() string { return append(value.Path{}.Key(w.root), w.path...).String() }

// NeedsTape reports whether w reads a journal's Tape.
func NeedsTape(w Where) bool { return w.root == RootEffects }

// parts returns what is at w's path.
func (w Where) parts(j *journal.Journal) []value.Value {
	var whole value.Value // what is not JSON has no parts
	switch w.root {
	case RootEffects:
		whole = effectsOf(j.Tape)
	case RootOutput:
		whole, _ = value.Parse(j.Output)
	default:
		whole, _ = value.Parse(j.Input)
	}
	return w.path.Select(whole)
}

// effectsOf returns the entries of a tape, with their bodies in place.
func effectsOf(t *tape.Tape) value.Value {
	if t == nil {
		return value.List(nil)
	}
	var effects []value.Value
	for _, entry := range t.Entries() {
		text, _ := entry.AppendJSON(nil) // it was read from such text
		effect, _ := value.Parse(text)
		effects = append(effects, effect)
	}
	return value.List(effects)
}

// isComparableIn reports whether w's path leads to something that could be its value. In
// input.customer=42 a customer that is a record is not: the path has stopped short.
func (w Where) isComparableIn(j *journal.Journal) bool {
	return slices.ContainsFunc(w.parts(j), func(part value.Value) bool {
		kind := part.Kind()
		return kind == w.value.Kind() || kind != value.KindRecord && kind != value.KindList
	})
}

func (w Where) matches(j *journal.Journal) bool {
	return slices.ContainsFunc(w.parts(j), func(part value.Value) bool {
		return value.Equal(part, w.value) || part.Kind() == value.KindText && part.Text() == w.text
	})
}

// IsRepeatedIn reports whether w's value stands in text as a word of its own, in any case.
func IsRepeatedIn(w Where, text string) bool {
	word := w.text
	if w.value.Kind() == value.KindText {
		word = w.value.Text()
	}
	pattern, err := regexp.Compile(`(?i)(^|[^\pL\pN])` + regexp.QuoteMeta(word) + `($|[^\pL\pN])`)
	return word != "" && err == nil && pattern.MatchString(text)
}
