// Package redact replaces secrets with placeholders before anything is stored. It knows no protocol. It works on named
// values, URLs and documents (JSON, XML, forms and event streams), and a protocol's own code says where those are in a
// message, as package httpredact does for HTTP.
//
// Start with [New], and make a [Pass] for each message.
//
// A secret is first found by name. A header, parameter or member called "password" or "X-Api-Key" is secret (see
// [IsSecretName]), and so is a value with the shape of a JSON Web Token, and whatever [Options.Paths] matches. Only the
// secret's own bytes are replaced, so the rest of the message stays exactly as it was sent. A document that cannot be
// parsed may hide a secret name, so the caller must not store it.
//
// A secret often appears again under a harmless name, as when an error message quotes a token. That is an echo. The
// [Redactor] remembers recent secrets, and searches the current message and later ones for them: as they are, in
// base64, and under percent, JSON and HTML escapes. It does not remember values so short or plain that they would match
// by coincidence, and it cannot find an echo in a message that came before the secret was first seen.
//
// Each placeholder has a label, as in __redacted_cred1__. Equal secrets get equal labels, so a recording still shows
// which requests shared a credential, and a replay can put the user's value in each place. A label reveals nothing
// about its secret, and has meaning only for one Redactor: use [Unlabel] to compare messages from two.
package redact

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"github.com/reprise/reprise/internal/value/ignore"
)

// Options add to what a [Redactor] removes by itself.
type Options struct {
	// Paths names further values to remove, from requests and responses: header.x-tenant, query.key, body.customer.ssn,
	// **.iban, or body for all of it.
	Paths []string
	// Keep names values that look secret but are not, such as body.token for a currency.
	Keep []string
	// Roots are the first steps that Paths and Keep may have, besides **.
	Roots []Root
	// Secrets are removed wherever they appear.
	Secrets []string
	// KeepMalformed keeps a document that is declared to be JSON but is invalid, provided that it has no secret name
	// and none of Paths could match inside it. A test may depend on exactly that body.
	KeepMalformed bool
	// MaxDecoded bounds, in bytes, what a protocol decompresses in order to search it. Zero is the protocol's default.
	MaxDecoded int64
}

// A Redactor holds the settings, labels and remembered secrets that the messages of one recording or tape share. It
// replaces a secret JSON number with 0, so that the type is kept. Redacting a message twice changes nothing more.
//
// It is safe for concurrent use.
type Redactor struct {
	paths, keep   ignore.List
	matched       []atomic.Bool // for each of paths, whether it has matched a value
	keepMalformed bool
	maxDecoded    int64
	labels        labeler
	seen          secretMemory

	mu    sync.RWMutex
	given secretSet
}

// New returns a redactor. It fails only if a path is invalid.
func New(opts Options) (*Redactor, error) {
	paths, pathsErr := parsePaths(opts.Paths, opts.Roots)
	keep, keepErr := parsePaths(opts.Keep, opts.Roots)
	if err := errors.Join(pathsErr, keepErr); err != nil {
		return nil, err
	}
	r := &Redactor{
		paths:         paths,
		keep:          keep,
		matched:       make([]atomic.Bool, len(paths)),
		keepMalformed: opts.KeepMalformed,
		maxDecoded:    opts.MaxDecoded,
	}
	for _, secret := range opts.Secrets {
		r.AddSecret(secret)
	}
	return r, nil
}

// MaxDecoded returns the option of that name.
func (r *Redactor) MaxDecoded() int64 { return r.maxDecoded }

// AddSecret makes r remove secret wherever it appears from now on.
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
	p := Pass{Redactor: r}
	text = applyToString(text, p.redactURLs(text))
	text = p.Echoes(text)
	return p.webhookSecrets(text)
}

// RemoveGiven removes from data only the secrets of Options.Secrets and AddSecret, however they are escaped or
// encoded. It returns data itself if there are none.
func (r *Redactor) RemoveGiven(data []byte) []byte {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.given.size == 0 {
		return data
	}
	if edits := findEchoes(data, r.given.search); edits != nil {
		return Apply(data, edits)
	}
	return data
}

// KnowsSecrets reports whether r has any secret whose echoes it would remove.
func (r *Redactor) KnowsSecrets() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.given.size > 0 || !r.seen.empty()
}

func (r *Redactor) search(found []Edit, text []byte) []Edit {
	r.mu.RLock()
	defer r.mu.RUnlock()
	found = r.given.search(found, text)
	return r.seen.search(found, text)
}

// Echoes removes the secrets that r knows from text.
func (r *Redactor) Echoes(text string) string {
	if text == "" {
		return text
	}
	return applyToString(text, findEchoes(asBytes(text), r.search))
}

// Hide returns the placeholder for a secret. With remember, r also removes the secret's echoes from now on.
func (r *Redactor) Hide(secret string, remember bool) string {
	if secret == "" || isPlaceholder(secret) {
		return secret
	}
	placeholder := r.labels.placeholder(secret)
	if remember && distinctive(secret) {
		r.seen.add(secret, placeholder)
	}
	return placeholder
}

// distinctive reports whether another occurrence of secret is likely to be an echo and not a coincidence. Removing
// every "password" or "12345678" would hide real differences.
func distinctive(secret string) bool {
	const (
		short = 8
		long  = 16
		huge  = 8 << 10
	)
	if len(secret) < short || len(secret) > huge || HasPlaceholder(secret) {
		return false
	}
	if len(secret) >= long {
		return true
	}
	notLetter := func(r rune) bool { return !unicode.IsLetter(r) }
	return strings.ContainsFunc(secret, unicode.IsLetter) && strings.ContainsFunc(secret, notLetter)
}

// RememberPassword makes r replace echoes of the password in "user:password" with placeholder.
func (r *Redactor) RememberPassword(userAndPassword, placeholder string) {
	user, password, _ := strings.Cut(userAndPassword, ":")
	if password == "" {
		password = user // some APIs take the key as the user
	}
	if distinctive(password) {
		r.seen.add(password, placeholder)
	}
}
