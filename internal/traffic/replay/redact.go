package replay

import (
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/traffic/compare/httpcompare"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// redacted returns the recorded and the live exchange without their secrets, as a report may show them.
// They are valid until the next call.
func (w *worker) redacted(resp *response) (want, got *http1.Exchange) {
	want = w.want.set(&resp.recorded.Request, resp.recorded.Response)
	got = w.got.set(&resp.recorded.Request, resp.live.Response)
	// The request comes first, so that the redactor finds echoes of its secrets. It has secrets only in places where
	// the recorded request had them.
	if len(resp.recorded.Request.Redacted) > 0 {
		sent := resp.sent.Request
		httpredact.Request(w.redactor, &sent)
	}
	httpcompare.AdoptBoundary(&want.Response.Message, &got.Response.Message, w.limits())
	httpredact.Response(w.redactor, got.Response)
	// By now the redactor may know a secret that the recorder only learned later.
	if len(got.Response.Redacted) > 0 || w.redactor.KnowsSecrets() {
		httpredact.Response(w.redactor, want.Response)
	}
	return want, got
}

// noteSecrets learns the secrets of a response that matched as it was sent, since a later difference may echo one.
func (w *worker) noteSecrets(resp *response) {
	httpredact.Response(w.reportRedactor, w.got.set(&resp.recorded.Request, resp.live.Response).Response)
}

// hideSecrets is for a value that is about to be shown. Redacting its message is not enough: an expected message gets
// its live ids after it was redacted, and one of those may be a secret by now.
func (p *Plan) hideSecrets(value string) string {
	return redact.Unlabel(p.reportRedactor.Echoes(p.redactor.Echoes(value)))
}
