package fresh

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/markup"
	"github.com/reprise/reprise/internal/value"
)

var (
	idWords     = []string{"id", "ids", "uuid", "uuids", "guid", "ulid", "uid"}
	amountWords = []string{
		"amount", "total", "subtotal", "price", "cost", "balance", "fee", "tax", "sum", "discount", "cents",
		"quantity", "qty", "count", "rate", "paid", "due",
	}
	flagWords = []string{"is", "has", "can", "enabled", "disabled", "active", "admin", "verified", "deleted"}
	// wrappers are the names of containers, which do not say what kind of thing they hold.
	wrappers = []string{
		"body", "query", "header", "data", "item", "items", "result", "results", "records", "rows", "list",
		"node", "nodes", "edges", "content", "value", "params", "values", "where", "args", "reply",
	}
	// timeWords make total_ms a measurement and paid_at a time, and neither an amount.
	timeWords = []string{
		"ms", "us", "ns", "millis", "micros", "nanos", "second", "seconds", "time", "duration",
		"at", "on", "by", "until", "date", "ts", "timestamp", "reset", "expires", "expiry",
	}
	// momentWords end the names of times.
	momentWords = []string{"at", "unix", "epoch", "time", "timestamp", "ts", "date", "since", "before", "after"}
	// numberWords name the number by which people, and often URLs, know a thing that also has an id.
	numberWords = []string{"number", "index", "iid", "no", "num"}
)

// cutLastWord splits order_id, orderId, orderID or X-Order-Id before its last word.
func cutLastWord(name string) (before, word string) {
	separator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	name = strings.TrimRightFunc(name, separator)
	for i := len(name) - 1; i > 0; i-- {
		previous, c := name[i-1], name[i]
		afterSeparator := previous < 0x80 && separator(rune(previous))
		startsCapital := 'A' <= c && c <= 'Z' && (previous < 'A' || previous > 'Z')
		if afterSeparator || startsCapital {
			return name[:i], name[i:]
		}
	}
	return "", name
}

func oneOf(words []string, word string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(word) && strings.EqualFold(w, word) })
}

// idLike reports whether name is that of an id, such as order_id.
func idLike(name string) bool {
	if name == "" {
		return false
	}
	// This runs for every member of every body, and the last byte rules out most names.
	if last := name[len(name)-1]; last|0x20 != 'd' && last|0x20 != 's' && last != ']' {
		return false
	}
	_, word := cutLastWord(name)
	return oneOf(idWords, word)
}

// amountLike reports whether name is that of an amount, such as unit_price. A changed amount is never a fresh value.
func amountLike(name string) bool {
	for rest := name; rest != "" && !idLike(name); {
		var word string
		rest, word = cutLastWord(rest)
		// What is left of a rate limit depends on the pace of the requests.
		if oneOf(timeWords, word) || strings.EqualFold(word, "limit") && hasLastWord(rest, "rate") {
			return false
		}
		if oneOf(amountWords, word) || oneOf(amountWords, strings.TrimSuffix(word, "s")) {
			return true
		}
	}
	return false
}

func hasLastWord(name, word string) bool {
	_, last := cutLastWord(name)
	return strings.EqualFold(last, word)
}

// flagLike reports whether name is that of a boolean.
func flagLike(name string) bool {
	for rest := name; rest != ""; {
		var word string
		rest, word = cutLastWord(rest)
		if oneOf(flagWords, word) {
			return true
		}
	}
	return false
}

// CheckCarryPath refuses a carry path that names an amount.
func CheckCarryPath(text string) error {
	path, err := value.ParsePath(text)
	if err == nil && amountLike(lastKey(path)) {
		return fmt.Errorf("path %q names an amount, and an amount is never carried", text)
	}
	return err
}

func lastKey(p value.Path) string {
	for _, step := range slices.Backward(p) {
		if isName(step) {
			return step.Key
		}
	}
	return ""
}

// isName reports whether a step names a value. An element's text has the name of the element.
func isName(step value.Step) bool { return step.Kind == value.StepKey && step.Key != markup.TextKey }

// quantityKey is lastKey, but is total for total.value.
func quantityKey(p value.Path) string {
	if last := len(p) - 1; last > 0 && (p[last].Key == "value" || p[last].Key == "@value") {
		p = p[:last]
	}
	return lastKey(p)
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
