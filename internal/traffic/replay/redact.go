package replay

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// A live response is compared with its secrets in it. This file keeps them out of the report.

// noteSecrets lets the redactor learn the secrets of an exchange, before anything from it is put in a result.
func (w *worker) noteSecrets(resp *response) {
	sent := resp.sent.Request
	httpredact.Request(w.redactor, &sent)
	live := *resp.live
	httpredact.Response(w.redactor, &live)
}

// noteLabels lets the redactor learn the live values of an operation's labels. Even after a pass that matters: the copy
// may print a session that it has issued, or put it in the path of a call.
func (w *worker) noteLabels(op *recording.Operation) {
	for _, info := range op.Secrets {
		if s, ok := w.fresh.Secret(info.Label); ok && info.Kind != secret.Named {
			w.redactor.Hide(s.Plain, true)
		}
	}
}

// hideSupplied keeps a secret of the user's out of all that is shown. Call it before any request is sent.
func (p *Plan) hideSupplied(value string) {
	if len(value) >= recording.MinSecret {
		p.redactor.AddSecret(value)
	} else if value != "" {
		p.shortSecrets = append(p.shortSecrets, value)
	}
}

// hideShort removes the user's short secrets from text, where they stand as words of their own.
func (p *Plan) hideShort(text string) string {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for _, short := range p.shortSecrets {
		parts := strings.Split(text, short)
		var out strings.Builder
		for i, part := range parts[:len(parts)-1] {
			before, _ := utf8.DecodeLastRuneInString(part)
			after, _ := utf8.DecodeRuneInString(parts[i+1])
			out.WriteString(part)
			if inWord(before) || inWord(after) {
				out.WriteString(short)
			} else {
				out.WriteString(hiddenText)
			}
		}
		text = out.String() + parts[len(parts)-1]
	}
	return text
}

const hiddenText = "__redacted__"

// hideText removes every secret that is known from a part of a message.
func (p *Plan) hideText(text string) string { return p.hideShort(p.redactor.Echoes(text)) }

// hideValue removes the secrets from the JSON of a live value that is about to be shown.
func (p *Plan) hideValue(at value.Path, json string) string {
	const hidden = `"` + hiddenText + `"`
	const attributeDepth = 4 // of header.set-cookie.NAME.ATTRIBUTE
	if len(at) >= attributeDepth && at[1].Key == "set-cookie" && at[len(at)-1].Key != "value" && json[0] != '{' {
		return json
	}
	underSecretName := slices.ContainsFunc(at, func(s value.Step) bool { return redact.IsSecretName(s.Key) })
	if p.redactor.Decide(at, underSecretName) != redact.Retain {
		return hidden
	}
	json = p.hideKept(json)
	pass := p.redactor.NewPass(redact.Response, nil)
	edits, _, ok := pass.Document([]byte(json), "application/json", at)
	if !ok {
		return hidden
	}
	return string(redact.Apply([]byte(json), edits))
}

// hideKept removes from JSON the values that a database holds as secrets, however short they are.
func (p *Plan) hideKept(json string) string {
	var edits []redact.Edit
	redact.EachLeaf(json, nil, func(_ value.Path, spelled string, start int) {
		text := spelled
		if leaf, err := value.ParseString(spelled); err == nil && leaf.Kind() == value.KindText {
			text = leaf.Text()
		}
		if raw, err := proto.FromTextForm(text); err == nil && p.redactor.IsKept(raw) {
			edits = append(edits, redact.Replace(start, start+len(spelled), `"`+hiddenText+`"`))
		}
	})
	return redact.Splice(json, edits)
}

// asString converts without copying. Pass the result only to code that does not retain it.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
