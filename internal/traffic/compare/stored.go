package compare

import (
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// This file compares a secret that a database holds. A copy may have credentials of its own for a dependency, but what
// it writes or looks up is data: it must be the value that the label has, or a new one where the recording made one.

// A Provenance says what a recording knows of the secrets in its calls.
type Provenance interface {
	// Recorded reports whether some label has a fingerprint. preexisting is true if a database gave that value before
	// the service had sent it.
	Recorded(fingerprint string) (recorded, preexisting bool)
	// MadeIn reports whether the call with a seq is the one in which the service first sent that value.
	MadeIn(fingerprint string, seq int) bool
}

func (m *Matcher) recorded(fingerprint string) (recorded, preexisting bool) {
	if m.opts.Provenance == nil {
		return false, false
	}
	return m.opts.Provenance.Recorded(fingerprint)
}

// storedSecret is [Matcher.sameSecret] for a statement, and for what a database holds wherever it stands.
func (m *Matcher) storedSecret(at *proto.Site, before string, info secret.Info, stored, live string) bool {
	known, isKnown := m.draft.Secret(info.Label)
	if isKnown && (known.Plain == live || at.Part && redact.Spells(live, known.Plain)) {
		return true
	}
	if info.Fingerprint == "" {
		return m.undescribedSecret(info.Label, fresh.Secret{Plain: live})
	}
	// A request that overlapped this one may have been replayed first, and read the value before it is made.
	if isKnown && known.Origin == fresh.Restored && m.opts.Provenance != nil &&
		m.opts.Provenance.MadeIn(info.Fingerprint, m.msg.Seq) {
		known = fresh.Secret{}
		isKnown = false
	}
	// A stand-in is no evidence of what the service should have.
	isSettled := isKnown && known.Origin != fresh.StandIn
	_, preexisting := m.recorded(info.Fingerprint)
	plain, isRecorded := m.spellingOf(info, at, live)
	switch {
	case isRecorded && (!isSettled || known.Plain == plain):
		if !preexisting && !isKnown && info.Kind != secret.JWT && isFreshInDatabase(info) {
			m.findStableSecret(info.Label, plain)
		}
		if m.msg.Call {
			m.draft.BindSecret(info.Label, fresh.Secret{Plain: plain})
		}
		return true
	case fresh.Missing(plain):
		return false
	case m.opts.Keyring == nil && !isSettled && !m.isFreshWithoutKey(info, isKnown || preexisting):
		m.unchecked = append(m.unchecked, needsKey)
		m.draft.BindSecret(info.Label, fresh.Secret{Plain: plain})
		return true
	case info.Kind == secret.JWT:
		return m.sameClaims(stored, plain) && m.bindStored(info, plain)
	case info.Kind == secret.Session:
		return m.sameSession(before, info, known, plain) && m.bindStored(info, plain)
	case info.Kind == secret.Private && m.samePrivate(info, plain):
		return m.bindStored(info, plain)
	case isShortCode(info.Shape) && !preexisting && known.Origin == fresh.Issued:
		// Two codes are often equal by chance, in the recording or now.
		return isLike(info.Shape, plain) && m.isNewInDatabase(at, before, info) && m.bindStored(info, plain)
	case m.mayDigestStandIn(info, known, preexisting, plain):
		m.unchecked = append(m.unchecked, "it may have the hash of a stand-in, in place of that of the recorded secret")
		m.draft.BindSecret(info.Label, fresh.Secret{Plain: plain})
		return true
	case isKnown, preexisting, !isLike(info.Shape, plain), m.belongsToAnother(info, plain):
		return false
	}
	return m.isNewInDatabase(at, before, info) && m.bindStored(info, plain)
}

func (m *Matcher) bindStored(info secret.Info, plain string) bool {
	m.draft.BindSecret(info.Label, fresh.Secret{Plain: plain})
	m.firsts = append(m.firsts, first{excuse: Excuse{Path: m.pattern(), Why: FreshValue}})
	return true
}

// spellingOf returns a live secret as the recorder would have labelled it, and whether it is the recorded value.
func (m *Matcher) spellingOf(info secret.Info, at *proto.Site, live string) (plain string, isRecorded bool) {
	plain = live
	if !m.msg.Statement {
		plain = unescaped(at, live)
	} else if at.Part && strings.Contains(live, `\`) {
		if inJSON, err := value.ParseString(`"` + live + `"`); err == nil {
			plain = inJSON.Text()
		}
	}
	if plain != live && m.hasFingerprint(info, live) {
		return live, true
	}
	return plain, m.hasFingerprint(info, plain)
}

// isFreshInDatabase reports whether a secret's form shows that it is made anew in each run.
func isFreshInDatabase(info secret.Info) bool {
	return info.Shape.Random && info.Kind != secret.Private && info.Kind != secret.Session && info.Kind != secret.Named
}

// mayDigestStandIn reports whether a hash that should be the recorded one may differ only because it is made from a
// token that the user did not supply. One with a salt is never looked up.
func (m *Matcher) mayDigestStandIn(info secret.Info, known fresh.Secret, preexisting bool, plain string) bool {
	isFixed := preexisting || m.msg.Baseline.IsStable(m.site.Path, info.Label)
	return m.msg.HasStandIn && isFixed && (known.Plain == "" || known.Origin == fresh.Restored) &&
		info.Kind == secret.Stored && info.Shape.Random && info.Shape.Prefix == "" &&
		isLike(info.Shape, plain) && !m.belongsToAnother(info, plain)
}

func isShortCode(shape secret.Shape) bool {
	const longest = 6
	return shape.Classes == "0" && shape.Length <= longest
}

// isFreshWithoutKey reports whether a new value can be judged with no fingerprint and no seal.
func (m *Matcher) isFreshWithoutKey(info secret.Info, hadValue bool) bool {
	return !hadValue && isFreshInDatabase(info) && !m.msg.Baseline.IsStable(m.site.Path, info.Label)
}

// isNewInDatabase reports whether a label may have another value than the recorded one.
func (m *Matcher) isNewInDatabase(at *proto.Site, before string, info secret.Info) bool {
	if isFreshInDatabase(info) && !m.msg.Baseline.IsStable(m.site.Path, info.Label) {
		m.find(baseline.Finding{Kind: baseline.Fresh, ByForm: true})
		return true
	}
	return m.differedInCalibration(before) || !fresh.HoldsAmount(at) && m.learnSecret(before)
}

func (m *Matcher) differedInCalibration(before string) bool {
	in := baseline.ContextOf(before, "")
	return m.matches(Carry) || m.ignoring || m.msg.Baseline.AllowsSecret(baseline.Fresh, m.site.Path, in)
}

func (m *Matcher) learnSecret(before string) bool {
	if m.learns() {
		m.find(baseline.Finding{Kind: baseline.Fresh, Context: baseline.ContextOf(before, ""), Shape: baseline.Secret})
	}
	return m.learns()
}

// belongsToAnother reports whether a value is that of another label, now or in the recording: another user's token, or
// the password that should have been hashed.
func (m *Matcher) belongsToAnother(info secret.Info, plain string) bool {
	if other := m.draft.LabelOf(plain); other != "" && other != info.Label {
		return true
	}
	if m.opts.Keyring == nil {
		return false
	}
	recorded, _ := m.recorded(m.opts.Keyring.Fingerprint(plain))
	return recorded
}

// isLike reports whether a new value could have been made as the recorded one was: with the same algorithm and costs if
// it is a hash, and otherwise with the same alphabet and about the same length.
func isLike(shape secret.Shape, plain string) bool {
	if scheme := secret.HashScheme(plain); scheme != "" && scheme != shape.Prefix {
		return false
	}
	if secret.HashCosts(plain) != shape.Costs {
		return false
	}
	body, hasPrefix := strings.CutPrefix(plain, shape.Prefix)
	isHex := strings.Trim(body, "0123456789abcdefABCDEF-") == ""
	switch {
	case !hasPrefix && secret.IsDistinctPrefix(shape.Prefix):
		return false
	case isShortCode(shape):
		// One that is stored as a number may have lost its leading zeros.
		return len(plain) >= shape.Length-1 && len(plain) <= shape.Length+1 && strings.Trim(plain, "0123456789") == ""
	case shape.Alphabet == secret.Hex, shape.Alphabet == secret.UpperHex, shape.Alphabet == secret.UUID:
		return len(plain) == shape.Length && (isHex || shape.Layout != "")
	}
	slack := shape.Length/8 + 1
	return len(plain) >= shape.Length-slack && utf8.RuneCountInString(plain) <= shape.Length+slack
}

// opened returns the recorded value of a label, with the values that the credentials in it have now.
func (m *Matcher) opened(info secret.Info) (plain string, ok bool) {
	if m.opts.Keyring == nil {
		return "", false
	}
	plain, err := m.opts.Keyring.Open(info)
	return redact.Refill(plain, func(label string) string {
		s, _ := m.draft.Secret(label)
		return s.Plain
	}), err == nil
}

// samePrivate compares a value that the user's settings hide as any other would be, so it may have a time or a value
// that the service made up earlier. Nothing of it is learned, or can reach a report.
func (m *Matcher) samePrivate(info secret.Info, live string) bool {
	recorded, ok := m.opened(info)
	if !ok {
		return false
	}
	learning := m.msg.Learning
	m.msg.Learning = LearnNothing
	defer func() { m.msg.Learning = learning }()
	return m.try(func() { m.text(value.Text(recorded), value.Text(live), false) })
}

// hiddenWhole compares a recorded placeholder with a live value of any type, since a number or a whole document in a
// statement has no other way to be hidden. It returns false if the recorded value is not such.
func (m *Matcher) hiddenWhole(recorded, live value.Value) bool {
	if !m.msg.Statement || recorded.Kind() != value.KindText || live.Kind() == value.KindNil ||
		!redact.IsPlaceholder(recorded.Text()) {
		return false
	}
	now := scalarText(live)
	if m.msg.Raw != nil {
		if raw, ok := m.msg.Raw(m.site.Path); ok {
			now = raw
		}
	}
	m.hidDocument = m.hidDocument || live.Kind() == value.KindRecord || live.Kind() == value.KindList
	m.scalar(recorded, live, recorded.Text(), now)
	return true
}
