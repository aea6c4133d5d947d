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

// Where is a condition on a run's input, effects or output.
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
// "args", and "result" or "error". VALUE matches both as JSON and as text, so 42 finds 42 and "42";
// in double quotes it finds only text. If the path has wildcards, one match is enough.
func ParseWhere(s string) (Where, error) {
	path, rest, err := value.CutPath(s, "=")
	text, hasValue := strings.CutPrefix(rest, "=")
	roots := []string{RootInput, RootEffects, RootOutput, "response"}
	if err != nil || !hasValue || len(path) == 0 || !slices.Contains(roots, path[0].Key) {
		// The value may be personal data, so the message does not quote it.
		return Where{}, errors.New("a condition is PATH=VALUE with a path from input, output, response or effects, " +
			"such as input.customer.id=42")
	}
	w := Where{source: s, root: path[0].Key, path: path[1:], text: text}
	if w.root == "response" {
		w.root = RootOutput
		w.path = path
	}
	w.value, err = value.Parse([]byte(text))
	if err != nil {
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
		effects = append(effects, journal.EffectValue(&entry))
	}
	return value.List(effects)
}

// isComparableIn reports whether w's path leads to something that could equal its value. For
// input.customer=42, a customer that is a record could not: the path is too short.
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

// IsRepeatedIn reports whether w's value appears in text as a whole word, ignoring case.
func IsRepeatedIn(w Where, text string) bool {
	word := w.text
	if w.value.Kind() == value.KindText {
		word = w.value.Text()
	}
	pattern, err := regexp.Compile(`(?i)(^|[^\pL\pN])` + regexp.QuoteMeta(word) + `($|[^\pL\pN])`)
	return word != "" && err == nil && pattern.MatchString(text)
}
