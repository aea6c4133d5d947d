// Package compare decides whether a live HTTP message is the one that was recorded. With no rules
// that means the same bytes, after decoding and redaction. Noise rules, carried ids, the service's own
// origins, multipart boundaries and an Expires that moves with Date are the only ways in which two
// messages can differ and still be the same.
//
// Start with [New], then [Comparer.Response] for a service's answers and [Comparer.LiveCall] for the
// calls that it makes.
package compare

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/value"
)

// Options configure a Comparer.
type Options struct {
	Rules *Rules
	// Redactor must remove what the recording's did.
	Redactor *redact.Redactor
	Limits   httpmsg.Limits
	// Writes says that writes will be replayed, so that ids must be watched from the start.
	Writes bool
	// SortedHeaders says that the recording has lost the order of headers across names, as HAR does.
	SortedHeaders bool
	ShowValues    bool
	// Learn asks for proposals.
	Learn bool
}

// A Comparer compares the messages of one replay, and remembers the ids that it has minted. It is safe
// for concurrent use.
type Comparer struct {
	opts       Options
	rules      *Rules
	limits     httpmsg.Limits
	ids        *ids
	validators *validators
}

// New returns a Comparer that has seen nothing yet.
func New(opts Options) *Comparer {
	return &Comparer{opts: opts, rules: opts.Rules, limits: opts.Limits, ids: newIDs(), validators: newValidators()}
}

// Rules returns the rules in force.
func (c *Comparer) Rules() *Rules { return c.rules }

// An Exchange is a recorded operation beside its replay. Comparing changes none of its messages.
type Exchange struct {
	Request, Sent *httpmsg.Request
	Want, Got     *httpmsg.Response
	Write         bool
	// Route and Origins are called only if the responses are not plainly the same.
	Route   func() string
	Origins func() Origins
}

// A Verdict is the result of one comparison. It shares no memory with a body.
type Verdict struct {
	Differences []Difference
	// Doubt says why a part that should have been compared could not be.
	Doubt string
	// NotCompared lists the paths that redaction has hidden.
	NotCompared []string
	Proposals   []Proposal
}

// unstable are the headers that no comparison looks at: those of the moment, and those of framing.
var unstable = []string{"Date", "Content-Length", "Server", "Set-Cookie", "Connection", "Keep-Alive", "Transfer-Encoding", "Trailer"}

// digests are the headers that are computed from the body.
var digests = []string{"ETag", "Content-MD5", "Digest", "Content-Digest", "Repr-Digest"}

// Response compares a live response with the recorded one.
func (c *Comparer) Response(x *Exchange) Verdict {
	rules := c.rules.scope(x.Request, false)
	if len(rules) == 0 && !c.opts.Writes && len(x.Want.Redacted) == 0 && identical(x.Want, x.Got) {
		return Verdict{}
	}
	defer rules.count()
	// What is the same before redaction is the same after it, and most responses hold no secret.
	var r *responses
	if len(x.Want.Redacted) == 0 && (!x.Write || identical(x.Want, x.Got)) {
		r = c.attempt(x, rules, false)
	}
	if r == nil || len(r.found.list) > 0 || r.verdict.Doubt != "" {
		r = c.attempt(x, rules, true)
	}
	if len(r.found.list) == 0 && c.opts.Writes {
		c.settle(x.Request, r.got.Message, r.rules, nil)
	}
	// Another header's failure must not spread to the conditional requests that follow.
	if !slices.ContainsFunc(r.found.list, touchesValidators) {
		c.validators.learn(x.Request.Path(), x.Want.Header, x.Got.Header)
	}
	r.verdict.Differences = r.found.list
	for _, path := range slices.Concat(r.want.Redacted, r.got.Redacted) {
		if path != "header.set-cookie" && !slices.Contains(r.verdict.NotCompared, path) {
			r.verdict.NotCompared = append(r.verdict.NotCompared, path)
		}
	}
	return r.verdict
}

// attempt compares once. Only what it finds with redaction may be reported.
func (c *Comparer) attempt(x *Exchange, rules scope, redact bool) *responses {
	r := &responses{Comparer: c, rules: rules, origins: x.Origins(), want: *x.Want, got: *x.Got, found: differences{showValues: c.opts.ShowValues}}
	withBoundaryOf(&r.want.Message, &r.got.Message, c.limits)
	withExpiryOf(&r.want.Message, &r.got.Message)
	if redact {
		sent := *x.Sent
		httpredact.Request(c.opts.Redactor, &sent)
		httpredact.Response(c.opts.Redactor, &r.got)
		// By now the redactor may know a secret that the recording's met only later.
		if len(r.got.Redacted) > 0 || c.opts.Redactor.KnowsSecrets() {
			httpredact.Response(c.opts.Redactor, &r.want)
		}
		if x.Write {
			c.mint(x, &r.want, &r.got, rules)
		}
	}
	c.ids.mu.RLock()
	if !c.ids.bound.empty() {
		r.adjusted = newWalker(x.Request, c.limits, c.ids.forward(rules)).message(&r.want.Message)
	}
	c.ids.mu.RUnlock()
	if len(r.want.Body.Data) == 0 {
		r.want.Header = c.validators.replace(x.Request.Path(), r.want.Header, "ETag")
	}
	r.compare()
	return r
}

// identical reports whether two responses are the same before any allowance is made.
func identical(want, got *httpmsg.Response) bool {
	if want.Status != got.Status || want.Body.Omitted != "" || got.Body.Omitted != "" || !slices.Equal(want.Trailer, got.Trailer) {
		return false
	}
	return sameFields(want.Header, got.Header) && bytes.Equal(want.Body.Data, got.Body.Data)
}

func sameFields(a, b httpmsg.Header) bool {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(a) > 0 && len(b) > 0 && a[0] == b[0]:
			a, b = a[1:], b[1:]
		case len(a) > 0 && slices.ContainsFunc(unstable, a[0].Is):
			a = a[1:]
		case len(b) > 0 && slices.ContainsFunc(unstable, b[0].Is):
			b = b[1:]
		default:
			return false
		}
	}
	return true
}

// responses is one comparison under way.
type responses struct {
	*Comparer
	rules     scope
	origins   Origins
	want, got httpmsg.Response
	// adjusted is set when a rule, an id, an origin or redaction has changed a body.
	adjusted bool
	found    differences
	verdict  Verdict
}

func (r *responses) compare() {
	if r.want.Status != r.got.Status {
		r.found.note(value.Path{{Key: "status"}}, fmt.Sprintf("changed from %d to %d", r.want.Status, r.got.Status))
	}
	if r.want.Body.Omitted != "" || r.got.Body.Omitted != "" {
		r.compareUnkept()
	} else {
		r.compareBodies()
	}
	r.compareFields(headerPath, r.want.Header, r.got.Header)
	if !r.opts.SortedHeaders {
		r.compareFields(trailerPath, r.want.Trailer, r.got.Trailer)
	}
}

func (r *responses) propose(root value.Path, a, b value.Value) {
	if r.opts.Learn && r.want.Status == r.got.Status {
		r.verdict.Proposals = append(r.verdict.Proposals, propose(root, a, b)...)
	}
}
