package httpredact

import (
	"errors"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// body redacts m's body. One that cannot be searched is dropped, and only its size is kept.
func (p *pass) body(m *httpmsg.Message) {
	if len(m.Body.Data) == 0 {
		// The hash of a body that was too large to keep could confirm a guess at it.
		if m.Body.SHA256 != "" && p.MatchesPath(bodyPath) {
			m.Body.Omitted = httpmsg.Withheld
			m.Body.SHA256 = ""
		}
		return
	}
	if p.MatchesPath(bodyPath) {
		p.Note(bodyPath)
		m.Body = httpmsg.Body{Omitted: httpmsg.Withheld, Size: m.Body.Len()}
		return
	}
	plain, err := m.Decoded(httpmsg.Limits{MaxBody: p.MaxDecoded()})
	if errors.Is(err, httpmsg.ErrBodyTooLarge) {
		m.Body = httpmsg.Oversized(m.Body.Data)
	} else if err != nil || !p.decodedBody(m, plain) {
		m.Body = httpmsg.Body{Omitted: httpmsg.Undecodable, Size: m.Body.Len()}
	}
}

// decodedBody redacts plain, which is m's body without its content codings, and reports whether it could.
func (p *pass) decodedBody(m *httpmsg.Message, plain []byte) bool {
	edits, syntax, ok := p.content(plain, m.Header.Get("Content-Type"), bodyPath)
	if !ok {
		return false
	}
	chunks := m.Body.Chunks
	changed := false
	apply := func(edits []redact.Edit) {
		if len(edits) > 0 {
			plain = redact.Apply(plain, edits)
			chunks = redact.MoveChunks(chunks, edits)
			changed = true
		}
	}
	redact.Adopt(p.Redactor, plain)
	apply(edits)
	apply(p.DocumentEchoes(plain, syntax, bodyPath))
	if !changed {
		return true
	}
	if syntax == document.JSON && !document.ValidJSON(plain) || m.SetDecoded(plain) != nil {
		return false
	}
	if len(chunks) > 1 && len(m.Codings()) == 0 {
		m.Body.Chunks = chunks
	}
	return true
}

// content is like [redact.Pass.Document], but also handles multipart bodies.
func (p *pass) content(text []byte, contentType string, at value.Path) ([]redact.Edit, document.Syntax, bool) {
	edits, syntax, ok := p.Document(text, contentType, at)
	if syntax == document.Multipart {
		ok = p.Nested(func() (searched bool) {
			edits, searched = p.parts(text, contentType, at)
			return searched
		})
	}
	return edits, syntax, ok
}

func (p *pass) parts(text []byte, contentType string, root value.Path) (edits []redact.Edit, ok bool) {
	parts, outside, ok := httpmsg.SplitParts(text, contentType)
	if !ok || redact.MentionsSecretMember([]byte(outside)) {
		return nil, false
	}
	fields := make([]redact.Field, len(parts))
	for i, part := range parts {
		fields[i] = redact.Field{Name: part.Name, Value: value.AsString(text[part.Start:part.End])}
	}
	passwords := p.Passwords(fields)
	for i, part := range parts {
		at := root.Key(part.Name)
		content := text[part.Start:part.End]
		role := redact.HideByName.Role(part.Name)
		if passwords[i] {
			role = redact.Password
		} else if !redact.IsSecretName(part.Name) {
			role = p.Judge(part.Name, value.AsString(content))
		}
		role = p.DecideField(root, part.Name, role != 0).Or(role)
		if role != 0 && len(content) > 0 {
			p.Note(at)
			placeholder := p.HideField(redact.Field{Name: part.Name, Value: string(content)}, role, passwords[i])
			edits = append(edits, redact.Replace(part.Start, part.End, placeholder))
			continue
		}
		found, _, ok := p.content(content, part.Header.Get("Content-Type"), at)
		if !ok {
			return nil, false
		}
		edits = append(edits, redact.Shift(found, part.Start)...)
	}
	return edits, true
}
