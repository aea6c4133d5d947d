package redact

import (
	"strings"
)

// A placeholder is "__redacted_" + label + "__". It has only characters that
// no URL, form, JSON string, header or cookie needs to escape.
const (
	placeholderStart = "__redacted_"
	labelStart       = "cred"
	unlabelled       = "__redacted__"
)

// FindPlaceholder returns the span and the label of the first placeholder in text. If it is a JWT's signature, the span
// starts at the JWT's header. label is "" for a placeholder that has none.
func FindPlaceholder(text string) (start, end int, label string, ok bool) {
	for from := 0; ; from = start + 1 {
		i := strings.Index(text[from:], placeholderStart)
		if i < 0 {
			return 0, 0, "", false
		}
		start = from + i
		label, n := labelAt(text[start:])
		if n > 0 {
			return storedJWTStart(text, start), start + n, label, true
		}
	}
}

// labelAt returns the label and the length of the placeholder that text starts with. The length is 0 if there is none.
func labelAt(text string) (label string, length int) {
	if strings.HasPrefix(text, unlabelled) {
		return "", len(unlabelled)
	}
	digits, ok := strings.CutPrefix(text, placeholderStart+labelStart)
	if !ok {
		return "", 0
	}
	rest := strings.TrimLeft(digits, "0123456789abcdef")
	if len(rest) == len(digits) || !strings.HasPrefix(rest, "__") {
		return "", 0
	}
	end := len(text) - len(rest)
	return text[len(placeholderStart):end], end + len("__")
}

// HasPlaceholder reports whether text holds something that a Redactor put there.
func HasPlaceholder(text string) bool {
	_, _, _, ok := FindPlaceholder(text)
	return ok
}

// IsPlaceholder reports whether all of text is a placeholder, or a JWT with one for its signature.
func IsPlaceholder(text string) bool {
	start, end, _, ok := FindPlaceholder(text)
	return ok && start == 0 && end == len(text)
}

// Label returns the label, such as "cred1", of the first placeholder in text, or "".
func Label(text string) string {
	_, _, label, _ := FindPlaceholder(text)
	return label
}

// Unlabel makes every placeholder in text the same, and drops the header and claims of a stored JWT. Labels belong to
// one Redactor, so messages from two must be compared without them.
func Unlabel(text string) string {
	return Refill(text, func(string) string { return unlabelled })
}

// Refill replaces each span that [FindPlaceholder] finds with the value that lookUp returns for its label.
func Refill(text string, lookUp func(label string) string) string {
	start, end, label, ok := FindPlaceholder(text)
	if !ok {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for ok {
		out.WriteString(text[:start])
		out.WriteString(lookUp(label))
		text = text[end:]
		start, end, label, ok = FindPlaceholder(text)
	}
	out.WriteString(text)
	return out.String()
}
