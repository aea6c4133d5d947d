package sheet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/text"
)

var notInKey = regexp.MustCompile(`[^\pL\pM\p{Nd}_]+`)

// Key returns the key that a rule knows a column by.
func Key(title string) string {
	return cmp.Or(strings.Trim(notInKey.ReplaceAllString(strings.ToLower(title), "_"), "_"), "field")
}

// Fold returns a heading or a key without its case and separators, so that two spellings of one name are equal.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.L, unicode.M, unicode.Nd) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFC.String(name))
}

// headings gives keys to headings.
type headings struct {
	keyOf    func(title string) string
	expected map[string]bool
	folded   map[string]string // an expected key by its Fold, or "" if two have the same
}

func newHeadings(opts Options) *headings {
	h := &headings{keyOf: opts.Key, expected: map[string]bool{}, folded: map[string]string{}}
	for _, key := range opts.Expected {
		fold := Fold(key)
		if other, taken := h.folded[fold]; taken && other != key {
			h.folded[fold] = ""
		} else {
			h.folded[fold] = key
		}
		h.expected[key] = true
	}
	return h
}

func (h *headings) key(title string) string {
	if h.expected[title] {
		return title
	}
	key := h.keyOf(title)
	if h.expected[key] {
		return key
	}
	return cmp.Or(h.folded[Fold(title)], h.folded[Fold(key)], key)
}

// matches counts the expected keys that a row has as headings.
func (h *headings) matches(row Row) int {
	const longestHeading = 256
	if len(h.expected) == 0 {
		return 0
	}
	found := map[string]bool{}
	for _, cell := range row.Cells {
		if title := cell.Trimmed(); title != "" && len(title) <= longestHeading {
			if key := h.key(title); h.expected[key] {
				found[key] = true
			}
		}
	}
	return len(found)
}

// Missing returns the error for a key that has no column. It names the closest heading that is not one of used.
func (h *Header) Missing(key string, used []string) error {
	spare := slices.DeleteFunc(slices.Clone(h.Keys), func(k string) bool { return slices.Contains(used, k) })
	closest := near.Closest(strings.ReplaceAll(key, ".", "_"), spare)
	for _, other := range spare {
		if closest == "" && len(key) > 2 && strings.Contains(Fold(other), Fold(key)) {
			closest = other
		}
	}
	if closest != "" {
		return fmt.Errorf("it has no column for %s; the closest heading is %s",
			key, quote(h.Titles[slices.Index(h.Keys, closest)]))
	}
	return fmt.Errorf("it has no column for %s; its headings are %s", key, text.Shorten(strings.Join(h.Titles, ", "), 300))
}
