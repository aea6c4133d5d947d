package replay

import (
	"slices"
	"unsafe"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/value"
)

// A live response is compared with its secrets in it. This file keeps them out of the report.

// noteSecrets lets the redactor learn the secrets of an exchange, before anything from it is put in a result.
func (w *worker) noteSecrets(resp *response) {
	sent := resp.sent.Request
	httpredact.Request(w.redactor, &sent)
	live := *resp.live
	httpredact.Response(w.redactor, &live)
	// The recorder may have known more, from a later request that presented a value as a credential.
	for _, info := range resp.job.op.Secrets {
		if s, ok := w.fresh.Secret(info.Label); ok {
			w.redactor.Hide(s.Plain, true)
		}
	}
}

// hideValue removes the secrets from the JSON of a live value that is about to be shown.
func (p *Plan) hideValue(at value.Path, json string) string {
	const hidden = `"__redacted__"`
	const attributeDepth = 4 // of header.set-cookie.NAME.ATTRIBUTE
	if len(at) >= attributeDepth && at[1].Key == "set-cookie" && at[len(at)-1].Key != "value" && json[0] != '{' {
		return json
	}
	underSecretName := slices.ContainsFunc(at, func(s value.Step) bool { return redact.IsSecretName(s.Key) })
	if p.redactor.Decide(at, underSecretName) != redact.Retain {
		return hidden
	}
	pass := p.redactor.NewPass(redact.Response, nil)
	edits, _, ok := pass.Document([]byte(json), "application/json", at)
	if !ok {
		return hidden
	}
	return string(redact.Apply([]byte(json), edits))
}

// asString converts without copying. Pass the result only to code that does not retain it.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
