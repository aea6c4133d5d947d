package redact

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/secret"
)

// An entry is what is kept of one secret, which is not the secret itself.
type entry struct {
	placeholder string
	numbered    bool // if not, the entry may be forgotten and made again
	// plainClaims is true for a JWT whose claims were searched and had no secret.
	plainClaims atomic.Bool

	// The rest belongs to the registry.
	info       secret.Info
	role       Role      // the strictest that it has had
	verifiedAt int       // 1 + registry.keyChanges when a signer was last looked for
	stored     bool      // an operation that describes it has been taken
	notBefore  time.Time // in a sweep, the operations that began earlier keep their echoes
	listed     int       // the number of the last operation that lists it
	// kept is the kind that a database has given it. That is its kind unless it is presented too.
	kept      secret.Kind
	presented bool   // by a client, or the user's settings say that it is never to be stored
	rowSeal   string // in a sweep, for the statements that have it
}

func (e *entry) label() string {
	return e.placeholder[len(placeholderStart) : len(e.placeholder)-len("__")]
}

// maxNumbered bounds the memory that labels take.
const maxNumbered = 1 << 14

// labeler gives each distinct secret its own placeholder. The first secrets are numbered cred1, cred2 and so on, which
// reveals nothing about them and gives the same labels when a tape is recorded again. Later ones get an HMAC under a
// key that is never stored, and only the most recent of their entries are kept.
type labeler struct {
	mu                   sync.Mutex
	numbered, young, old map[[sha256.Size]byte]*entry
	hashOnly             bool // no more are numbered
	key                  []byte
}

func (l *labeler) entryOf(text string) *entry { return l.lookUp(text, true) }

// unnumberedEntryOf is for a secret whose label will seldom be used, and so should leave no gap in the numbers.
func (l *labeler) unnumberedEntryOf(text string) *entry { return l.lookUp(text, false) }

func (l *labeler) lookUp(text string, number bool) *entry {
	sum := sha256.Sum256(asBytes(text))
	l.mu.Lock()
	defer l.mu.Unlock()
	if e, ok := l.numbered[sum]; ok {
		return e
	}
	if l.numbered == nil {
		l.numbered = map[[sha256.Size]byte]*entry{}
		l.key = []byte(rand.Text())
	}
	if !number || l.hashOnly || len(l.numbered) == maxNumbered || l.young[sum] != nil || l.old[sum] != nil {
		return l.hashedEntry(sum)
	}
	e := &entry{placeholder: placeholderOf(labelStart + strconv.Itoa(len(l.numbered)+1)), numbered: true}
	l.numbered[sum] = e
	return e
}

// isChosen reports whether a text has a label because the user's settings name it outside a statement.
func (l *labeler) isChosen(text string) bool {
	sum := sha256.Sum256(asBytes(text))
	l.mu.Lock()
	defer l.mu.Unlock()
	e := cmp.Or(l.numbered[sum], l.young[sum], l.old[sum])
	return e != nil && e.role == Chosen
}

// hasNumbersToSpare reports whether most numbers are left, so that a database's many secrets may take some.
func (l *labeler) hasNumbersToSpare() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.numbered) < maxNumbered/2
}

// stopNumbering is for traffic that has labels of its own, which a new number might repeat.
func (l *labeler) stopNumbering() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hashOnly = true
}

func (l *labeler) hashedEntry(sum [sha256.Size]byte) *entry {
	if e, ok := l.young[sum]; ok {
		return e
	}
	e := l.old[sum]
	if e == nil {
		mac := hmac.New(sha256.New, l.key)
		mac.Write(slices.Clone(sum[:])) // a copy, so that sum stays off the heap in the usual case
		e = &entry{placeholder: placeholderOf(labelStart + hex.EncodeToString(mac.Sum(nil)[:8]))}
	}
	if l.young == nil || len(l.young) == maxNumbered/4 {
		l.old = l.young
		l.young = map[[sha256.Size]byte]*entry{}
	}
	l.young[sum] = e
	return e
}

func placeholderOf(label string) string { return placeholderStart + label + "__" }
