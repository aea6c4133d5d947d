package redact

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A placeholder is "__redacted_" + label + "__". It has only characters that
// no URL, form, JSON string, header or cookie needs to escape.
const (
	placeholderStart = "__redacted_"
	unlabelled       = "__redacted__"
)

var placeholderPattern = regexp.MustCompile(`__redacted_(?:(cred[0-9a-f]+)_)?_`)

// HasPlaceholder reports whether text holds something that a Redactor put there.
func HasPlaceholder(text string) bool {
	return strings.Contains(text, placeholderStart) && placeholderPattern.MatchString(text)
}

func isPlaceholder(text string) bool {
	return strings.HasPrefix(text, placeholderStart) && placeholderPattern.FindString(text) == text
}

// Label returns the label, such as "cred1", of the first placeholder in text, or "".
func Label(text string) string {
	_, rest, _ := strings.Cut(text, placeholderStart)
	label, _, closed := strings.Cut(rest, "__")
	digits, ok := strings.CutPrefix(label, "cred")
	if !closed || !ok || digits == "" || strings.Trim(digits, "0123456789abcdef") != "" {
		return ""
	}
	return label
}

// Unlabel makes every placeholder in text the same. Labels belong to one
// Redactor, so messages from two must be compared without them.
func Unlabel(text string) string {
	if !strings.Contains(text, placeholderStart) {
		return text
	}
	return placeholderPattern.ReplaceAllLiteralString(text, unlabelled)
}

// Refill replaces each placeholder in text with the value that lookUp returns for its label.
func Refill(text string, lookUp func(label string) string) string {
	return placeholderPattern.ReplaceAllStringFunc(text, func(found string) string { return lookUp(Label(found)) })
}

// maxNumbered bounds the memory that labels take.
const maxNumbered = 1 << 14

// labeler gives each distinct secret its own placeholder. The first secrets are numbered cred1, cred2 and so on, which
// reveals nothing about them and gives the same labels when a tape is recorded again. Later ones get an HMAC under a
// key that is never stored.
type labeler struct {
	mu       sync.Mutex
	numbered map[[sha256.Size]byte]string
	key      []byte
}

func (l *labeler) placeholder(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	l.mu.Lock()
	defer l.mu.Unlock()
	if p, ok := l.numbered[sum]; ok {
		return p
	}
	if l.numbered == nil {
		l.numbered = map[[sha256.Size]byte]string{}
		l.key = []byte(rand.Text())
	}
	if len(l.numbered) < maxNumbered {
		p := placeholderStart + "cred" + strconv.Itoa(len(l.numbered)+1) + "__"
		l.numbered[sum] = p
		return p
	}
	mac := hmac.New(sha256.New, l.key)
	mac.Write([]byte(secret))
	return placeholderStart + "cred" + hex.EncodeToString(mac.Sum(nil)[:8]) + "__"
}
