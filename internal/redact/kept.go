package redact

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/secret"
)

// What a database holds is kept: it is sealed under the user's key, because a replay must give it back to the service.
// It stays so wherever the service itself sends it. Only a value that a client presents, or is given as a cookie, is a
// credential that must never be stored. That one has the same label in the request, the statement and the rows, so a
// replay gives it the same value in all three.

// NewStatementPass is [Redactor.NewPass] for a message to or from a database.
func (r *Redactor) NewStatementPass(side Side) Pass {
	if !r.hasDatabase.Load() {
		r.hasDatabase.Store(true)
	}
	return Pass{Redactor: r, Side: side, statement: true}
}

// SetInbound says whether the operation that is redacted next is a client's request to the service.
func (r *Redactor) SetInbound(inbound bool) {
	if r.registry != nil {
		r.registry.inbound = inbound
	}
}

// fewKept is how many of a message's values are numbered, and are also sought in base64. More come from a bulk read.
const fewKept = 64

// Keep returns the placeholder for a value that a database holds, and removes its echoes from now on. kind is
// [secret.Stored], [secret.Session] or [secret.Private].
func (p *Pass) Keep(text string, kind secret.Kind) string {
	if text == "" || p.sweeping || IsPlaceholder(text) {
		return text
	}
	p.keptCount++
	key := text
	if kind == secret.Private && !hasKeptEchoes(text) && !p.labels.isChosen(text) {
		key = privateKey(text)
	}
	e := p.labels.lookUp(key, p.keptCount <= fewKept && p.labels.hasNumbersToSpare())
	stored := e.placeholder
	if kind == secret.Stored && e.role != Chosen {
		if token, ok := p.storedJWT(text, e); ok {
			p.registry.describeJWT(e, text)
			stored = token
		}
	}
	p.listKept(e, text, kind)
	if key == text {
		p.rememberKept(e, text, kind)
	} else {
		p.kept.addWhole(key, kind)
	}
	return stored
}

// privateKey is what a short value that a path names is labelled by. A user named admin must keep that name in a
// replay, even if someone's password is admin too.
func privateKey(text string) string { return "\x00private\x00" + text }

// entryOf returns the entry of a secret that is hidden outside a statement, and its kind if a database holds it.
func (p *Pass) entryOf(text string, role Role) (*entry, secret.Kind) {
	if !p.kept.used.Load() {
		return p.labels.entryOf(text), ""
	}
	if role == Chosen && p.kept.kindOf(privateKey(text)) != "" {
		return p.labels.entryOf(privateKey(text)), secret.Private
	}
	return p.labels.entryOf(text), p.kept.kindOf(text)
}

// listKept adds a value that a database holds to the current operation.
func (p *Pass) listKept(e *entry, text string, kind secret.Kind) {
	g := p.registry
	if g == nil {
		return
	}
	g.markKept(e, text, kind)
	if !g.list(e) || e.presented {
		return
	}
	// A replay learns a value that the service sends. So a new session's key is never sealed, and the cookie that
	// issues it causes no sweep.
	isGiven := p.Side == Response && (p.statement || !g.inbound)
	if isGiven || e.kept != secret.Stored {
		at := len(g.uses) - 1
		sealed := g.keyring.Seal(e.label(), p.withoutCredentials(text))
		g.uses[at].rowSeal = sealed
	}
}

// withoutCredentials returns a value that is to be sealed, with placeholders for the credentials that it spells out.
// A replay fills those in. One that is encoded stays, since the value could not be put together again.
func (p *Pass) withoutCredentials(text string) string {
	edits := slices.DeleteFunc(p.search(nil, asBytes(text)), func(e Edit) bool {
		return !p.registry.isPresented(e.echoOf) || e.echoOf.info.Kind == secret.JWT ||
			p.registry.keyring.Fingerprint(text[e.start:e.end]) != e.echoOf.info.Fingerprint
	})
	for _, e := range edits {
		p.registry.list(e.echoOf)
	}
	return Splice(text, edits)
}

// RememberKept makes r remove the echoes of a value that a database holds. It is for a replay, which has no rows to
// redact.
func (r *Redactor) RememberKept(text string, kind secret.Kind) {
	p := r.NewStatementPass(Response)
	p.keptCount = fewKept + 1
	p.rememberKept(nil, text, kind)
}

// IsKept reports whether all of text is a secret that a database holds.
func (r *Redactor) IsKept(text string) bool {
	return r.kept.used.Load() && (r.kept.kindOf(text) != "" || r.kept.kindOf(privateKey(text)) != "")
}

func (p *Pass) rememberKept(e *entry, text string, kind secret.Kind) {
	if !hasKeptEchoes(text) {
		p.kept.addWhole(text, kind)
		return
	}
	if !p.kept.add(text, kind) {
		return
	}
	if !utf8.ValidString(text) {
		p.kept.add(hex.EncodeToString(asBytes(text)), kind)
		p.kept.add(base64.RawStdEncoding.EncodeToString(asBytes(text)), kind)
		return
	}
	if kind == secret.Stored && p.keptCount <= fewKept && len(text) <= maxKeptSeal {
		// Each of these is labelled and sealed as it is spelled, so a replay gives back the same spelling.
		for _, spelled := range spellings(text) {
			p.kept.add(spelled, kind)
		}
	}
	p.registry.reveal(text, e, KeyLike, p.Side)
}

// hasKeptEchoes reports whether the echoes of what a database holds are sought. A replay restores one that is only a
// coincidence, so a number with separators counts too. A time does not, since others are compared by their offsets.
func hasKeptEchoes(text string) bool {
	const shortestNumber = 9
	if len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-' &&
		strings.Trim(text, "0123456789-+:. TZ") == "" {
		return false
	}
	return distinctive(text) || len(text) >= shortestNumber && len(text) < longEcho &&
		strings.ContainsAny(text[1:], "- ") && strings.Trim(text, "0123456789+-() ") == ""
}

// withoutKeptWords removes from a message the hashes, and the short secrets of a database that stand as words.
func (r *Redactor) withoutKeptWords(text string) string {
	const shortest = 4
	var edits []Edit
	for _, span := range secret.FindHashes(text) {
		edits = append(edits, Replace(span[0], span[1], unlabelled))
	}
	for start := 0; start < len(text); {
		end := indexAnyFrom(text, start, blanks+"\"'`<>()[]{},;:=")
		if end-start >= shortest && r.IsKept(text[start:end]) {
			edits = append(edits, Replace(start, end, unlabelled))
		}
		start = end + 1
	}
	return Splice(text, edits)
}

// isOneTimeCode reports whether text could be a one-time code, which is too short for its echoes to be sought.
func isOneTimeCode(text string) bool {
	const shortest = 4
	return len(text) >= shortest && len(text) < longEcho && strings.Trim(text, "0123456789") == ""
}

// isKeptCode reports whether a named value is a one-time code that a database holds.
func (p *Pass) isKeptCode(name, text string) bool {
	return p.kept.used.Load() && isOneTimeCode(text) && endsInWord(name, "code", "otp", "pin") &&
		p.kept.kindOf(text) == secret.Stored
}

// keepEcho returns what a statement stores in place of an echo. It labels the echo as it is spelled, so that no row
// comes back changed.
func (p *Pass) keepEcho(echo Edit, spelled string) string {
	if p.registry != nil && echo.echoOf.role >= Password && p.registry.isPresented(echo.echoOf) &&
		echo.echoOf.info.Kind != secret.JWT {
		p.registry.list(echo.echoOf) // no spelling of a password is sealed
		return echo.text
	}
	if echo.kept != "" {
		return p.Keep(spelled, echo.kept)
	}
	return p.Keep(spelled, secret.Stored)
}

// noteEcho notes an echo that is replaced by the placeholder of its secret.
func (p *Pass) noteEcho(echo Edit) {
	g := p.registry
	if g == nil {
		return
	}
	e := echo.echoOf
	if echo.kept != "" {
		g.markKept(e, echo.plain, echo.kept)
	}
	if g.inbound && p.Side == Request && !e.kept.IsData() {
		g.present(e)
	}
	if echo.kept != "" {
		p.listKept(e, echo.plain, echo.kept)
	}
	isNeeded := p.statement && p.Side == Response || e.kept != "" && e.kept != secret.Stored
	if p.sweeping && e.rowSeal != "" && isNeeded && g.list(e) {
		g.uses[len(g.uses)-1].rowSeal = e.rowSeal
	}
	g.echoed(e, p.Side)
}

// noteHolder notes who has a secret that is being hidden outside a statement: a client, or only the service. kind is
// set if a database holds it.
func (p *Pass) noteHolder(e *entry, text string, role Role, kind secret.Kind) {
	g := p.registry
	// What a path names is most often data, which the rows must keep.
	isData := role.sealed() || role == Chosen && (kind == secret.Private || kind == "" && !isLongRandom(text))
	switch {
	case g == nil:
	case g.inbound && !isData && (p.Side == Request || p.inCookie):
		g.present(e)
		// A cookie may be a session's id with a signature, or in base64.
		for _, part := range p.searchKept(nil, asBytes(text)) {
			if part.kept == secret.Stored {
				g.present(part.echoOf)
			}
		}
	case kind != "":
		p.listKept(e, text, kind)
	}
}

// rememberSessionID removes the echoes of the id in a signed cookie such as s:ID.SIGNATURE, which is what a database
// knows the session by.
func (p *Pass) rememberSessionID(cookie string) {
	if p.sweeping || !p.hasDatabase.Load() || IsJWT(cookie) || HasPlaceholder(cookie) {
		return
	}
	id, _, isSigned := strings.Cut(strings.TrimPrefix(cookie, "s:"), ".")
	if !isSigned || !isToken(id) {
		return
	}
	e := p.labels.unnumberedEntryOf(id)
	p.registry.describe(e, id, Token)
	p.registry.present(e)
	p.remember(id, e, Token)
}

// locator finds secrets by the rules for text, and labels none.
var locator = &Redactor{rules: ForRecording, locating: true}

// KeepInText keeps the secrets that can be recognised in a text of unknown syntax, such as a URL's password.
func (p *Pass) KeepInText(text string) string {
	if p.sweeping || !strings.ContainsAny(text, ":=.<") {
		return text
	}
	finder := Pass{Redactor: locator, Side: Response}
	edits := finder.inText(text)
	for i, e := range edits {
		edits[i].text = text[e.start:e.end]
		if !HasPlaceholder(edits[i].text) {
			edits[i].text = p.Keep(edits[i].text, secret.Stored)
		}
	}
	return applyToString(text, edits)
}
