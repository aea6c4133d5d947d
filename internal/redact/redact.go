// Package redact replaces secrets with placeholders before anything is stored. It knows no protocol. It works on named
// values, URLs and documents (JSON, XML, forms and event streams), and a protocol's own code says where those are in a
// message, as package httpredact does for HTTP.
//
// Start with [New], and make a [Pass] for each message.
//
// A secret is first found by name. A header, parameter or member called "password" or "X-Api-Key" is secret (see
// [IsSecretName]), and so is a JSON Web Token, and whatever [Options.Paths] matches. Only the secret's own bytes are
// replaced, so the rest of the message stays exactly as it was sent. A document that does not have its declared syntax
// may hide a secret name, so the caller must not store it. Pages, scripts and other text are scanned: see text.go.
//
// A secret often appears again under a harmless name, as when an error message quotes a token. That is an echo. The
// [Redactor] remembers recent secrets, and searches the current message and later ones for them: as they are, in
// base64, and under percent, JSON and HTML escapes. It does not remember values so short or plain that they would match
// by coincidence. A [Sweep] takes echoes out of the messages that came before the secret was first seen.
//
// What a database holds is needed again in a replay, so it is sealed and not dropped: see [Pass.Keep].
//
// Each placeholder has a label, as in __redacted_cred1__. Equal secrets get equal labels, so a recording still shows
// which requests shared a credential, and a replay can put the user's value in each place. A label reveals nothing
// about its secret, and has meaning only for one Redactor: use [Unlabel] to compare messages from two.
package redact

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value/ignore"
)

// Rules say what a [Redactor] looks for, and in which form it stores it.
type Rules uint8

// The rules.
const (
	// ForTape replaces a JWT or a Basic credential as a whole.
	ForTape Rules = iota
	// ForRecording keeps what a replay needs: a JWT's header and claims, a Basic credential's user, a cookie's quotes.
	ForRecording
	// ForFirstFormat finds only what was found for a recording of format 1, so that a live call still matches its own.
	ForFirstFormat
)

// Signers finds the keys that signed a recording's JWTs.
type Signers interface {
	// SawToken returns [secret.Info.Signer] for a whole token, or "" if no key that is known verifies it.
	SawToken(label, token string) (signer string)
	// SawResponse is given the decoded body of each response, which may publish keys, before it is redacted. It
	// must not retain the body. It returns false if the keys are certainly the same as before.
	SawResponse(body []byte) (changed bool)
}

// Options add to what a [Redactor] removes by itself.
type Options struct {
	Rules Rules
	// Keyring, if set, makes the Redactor describe its labels: see [Redactor.TakeSecrets]. Only one goroutine at a time
	// may then use it.
	Keyring *secret.Keyring
	// Signers must be set if Keyring is.
	Signers Signers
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
	rules         Rules
	registry      *registry // nil unless labels are described
	paths, keep   ignore.List
	matched       []atomic.Bool // for each of paths, whether it has matched a value
	keepMalformed bool
	maxDecoded    int64
	labels        labeler
	seen          secretMemory
	kept          keptMemory
	hasDatabase   atomic.Bool // a statement has been redacted
	forms         formMemory
	locating      bool // it only finds where secrets are, and gives them no labels

	sweeping   bool
	sweptBegan time.Time // when the operation that is being swept began

	hasShortSecret atomic.Bool // one in given is shorter than any that is remembered

	mu       sync.RWMutex
	given    secretSet
	keyPages []string
}

// New returns a redactor. It fails only if a path is invalid.
func New(opts Options) (*Redactor, error) {
	paths, pathsErr := parsePaths(opts.Paths, opts.Roots)
	keep, keepErr := parsePaths(opts.Keep, opts.Roots)
	if err := errors.Join(pathsErr, keepErr); err != nil {
		return nil, err
	}
	r := &Redactor{
		rules:         opts.Rules,
		paths:         paths,
		keep:          keep,
		matched:       make([]atomic.Bool, len(paths)),
		keepMalformed: opts.KeepMalformed,
		maxDecoded:    opts.MaxDecoded,
	}
	if opts.Keyring != nil {
		r.registry = &registry{keyring: opts.Keyring, signers: opts.Signers, stored: newStoredFilter()}
	}
	for _, given := range opts.Secrets {
		r.AddSecret(given)
	}
	return r, nil
}

// MaxDecoded returns the option of that name.
func (r *Redactor) MaxDecoded() int64 { return r.maxDecoded }

// Rules returns the option of that name.
func (r *Redactor) Rules() Rules { return r.rules }

// AddSecret makes r remove a secret wherever it appears from now on.
func (r *Redactor) AddSecret(text string) {
	if text == "" {
		return
	}
	e := r.labels.entryOf(text)
	r.registry.describe(e, text, Chosen)
	r.registry.present(e)
	if len(text) < shortestEcho {
		r.hasShortSecret.Store(true)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.given.add(text, e)
}

// Text removes known secrets, and those in URLs, from text such as an error message.
func (r *Redactor) Text(text string) string {
	p := Pass{Redactor: r}
	text = applyToString(text, p.inText(text))
	text = p.Echoes(text)
	if r.hasDatabase.Load() {
		text = r.withoutKeptWords(text)
	}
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
	return r.given.size > 0 || !r.seen.empty() || r.kept.used.Load()
}

// SearchesEchoes reports whether the parts of a message need to be given to [Pass.Echoes].
func (r *Redactor) SearchesEchoes() bool { return r.registry != nil || r.KnowsSecrets() }

func (r *Redactor) search(found []Edit, text []byte) []Edit {
	r.mu.RLock()
	defer r.mu.RUnlock()
	found = r.given.search(r.searchKept(found, text), text)
	if r.sweeping {
		return slices.DeleteFunc(found, func(e Edit) bool { return r.sweptBegan.Before(e.echoOf.notBefore) })
	}
	return r.seen.search(found, text)
}

// Echoes removes the secrets that r knows from text.
func (r *Redactor) Echoes(text string) string {
	p := Pass{Redactor: r}
	return p.Echoes(text)
}
