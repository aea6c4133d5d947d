package httpmsg

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"github.com/reprise/reprise/internal/value"
)

// RedactOptions adds to what a [Redactor] removes by itself.
type RedactOptions struct {
	// Paths names more to remove, in both directions: header.x-tenant,
	// query.key, body.customer.ssn, **.iban, or body for all of it.
	Paths []string
	// Keep names what only looks secret, such as body.token for a currency.
	Keep []string
	// Secrets are removed wherever they appear.
	Secrets []string
	// KeepMalformed keeps a body that is declared JSON and is not, if it names no
	// credential and no path could lie in it. A test may need just that body.
	KeepMalformed bool
	Limits        Limits
}

// A Redactor replaces credentials with placeholders that carry a label, the
// same one for the same credential. It finds them by the names of headers,
// parameters and JSON members, and remembers the recent ones, so that it also
// removes their echoes under any other name. A secret JSON number becomes 0,
// which keeps its type. Redacting twice changes nothing more.
//
// It is safe for concurrent use.
type Redactor struct {
	paths, keep   []value.Path
	limits        Limits
	keepMalformed bool
	hit           []atomic.Bool // for each of paths
	labels        labeller
	seen          secretMemory

	mu    sync.RWMutex
	given secretSet
}

// NewRedactor fails only on a path that it cannot use.
func NewRedactor(opts RedactOptions) (*Redactor, error) {
	r := &Redactor{limits: opts.Limits}
	var pathsErr, keepErr error
	r.paths, pathsErr = parseMessagePaths(opts.Paths)
	r.keep, keepErr = parseMessagePaths(opts.Keep)
	if err := errors.Join(pathsErr, keepErr); err != nil {
		return nil, err
	}
	r.hit = make([]atomic.Bool, len(r.paths))
	r.keepMalformed = opts.KeepMalformed &&
		!slices.ContainsFunc(r.paths, func(p value.Path) bool { return p[0].Key != "header" && p[0].Key != "query" })
	for _, secret := range opts.Secrets {
		r.AddSecret(secret)
	}
	return r, nil
}

func parseMessagePaths(texts []string) ([]value.Path, error) {
	var paths []value.Path
	for _, text := range texts {
		p, err := value.ParsePath(text)
		if err != nil {
			return nil, err
		}
		if len(p) == 0 || p[0].Kind != value.StepAnyDepth && !slices.Contains([]string{"header", "query", "body"}, p[0].Key) {
			return nil, fmt.Errorf("path %q must start with header, query, body or **, as in body.customer.ssn", text)
		}
		if p[0].Key == "header" && len(p) > 1 {
			p[1].Key = strings.ToLower(p[1].Key)
		}
		paths = append(paths, p)
	}
	return paths, nil
}

// AddSecret has secret removed wherever it appears from now on.
func (r *Redactor) AddSecret(secret string) {
	if secret == "" {
		return
	}
	placeholder := r.labels.placeholder(secret)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.given.add(secret, placeholder)
}

// Text removes known secrets, and those in URLs, from text such as an error message.
func (r *Redactor) Text(text string) string {
	p := pass{Redactor: r}
	return p.pathSecrets(p.echoes(editString(text, p.links(text))))
}

// Request redacts req. It replaces req's slices and writes to none, so a
// shallow copy keeps the original.
func (r *Redactor) Request(req *Request) {
	p := pass{Redactor: r, found: slices.Clip(req.Redacted)}
	// Headers come first, so that the first label is the first Authorization.
	p.headers(&req.Message)
	req.URL = p.url(req.URL)
	p.body(&req.Message)
	if r.KnowsSecrets() {
		before, query, hasQuery := strings.Cut(req.URL, "?")
		origin, path := splitURL(before)
		if clean := p.echoes(path); clean != path {
			p.note(urlPath)
			req.URL = origin + clean + req.URL[len(before):]
			before = origin + clean
		}
		if clean := p.echoes(query); hasQuery && clean != query {
			p.note(queryPath)
			req.URL = before + "?" + clean
		}
	}
	// This comes last, since a secret that was given may be more of the path.
	if clean := p.pathSecrets(req.URL); clean != req.URL {
		p.note(urlPath)
		req.URL = clean
	}
	p.finish(&req.Message)
}

// Response is [Redactor.Request] for a response. Redact its request first.
func (r *Redactor) Response(resp *Response) {
	p := pass{Redactor: r, found: slices.Clip(resp.Redacted)}
	p.headers(&resp.Message)
	p.body(&resp.Message)
	p.finish(&resp.Message)
	resp.Reason = p.echoes(resp.Reason)
	resp.Interim = slices.Clone(resp.Interim)
	for i := range resp.Interim {
		r.Response(&resp.Interim[i])
	}
}

// ContentRedacted reports whether redaction changed the URL or the body, so
// that the request no longer says what its sender said.
func (r *Request) ContentRedacted() bool {
	return slices.ContainsFunc(r.Redacted, func(path string) bool { return !strings.HasPrefix(path, "header") })
}

var (
	urlPath    = value.Path{{Key: "url"}}
	queryPath  = value.Path{{Key: "query"}}
	headerPath = value.Path{{Key: "header"}}
	bodyPath   = value.Path{{Key: "body"}}
)

// pass is the redaction of one message.
type pass struct {
	*Redactor
	found []string
	depth int // of documents inside documents
}

// maxListed bounds Message.Redacted. Past it, list indexes become [*], and then paths their root.
const maxListed = 64

func (p *pass) note(at value.Path) {
	switch {
	case len(p.found) >= 2*maxListed:
		at = at[:1]
	case len(p.found) >= maxListed:
		at = at.AnyIndex()
	}
	if text := at.String(); !slices.Contains(p.found, text) {
		p.found = append(p.found, text)
	}
}

func covered(patterns []value.Path, at value.Path) bool {
	return slices.ContainsFunc(patterns, func(pattern value.Path) bool { return pattern.Covers(at) })
}

// named reports whether one of the paths that r was given covers at.
func (r *Redactor) named(at value.Path) (found bool) {
	for i, pattern := range r.paths {
		if pattern.Covers(at) {
			r.hit[i].Store(true)
			found = true
		}
	}
	return found
}

// Unused lists the paths that r was given and that have named nothing so far.
func (r *Redactor) Unused() (paths []string) {
	for i, pattern := range r.paths {
		if !r.hit[i].Load() {
			paths = append(paths, pattern.String())
		}
	}
	return paths
}

// verdict is why a value goes, if it does.
type verdict uint8

const (
	stays verdict = iota
	byName
	byPath
)

// judge decides about the value at a path, given whether its name looks secret.
func (r *Redactor) judge(at value.Path, secretName bool) verdict {
	switch {
	case r.named(at):
		return byPath
	case secretName && !covered(r.keep, at):
		return byName
	}
	return stays
}

// hide returns the placeholder for a secret, which it remembers if asked to.
func (r *Redactor) hide(secret string, remember bool) string {
	if secret == "" || isPlaceholder(secret) {
		return secret
	}
	placeholder := r.labels.placeholder(secret)
	if remember && distinctive(secret) {
		r.seen.add(secret, placeholder)
	}
	return placeholder
}

// distinctive reports whether meeting secret again would be an echo and not a
// coincidence. Removing every "password" or "12345678" would hide real differences.
func distinctive(secret string) bool {
	const short, long, huge = 8, 16, 8 << 10
	if len(secret) < short || len(secret) > huge || HasPlaceholder(secret) {
		return false
	}
	return len(secret) >= long || strings.ContainsFunc(secret, unicode.IsLetter) &&
		strings.ContainsFunc(secret, func(r rune) bool { return !unicode.IsLetter(r) })
}

// KnowsSecrets reports whether r has any secret whose echoes it would remove.
func (r *Redactor) KnowsSecrets() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.given.size > 0 || !r.seen.empty()
}

func (r *Redactor) search(found []edit, text []byte) []edit {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.seen.search(r.given.search(found, text), text)
}

func (r *Redactor) echoes(text string) string {
	if text == "" {
		return text
	}
	return editString(text, findEchoes(asBytes(text), r.search))
}

func editString(text string, edits []edit) string {
	if len(edits) == 0 {
		return text
	}
	return string(applyEdits(asBytes(text), edits))
}

func (p *pass) url(text string) string {
	origin, rest := splitURL(text)
	if at := strings.LastIndexByte(origin, '@'); at >= 0 {
		start := strings.Index(origin, "://") + len("://")
		user := unescape(origin[start:at])
		placeholder := p.hide(user, true)
		p.rememberPassword(user, placeholder)
		p.note(urlPath)
		text = origin[:start] + placeholder + origin[at:] + rest
	}
	rest, fragment, hasFragment := strings.Cut(text, "#")
	before, query, hasQuery := strings.Cut(rest, "?")
	// Servlet containers put the session in the path, after a semicolon.
	if edits := p.links(before); edits != nil {
		p.note(urlPath)
		before = editString(before, edits)
	}
	if !hasQuery && !hasFragment {
		return before
	}
	if hasQuery {
		edits, _ := p.pairs(query, queryPath)
		before += "?" + editString(query, edits)
	}
	if hasFragment {
		before += editString("#"+fragment, p.links("#"+fragment))
	}
	return before
}

// unescape undoes a query's escapes where they are well formed.
func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return string(escapings[0].unescape(nil, asBytes(text), nil))
}

func (r *Redactor) rememberPassword(userAndPassword, placeholder string) {
	user, password, _ := strings.Cut(userAndPassword, ":")
	if password == "" {
		password = user // some APIs take the key as the user
	}
	if distinctive(password) {
		r.seen.add(password, placeholder)
	}
}

// Given removes the secrets that r was given from data, in any spelling, and
// nothing else. It returns data itself if there are none.
func (r *Redactor) Given(data []byte) []byte {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.given.size == 0 {
		return data
	}
	if edits := findEchoes(data, r.given.search); edits != nil {
		return applyEdits(data, edits)
	}
	return data
}
