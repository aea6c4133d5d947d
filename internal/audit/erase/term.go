package erase

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/value"
)

// A term is the value of a [runs.Where], prepared for searching the runs that the Where does not select.
type term struct {
	value value.Value // a number, if the text spells one
	text  string
	word  string // text in lower case
	// short is set for a value that could turn up by chance, as an amount or a count.
	short bool
	keys  []string // the keys of the Where's path, normalized by keyName

	anywhere *regexp.Regexp // matches text in any case, even within a word
}

// newTerm returns nil for a value that cannot identify anybody: empty text, null or a boolean.
func newTerm(w runs.Where) *term {
	path, parsed, written := runs.Target(w)
	t := &term{value: parsed, text: written}
	if parsed.Kind() == value.KindText {
		t.text = parsed.Text()
		if number, err := value.Parse([]byte(t.text)); err == nil && number.Kind() == value.KindNumber {
			t.value = number
		}
	}
	if t.text == "" || parsed.IsNil() || parsed.Kind() == value.KindBool {
		return nil
	}
	const longNumber, longText = 6, 3
	t.word = strings.ToLower(t.text)
	t.short = utf8.RuneCountInString(t.text) < longText ||
		!strings.ContainsFunc(t.text, unicode.IsLetter) && utf8.RuneCountInString(t.text) < longNumber
	for _, step := range path {
		if name := keyName(step.Key); name != "" {
			t.keys = append(t.keys, name)
		}
	}
	t.anywhere = regexp.MustCompile(`(?i)` + regexp.QuoteMeta(strings.ToValidUTF8(t.text, "\uFFFD")))
	return t
}

// mask hides the term in text, even within a word.
func (t *term) mask(text string) string { return t.anywhere.ReplaceAllLiteralString(text, "***") }

// keyName normalizes a key, so that customer_id, customerId and "Customer ID" are equal.
func keyName(key string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, key)
}

var idKey = regexp.MustCompile(`((^|[^\pL])(?i:ids?)|\p{Ll}I[dD]s?)$`)

// isLikelyAt reports whether finding the term at a path is more than a coincidence. For a short term it is
// only if the nearest key is named like an id, or like the keys of the Where's own path.
func (t *term) isLikelyAt(path value.Path) bool {
	if !t.short {
		return true
	}
	for _, step := range slices.Backward(path) {
		if step.Kind != value.StepKey {
			continue
		}
		name := keyName(step.Key)
		// A key that equals the value counts too, as in a record keyed by customer id.
		return name == keyName(t.text) || idKey.MatchString(step.Key) || slices.Contains(t.keys, name) ||
			name == strings.Join(t.keys, "")
	}
	return false
}

// isWordOf reports whether the term appears as a whole word in lower-case text.
func (t *term) isWordOf(text string) bool {
	first, _ := utf8.DecodeRuneInString(t.word)
	last, _ := utf8.DecodeLastRuneInString(t.word)
	for from := 0; ; {
		i := strings.Index(text[from:], t.word)
		if i < 0 {
			return false
		}
		before := text[:from+i]
		after := text[from+i+len(t.word):]
		left, leftSize := utf8.DecodeLastRuneInString(before)
		farLeft, _ := utf8.DecodeLastRuneInString(before[:len(before)-leftSize])
		right, rightSize := utf8.DecodeRuneInString(after)
		farRight, _ := utf8.DecodeRuneInString(after[rightSize:])
		if !t.continues(first, left, farLeft) && !t.continues(last, right, farRight) {
			return true
		}
		from += i + 1
	}
}

// continues reports whether a word extends past a match. edge is the rune at one end of the
// match, and next and beyond are the two runes outside it.
func (t *term) continues(edge, next, beyond rune) bool {
	if isInWord(edge) && isInWord(next) {
		return true
	}
	// 42 is not a word in 3.42, 10:42 or 2031-42.
	return t.short && unicode.IsDigit(edge) && strings.ContainsRune(".:-", next) && unicode.IsDigit(beyond)
}

// unspacedScripts put no spaces between words, so any of their letters may start or end one.
var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

func isInWord(r rune) bool {
	return unicode.IsDigit(r) || unicode.IsLetter(r) && !unicode.In(r, unspacedScripts...)
}

var (
	jsonEscapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]`)
	urlEscapes  = regexp.MustCompile(`(%[0-9a-fA-F]{2}|\+)+`)
)

// unescapeJSON undoes the escapes of any JSON within text.
func unescapeJSON(text string) string {
	return jsonEscapes.ReplaceAllStringFunc(text, func(escapes string) string {
		if v, err := value.Parse([]byte(`"` + escapes + `"`)); err == nil {
			return v.Text()
		}
		return escapes
	})
}

// unescapeURL undoes the escapes of any URL or form within text.
func unescapeURL(text string) string {
	return urlEscapes.ReplaceAllStringFunc(text, func(escapes string) string {
		plain, _ := url.QueryUnescape(escapes) // the pattern admits nothing else
		return plain
	})
}
