package compare

import (
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/issuer"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// This file compares a live value with one that the recording has only a label for.

const needsKey = "a redacted value could not be compared, because the recording was made under another key than " +
	"this user's ($" + secret.KeyVariable + ")"

// secret advances past a placeholder, and the live value in its place.
func (m *Matcher) secret(c *cursor, s special) (accepted, aligned bool) {
	info, described := m.described(secretKey{label: s.label})
	if !described {
		info = secret.Info{Label: s.label}
	}
	end, ok := m.secretEnd(c, s, info)
	if !ok {
		return false, false
	}
	stored, live := c.was[s.Start:s.End], c.now[c.j:end]
	site := fresh.Within(&m.site, c.was, s.Start, s.End)
	accepted = m.sameSecret(&site, c.was[:s.Start], info, stored, live)
	c.i = s.End
	c.j = end
	return accepted, true
}

// A secretKey is the label of a secret that has a placeholder, or else its place.
type secretKey struct{ label, at string }

// described returns what the recording says of a secret.
func (m *Matcher) described(key secretKey) (_ secret.Info, ok bool) {
	if len(m.secrets) == 0 {
		for i, info := range slices.Backward(m.msg.Secrets) {
			if info.At == "" {
				m.secrets[secretKey{label: info.Label}] = i
			} else {
				m.secrets[secretKey{at: info.At}] = i
			}
		}
	}
	i, ok := m.secrets[key]
	if !ok {
		return secret.Info{}, false
	}
	return m.msg.Secrets[i], true
}

// secretEnd finds the end of the live value that stands where the recording has a placeholder.
func (m *Matcher) secretEnd(c *cursor, s special, info secret.Info) (end int, ok bool) {
	rest := c.now[c.j:]
	if s.Start == 0 && s.End == len(c.was) {
		return len(c.now), rest != ""
	}
	follows := c.was[s.End:]
	if start, _, _, found := redact.FindPlaceholder(follows); found {
		follows = follows[:start]
	}
	// What follows may itself vary, so only its start is looked for.
	follows = follows[:min(len(follows), max(1, fresh.TokenEnd(follows, 0)), 4)]
	endsAt := func(length int) bool {
		return 0 < length && length <= len(rest) && strings.HasPrefix(rest[length:], follows) &&
			(s.End < len(c.was) || length == len(rest))
	}
	if known, _ := m.draft.Secret(s.label); strings.HasPrefix(rest, known.Plain) && endsAt(len(known.Plain)) {
		return c.j + len(known.Plain), true
	}
	const longest = 16 << 10
	limit := max(longest, 3*info.Shape.Length) // each of its characters may be escaped
	length := runEnd(rest[:min(len(rest), limit)], 0, func(c byte) bool { return !endsSecret[c] })
	switch {
	case info.Kind == secret.JWT:
		length = runEnd(rest, 0, func(c byte) bool { return fresh.InWord(c) || c == '.' })
		length = len(strings.TrimRight(rest[:length], "."))
	case endsAt(info.Shape.Length) && (info.Shape.Length <= length || !info.Shape.Random || info.Kind.InDatabase()):
		length = info.Shape.Length
	case follows == "." && s.End+1 == len(c.was):
		length = len(strings.TrimSuffix(rest[:length], "."))
	case follows != "" && strings.Contains(rest[:length], follows):
		length = strings.Index(rest, follows)
	}
	return c.j + length, length > 0
}

var endsSecret = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, '"': true, '\'': true, '<': true, '>': true}

// unescaped returns a live secret as the recorder would have labelled it.
func unescaped(at *proto.Site, live string) string {
	if !at.Part && !at.Segment && at.Section != proto.Cookie {
		return live
	}
	plain, err := url.PathUnescape(strings.Trim(live, `"`))
	if err != nil {
		return live
	}
	return plain
}

// sameSecret reports whether live may stand for a label. stored is the placeholder, with the claims of a JWT.
func (m *Matcher) sameSecret(at *proto.Site, before string, info secret.Info, stored, live string) bool {
	if m.msg.Statement || info.Kind.InDatabase() && at.Section != proto.Cookie {
		return m.storedSecret(at, before, info, stored, live)
	}
	found := fresh.Secret{Plain: unescaped(at, live)}
	if at.Section == proto.Cookie {
		found.AsCookie = live
	}
	known, isKnown := m.draft.Secret(info.Label)
	switch {
	case m.msg.Call && at.Section != proto.Content:
		// A copy has credentials of its own, and renews them when it likes. It only has to present some.
		return !fresh.Missing(live)
	case isKnown && (known.Plain == found.Plain || redact.Spells(live, known.Plain)):
		return true
	case info.Fingerprint == "":
		return m.undescribedSecret(info.Label, found)
	case m.hasFingerprint(info, found.Plain, live):
		// A calibration runs at another time than the recording, so a token that it repeats is derived from the state.
		if !m.msg.Call && info.Kind != secret.JWT && m.isFreshByForm(at, info, found.Plain) {
			m.findStableSecret(info.Label, found.Plain)
		}
		m.draft.BindSecret(info.Label, found)
		return true
	case info.Kind == secret.JWT && !m.sameClaims(stored, found.Plain):
		return false
	case isKnown && !m.mayReissue(at, info) && !m.isSignedAgain(known.Plain, found.Plain):
		return m.secretVaries(before, found.Plain)
	}
	if m.isFreshSecret(at, before, info, found.Plain) {
		m.draft.BindSecret(info.Label, found)
		m.firsts = append(m.firsts, first{excuse: Excuse{Path: m.pattern(), Why: FreshValue}})
		return true
	}
	if m.opts.Keyring == nil && !info.Shape.Random {
		m.unchecked = append(m.unchecked, needsKey)
		return true
	}
	return false
}

// undescribedSecret accepts a value for a label of which the recording says nothing, as one from a HAR file may.
func (m *Matcher) undescribedSecret(label string, found fresh.Secret) bool {
	if fresh.Missing(found.Plain) && found.Plain != "0" {
		return false
	}
	if label != "" {
		m.draft.BindSecret(label, found)
	}
	m.notCompared = append(m.notCompared, m.pattern())
	return true
}

func (m *Matcher) hasFingerprint(info secret.Info, spellings ...string) bool {
	return m.opts.Keyring != nil && slices.ContainsFunc(slices.Compact(spellings), func(text string) bool {
		return m.opts.Keyring.Fingerprint(text) == info.Fingerprint
	})
}

func (m *Matcher) presented(label string) bool {
	return m.msg.Request != nil && m.msg.Request.Presents(label)
}

// cookieName returns the name of the cookie whose value is being compared.
func (m *Matcher) cookieName() string {
	const depth = 2 // in header.set-cookie.NAME.value
	return m.site.Path[min(depth, len(m.site.Path)-1)].Key
}

// mayReissue reports whether a service may give a label another value than it has. A signed value changes with the
// second in which it is made, so two that were the same when recorded need not be now. The claims of a JWT are compared
// instead, and a cookie is only replaced by the client.
func (m *Matcher) mayReissue(at *proto.Site, info secret.Info) bool {
	if at.Section == proto.Cookie {
		return info.Kind != secret.Named && (m.presented(info.Label) || !redact.IsSessionCookie(m.cookieName()))
	}
	return info.Kind == secret.JWT
}

// mayRepeat is the reverse of mayReissue: it reports whether a value that has one label may be given another.
func (m *Matcher) mayRepeat(at *proto.Site, info secret.Info, other, plain string) bool {
	isSession := at.Section == proto.Cookie && redact.IsSessionCookie(m.cookieName())
	if isSession && m.presented(other) {
		// A session id that survives signing in is open to fixation.
		return !m.msg.SignsIn
	}
	if _, justSigned := m.signedPayload(plain); justSigned {
		return true
	}
	return !isSession && (at.Section == proto.Cookie || info.Kind == secret.JWT || m.msg.Call)
}

// isFreshSecret reports whether a new value may be bound to a label.
func (m *Matcher) isFreshSecret(at *proto.Site, before string, info secret.Info, plain string) bool {
	shrunk := info.Kind != secret.JWT && len(plain) < info.Shape.Length/2
	if fresh.Missing(plain) || shrunk && !m.msg.Call {
		return false
	}
	if other := m.draft.LabelOf(plain); other != "" && other != info.Label && !m.mayRepeat(at, info, other, plain) {
		return m.secretVaries(before, plain)
	}
	byForm := m.isFreshByForm(at, info, plain) || m.msg.Call && info.Kind == secret.Credential && isConfigured(at)
	if byForm && !m.msg.Baseline.IsStable(m.site.Path, info.Label) {
		m.find(baseline.Finding{Kind: baseline.Fresh, ByForm: true})
		// A short token may look like a word in the next run.
		if m.learns() && !m.msg.Call && !m.isFreshByForm(at, info, "") {
			m.find(baseline.Finding{Kind: baseline.Fresh, Context: baseline.ContextOf(before, ""), Shape: baseline.Secret})
		}
		return true
	}
	in := baseline.ContextOf(before, "")
	if m.matches(Carry) || m.ignoring || m.msg.Baseline.AllowsSecret(baseline.Fresh, m.site.Path, in) {
		return true
	}
	if m.learns() && m.opts.Keyring != nil && !fresh.HoldsAmount(at) {
		m.find(baseline.Finding{Kind: baseline.Fresh, Context: in, Shape: baseline.Secret})
		return true
	}
	return false
}

// isFreshByForm distinguishes a token from a value that was redacted only for its name, or by the user's wish.
func (m *Matcher) isFreshByForm(at *proto.Site, info secret.Info, plain string) bool {
	const shortestToken = 8
	switch {
	case info.Shape.Random, info.Kind == secret.JWT:
		return true
	case at.Section == proto.Cookie:
		return redact.IsSessionCookie(m.cookieName())
	}
	return info.Kind == secret.Credential && info.Shape.Length >= shortestToken &&
		redact.IsSecretName(fresh.NameAt(at)) && isUnlikeWords(plain)
}

// isConfigured reports whether a site in a call holds a credential of the service's own, which a copy need not share.
func isConfigured(at *proto.Site) bool {
	name := strings.ToLower(fresh.NameAt(at))
	isCard := strings.Contains(name, "card") || strings.Contains(name, "cv")
	return at.Path[0].Key == pathRoot || redact.IsSecretName(name) && !isCard
}

// secretVaries reports whether a secret may break the rule of one to one, because it did so in a calibration.
func (m *Matcher) secretVaries(before, plain string) bool {
	in := baseline.ContextOf(before, "")
	switch {
	case m.msg.Baseline.AllowsSecret(baseline.Varies, m.site.Path, in):
	case m.learns() && secret.LooksRandom(plain):
		m.find(baseline.Finding{Kind: baseline.Varies, Context: in, Shape: baseline.Secret})
	default:
		return false
	}
	m.excuse(Varied)
	return true
}

// sameClaims compares the header and the claims of two JWTs. It notes their differences itself, so it returns false
// only if one of them is not a JWT.
func (m *Matcher) sameClaims(stored, live string) bool {
	header, claims, _, wasJWS := issuer.Split(stored)
	liveHeader, liveClaims, signature, isJWS := issuer.Split(live)
	if !wasJWS {
		return redact.IsJWT(live) // it is encrypted
	}
	if !isJWS || signature == "" {
		return false
	}
	outer := m.site
	syntax := m.syntax
	m.site.Section = proto.Content
	m.site.Key = false
	m.syntax = ""
	m.tokenPart("jose", header, liveHeader)
	m.tokenPart("claims", claims, liveClaims)
	outer.Path = m.site.Path
	m.site = outer
	m.syntax = syntax
	return true
}

func (m *Matcher) tokenPart(name string, recorded, live []byte) {
	parse := func(text []byte) value.Value {
		if m.msg.Normalize != nil {
			text = m.msg.Normalize(text)
		}
		v, err := value.Parse(text)
		if err != nil {
			return value.Text(strings.ToValidUTF8(string(text), "?"))
		}
		return v
	}
	m.enter(value.Step{Key: name})
	m.value(parse(recorded), parse(live), len(m.msg.Scope) > 0)
	m.leave()
}
