package redact

import (
	"strings"
	"time"

	"github.com/reprise/reprise/internal/secret"
)

// A revelation is a secret that has just become known, and that earlier operations may hold in clear.
type revelation struct {
	text  string
	entry *entry
	// ordinary is true if an older occurrence may be a coincidence, as that of a password which is a word may.
	ordinary bool
}

// An unsealing is a label whose stored seals must go.
type unsealing struct {
	label   string
	rowsToo bool // even those of what a database holds
}

// A Sweep is what must still be taken out of operations that were stored before it was known: the secrets that later
// ones revealed, and the seals of values that turned out to be credentials. [Redactor.Collect] fills it. After that it
// shares nothing with the Redactor, so another goroutine may apply it. The zero value is empty.
type Sweep struct {
	redactor *Redactor
	unsealed map[string]bool // by label: whether the seals of what a database holds go too
}

// Empty reports whether there is nothing to take out.
func (s *Sweep) Empty() bool { return s.redactor == nil && s.unsealed == nil }

// Size estimates the memory that s holds, in bytes.
func (s *Sweep) Size() int {
	size := 64 * len(s.unsealed)
	if s.redactor != nil {
		size += s.redactor.given.size
	}
	return size
}

// Collect adds to s what the operation that was redacted last has revealed. began is when that operation began, and
// latest is the latest beginning of an operation that has been stored, this one included.
//
// An operation is stored when it ends, so one that began later can come first, as a call to a dependency does. A secret
// that may be ordinary text is taken only out of those, since they may have been given it.
func (r *Redactor) Collect(s *Sweep, began, latest time.Time) {
	g := r.registry
	for _, found := range g.revealed {
		if found.ordinary && !latest.After(began) {
			continue
		}
		if s.redactor == nil {
			s.redactor = &Redactor{
				rules:      ForRecording,
				maxDecoded: r.maxDecoded,
				registry:   new(registry),
				sweeping:   true,
			}
		}
		copied := &entry{placeholder: found.entry.placeholder, info: found.entry.info, role: found.entry.role}
		if r.hasDatabase.Load() {
			g.prepareForRows(copied, found)
		}
		if found.ordinary {
			copied.notBefore = began
		}
		s.redactor.given.add(found.text, copied)
	}
	for _, u := range g.unsealed {
		if s.unsealed == nil {
			s.unsealed = map[string]bool{}
		}
		s.unsealed[u.label] = s.unsealed[u.label] || u.rowsToo
	}
	clear(g.revealed)
	g.revealed = g.revealed[:0]
	g.unsealed = g.unsealed[:0]
}

// Sweeping reports whether r is a [Sweep]'s, which is given messages that were redacted before and only removes echoes.
func (r *Redactor) Sweeping() bool { return r.sweeping }

// Apply sweeps one stored operation, given when it began and its descriptions. It calls redactMessages, which must
// redact the operation with the given Redactor. It returns the new descriptions, and whether anything changed.
func (s *Sweep) Apply(
	began time.Time, infos []secret.Info, redactMessages func(*Redactor),
) (_ []secret.Info, changed bool) {
	if s.redactor != nil {
		s.redactor.sweptBegan = began
		redactMessages(s.redactor)
		for i := range infos {
			infos[i].At = s.redactor.Echoes(infos[i].At)
		}
		found := s.redactor.TakeSecrets()
		changed = len(found) > 0
		infos = appendNew(infos, found)
	}
	for i, info := range infos {
		rowsToo, listed := s.unsealed[info.Label]
		isOwn := info.Kind == secret.Named || info.Kind == secret.KeyLike
		if info.Sealed == "" || !listed || !isOwn && !rowsToo {
			continue
		}
		if info.Kind != secret.JWT {
			infos[i].Kind = secret.Credential
		}
		infos[i].Sealed = ""
		changed = true
	}
	return infos, changed
}

// appendNew appends those of found that describe another label or place than infos do.
func appendNew(infos, found []secret.Info) []secret.Info {
	if len(found) == 0 {
		return infos
	}
	has := make(map[[2]string]bool, len(infos))
	for _, info := range infos {
		has[[2]string{info.Label, info.At}] = true
	}
	for _, info := range found {
		if !has[[2]string{info.Label, info.At}] {
			has[[2]string{info.Label, info.At}] = true
			infos = append(infos, info)
		}
	}
	return infos
}

// reveal notes a secret whose echoes were not being removed until now.
func (g *registry) reveal(text string, e *entry, role Role, side Side) {
	if g == nil || !g.stored.mayHold(text) {
		return
	}
	// A token that a client presents is one whatever it looks like, as long as it is not made of plain words.
	isPresented := role == Token && side == Request &&
		strings.ContainsAny(text, "0123456789") && !strings.Contains(text, " ")
	ordinary := !isPresented && !secret.LooksRandom(text)
	g.revealed = append(g.revealed, revelation{text: strings.Clone(text), entry: e, ordinary: ordinary})
}

// observe notes that text is stored as it is, apart from the edits.
func (g *registry) observe(text []byte, edits []Edit) {
	if g == nil || g.stored.words == nil {
		return
	}
	at := 0
	for _, e := range edits {
		g.stored.addText(text[at:e.start])
		at = e.end
	}
	g.stored.addText(text[at:])
}
