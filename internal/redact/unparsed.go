package redact

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
)

// text redacts a document that no parser reads.
func (p *Pass) text(text, contentType string, at value.Path) (edits []Edit) {
	isXML := document.SyntaxOf(contentType) == document.XML
	p.unparsed = p.hasPathUnder(at)
	defer func() { p.unparsed = false }()
	switch {
	case p.rules == ForFirstFormat, len(p.keep) > 0 && p.Keeps(at):
		edits = p.redactURLs(text, prose)
	case p.unparsed && document.StartsJSON(asBytes(text)) && p.cannotFollowPaths(text, at):
		edits = p.appendHidden(nil, text, 0, len(text), text, Chosen)
	case document.IsCode(contentType):
		edits = p.inDialect(text, code)
	case strings.IndexByte(text, '<') >= 0:
		edits = p.inText(text)
		if !isXML && strings.HasPrefix(text, "<?xml") {
			edits = merge(p.searchAnew(func() []Edit { return p.xml(text, at) }), edits)
		}
	default:
		edits = merge(p.inText(text), p.appendKeys(nil, text, 0, len(text)))
		if p.unparsed && !strings.ContainsAny(strings.TrimSpace(text), blanks) {
			edits = merge(edits, p.fieldsByPath(text, at))
		}
	}
	if len(edits) > 0 {
		p.Note(at)
	}
	if isXML {
		// The elements come first, so that they decide what stands where both searches found something.
		edits = merge(p.xml(text, at), edits)
	}
	return edits
}

// cannotFollowPaths reports whether a search by names could miss what Options.Paths means in JSON that does not parse.
func (p *Pass) cannotFollowPaths(text string, at value.Path) bool {
	return strings.Contains(text, `\u00`) || slices.ContainsFunc(p.paths, func(path ignore.Path) bool {
		return isUnder(path.Pattern, at) && lastName(path.Pattern) == ""
	})
}

// fieldsByPath applies Options.Paths to a form that is declared as something else.
func (p *Pass) fieldsByPath(text string, root value.Path) (edits []Edit) {
	for item := range document.Pairs(text) {
		if p.DecideField(root, document.Unescape(item.Name), false) == HideByPath {
			end := item.Offset + len(item.Value)
			edits = p.appendHidden(edits, text, item.Offset, end, document.Unescape(item.Value), Chosen)
		}
	}
	return edits
}

// A pathSearch applies Options.Paths to a text that has no structure to follow. A path then names every member that has
// its last name, provided that the text has its other names somewhere.
type pathSearch struct {
	*Redactor
	text    string
	lowered string       // text in lower case, once it is needed
	applies map[int]bool // by the path's index
}

func (s *pathSearch) endsIn(name string) (found bool) {
	for i, path := range s.paths {
		if name == "" || !isUnder(path.Pattern, bodyPath) || !strings.EqualFold(lastName(path.Pattern), name) {
			continue
		}
		if _, known := s.applies[i]; !known {
			s.examine(i)
		}
		if s.applies[i] {
			s.matched[i].Store(true)
			found = true
		}
	}
	return found
}

func (s *pathSearch) examine(i int) {
	if s.applies == nil {
		s.applies = map[int]bool{}
		s.lowered = strings.ToLower(s.text)
	}
	s.applies[i] = true
	for _, step := range s.paths[i].Pattern[1:] {
		if step.Kind == value.StepKey && !strings.Contains(s.lowered, strings.ToLower(step.Key)) {
			s.applies[i] = false
		}
	}
}
