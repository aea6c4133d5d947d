package redis

import (
	"slices"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// WalkRequest visits the keys and the arguments. The visitor gets a string's own bytes, which need not be UTF-8.
func (x *Exchange) WalkRequest(v proto.Visitor) proto.Replayable {
	if !x.HasRequest() {
		return x
	}
	t := traversal{editor: &walker{Visitor: v, common: x.site()}}
	if edited := *x; t.editRequest(&edited, true) {
		return &edited
	}
	return x
}

// WalkResponse visits the strings and the numbers of the reply.
func (x *Exchange) WalkResponse(v proto.Visitor) proto.Replayable {
	if !x.HasResponse() {
		return x
	}
	t := traversal{editor: &walker{Visitor: v, common: x.site(), isServed: true}}
	if edited := *x; t.editReply(&edited, x, true) {
		return &edited
	}
	return x
}

func (x *Exchange) site() proto.Site { return proto.SiteOf(x.Target()) }

// walker is the editor that shows a visitor each value.
type walker struct {
	proto.Visitor
	common   proto.Site
	isServed bool // the service will have to read the result
}

func (w *walker) site(at value.Path) proto.Site {
	s := w.common
	s.Path = at
	return s
}

func (w *walker) key(at value.Path, text string) string   { return w.Visit(w.site(at), text) }
func (w *walker) prose(at value.Path, text string) string { return w.Visit(w.site(at), text) }

func (w *walker) name(at value.Path, _ role, _, text string) string {
	s := w.site(at)
	s.Key = true
	return w.Visit(s, text)
}

func (w *walker) value(at value.Path, of place, text string) string {
	if w.Cell != nil {
		w.Cell(at, text)
	}
	if p, ok := unpack(text); ok {
		return p.edit(func(l leaf) string {
			s := w.site(slices.Concat(at, l.path))
			s.Key = l.path == nil
			s.Literal = l.isNumber
			return w.Visit(s, l.text)
		})
	}
	s := w.site(at)
	if out, isJSON := w.WalkJSON(s, value.AsBytes(text)); isJSON {
		return string(out)
	}
	s.Literal = of.isNumber
	edited := w.Visit(s, text)
	// A binary format gives the length of each text in it, so a text of another length would make it unreadable. A
	// placeholder has already changed that length, and its value restores it.
	if w.isServed && len(edited) != len(text) && !utf8.ValidString(text) && !redact.HasPlaceholder(text) {
		return text
	}
	return edited
}

func (w *walker) fields(at value.Path, _ string, names, values []string) {
	for i, name := range names {
		values[i] = w.value(append(at, value.Step{Key: textForm(name)}), place{}, values[i])
	}
}
