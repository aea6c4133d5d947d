package reprise

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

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

// isComparableIn reports whether w's path leads to something that could be its value. In
// input.customer=42 a customer that is a record is not: the path has stopped short.
func (w Where) isComparableIn(j *Journal) bool {
	return slices.ContainsFunc(w.parts(j), func(part value.Value) bool {
		kind := part.Kind()
		return kind == w.value.Kind() || kind != value.KindRecord && kind != value.KindList
	})
}

func (w Where) matches(j *Journal) bool {
	return slices.ContainsFunc(w.parts(j), func(part value.Value) bool {
		return value.Equal(part, w.value) || part.Kind() == value.KindText && part.Text() == w.text
	})
}

// isRepeatedIn reports whether w's value stands in text as a word of its own, in any case.
func (w Where) isRepeatedIn(text string) bool {
	word := w.text
	if w.value.Kind() == value.KindText {
		word = w.value.Text()
	}
	pattern, err := regexp.Compile(`(?i)(^|[^\pL\pN])` + regexp.QuoteMeta(word) + `($|[^\pL\pN])`)
	return word != "" && err == nil && pattern.MatchString(text)
}
