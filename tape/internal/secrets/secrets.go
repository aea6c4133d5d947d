// Package secrets keeps secrets off a tape. The adapters of one deck share what they know
// of them through [For].
package secrets

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/slot"
)

// Shared is the secrets that were declared for a deck, and its redactors.
type Shared struct {
	mu        sync.Mutex
	secrets   []string
	declared  []declared
	redactors map[string]*Redactor // by their options
}

// For returns what the adapters of d share.
func For(d tape.Deck) *Shared { return slot.Of[Shared](d) }

// add makes every redactor, present and future, remove secret. The caller holds s.mu.
func (s *Shared) add(secret string) {
	if slices.Contains(s.secrets, secret) {
		return
	}
	s.secrets = append(s.secrets, secret)
	for _, r := range s.redactors {
		r.AddSecret(secret)
	}
}

// Redactor returns the deck's redactor for opts. Transports that redact alike get the
// same one, so a credential that one of them has seen is known to all.
func (s *Shared) Redactor(opts redact.Options, patterns Patterns) (*Redactor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range opts.Secrets {
		s.add(secret)
	}
	key := fmt.Sprintf("%q %q %q %v", opts.Paths, opts.Keep, patterns, opts.MaxDecoded)
	if r := s.redactors[key]; r != nil {
		return r, nil
	}
	opts.Secrets = s.secrets
	opts.Roots = httpredact.Roots
	inner, err := redact.New(opts)
	if err != nil {
		return nil, err
	}
	if s.redactors == nil {
		s.redactors = map[string]*Redactor{}
	}
	s.redactors[key] = &Redactor{inner, patterns}
	return s.redactors[key], nil
}

// A Redactor is a [redact.Redactor] with patterns for secrets that no path can name.
type Redactor struct {
	*redact.Redactor
	patterns Patterns
}

// Request redacts req, and writes to none of its slices.
func (r *Redactor) Request(req *httpmsg.Request) {
	req.URL = r.patterns.Replace(req.URL, r.hide)
	r.message(&req.Message)
	httpredact.Request(r.Redactor, req)
}

// Response redacts resp, and writes to none of its slices.
func (r *Redactor) Response(resp *httpmsg.Response) {
	r.message(&resp.Message)
	httpredact.Response(r.Redactor, resp)
}

// Text redacts an error's message.
func (r *Redactor) Text(text string) string { return r.Redactor.Text(r.patterns.Replace(text, r.hide)) }

// hide returns the replacement for text that a pattern matched. A distinctive secret is left in place and handed to
// the inner redactor, which also removes it wherever else it appears and keeps a stream's chunks. Any other is
// replaced only here.
func (r *Redactor) hide(secret string) string {
	switch {
	case redact.HasPlaceholder(secret):
		return secret
	case len(secret) >= 16, len(secret) >= 8 && strings.ContainsAny(secret, "0123456789"):
		r.AddSecret(secret)
		return secret
	}
	return "__redacted__"
}

func (r *Redactor) message(m *httpmsg.Message) {
	if len(r.patterns) == 0 {
		return
	}
	m.Header = slices.Clone(m.Header)
	m.Trailer = slices.Clone(m.Trailer)
	for _, header := range []httpmsg.Header{m.Header, m.Trailer} {
		for i, f := range header {
			header[i].Value = r.patterns.Replace(f.Value, r.hide)
		}
	}
	plain, err := m.Decoded(httpmsg.Limits{MaxBody: r.MaxDecoded()})
	if err != nil {
		return // The inner redactor drops such a body.
	}
	clean := r.patterns.Replace(string(plain), r.hide)
	if clean == string(plain) {
		return
	}
	if err := m.SetDecoded([]byte(clean)); err != nil {
		m.Body = httpmsg.Body{Omitted: httpmsg.Undecodable, Size: m.Body.Len()}
	}
}

// Patterns pick out parts of a text: the groups of each match, or all of it if the
// pattern has no group.
type Patterns []*regexp.Regexp

// Compile returns the patterns with the given texts.
func Compile(texts []string) (Patterns, error) {
	patterns := make(Patterns, len(texts))
	for i, text := range texts {
		var err error
		if patterns[i], err = regexp.Compile(text); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// Replace passes each part that is not empty through change.
func (ps Patterns) Replace(text string, change func(part string) string) string {
	for _, p := range ps {
		var out strings.Builder
		at := 0
		for _, match := range p.FindAllStringSubmatchIndex(text, -1) {
			if p.NumSubexp() > 0 {
				match = match[2:] // The first pair is the whole match.
			}
			for part := range slices.Chunk(match, 2) {
				// A group may be absent, or lie inside the one before.
				if start, end := part[0], part[1]; at <= start && start < end {
					out.WriteString(text[at:start] + change(text[start:end]))
					at = end
				}
			}
		}
		if at > 0 {
			text = out.String() + text[at:]
		}
	}
	return text
}
