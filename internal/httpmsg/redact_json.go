package httpmsg

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/value"
)

// mentionsSecretMember reports whether text has a secret name followed by a
// quote and a colon. It needs no valid JSON, and errs towards yes.
func mentionsSecretMember(text []byte) bool {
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
		if isSecretName(before[bytes.LastIndexByte(before[:end], before[end])+1 : end]) {
			return true
		}
	}
}

// leaf is a string, number or boolean in a JSON text.
type leaf struct {
	at         value.Path // valid until the next leaf
	raw        jsontext.Value
	start      int
	secretName bool // it, or something that holds it, has a secret name
}

// walkJSON visits the leaves of a valid JSON text in order.
func walkJSON(text []byte, root value.Path, visit func(leaf)) {
	body := bytes.TrimPrefix(text, byteOrderMark)
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), lenient...)
	// The text is valid, so no read fails; a failure would only end the walk, by PeekKind.
	var walk func(at value.Path, secret bool)
	walk = func(at value.Path, secret bool) {
		kind := dec.PeekKind()
		if kind != '{' && kind != '[' {
			if raw, _ := dec.ReadValue(); kind != 'n' {
				visit(leaf{at, raw, len(text) - len(body) + int(dec.InputOffset()) - len(raw), secret})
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
			walk(append(at, value.Step{Key: key}), secret || isSecretName(key))
		}
		_, _ = dec.ReadToken()
	}
	walk(append(make(value.Path, 0, 16), root...), false)
}

// json returns the edits that redact a valid JSON text, which keeps its layout.
func (p *pass) json(text []byte, root value.Path) (edits []edit) {
	suspect := slices.ContainsFunc(p.paths, func(pattern value.Path) bool { return pattern[0].Key != "header" }) ||
		mentionsSecretMember(text) || bytes.Contains(text, []byte(jwtStart)) || bytes.Contains(text, []byte(`\u00`)) || bytes.Contains(text, []byte(`:\/\/`))
	if !suspect && p.links(asString(text)) == nil {
		return nil
	}
	walkJSON(text, root, func(l leaf) {
		var clean string
		why := p.judge(l.at, l.secretName)
		switch l.raw.Kind() {
		case '"':
			unquoted, _ := jsontext.AppendUnquote(nil, l.raw) // only mends invalid UTF-8
			plain := string(unquoted)
			if plain == "" {
				return
			}
			token := isJWT(plain)
			if token {
				why = p.judge(l.at, true)
			}
			if why != stays {
				_, credential := cutScheme(plain)
				clean = plain[:len(plain)-len(credential)] + p.hide(credential, token || why == byName && !l.inherited())
			} else if clean = p.inner(plain); clean == plain {
				return
			}
			clean = string(value.AppendString(nil, clean))
		case '0':
			clean = "0"
			if why == stays {
				return
			}
		default:
			clean = "false"
			if why != byPath {
				return
			}
		}
		p.note(l.at)
		if clean != string(l.raw) {
			edits = append(edits, edit{l.start, l.start + len(l.raw), clean})
		}
	})
	return edits
}

// inherited reports whether the leaf is secret only by what holds it, as the
// user's name inside "credentials" is. Such a value is not hunted elsewhere.
func (l leaf) inherited() bool {
	for _, step := range slices.Backward(l.at) {
		if step.Kind == value.StepKey {
			return !isSecretName(step.Key)
		}
	}
	return true
}

// placeInJSON notes the paths at which echoes were found, and keeps the text JSON.
func (p *pass) placeInJSON(text []byte, echoes []edit) (edits []edit) {
	outsideLeaves := func(until int) {
		for len(echoes) > 0 && echoes[0].end <= until {
			p.note(bodyPath)
			edits, echoes = append(edits, echoes[0]), echoes[1:]
		}
	}
	walkJSON(text, bodyPath, func(l leaf) {
		outsideLeaves(l.start)
		end := l.start + len(l.raw)
		n := 0
		for n < len(echoes) && echoes[n].start >= l.start && echoes[n].end <= end {
			n++
		}
		if n == 0 {
			return
		}
		p.note(l.at)
		if l.raw.Kind() == '"' {
			edits = append(edits, echoes[:n]...)
		} else {
			edits = append(edits, edit{l.start, end, "0"})
		}
		echoes = echoes[n:]
	})
	outsideLeaves(len(text))
	return edits
}
