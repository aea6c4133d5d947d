package redact

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value"
)

// MentionsSecretMember reports whether text has a secret name followed by a
// quote and a colon. It needs no valid JSON, and may give false positives.
func MentionsSecretMember(text []byte) bool {
	for at := 0; ; at++ {
		i := bytes.IndexByte(text[at:], ':')
		if i < 0 {
			return false
		}
		before := text[:at+i]
		at += i
		for len(before) > 0 && before[len(before)-1] <= ' ' {
			before = before[:len(before)-1]
		}
		end := len(before) - 1
		if end < 2 || before[end] != '"' && before[end] != '\'' {
			continue
		}
		if a, b := foldName(before[end-2]), foldName(before[end-1]); a != 0 && b != 0 && !secretTails[a][b] {
			continue
		}
		if IsSecretName(before[bytes.LastIndexByte(before[:end], before[end])+1 : end]) {
			return true
		}
	}
}

// leaf is a string, number or boolean in a JSON text.
type leaf struct {
	at         value.Path // valid until the next leaf
	raw        jsontext.Value
	start      int
	secretName bool // it, or an object or array that contains it, has a secret name
	isPassword bool // it is one of [Pass.Passwords]
}

// walkJSON visits the leaves of a valid JSON text in order.
func walkJSON(text []byte, root value.Path, visit func(leaf)) {
	body := document.TrimByteOrderMark(text)
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), document.Lenient...)
	// The text is valid, so no read fails; if one did, PeekKind would return 0 and end the walk.
	var walk func(at value.Path, secret bool)
	walk = func(at value.Path, secret bool) {
		kind := dec.PeekKind()
		if kind != '{' && kind != '[' {
			raw, _ := dec.ReadValue()
			if kind != 'n' {
				end := len(text) - len(body) + int(dec.InputOffset())
				visit(leaf{at: at, raw: raw, start: end - len(raw), secretName: secret})
			}
			return
		}
		_, _ = dec.ReadToken()
		for i := 0; !slices.Contains([]jsontext.Kind{'}', ']', 0}, dec.PeekKind()); i++ {
			if kind == '[' {
				walk(append(at, value.Step{Kind: value.StepIndex, Index: i}), secret)
				continue
			}
			name, _ := dec.ReadToken()
			key := name.String()
			walk(append(at, value.Step{Key: key}), secret || IsSecretName(key))
		}
		_, _ = dec.ReadToken()
	}
	walk(append(make(value.Path, 0, 16), root...), false)
}

// EachLeaf visits the strings, numbers and booleans of a valid JSON text in order, each with its path from root, its
// spelling and its offset. The path is valid only during the visit.
func EachLeaf(text string, root value.Path, visit func(at value.Path, spelled string, start int)) {
	walkJSON(asBytes(text), root, func(l leaf) { visit(l.at, text[l.start:l.start+len(l.raw)], l.start) })
}

// json returns the edits that redact a valid JSON text, which keeps its layout.
func (p *Pass) json(text []byte, root value.Path) (edits []Edit) {
	passwords := p.passwordsInJSON(text, root)
	if p.sweeping || len(passwords) == 0 && !p.mayHoldSecret(text, root) {
		return nil
	}
	p.grant = p.rules == ForRecording && bytes.Contains(text, []byte(`"grant_type"`))
	walkJSON(text, root, func(l leaf) {
		l.isPassword = passwords[l.start]
		clean, redacted := p.jsonLeaf(l)
		if !redacted {
			return
		}
		p.Note(l.at)
		if clean != string(l.raw) {
			edits = append(edits, Replace(l.start, l.start+len(l.raw), clean))
		}
	})
	if p.rules == ForFirstFormat {
		return edits
	}
	// A token may be a member's name too.
	names := p.jwtsBefore(asString(text), `":`)
	if len(names) > 0 {
		p.Note(root)
	}
	return merge(edits, names)
}

// mayHoldSecret is a quick test of whether a JSON text needs to be decoded. Escapes can hide a name or a URL from it.
func (p *Pass) mayHoldSecret(text []byte, root value.Path) bool {
	if p.hasPathUnder(root) || p.hasPathUnder(queryPath) || p.hasPathUnder(bodyPath) ||
		p.outer != nil && p.hasPathUnder(p.outer) || p.Creation != nil ||
		p.kept.used.Load() && bytes.Contains(text, []byte(`ode"`)) || // see isKeptCode
		bytes.Contains(text, []byte(jwtStart)) ||
		bytes.Contains(text, []byte(`\u00`)) ||
		bytes.Contains(text, []byte(`\/\/`)) {
		return true
	}
	probe := Pass{Redactor: p.Redactor, probing: true}
	raw := asString(text)
	return len(probe.literals(raw, prose)) > 0 || len(probe.redactURLs(raw, prose)) > 0 || mentionsField(raw)
}

// jsonLeaf returns the JSON that takes a leaf's place, if it is to be redacted. The leaf keeps its type.
func (p *Pass) jsonLeaf(l leaf) (clean string, redacted bool) {
	decision := p.Decide(l.at, l.secretName || l.isPassword)
	switch l.raw.Kind() {
	case '"':
		return p.jsonString(l, decision)
	case '0':
		clean = "0"
		redacted = decision != Retain
	default:
		clean = "false"
		redacted = decision == HideByPath
	}
	if redacted {
		p.describeLiteral(l, l.role(decision))
	}
	return clean, redacted
}

// describeLiteral describes a number or a boolean, which has no room for a label.
func (p *Pass) describeLiteral(l leaf, role Role) {
	if p.registry == nil {
		return
	}
	if literal := asString(l.raw); p.again && (literal == "0" || literal == "false") {
		// It stands for a value of which nothing is known here, so it gets no fingerprint.
		unknown := p.labels.unnumberedEntryOf(unlabelled + p.fullPath(l.at).String())
		unknown.info.Label = unknown.label()
		p.listLiteral(l, unknown)
		return
	}
	text := string(l.raw)
	e, kind := p.entryOf(text, role)
	p.registry.describe(e, text, role)
	p.listLiteral(l, e)
	if kind != secret.Private {
		p.noteHolder(e, text, role, "")
	} else if !p.inClaims {
		p.registry.sealLiteral(e, text)
	}
}

// describeEcho describes a number that holds the echo of a secret, and perhaps other digits.
func (p *Pass) describeEcho(l leaf, of *entry) {
	if p.sweeping {
		p.listLiteral(l, of) // a sweep makes no labels
	} else {
		p.describeLiteral(l, Token)
	}
}

func (p *Pass) listLiteral(l leaf, e *entry) {
	if l.isPassword {
		p.registry.submitted(e.label())
	}
	if !p.inClaims {
		p.registry.literal(e, asString(l.raw), string(p.Side)+"."+p.fullPath(l.at).String())
	}
}

func (p *Pass) jsonString(l leaf, decision Decision) (clean string, redacted bool) {
	unquoted, _ := jsontext.AppendUnquote(nil, l.raw) // the only error is invalid UTF-8, which it replaces
	plain := string(unquoted)
	if plain == "" {
		return "", false
	}
	role := p.stringRole(l, plain, decision)
	scheme, credential := CutScheme(plain)
	switch {
	case role == 0:
		clean = p.Value(plain, func() value.Path { return l.at })
		if strings.Contains(clean, " ") {
			clean = applyToString(clean, p.appendKeys(nil, clean, 0, len(clean)))
		}
		if clean == plain {
			return "", false
		}
	case p.rules == ForRecording:
		clean = scheme + p.HideAuthorization(scheme, credential, role)
		p.noteField(Field{Name: lastName(l.at), Value: credential}, clean, role, l.isPassword)
	default:
		clean = scheme + p.Hide(credential, role)
	}
	return string(value.AppendString(nil, clean)), true
}

// stringRole returns the role of a string, or 0 if it is not to be hidden as a whole.
func (p *Pass) stringRole(l leaf, plain string, decision Decision) Role {
	name := lastName(l.at)
	var role Role
	switch {
	case l.isPassword && decision != Retain:
		return l.role(decision)
	case IsJWT(plain), p.grant && name == "code":
		role = Token
	case decision != Retain:
		return l.role(decision)
	case p.isKeyLike(name, plain):
		role = KeyLike
	default:
		role = p.Judge(name, plain)
	}
	if role == 0 {
		return 0
	}
	return p.Decide(l.at, true).Or(role)
}

// editsInJSON notes the path of each echo, and returns edits that leave the text valid JSON: a number that contains an
// echo becomes 0.
func (p *Pass) editsInJSON(text []byte, root value.Path, echoes []Edit) (edits []Edit) {
	outsideLeaves := func(until int) {
		for len(echoes) > 0 && echoes[0].end <= until {
			p.Note(root)
			edits = append(edits, echoes[0])
			echoes = echoes[1:]
		}
	}
	walkJSON(text, root, func(l leaf) {
		outsideLeaves(l.start)
		end := l.start + len(l.raw)
		n := 0
		for n < len(echoes) && echoes[n].start >= l.start && echoes[n].end <= end {
			n++
		}
		if n == 0 {
			return
		}
		p.Note(l.at)
		if l.raw.Kind() == '"' {
			edits = append(edits, echoes[:n]...)
		} else {
			p.describeEcho(l, echoes[0].echoOf)
			edits = append(edits, Replace(l.start, end, "0"))
		}
		echoes = echoes[n:]
	})
	outsideLeaves(len(text))
	return edits
}
