package redact

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/secret"
)

// A registry describes the labels of a recording, one operation at a time. Its methods do nothing if it is nil.
type registry struct {
	keyring    *secret.Keyring // nil in a sweep, which describes nothing new
	signers    Signers
	keyChanges int // how often the keys that signers knows may have changed

	stored   storedFilter
	revealed []revelation // since the last Collect
	unsealed []unsealing  // since the last Collect

	inbound     bool      // the current operation is a client's request to the service
	hasRowSeals bool      // what a database holds has been sealed
	presented   recentSet // the labels that clients have presented, and whose entries may be forgotten

	operation  int // counts from 0
	uses       []use
	adopted    map[string]bool   // the labels of placeholders that were in the operation already
	passwords  map[string]bool   // the labels that its request submits in a password field
	challenges map[string]string // by label, of the PKCE verifiers in its request
	infos      []secret.Info     // reused
}

// A use is the occurrence of a secret in the current operation.
type use struct {
	entry  *entry
	at     string // for a number or a boolean
	shape  secret.Shape
	sealed string // if the entry does not keep it
	// rowSeal is the seal of what a database holds, if a replay of the operation needs the value.
	rowSeal string
}

// maxKeptSeal is the length of the longest value whose seal stays in its entry.
const maxKeptSeal = 256

// describe brings the description of e up to date with a role that its secret has.
func (g *registry) describe(e *entry, text string, role Role) {
	if g == nil || role <= e.role {
		return
	}
	if e.info.Label == "" {
		e.info.Label = e.label()
		e.info.Fingerprint = g.keyring.Fingerprint(text)
	}
	if role.sealed() && g.wasCredential(e) {
		role = Confined
	}
	g.setRole(e, role)
	if role.sealed() && len(text) <= maxKeptSeal {
		e.info.Sealed = g.keyring.Seal(e.info.Label, text)
	}
	if role == Password && secret.HashScheme(text)+secret.HashCosts(text) == "" {
		e.info.Shape = secret.PasswordShape(text)
	} else {
		e.info.Shape = secret.ShapeOf(text)
	}
}

// What the filter remembers of a label whose entry may be forgotten.
const (
	wasCredential = " credential"
	wasSealed     = " sealed"
	wasKept       = " kept"
)

// wasCredential reports whether another entry for the same secret may have been a credential.
func (g *registry) wasCredential(e *entry) bool {
	return !e.numbered && g.stored.has(g.stored.fact(e.label(), wasCredential))
}

// setRole gives e a stricter role, and the kind that follows from it. It drops the seal.
func (g *registry) setRole(e *entry, role Role) {
	sealIsStored := e.role.sealed() && e.stored
	e.role = role
	e.info.Sealed = ""
	switch role {
	case Setting:
		e.info.Kind = secret.Named
	case KeyLike:
		e.info.Kind = secret.KeyLike
	default:
		e.info.Kind = secret.Credential
	}
	switch {
	case e.numbered:
	case role.sealed():
		g.stored.add(g.stored.fact(e.label(), wasSealed))
	default:
		g.stored.add(g.stored.fact(e.label(), wasCredential))
		sealIsStored = g.stored.has(g.stored.fact(e.label(), wasSealed))
	}
	if sealIsStored && !role.sealed() {
		g.unsealed = append(g.unsealed, unsealing{label: e.label()})
	}
}

// list adds e to the current operation, and reports whether it is new there.
func (g *registry) list(e *entry) bool {
	if e.listed == g.operation+1 {
		return false
	}
	e.listed = g.operation + 1
	g.uses = append(g.uses, use{entry: e})
	return true
}

// hidden notes that a secret was replaced where it has a role.
func (g *registry) hidden(e *entry, text string, role Role) {
	if g == nil {
		return
	}
	g.describe(e, text, role)
	if g.list(e) && e.role.sealed() && e.info.Sealed == "" {
		g.uses[len(g.uses)-1].sealed = g.keyring.Seal(e.info.Label, text)
	}
}

// jwt notes that a token was stored without its signature.
func (g *registry) jwt(e *entry, token string) {
	if g != nil {
		g.describeJWT(e, token)
		g.list(e)
	}
}

func (g *registry) describeJWT(e *entry, token string) {
	if g == nil {
		return
	}
	if e.info.Kind != secret.JWT {
		g.describe(e, token, Password)
		e.info.Kind = secret.JWT
		e.info.Shape = secret.SignatureShape(token[strings.LastIndexByte(token, '.')+1:])
	}
	if e.info.Signer == "" && e.verifiedAt != g.keyChanges+1 {
		e.verifiedAt = g.keyChanges + 1
		e.info.Signer = g.signers.SawToken(e.info.Label, strings.Clone(token))
	}
}

func (g *registry) sawResponse(body []byte) {
	if g.signers.SawResponse(body) {
		g.keyChanges++
	}
}

// echoed notes that an echo was replaced. What looked like a key is a credential once a request has presented it.
func (g *registry) echoed(e *entry, side Side) {
	if g == nil {
		return
	}
	if e.role == KeyLike && g.keyring != nil && (side == Request || g.wasCredential(e)) {
		g.setRole(e, Token)
	}
	g.list(e)
}

// literal notes that a JSON number or boolean was replaced.
func (g *registry) literal(e *entry, literal, at string) {
	g.uses = append(g.uses, use{entry: e, at: at, shape: secret.LiteralShape(literal)})
}

// submitted notes that a label stands in a password field of the request.
func (g *registry) submitted(label string) {
	if g.passwords == nil {
		g.passwords = map[string]bool{}
	}
	g.passwords[strings.Clone(label)] = true
}

// Adopt notes the placeholders that a part of a message has before it is redacted, as one does that was exported from
// another recording.
func Adopt[T string | []byte](r *Redactor, part T) {
	if r.registry == nil || r.sweeping {
		return
	}
	switch text := any(part).(type) {
	case string:
		r.registry.adopt(text)
	case []byte:
		r.registry.adopt(asString(text))
	}
	if len(r.registry.adopted) > 0 {
		r.labels.stopNumbering()
	}
}

func (g *registry) adopt(text string) {
	for {
		_, end, label, ok := FindPlaceholder(text)
		if !ok {
			return
		}
		if label != "" && !g.adopted[label] {
			if g.adopted == nil {
				g.adopted = map[string]bool{}
			}
			g.adopted[strings.Clone(label)] = true
		}
		text = text[end:]
	}
}

// TakeSecrets describes the labels that r has put in place since the last call, which should be those of one
// operation. The result is valid until the next call. It is nil unless [Options.Keyring] was set.
func (r *Redactor) TakeSecrets() []secret.Info {
	g := r.registry
	if g == nil {
		return nil
	}
	p := Pass{Redactor: r}
	for i := range g.uses {
		if at := g.uses[i].at; at != "" {
			clean := p.cleanPath(at) // which may add to uses
			g.uses[i].at = clean
		}
	}
	g.infos = g.infos[:0]
	for _, u := range g.uses {
		u.entry.stored = true
		info := u.entry.info
		if u.at != "" {
			info.At = u.at
		}
		if u.at != "" && info.Fingerprint != "" {
			info.Shape = u.shape
		}
		if u.sealed != "" && u.entry.role.sealed() {
			info.Sealed = u.sealed
		}
		g.describeKept(&info, u)
		g.infos = append(g.infos, info)
		delete(g.adopted, info.Label)
	}
	described := len(g.infos)
	for label := range g.adopted {
		g.infos = append(g.infos, secret.Info{Label: label})
	}
	slices.SortFunc(g.infos[described:], func(a, b secret.Info) int { return strings.Compare(a.Label, b.Label) })
	for i := range g.infos {
		info := &g.infos[i]
		info.Password = g.passwords[info.Label]
		info.Challenge = g.challenges[info.Label]
	}
	clear(g.passwords)
	clear(g.challenges)
	clear(g.adopted)
	clear(g.uses)
	g.uses = g.uses[:0]
	g.operation++
	return g.infos
}
