package redact

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/value"
)

// A Side is one of the two messages of an exchange, by the name that its entry gives it.
type Side string

// The sides.
const (
	Request  Side = "args"
	Response Side = "result"
)

// A Pass is the redaction of one message. It collects the paths of the values that it replaces.
type Pass struct {
	*Redactor
	// Side says which message of an exchange this is.
	Side Side
	// Target is set if the request of the exchange is known.
	Target Target
	// Creation is set for a response that may show a new token.
	Creation *Creation
	// outer is the path of the value that holds the document being searched, if that is not the message's own.
	outer value.Path
	found []string
	depth int // of documents inside documents

	password  string // the last one that was hidden
	grant     bool   // the JSON being searched is an OAuth token request
	unparsed  bool   // the text being searched is a document in which Options.Paths could name something
	foundAnew bool   // ForFirstFormat would not search this text: see inTextRole
	inClaims  bool   // of a JWT, where a number has no path in the message
	again     bool   // the message has been redacted before
	statement bool   // the message is to or from a database
	inCookie  bool   // the value being hidden is a cookie's
	keptCount int    // how many values have been given to Keep
	probing   bool   // the search only asks whether there may be a secret, and hides nothing
}

// NewPass starts on a message. redacted is the paths that an earlier pass over it found, and is not written to.
func (r *Redactor) NewPass(side Side, redacted []string) Pass {
	return Pass{Redactor: r, Side: side, found: slices.Clip(redacted), again: len(redacted) > 0}
}

// Redacted returns the paths that have been noted. Call it last, since a name in a path may be a secret too.
func (p *Pass) Redacted() []string {
	copied := false
	for i, path := range p.found {
		if strings.HasPrefix(path, "header.") {
			continue
		}
		if clean := p.cleanPath(path); clean != path {
			if !copied {
				p.found = slices.Clone(p.found)
				copied = true
			}
			p.found[i] = clean
		}
	}
	return p.found
}

func (p *Pass) cleanPath(path string) string {
	if p.rules != ForFirstFormat {
		path = applyToString(path, p.jwts(path))
	}
	return p.Echoes(path)
}

// maxNoted bounds the paths noted for one message. Past it, list indexes become [*]. Past twice as many, a path is
// cut to its root.
const maxNoted = 64

// Note records that the value at a path was replaced, wholly or in part.
func (p *Pass) Note(at value.Path) {
	switch {
	case len(p.found) >= 2*maxNoted:
		at = at[:1]
	case len(p.found) >= maxNoted:
		at = at.AnyIndex()
	}
	if text := at.String(); !slices.Contains(p.found, text) {
		p.found = append(p.found, text)
	}
}

// Nested calls redactParts for the parts of a container, such as a multipart body, and returns its result. It returns
// false if containers are nested too deeply to be searched.
func (p *Pass) Nested(redactParts func() bool) bool {
	if p.depth >= document.MaxNesting {
		return false
	}
	p.depth++
	defer func() { p.depth-- }()
	return redactParts()
}

// Value redacts the JSON, URLs and tokens inside a value that is not secret itself. The caller notes its path if it
// changes. at is called only if that path is needed.
func (p *Pass) Value(text string, at func() value.Path) string {
	if !strings.ContainsAny(text, ":=.<[") {
		return text // it has no URL, JSON, JWT or tag
	}
	if p.depth < document.MaxNesting && document.StartsJSON(asBytes(text)) && document.ValidJSON(asBytes(text)) {
		nested := p.inside(p.fullPath(at()))
		return applyToString(text, nested.json(asBytes(text), bodyPath))
	}
	if len(p.keep) > 0 && p.Keeps(at()) {
		return applyToString(text, p.redactURLs(text, prose))
	}
	inner := Pass{Redactor: p.Redactor, Side: p.Side, Target: p.Target, depth: p.depth, foundAnew: p.foundAnew}
	inner.unparsed = p.HasPaths() && document.StartsJSON(asBytes(text))
	return applyToString(text, inner.inText(text))
}

// inside returns a pass for a document that lies in the value at a path. Paths within it start with body.
func (p *Pass) inside(outer value.Path) Pass {
	nested := *p
	nested.outer = outer
	nested.found = nil
	nested.unparsed = false
	nested.depth++
	return nested
}

// fullPath returns a path from the root of the message.
func (p *Pass) fullPath(at value.Path) value.Path {
	if p.outer == nil {
		return at
	}
	return slices.Concat(p.outer, at[1:])
}
