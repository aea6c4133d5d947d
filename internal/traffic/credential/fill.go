package credential

import (
	"bytes"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/issuer"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// A Filler puts live values and secrets into one recorded message. It is not safe for concurrent use.
type Filler struct {
	Source *Source
	Draft  *fresh.Draft
	Policy Policy
	// Secrets describes the labels of the message's operation.
	Secrets []secret.Info
	// Statement is true for a database's answer, which has each secret as it was spelled.
	Statement bool
	// Recorded is the time of the message, and Now the service's. The times in a JWT's claims move by the difference.
	Recorded, Now time.Time
	// Carried, if set, reports whether a carry setting names a site.
	Carried func(*proto.Site) bool

	// Given has what each placeholder got, or failed to get. It leaves out a PKCE verifier that fits its
	// challenge, and is empty for a statement.
	Given []Given
	// LacksKey is set if a value could have been restored with the user's key.
	LacksKey bool

	byLabel map[string]int // positions in Secrets, if there are many
}

// fewSecrets is the most that an operation has, unless it is a bulk read.
const fewSecrets = 64

// described returns what the operation says of a label.
func (f *Filler) described(label string) secret.Info {
	if len(f.Secrets) <= fewSecrets {
		if i := slices.IndexFunc(f.Secrets, func(i secret.Info) bool { return i.Label == label && i.At == "" }); i >= 0 {
			return f.Secrets[i]
		}
		return secret.Info{Label: label}
	}
	if f.byLabel == nil {
		f.byLabel = make(map[string]int, len(f.Secrets))
		for i, info := range slices.Backward(f.Secrets) {
			if info.At == "" {
				f.byLabel[info.Label] = i
			}
		}
	}
	if i, ok := f.byLabel[label]; ok {
		return f.Secrets[i]
	}
	return secret.Info{Label: label}
}

// Given is what one placeholder got.
type Given struct {
	Info   secret.Info
	Origin fresh.Origin
	// Withheld is true if the policy allowed no value.
	Withheld bool
	// Name is that under which it stood, Field that of the whole value which held it, such as a header's, and Section
	// the part of the message.
	Name, Field string
	Section     proto.Section
	InBody      bool
	// Expires is the exp claim of a JWT, if it has one.
	Expires time.Time
}

// Visit is that of a [proto.Visitor]. A placeholder for which the policy allows no value stays as it is.
func (f *Filler) Visit(at proto.Site, text string) string {
	if at.Literal && len(f.Secrets) > 0 && (text == "0" || text == "false") {
		return f.literal(&at, text)
	}
	f.noteChallenge(&at, text)
	carried := f.Carried != nil && f.Carried(&at)
	var out strings.Builder
	copied := 0
	for {
		start, end, label, found := redact.FindPlaceholder(text[copied:])
		if !found {
			break
		}
		start += copied
		end += copied
		out.WriteString(f.Draft.Substitute(&at, text[copied:start], false))
		out.WriteString(f.placeholder(&at, text, start, end, label))
		copied = end
	}
	if copied == 0 {
		return f.Draft.Substitute(&at, text, carried)
	}
	return out.String() + f.Draft.Substitute(&at, text[copied:], false)
}

func (f *Filler) placeholder(at *proto.Site, text string, start, end int, label string) string {
	info := f.described(label)
	stored := text[start:end]
	site := fresh.Within(at, text, start, end)
	s, ok := f.Source.value(info, stored, f)
	given := Given{
		Info:     info,
		Origin:   s.Origin,
		Withheld: !ok,
		Name:     fresh.NameAt(&site),
		Field:    fresh.NameAt(at),
		Section:  at.Section,
		InBody:   inBody(at),
		Expires:  expiry(stored),
	}
	if !f.Statement && (!ok || s.Origin != fresh.StandIn || !f.Source.fitsChallenge(label)) {
		f.Given = append(f.Given, given)
	}
	switch {
	case !ok:
		return stored
	case f.Statement && site.Part && needsEscapes(s.Plain) && isJSON(text):
		quoted := value.AppendString(nil, s.Plain)
		return string(quoted[1 : len(quoted)-1])
	case f.Statement:
		return s.Plain
	case at.Section == proto.Cookie:
		return asCookie(s)
	case at.Markup:
		return html.EscapeString(s.Plain)
	case site.Part && strings.HasSuffix(text[:start], "=") && strings.ContainsAny(text[:start], "?#"):
		return url.QueryEscape(s.Plain)
	}
	return s.Plain
}

func needsEscapes(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' })
}

func isJSON(text string) bool {
	return document.StartsJSON(value.AsBytes(text)) && document.ValidJSON(value.AsBytes(text))
}

func inBody(at *proto.Site) bool { return len(at.Path) > 0 && at.Path[0].Key == "body" }

// asCookie spells a secret as the service did, or else with escapes for what a cookie cannot hold.
func asCookie(s fresh.Secret) string {
	if s.AsCookie != "" {
		return s.AsCookie
	}
	if s.Origin != fresh.Supplied && strings.ContainsAny(s.Plain, " \";,\\") {
		return url.PathEscape(s.Plain)
	}
	return s.Plain
}

// literal gives a value to a number or a boolean that redaction has replaced.
func (f *Filler) literal(at *proto.Site, text string) string {
	message := "result."
	if f.Policy.ToService {
		message = "args."
	}
	place := message + at.Path.String()
	i := slices.IndexFunc(f.Secrets, func(info secret.Info) bool { return info.At == place })
	if i < 0 {
		return text
	}
	s, ok := f.Source.value(f.Secrets[i], "", f)
	f.Given = append(f.Given, Given{
		Info: f.Secrets[i], Origin: s.Origin, Withheld: !ok, Name: fresh.NameAt(at), InBody: inBody(at),
	})
	if !ok {
		return text
	}
	return s.Plain
}

// timeClaims are the claims that hold Unix seconds, from RFC 7519 and OpenID Connect.
var timeClaims = []string{"exp", "nbf", "iat", "auth_time"}

// unsigned returns the header and the claims of a stored JWT as this replay needs them: with live values such as a
// nonce, and with times that lie as far from the service's clock as they did.
func (f *Filler) unsigned(stored string) (_ string, isJWS bool) {
	header, claims, _, ok := issuer.Split(stored)
	if !ok {
		return "", false
	}
	var out []byte
	copied := 0
	dec := jsontext.NewDecoder(bytes.NewReader(claims))
	// Split has checked that the claims are an object, so no read fails.
	_, _ = dec.ReadToken()
	for dec.PeekKind() == '"' {
		token, _ := dec.ReadToken()
		name := token.String()
		raw, _ := dec.ReadValue()
		end := int(dec.InputOffset())
		out = append(out, claims[copied:end-len(raw)]...)
		out = append(out, f.claim(name, raw)...)
		copied = end
	}
	return issuer.Join(header, append(out, claims[copied:]...)), true
}

func (f *Filler) claim(name string, raw jsontext.Value) []byte {
	if seconds, err := strconv.ParseInt(string(raw), 10, 64); err == nil && slices.Contains(timeClaims, name) {
		return strconv.AppendInt(nil, seconds+int64(f.Now.Sub(f.Recorded)/time.Second), 10)
	}
	v, err := value.Parse(raw)
	if err != nil || v.Kind() != value.KindText {
		return raw
	}
	// A secret among the claims has been accounted for with the token.
	inner := *f
	inner.Given = nil
	if live := inner.Visit(proto.Site{Path: value.Path{{Key: name}}}, v.Text()); live != v.Text() {
		return value.AppendString(nil, live)
	}
	return raw
}

// outlived reports whether a JWT had expired when the message was recorded, and the one that it has been given has
// not. That happens if the service's clock does not follow the recording's pauses.
func (f *Filler) outlived(stored, given string) bool {
	expires := expiry(stored)
	return !expires.IsZero() && expires.Before(f.Recorded) && !expiry(given).Before(f.Now)
}

func expiry(stored string) time.Time {
	_, claims, _, ok := issuer.Split(stored)
	if !ok {
		return time.Time{}
	}
	v, _ := value.Parse(claims) // claims with a repeated name have no expiry that can be relied on
	if seconds, ok := v.Field("exp").Int64(); ok {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}
