package http1

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value"
)

// DescribeLabel returns where a label first stands in a stored exchange, such as "request body.password", and the user
// name beside it. Either may be empty. Both are recorded text, so escape them before they are shown.
func (x *Exchange) DescribeLabel(label string, limits recording.Limits) (place, user string) {
	for _, p := range x.LabelPlaces(limits) {
		if p.Label == label {
			place = cmp.Or(place, p.String())
			user = cmp.Or(user, p.User)
		}
	}
	return place, user
}

// LabelPlaces returns the place of each placeholder in a stored exchange, the request's first.
func (x *Exchange) LabelPlaces(limits recording.Limits) []secret.Place {
	f := placeFinder{limits: httpmsg.Limits(limits), inRequest: true}
	f.fields("header", x.Request.Header)
	f.url(&x.Request)
	f.body(&x.Request.Message)
	f.fields("trailer", x.Request.Trailer)
	if x.Response == nil {
		return f.places
	}
	f.inRequest = false
	for _, interim := range x.Response.Interim {
		f.fields("header", interim.Header)
	}
	f.text(value.Path{{Key: "reason"}}, x.Response.Reason, "")
	f.fields("header", x.Response.Header)
	f.body(&x.Response.Message)
	f.fields("trailer", x.Response.Trailer)
	return f.places
}

type placeFinder struct {
	limits    httpmsg.Limits
	inRequest bool
	places    []secret.Place
}

// text adds the placeholders in one value.
func (f *placeFinder) text(at value.Path, text, user string) {
	for {
		start, end, label, ok := redact.FindPlaceholder(text)
		if !ok {
			return
		}
		claims := claimsOf(text[start:end])
		if label != "" {
			name := cmp.Or(basicUser(text[:start]), subjectOf(claims), user)
			if redact.HasPlaceholder(name) {
				name = ""
			}
			place := secret.Place{Label: label, InRequest: f.inRequest, Path: at.String(), User: name}
			f.places = append(f.places, place)
		}
		f.text(at, claims, "")
		text = text[end:]
	}
}

// basicUser returns the user if a placeholder that follows the given text is the password of a Basic credential.
func basicUser(before string) string {
	scheme, rest := redact.CutScheme(before)
	user, ok := strings.CutSuffix(rest, ":")
	if !ok || !strings.EqualFold(strings.TrimSpace(scheme), "basic") {
		return ""
	}
	return user
}

// claimsOf returns the JSON of a stored JWT's claims, or "" for any other placeholder.
func claimsOf(stored string) string {
	_, rest, _ := strings.Cut(stored, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(encoded) // what decodes is enough
	return string(claims)
}

func subjectOf(claims string) string {
	if claims == "" {
		return ""
	}
	parsed, _ := value.ParseString(claims) // nil has no subject
	return parsed.Field("sub").Text()
}

func (f *placeFinder) fields(root string, fields httpmsg.Header) {
	for _, field := range fields {
		if !redact.HasPlaceholder(field.Value) {
			continue
		}
		if !field.Is("Cookie") && !field.Is("Set-Cookie") {
			f.text(value.Path{{Key: root}, {Key: strings.ToLower(field.Name)}}, field.Value, "")
			continue
		}
		for cookie := range strings.SplitSeq(field.Value, ";") {
			at := value.Path{{Key: "cookie"}}
			if name, _, named := strings.Cut(cookie, "="); named {
				at = at.Key(strings.TrimSpace(name))
			}
			f.text(at, cookie, "")
		}
	}
}

// A view of a message drops the labels, so placeholders are disguised while one is made.
var (
	disguise = strings.NewReplacer("__redacted_", "__redacted-")
	reveal   = strings.NewReplacer("__redacted-", "__redacted_")
)

func (f *placeFinder) url(req *httpmsg.Request) {
	if !redact.HasPlaceholder(req.URL) {
		return
	}
	f.text(value.Path{{Key: "url"}}, req.Origin()+req.Path(), "")
	disguised := httpmsg.Request{URL: disguise.Replace(req.URL)}
	f.value(value.Path{{Key: "query"}}, disguised.View(f.limits).Field("query"), "")
	_, fragment, _ := strings.Cut(req.URL, "#")
	f.text(value.Path{{Key: "url"}}, fragment, "")
}

func (f *placeFinder) body(m *httpmsg.Message) {
	plain, err := m.Decoded(f.limits)
	if err != nil || !redact.HasPlaceholder(value.AsString(plain)) {
		return
	}
	disguised := httpmsg.Message{
		Header: httpmsg.Header{{Name: "Content-Type", Value: m.Header.Get("Content-Type")}},
		Body:   httpmsg.Body{Data: []byte(disguise.Replace(value.AsString(plain)))},
	}
	view, bodyType := disguised.BodyView(f.limits)
	at := value.Path{{Key: "body"}}
	if bodyType == httpmsg.TypeBytes {
		f.text(at, string(plain), "")
		return
	}
	f.value(at, view, "")
}

func (f *placeFinder) value(at value.Path, v value.Value, user string) {
	switch v.Kind() {
	case value.KindList:
		for i, item := range v.Items() {
			f.value(at.Index(i), item, user)
		}
	case value.KindRecord:
		beside := userIn(v)
		for i, key := range v.Keys() {
			key = reveal.Replace(key)
			f.text(at, key, "")
			f.value(at.Key(key), v.At(i), beside)
		}
	default:
		f.text(at, reveal.Replace(v.Text()), user)
	}
}

// userNames are the names of fields that say who signs in, the surest first, in lower case and without punctuation.
var userNames = []string{"username", "jusername", "login", "user", "email", "log", "u"}

// userIn returns the user name among the members of a form or a JSON object, or "".
func userIn(record value.Value) (user string) {
	best := len(userNames)
	for i, key := range record.Keys() {
		// Rails and PHP write user[email].
		name := strings.ToLower(key[strings.LastIndexByte(key, '[')+1:])
		name = strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' }), "")
		rank := slices.Index(userNames, name)
		if rank >= 0 && rank < best && record.At(i).Text() != "" {
			best = rank
			user = reveal.Replace(record.At(i).Text())
		}
	}
	return user
}
