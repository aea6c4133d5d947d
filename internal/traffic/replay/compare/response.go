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
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/value"
)

// Options configure a Comparer.
type Options struct {
	Rules *Rules
	// Redactor must remove what the recording's did.
	Redactor *httpmsg.Redactor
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
	if len(r.found.list) == 0 {
		c.remember(x, r)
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
		c.opts.Redactor.Request(&sent)
		c.opts.Redactor.Response(&r.got)
		// By now the redactor may know a secret that the recording's met only later.
		if len(r.got.Redacted) > 0 || c.opts.Redactor.KnowsSecrets() {
			c.opts.Redactor.Response(&r.want)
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

// remember keeps what later operations need from one that has passed.
func (c *Comparer) remember(x *Exchange, r *responses) {
	if c.opts.Writes {
		c.settle(x.Request, r.got.Message, r.rules, nil)
	}
	c.validators.learn(x.Request.Path(), x.Want.Header, x.Got.Header)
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

// compareUnkept does what it can when a body is known only by its size, and perhaps its hash.
func (r *responses) compareUnkept() {
	want, got := r.want.Body, r.got.Body
	// Under a coding, the same content can have another size and hash.
	exact := !r.want.Header.Has("Content-Encoding") && !r.got.Header.Has("Content-Encoding") && !r.rules.loosens(bodyPath)
	switch {
	case want.Omitted == httpmsg.Withheld || r.rules.names(Ignore, bodyPath):
		r.adjusted = true
	case want.SHA256 != "" && want.SHA256 == hashOf(got):
	case want.Omitted == "" && got.Omitted == httpmsg.Undecodable:
		r.found.note(bodyPath, "is not what its headers declare")
	case want.Omitted != httpmsg.Missing && want.Len() >= 0 && exact && want.Len() != got.Len():
		r.found.note(bodyPath, sizeChange(want.Len(), got.Len()))
	case want.SHA256 != "" && hashOf(got) != "" && exact:
		r.found.note(bodyPath, "differs")
	case want.Omitted == "":
		r.verdict.Doubt = "the live body is larger than the limit, so it could not be compared"
	default:
		r.verdict.Doubt = fmt.Sprintf("the recording does not hold the response's body (%s)", want.Omitted)
	}
}

func sizeChange(was, now int64) string {
	return fmt.Sprintf("changed in size from %d to %d bytes", was, now)
}

func hashOf(b httpmsg.Body) string {
	if b.Omitted != "" {
		return b.SHA256
	}
	sum := sha256.Sum256(b.Data)
	return hex.EncodeToString(sum[:])
}

func (r *responses) compareBodies() {
	var texts [2][]byte
	for i, m := range []*httpmsg.Message{&r.want.Message, &r.got.Message} {
		plain, err := m.Decoded(r.limits)
		if err != nil {
			plain = m.Body.Data // the redactor has let it pass, so the other side is the same
		}
		if texts[i] = r.origins.level(plain); len(m.Redacted) > 0 {
			texts[i] = []byte(httpmsg.Unlabel(string(texts[i])))
		}
		r.adjusted = r.adjusted || !bytes.Equal(texts[i], plain)
	}
	same := bytes.Equal(texts[0], texts[1])
	if same && !r.rules.loosens(bodyPath) {
		return
	}
	root, memory := append(make(value.Path, 0, 16), bodyPath...), scratches.Get().(*scratch)
	defer scratches.Put(memory)
	memory.arena.Reset()
	got, gotType := r.bodyValue(texts[1], &r.got.Message, memory)
	got, loosened := r.rules.apply(got, root)
	if r.adjusted = r.adjusted || loosened; same {
		return
	}
	want, wantType := r.bodyValue(texts[0], &r.want.Message, memory)
	want, _ = r.rules.apply(want, root)
	before := len(r.found.list)
	if wantType != gotType || wantType == httpmsg.TypeBytes {
		if wantType != gotType || !value.Equal(want, got) && !fitsRedacted(want, got) {
			change := "differs"
			if len(texts[0]) != len(texts[1]) {
				change = sizeChange(int64(len(texts[0])), int64(len(texts[1])))
			}
			r.found.show(r.found.note(bodyPath, change), value.Difference{A: want, B: got, InA: true, InB: true})
		}
		return
	}
	for _, diff := range memory.differ.Diff(want, got) {
		if fitsRedacted(diff.A, diff.B) {
			loosened = true
		} else {
			r.found.add(bodyPath, diff)
		}
	}
	switch {
	case len(r.found.list) > before:
		r.propose(bodyPath, want, got)
	case !loosened:
		r.found.note(bodyPath, "has the same value in other bytes: spacing, key order or the spelling of a number")
		if r.opts.Learn && want.Kind() == value.KindRecord {
			r.verdict.Proposals = append(r.verdict.Proposals, Proposal{Unordered, "body"})
		}
	}
}

const (
	eventStream = "text/event-stream"
	eventData   = "data:"
)

// A scratch is the memory in which two bodies are parsed and compared.
type scratch struct {
	decoder value.Decoder
	arena   value.Arena
	differ  value.Differ
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// maxScratch is the size of the largest body whose memory is kept for the next.
const maxScratch = 256 << 10

// bodyValue is httpmsg's view of a body, except that JSON which comes a value a line is a list of its
// lines, so that a path can name a part of a stream.
func (r *responses) bodyValue(plain []byte, m *httpmsg.Message, memory *scratch) (value.Value, string) {
	if len(plain) <= maxScratch && httpmsg.PlainJSON(plain) {
		if v, err := memory.decoder.Decode(plain, &memory.arena); err == nil {
			return v, httpmsg.TypeJSON
		}
	}
	decoded := httpmsg.Message{Header: httpmsg.Header{{Name: "Content-Type", Value: m.Header.Get("Content-Type")}}, Body: httpmsg.Body{Data: plain}}
	v, bodyType := decoded.BodyView(r.limits)
	media := m.MediaType()
	if v.Kind() != value.KindText || bodyType != httpmsg.TypeBytes || media != eventStream && !strings.Contains(media, "json") {
		return v, bodyType
	}
	if !strings.Contains(strings.TrimSpace(v.Text()), "\n") && media != eventStream {
		return v, bodyType
	}
	var lines []value.Value
	for line := range strings.Lines(v.Text()) {
		data, marked := strings.CutPrefix(line, eventData)
		item, err := value.Parse([]byte(data))
		if err != nil || marked != (media == eventStream) {
			item = value.Text(line)
		}
		lines = append(lines, item)
	}
	return value.List(lines), "lines"
}

const placeholder = "__redacted__"

// fitsRedacted reports whether got could be want, a text in which the recording has hidden a secret
// that the live redactor does not know.
func fitsRedacted(want, got value.Value) bool {
	if !strings.Contains(want.Text(), placeholder) || got.Text() == "" {
		return false
	}
	parts := strings.Split(want.Text(), placeholder)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	pattern, err := regexp.Compile(`\A` + strings.Join(parts, `[^\s"'<>]+`) + `\z`)
	return err == nil && pattern.MatchString(got.Text())
}

func (r *responses) compareFields(root value.Path, want, got httpmsg.Header) {
	if len(want)+len(got) == 0 || !r.rules.loosens(root) && sameFields(want, got) {
		return
	}
	want, got = r.compared(root, want), r.compared(root, got)
	if slices.Equal(want, got) && !r.rules.loosens(root) {
		return
	}
	a, _ := r.rules.apply(want.View(), slices.Clip(root))
	b, _ := r.rules.apply(got.View(), slices.Clip(root))
	diffs := slices.DeleteFunc(value.Diff(a, b), func(d value.Difference) bool { return fitsRedacted(d.A, d.B) })
	for _, diff := range diffs {
		r.found.add(root, diff)
	}
	if len(diffs) > 0 {
		// A digest follows its body, and needs no rule once the body has one.
		if len(r.verdict.Proposals) > 0 {
			a, b = want.Without(digests...).View(), got.Without(digests...).View()
		}
		r.propose(root, a, b)
		return
	}
	sameName := func(a, b httpmsg.Field) bool { return a.Name == b.Name }
	if !r.opts.SortedHeaders && !slices.EqualFunc(want, got, sameName) && !r.rules.names(Unordered, root) {
		r.found.note(root, "has the same fields in another order")
		if r.opts.Learn {
			r.verdict.Proposals = append(r.verdict.Proposals, Proposal{Unordered, root.String()})
		}
	}
}

// compared returns the fields that count, with names in lower case and origins levelled.
func (r *responses) compared(root value.Path, h httpmsg.Header) httpmsg.Header {
	if r.rules.names(Ignore, root) {
		return nil
	}
	var kept httpmsg.Header
	for _, f := range h {
		if slices.ContainsFunc(unstable, f.Is) || r.adjusted && slices.ContainsFunc(digests, f.Is) {
			if len(r.rules) > 0 {
				r.rules.names(Ignore, root.Key(strings.ToLower(f.Name))) // a spare rule is not a misspelt one
			}
			continue
		}
		if f.Name = strings.ToLower(f.Name); len(r.rules) == 0 || !r.rules.names(Ignore, root.Key(f.Name)) {
			f.Value = httpmsg.Unlabel(string(r.origins.level([]byte(f.Value))))
			kept = append(kept, f)
		}
	}
	return kept
}
