package replay

import (
	"net/http"
	"strconv"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A request is a recorded request that is ready to send. It is valid until its worker prepares the next.
type request struct {
	job      *job
	recorded *http1.Exchange
	service  *service
	scope    compare.Scope
	limits   recording.Limits

	sent     *http1.Exchange // with no response
	wire     []byte          // its request, as bytes
	mentions *fresh.Mentions // of sent; nil until it is needed
	// lacking has the secrets that it goes without, and lacksKey is true if the user's key would have restored one.
	lacking  []credential.Given
	lacksKey bool
	// result has an outcome if the request will not be sent.
	result result
}

// prepare makes the request to send for a job, and sets the service's clock for it.
func (w *worker) prepare(j *job) request {
	if w.halted.Err() != nil {
		return request{job: j, result: result{outcome: outcome.Skipped, reason: w.haltReason()}}
	}
	w.clock.advance(j.op.Start)
	recorded := http1.Of(j.op) // the plan sends no other protocol
	req := request{
		job:      j,
		recorded: recorded,
		service:  w.services[j.op.Destination],
		scope:    w.settings.ForInbound(j.target),
		limits:   w.rec.Limits(),
	}
	w.header = w.appendHeader(w.header[:0], &req)
	w.sent.Request = httpmsg.Request{Method: recorded.Request.Method, URL: recorded.Request.URL}
	w.sent.Request.Header = w.validators.InRequest(j.target.Path, w.header)
	w.sent.Request.Body.Data = recorded.Request.Body.Data
	req.sent = &w.sent
	if len(recorded.Request.Redacted) > 0 || !w.fresh.Empty() {
		w.fill(&req)
	}
	addContentLength(&req.sent.Request, &recorded.Request)

	var err error
	req.wire, err = req.sent.Request.AppendWire(w.wire[:0])
	if err != nil {
		req.result = result{outcome: outcome.Unsupported, reason: "it cannot be written as HTTP/1.1: " + err.Error()}
		return req
	}
	if cap(req.wire) <= maxKeptBuffer {
		w.wire = req.wire
	}
	w.draft.NoteUUIDs(asString(req.wire))
	w.draft.Commit()
	return req
}

// fill puts live values and secrets into a request.
//
// A stand-in in a query or a body lets a write be sent, and gives nothing away. One in a header is a way of signing in,
// so it needs that gate.
func (w *worker) fill(req *request) {
	signIn := w.opts.Allowed.SignIn
	inContent := credential.Policy{ToService: true, Restore: w.isolated, Sign: signIn, StandIn: true}
	inHeader := credential.Policy{ToService: true, Restore: signIn, Sign: signIn, StandIn: signIn}
	filler := credential.Filler{Source: w.secrets, Draft: w.draft, Secrets: req.job.op.Secrets}
	if len(filler.Secrets) > 0 {
		filler.Recorded = req.job.op.Start
		filler.Now = w.clock.now()
	}
	if req.scope.Has(compare.Carry) {
		scope := req.scope
		filler.Carried = func(at *proto.Site) bool { return scope.Matches(compare.Carry, at.Path) }
	}
	filled := req.sent.WalkRequest(proto.Visitor{Limits: req.limits, Visit: func(at proto.Site, text string) string {
		filler.Policy = inHeader
		if at.Section == proto.Content {
			filler.Policy = inContent
		}
		return filler.Visit(at, text)
	}})
	req.sent = filled.(*http1.Exchange)
	req.lacking = append(req.lacking, lacking(filler.Given)...)
	req.lacksKey = filler.LacksKey
	if len(req.recorded.Request.Redacted) > 0 {
		req.sent.Request.Header = finishCredentials(req.sent.Request.Header, req.recorded.Request.Header)
	}
}

// addContentLength adds that header to req, if it needs one. Call it once the body is final.
func addContentLength(req, recorded *httpmsg.Request) {
	usual := req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch
	if usual || len(req.Body.Data) > 0 || recorded.Header.Has("Content-Length") {
		req.Header = append(req.Header, httpmsg.Field{Name: "Content-Length", Value: strconv.Itoa(len(req.Body.Data))})
	}
}
