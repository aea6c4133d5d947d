package dbredact

import (
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value"
)

// keyWords occur in the names of keys that end in a session's id or a token.
var keyWords = strings.Fields(`sess token secret csrf reset apikey api_key api-key refresh bearer verif remember magic`)

// gluedPrefixes are followed by a session's id with nothing between. A longer one comes before any that it starts with.
var gluedPrefixes = []string{"django.contrib.sessions.cached_db", "django.contrib.sessions.cache"}

const keySeparators = ":/|{} "

// secretInKey returns the range of a key that is a session's id or a token. It is empty if there is none.
func secretInKey(key string) (start, end int) {
	const shortest = 16
	if len(key) <= shortest {
		return 0, 0
	}
	for _, prefix := range gluedPrefixes {
		if i := strings.Index(key, prefix); i >= 0 {
			return i + len(prefix), len(key)
		}
	}
	lower := strings.Map(lowerASCII, key)
	if len(lower) != len(key) {
		return 0, 0 // it is not text
	}
	start = len(key)
	for _, word := range keyWords {
		if i := strings.Index(lower, word); i >= 0 {
			start = min(start, i+len(word))
		}
	}
	// The rest of the word, as in "sessions", is no part of the id.
	i := strings.IndexAny(key[start:], keySeparators+"_-.")
	if i < 0 {
		return 0, 0
	}
	for start += i + 1; start < len(key); start = end + 1 {
		end = len(key)
		if n := strings.IndexAny(key[start:], keySeparators); n >= 0 {
			end = start + n
		}
		part := key[start:end]
		if redact.HasPlaceholder(part) || isGenerated(part) && !strings.Contains(part, "@") {
			return start, end
		}
	}
	return 0, 0
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// RedisColumn returns the place of a value that is stored under a key. field is that of a hash or a stream, or "".
// The key's first word stands for a table.
func RedisColumn(key, field string) Column {
	table, _, _ := strings.Cut(strings.TrimLeft(key, ":"), ":")
	c := Column{table: table, name: field, class: classes.of("", field)}
	if c.class != ordinary && c.class != settingName && c.class != settingValue {
		return c
	}
	if start, end := secretInKey(key); start < end {
		if end == len(key) && strings.Contains(strings.ToLower(key[:start]), "sess") {
			c.class = session
		}
		return c
	}
	switch {
	case field != "":
	case key == table && isGenerated(key), redact.IsPlaceholder(key):
		c.class = binaryState // Go's session stores have the bare id as the key
	default:
		c.name, c.class = nameInKey(key)
	}
	return c
}

// nameInKey returns the last word of a key such as user:7:token or otp:7, which says what its value is.
func nameInKey(key string) (string, class) {
	for key != "" {
		i := strings.LastIndexAny(key, keySeparators)
		word := key[i+1:]
		if word != "" && !strings.ContainsAny(word, "0123456789@") {
			return word, classes.of("", word)
		}
		key = key[:max(0, i)]
	}
	return "", ordinary
}

// Key returns what is stored in place of a key or a channel.
func (p *Pass) Key(key string, at func() value.Path) string {
	clean := key
	start, end := secretInKey(key)
	switch {
	case p.pass.Sweeping():
	case p.pass.HasPaths() && p.pass.MatchesPath(at()):
		clean = p.keep(key, secret.Private)
	case p.pass.HasKeeps() && p.pass.Keeps(at()):
	case start < end && !redact.HasPlaceholder(key[start:end]):
		clean = key[:start] + p.keep(key[start:end], secret.Stored) + key[end:]
	default:
		clean = p.inText(key)
	}
	return p.finish(key, clean, at)
}
