package redact

import (
	"slices"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/value"
)

// A Pass is the redaction of one message. It collects the paths of the values that it replaces.
type Pass struct {
	*Redactor
	found []string
	depth int // of documents inside documents
}

// NewPass starts on a message. redacted is the paths that an earlier pass over it found, and is not written to.
func (r *Redactor) NewPass(redacted []string) Pass {
	return Pass{Redactor: r, found: slices.Clip(redacted)}
}

// Redacted returns the paths that have been noted.
func (p *Pass) Redacted() []string { return p.found }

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

// Value redacts the JSON or the URLs inside a value that is not secret itself. The caller notes its path if it changes.
func (p *Pass) Value(text string) string {
	if p.depth < document.MaxNesting && document.StartsJSON(asBytes(text)) && document.ValidJSON(asBytes(text)) {
		nested := Pass{Redactor: p.Redactor, depth: p.depth + 1}
		return applyToString(text, nested.json(asBytes(text), bodyPath))
	}
	return applyToString(text, p.redactURLs(text))
}
