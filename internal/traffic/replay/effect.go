package replay

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// An Effect is what sending a request may do to the world.
type Effect string

// The effects. Only reads and writes are ever sent.
const (
	Read           Effect = "read"
	Write          Effect = "write"
	Unknown        Effect = "unknown"
	Authentication Effect = "authentication"
	Publication    Effect = "publication"
)

// effects goes from the loosest to the strictest.
var effects = []Effect{Read, Write, Unknown, Authentication, Publication}

func stricter(a, b Effect) Effect {
	if slices.Index(effects, b) > slices.Index(effects, a) {
		return b
	}
	return a
}

// Flag returns the flag that allows the effect, or "" if none does.
func (e Effect) Flag() string {
	switch e {
	case Read:
		return "--allow-read"
	case Write:
		return "--allow-write"
	}
	return ""
}

// A Classifier gives each request its effect.
type Classifier struct {
	marks []mark
}

// A mark is a route to which the settings give an effect.
type mark struct {
	route  route.Pattern
	effect Effect
}

// NewClassifier reads the effects that the settings give to routes.
func NewClassifier(settings config.Replay) (*Classifier, error) {
	c := new(Classifier)
	for _, entry := range settings.Routes {
		pattern, err := route.Parse(entry.Route)
		if err != nil {
			return nil, err
		}
		switch effect := Effect(strings.ToLower(entry.Effect)); {
		case effect == "":
		case effect == Read:
			return nil, fmt.Errorf(`route %q: effect = "read" would loosen its class, and a setting can only tighten one`, entry.Route)
		case !slices.Contains(effects, effect):
			return nil, fmt.Errorf("route %q: the effect is %q; it can be write, authentication, publication or unknown", entry.Route, entry.Effect)
		default:
			c.marks = append(c.marks, mark{pattern, effect})
		}
	}
	return c, nil
}

// Effect returns the strictest class that the request's method, its overrides, its content and the
// settings give it.
func (c *Classifier) Effect(req *httpmsg.Request) Effect {
	effect, overrides := methodEffect(req.Method), overridingMethods(req)
	for _, method := range overrides {
		effect = stricter(effect, methodEffect(method))
	}
	if signsIn(req) {
		effect = Authentication
	}
	for _, m := range c.marks {
		if m.reaches(req, overrides) {
			effect = stricter(effect, m.effect)
		}
	}
	return effect
}

func (m mark) reaches(req *httpmsg.Request, overrides []string) bool {
	reaches := func(method string) bool { return m.route.MayReach(method, req.Origin(), req.Path()) }
	return reaches(req.Method) || slices.ContainsFunc(overrides, reaches)
}

func methodEffect(method string) Effect {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return Read
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return Write
	}
	return Unknown
}

// overridingMethods returns the methods that a framework may take in place of the request's own: from
// the override headers, and from a _method parameter.
func overridingMethods(req *httpmsg.Request) []string {
	var methods []string
	add := func(text string) {
		for method := range strings.SplitSeq(text, ",") {
			method = strings.TrimSpace(method)
			if method != "" {
				methods = append(methods, strings.ToUpper(method))
			}
		}
	}
	for _, f := range req.Header {
		if len(f.Name) >= len("X-HTTP-Method") && f.Name[0]|0x20 == 'x' &&
			slices.Contains([]string{"xhttpmethodoverride", "xhttpmethod", "xmethodoverride"}, fold(f.Name)) {
			add(f.Value)
		}
	}
	parameters(req, func(name, text string) {
		if strings.EqualFold(name, "_method") {
			add(text)
		}
	})
	return methods
}

// parameters visits the query and the top level of the body.
func parameters(req *httpmsg.Request, visit func(name, text string)) {
	for name, text := range req.Parameters() {
		visit(name, text)
	}
	if len(req.Body.Data) == 0 || !mayMention(req, "_method") {
		return
	}
	body, _ := req.BodyView(httpmsg.Limits{})
	for i, name := range body.Keys() {
		for _, v := range append([]value.Value{body.At(i)}, body.At(i).Items()...) {
			visit(name, v.Text())
		}
	}
}

// mayMention is a quick look at a body, which errs towards yes.
func mayMention(req *httpmsg.Request, words ...string) bool {
	text := strings.ToLower(string(req.Body.Data))
	return req.Header.Has("Content-Encoding") || strings.Contains(text, "%") || strings.Contains(text, `\u00`) ||
		slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// fold keeps a name's letters and digits, in lower case.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if lower := r | 0x20; 'a' <= lower && lower <= 'z' {
			return lower
		}
		if '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, name)
}

// signInEndings end the names under which a password, a client secret or a token grant is presented.
var signInEndings = []string{
	"password", "password1", "password2", "passwd", "passphrase", "passcode",
	"clientsecret", "clientassertion", "granttype", "refreshtoken", "codeverifier", "samlresponse",
}

func signInName(name string) bool {
	name = fold(name)
	return name == "pass" || name == "pwd" || slices.ContainsFunc(signInEndings, func(end string) bool { return strings.HasSuffix(name, end) })
}

// signsIn reports whether a request presents a password, a client secret or a token grant. Its
// Authorization header does not count, since that is never sent.
func signsIn(req *httpmsg.Request) bool {
	// Redaction has listed the secrets, even those of a body that it then withheld.
	for _, text := range req.Redacted {
		if path, err := value.ParsePath(text); err == nil && slices.ContainsFunc(path, func(s value.Step) bool { return signInName(s.Key) }) {
			return true
		}
	}
	for name, text := range req.Parameters() {
		if text != "" && signInName(name) {
			return true
		}
	}
	if len(req.Body.Data) == 0 || !mayMention(req, "pass", "pwd", "secret", "assertion", "grant", "refresh", "verifier", "saml") {
		return false
	}
	body, _ := req.BodyView(httpmsg.Limits{})
	return holdsSignIn(body)
}

func holdsSignIn(v value.Value) bool {
	for i, key := range v.Keys() {
		// Not "has_password": true, nor a blank field.
		member := v.At(i)
		if (member.Len() > 0 || member.Kind() == value.KindNumber) && signInName(key) || holdsSignIn(member) {
			return true
		}
	}
	return slices.ContainsFunc(v.Items(), holdsSignIn)
}
