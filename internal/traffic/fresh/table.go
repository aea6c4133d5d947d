// Package fresh tracks the values that a service makes up anew in each run: ids, tokens, cookies, cursors and salts.
// It knows no protocol.
//
// Start with [NewTable]. Where a fresh value first appears, in a response or in a call, package compare pairs the
// recorded value with the live one in a [Draft], one to one, and commits the draft to the table. From then on the live
// value is sent ([Draft.Substitute]) and expected ([Draft.Next]) wherever the recorded one stood, also inside a text.
//
// A wrong binding would hide a regression. So a value is bound only if it is new on both sides: not bound already, and
// not seen unchanged earlier in the replay. A short value such as 7 applies only where an id of the same kind of thing
// belongs.
//
// The recording has only a label in place of a secret, so a secret is bound by its label. See [Secret].
package fresh

import (
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/reprise/reprise/internal/traffic/recent"
)

// A Table holds what one replay has learned about fresh values. It is safe for concurrent use.
type Table struct {
	seed   maphash.Seed
	filter filter
	// These save taking the lock.
	hasBindings, hasTimes atomic.Bool

	mu    sync.RWMutex
	bound *bindings
	// stable has the fingerprints of values that were the same in the recording and the replay. They are never bound.
	stable recent.Map[uint64, struct{}]
	// secrets is by label, and labels by the secret's live value.
	secrets recent.Map[string, Secret]
	labels  recent.Map[string, string]
	// times has the live spelling of each recorded timestamp that was found equal to it. They are not one to one.
	times recent.Map[string, string]
	// reserved has the values and labels that a write is still to make up. See [Table.Reserve].
	reserved    recent.Map[string, bool]
	hasReserved atomic.Bool
}

// NewTable returns an empty table.
func NewTable() *Table {
	t := &Table{seed: maphash.MakeSeed(), bound: newBindings()}
	t.stable.Limit = 4 * Remembered
	t.secrets.Limit = Remembered
	t.labels.Limit = Remembered
	t.reserved.Limit = Remembered / 8
	t.times.Limit = Remembered / 2
	return t
}

// Empty reports whether no value or timestamp has been bound, so that no substitution would change anything.
func (t *Table) Empty() bool { return !t.hasBindings.Load() && !t.hasTimes.Load() }

// HasBindings reports whether any value has been bound, so that a text can be wrong although it is as recorded.
func (t *Table) HasBindings() bool { return t.hasBindings.Load() }

// Forgot reports whether a binding has been dropped: see [Remembered].
func (t *Table) Forgot() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.bound.byRecorded.Forgot() || t.secrets.Forgot()
}

// A Secret is the value that a label has in this replay.
type Secret struct {
	// Plain is the value itself. AsCookie is how the service spelled it in a cookie, or "".
	Plain, AsCookie string
	Origin          Origin
}

// An Origin says where a replay got the value for a label.
type Origin uint8

// The origins.
const (
	Issued   Origin = iota // the service made it up
	Supplied               // by the user
	Restored               // it is no credential, and was stored encrypted
	Signed                 // a JWT, by this run's key
	StandIn
)

// Secret returns the value of a label.
func (t *Table) Secret(label string) (Secret, bool) {
	t.mu.RLock()
	s, ok := t.secrets.Get(label)
	inUse := t.secrets.IsNew(label)
	t.mu.RUnlock()
	if ok && !inUse {
		t.SetSecret(label, s) // so that a session is not forgotten while it is used
	}
	return s, ok
}

// SetSecret gives a label its value.
func (t *Table) SetSecret(label string, s Secret) {
	// Each string may point into a whole message, which the table must not keep alive.
	label = strings.Clone(label)
	s.Plain = strings.Clone(s.Plain)
	s.AsCookie = strings.Clone(s.AsCookie)
	t.mu.Lock()
	defer t.mu.Unlock()
	if reserved, _ := t.reserved.Get(label); reserved {
		return
	}
	t.secrets.Put(label, s)
	t.labels.Put(s.Plain, label)
}

// Reserve keeps a recorded value, or a label, open to be bound. A read can end before a write that it has seen, and is
// then replayed first, with the value as it was recorded. That must not count as showing that it never changes.
func (t *Table) Reserve(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.secrets.Get(text); !known {
		t.reserved.Put(strings.Clone(text), true)
		t.hasReserved.Store(true)
	}
}

// Release ends the reservation of a label, when its write comes.
func (t *Table) Release(label string) {
	if t.isReserved(label) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.reserved.Put(strings.Clone(label), false)
	}
}

func (t *Table) isReserved(text string) bool {
	if !t.hasReserved.Load() {
		return false
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	reserved, _ := t.reserved.Get(text)
	return reserved
}

// fingerprint identifies a value within a set. A weak value is identified together with its kind.
func (t *Table) fingerprint(kind, text string) uint64 {
	if strengthOf(text) != weak {
		kind = ""
	}
	return maphash.Comparable(t.seed, [2]string{kind, text})
}

// numberFingerprint identifies the number of a thing of some kind, as opposed to its id.
func (t *Table) numberFingerprint(kind, text string) uint64 {
	return maphash.Comparable(t.seed, [3]string{kind, text})
}

func (t *Table) isStable(fingerprint uint64) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	_, ok := t.stable.Get(fingerprint)
	return ok
}
