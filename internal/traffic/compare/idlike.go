package compare

import (
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

var (
	idWords     = []string{"id", "ids", "uuid", "uuids", "guid", "ulid", "uid"}
	amountWords = []string{
		"amount", "total", "subtotal", "price", "cost", "balance", "fee", "tax", "sum", "discount", "cents",
		"quantity", "qty", "count", "rate", "paid", "due",
	}
	// wrappers hold things without saying what they are.
	wrappers = []string{"body", "query", "header", "data", "item", "items", "result", "results", "records", "rows", "list", "node", "nodes", "edges", "content", "value"}
	// nonIDs are what a program prints where it has lost an id.
	nonIDs = []string{"0", "null", "nil", "none", "undefined", "nan", "00000000-0000-0000-0000-000000000000"}
)

// cutLastWord splits order_id, orderId, orderID or X-Order-Id before its last word.
func cutLastWord(name string) (before, word string) {
	separator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	name = strings.TrimRightFunc(name, separator)
	for i := len(name) - 1; i > 0; i-- {
		previous, c := name[i-1], name[i]
		if previous < 0x80 && separator(rune(previous)) || 'A' <= c && c <= 'Z' && (previous < 'A' || previous > 'Z') {
			return name[:i], name[i:]
		}
	}
	return "", name
}

func oneOf(words []string, word string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(word) && strings.EqualFold(w, word) })
}

func idLike(name string) bool {
	// This is asked of every member of every body, and few names end in one of these.
	if name == "" || name[len(name)-1]|0x20 != 'd' && name[len(name)-1]|0x20 != 's' && name[len(name)-1] != ']' {
		return false
	}
	_, word := cutLastWord(name)
	return oneOf(idWords, word)
}

func amountLike(name string) bool {
	for rest := name; rest != "" && !idLike(name); {
		var word string
		rest, word = cutLastWord(rest)
		if oneOf(amountWords, word) || oneOf(amountWords, strings.TrimSuffix(word, "s")) {
			return true
		}
	}
	return false
}

func lastKey(p value.Path) string {
	for _, step := range slices.Backward(p) {
		if step.Kind == value.StepKey {
			return step.Key
		}
	}
	return ""
}

// stem gives order, orders, Order and sales_order one spelling.
func stem(noun string) string {
	_, word := cutLastWord(noun)
	word = strings.TrimRight(strings.ToLower(word), "se")
	if rest, ok := strings.CutSuffix(word, "i"); ok {
		return rest + "y"
	}
	return word
}

// subject returns the segment that says what a path is about: orders in /orders/7 and /orders/7/cancel.
func subject(path string) string {
	var last, plural string
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || route.LooksLikeID(segment) {
			continue
		}
		last = segment
		if strings.HasSuffix(segment, "s") && !strings.HasSuffix(segment, "ss") && !strings.HasSuffix(segment, "us") {
			plural = segment
		}
	}
	if plural != "" {
		return plural
	}
	return last
}

// A strength says how unlikely it is that a value spells an id by chance, and so where it is taken for it.
type strength uint8

const (
	notID  strength = iota
	weak            // such as 7: only where an id of the same kind of thing stands
	medium          // such as 81723645: wherever any id stands
	strong          // such as ord_8f3a1c: any whole value
)

const maxIDLength = 200

func strengthOf(text string) strength {
	if len(text) > maxIDLength || oneOf(nonIDs, text) || strings.Contains(text, "__redacted_") {
		return notID
	}
	digits, letters := 0, 0
	for _, r := range text {
		switch {
		case r <= ' ' || r == 0x7f || r == '"' || r == '\\':
			return notID
		case unicode.IsDigit(r):
			digits++
		case unicode.IsLetter(r):
			letters++
		}
	}
	switch {
	case digits+letters == 0, digits < len(text) && value.SpellsNumber(text):
		return notID
	case digits == len(text) && digits >= 6:
		return medium
	case digits < len(text) && (len(text) >= 8 || len(text) >= 4 && digits > 0 && letters > 0):
		return strong
	}
	return weak
}

// couldBeMinted tells two ids from two words, such as the plans "gold" and "silver".
func couldBeMinted(recorded, live string) bool {
	return strings.ContainsFunc(recorded+live, unicode.IsDigit) || len(recorded) == len(live) && len(live) >= 8
}

// A site is a place in a message where a whole value stands.
type site struct {
	at value.Path // valid only during a visit
	// subject is what the request's path is about; for a segment, the segment before it.
	subject string
	// parameter is the name, for a query parameter of a URL inside a value.
	parameter string
	// ofOne is set in an exchange about one thing, whose "items" are then things of another kind.
	ofOne   bool
	segment bool
	last    bool // a segment with none after it
	key     bool // the name of a JSON member
	number  bool
}

// inURL reports whether the site is a part of the value at s.at.
func (s site) inURL() bool { return s.segment || s.parameter != "" }

func (s site) name() string {
	if s.parameter != "" {
		return s.parameter
	}
	return lastKey(s.at)
}

func (s site) holdsID() bool { return s.segment || !s.key && idLike(s.name()) }

// kind returns the stem of the kind of thing that an id at this site would identify.
func (s site) kind() string {
	if s.segment {
		return stem(s.subject)
	}
	name := s.name()
	if !idLike(name) {
		return stem(name)
	}
	if before, _ := cutLastWord(name); stem(before) != "" {
		return stem(before)
	}
	if s.parameter == "" {
		passed := false // the id's own key
		for _, step := range slices.Backward(s.at) {
			if step.Kind != value.StepKey {
				continue
			}
			if passed && (!oneOf(wrappers, step.Key) || s.ofOne && stem(step.Key) == "item") {
				return stem(step.Key)
			}
			passed = true
		}
	}
	return stem(s.subject)
}
