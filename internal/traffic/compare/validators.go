package compare

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
)

// validators maps the ETag and Last-Modified of a recorded response to those of the live one that was
// accepted for it, so that a conditional request goes on meaning what it meant.
type validators struct {
	mu   sync.RWMutex
	live memory[validator, string]
}

// A validator is a recorded value. Many resources share a date, so that is known only with its path.
type validator struct{ path, value string }

func newValidators() *validators {
	return &validators{live: memory[validator, string]{limit: RememberedIDs / 4}}
}

func validatorOf(path, value string) validator {
	if strings.HasSuffix(value, " GMT") {
		return validator{path, value}
	}
	return validator{"", value}
}

// touchesValidators reports whether d is in the validators, or in what they vouch for.
func touchesValidators(d Difference) bool {
	return !strings.HasPrefix(d.Path, "header") || d.Path == "header.etag" || d.Path == "header.last-modified"
}

// learn takes the headers of a response whose content and validators have been accepted.
func (v *validators) learn(path string, recorded, live httpmsg.Header) {
	for _, name := range []string{"ETag", "Last-Modified"} {
		was, now := recorded.Get(name), live.Get(name)
		if was == "" || now == "" || v.get(path, was) == now {
			continue
		}
		v.mu.Lock()
		v.live.put(validatorOf(strings.Clone(path), strings.Clone(was)), strings.Clone(now))
		v.mu.Unlock()
	}
}

func (v *validators) get(path, recorded string) string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	live, _ := v.live.get(validatorOf(path, recorded))
	return cmp.Or(live, recorded)
}

// replace returns h with live values in the named fields. It does not write to h.
func (v *validators) replace(path string, h httpmsg.Header, names ...string) httpmsg.Header {
	for i, f := range h {
		if !oneOf(names, f.Name) {
			continue
		}
		if live := v.get(path, f.Value); live != f.Value {
			h = slices.Clone(h)
			h[i].Value = live
		}
	}
	return h
}
