package http1

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/recent"
)

// Validators maps the ETag and Last-Modified of a recorded response to those of the live response that was accepted
// for it, so that a later conditional request tests the same condition as it did when recorded. It is safe for
// concurrent use.
type Validators struct {
	mu   sync.RWMutex
	live recent.Map[validator, string]
}

// A validator is a recorded ETag or date. Many resources share a date, so a date is qualified by its URL's path.
type validator struct{ path, value string }

// NewValidators returns an empty map.
func NewValidators() *Validators {
	const remembered = 12_500
	return &Validators{live: recent.Map[validator, string]{Limit: remembered}}
}

func validatorOf(path, value string) validator {
	if strings.HasSuffix(value, " GMT") {
		return validator{path: path, value: value}
	}
	return validator{value: value}
}

// AffectsValidators reports whether a difference at the given path is in a validator, or in what validators describe.
func AffectsValidators(path string) bool {
	return !strings.HasPrefix(path, "header") || path == "header.etag" || path == "header.last-modified"
}

// Learn takes the headers of a response, to a request for path, in which no difference affects validators.
func (v *Validators) Learn(path string, recorded, live httpmsg.Header) {
	for _, name := range []string{"ETag", "Last-Modified"} {
		was, now := recorded.Get(name), live.Get(name)
		if was == "" || now == "" || v.get(path, was) == now {
			continue
		}
		v.mu.Lock()
		v.live.Put(validatorOf(strings.Clone(path), strings.Clone(was)), strings.Clone(now))
		v.mu.Unlock()
	}
}

var conditionalHeaders = []string{"If-Match", "If-None-Match", "If-Range", "If-Modified-Since", "If-Unmodified-Since"}

// IsConditional reports whether a request's header has a validator.
func IsConditional(h httpmsg.Header) bool { return slices.ContainsFunc(conditionalHeaders, h.Has) }

// InRequest returns a request's header with live validators in its conditions. It does not write to h.
func (v *Validators) InRequest(path string, h httpmsg.Header) httpmsg.Header {
	return v.replace(path, h, conditionalHeaders)
}

// InResponse returns a response's header with the live ETag. It does not write to h.
func (v *Validators) InResponse(path string, h httpmsg.Header) httpmsg.Header {
	return v.replace(path, h, []string{"ETag"})
}

func (v *Validators) replace(path string, h httpmsg.Header, names []string) httpmsg.Header {
	for i, f := range h {
		if !slices.ContainsFunc(names, f.Is) {
			continue
		}
		if live := v.get(path, f.Value); live != f.Value {
			h = slices.Clone(h)
			h[i].Value = live
		}
	}
	return h
}

func (v *Validators) get(path, recorded string) string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	live, _ := v.live.Get(validatorOf(path, recorded))
	return cmp.Or(live, recorded)
}
