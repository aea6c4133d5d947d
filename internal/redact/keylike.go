package redact

import (
	"bytes"
	"slices"
	"strings"
)

// A Creation says that a response may show a token that its request has just made. Such a token can have any name, or
// none, and may never be presented while the recording lasts.
type Creation struct {
	// SignIn is true if the request only signs a user in. Its answer describes the user too, so a name must hint at a
	// token.
	SignIn bool
	// Sent is the request's body. What the client sent was not made by the service.
	Sent []byte
}

const (
	shortestKey = 20
	longestKey  = maxKeptSeal
)

// isIDName reports whether a name says that its value identifies or describes something.
func isIDName(name string) bool {
	return endsInWord(name, "id", "ids", "url", "uri", "href", "fingerprint", "thumbprint", "etag", "publickey", "arn")
}

// isKeyLike reports whether a named value of the response may be a token that was just made.
func (p *Pass) isKeyLike(name, text string) bool {
	switch {
	case p.Creation == nil, len(text) < shortestKey, len(text) > longestKey:
		return false
	case p.Creation.SignIn && !endsInWord(name, "key", "session", "sid", "ticket", "access", "refresh", "code"):
		return false
	case !p.Creation.SignIn && isIDName(name):
		return false
	}
	return isToken(text) && !HasPlaceholder(text) && !bytes.Contains(p.Creation.Sent, asBytes(text))
}

// appendKeys appends an edit for each word in a range of text that may be a token that was just made.
func (p *Pass) appendKeys(edits []Edit, text string, start, end int) []Edit {
	if p.Creation == nil {
		return edits
	}
	for start < end {
		next := min(end, indexAnyFrom(text[:end], start, blanks+"\"'`<>()[]{},;&"))
		word := strings.TrimRight(text[start:next], ".:")
		// In name=value and name:value, the name is no part of it.
		if i := strings.LastIndexAny(strings.TrimRight(word, "="), "=:"); i >= 0 && !strings.Contains(word, "://") {
			start += i + 1
			word = word[i+1:]
		}
		if p.isKeyLike("", word) && !IsJWT(word) && !strings.HasPrefix(word, "/") {
			edits = p.appendHidden(edits, text, start, start+len(word), word, KeyLike)
		}
		start = next + 1
	}
	return edits
}

// maxRedirects bounds the pages that [Redactor.ExpectKeyAt] remembers.
const maxRedirects = 64

// ExpectKeyAt notes where a request that creates a token was redirected, since that page may show the token.
func (r *Redactor) ExpectKeyAt(place string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keyPages = append(r.keyPages[max(0, len(r.keyPages)-maxRedirects+1):], strings.Clone(place))
}

// TakeKeyPage reports whether [Redactor.ExpectKeyAt] was given the place, and forgets it.
func (r *Redactor) TakeKeyPage(place string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.keyPages, place)
	if i >= 0 {
		r.keyPages = slices.Delete(r.keyPages, i, i+1)
	}
	return i >= 0
}
