package replay

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// A Class says what sending a request may do. Config files and JSON call it the request's "effect".
type Class string

// The classes. A publication, and a request of unknown class, is never sent.
const (
	Read           Class = "read"
	Write          Class = "write"
	Unknown        Class = "unknown"
	Authentication Class = "authentication"
	Publication    Class = "publication"
)

// classes goes from the loosest to the strictest.
var classes = []Class{Read, Write, Unknown, Authentication, Publication}

func stricter(a, b Class) Class {
	if slices.Index(classes, b) > slices.Index(classes, a) {
		return b
	}
	return a
}

// gate returns the user's spelling of the option that allows the class, or "" if none does.
func (c Class) gate(names option.Names) string {
	switch c {
	case Read:
		return names.Of(option.AllowRead)
	case Write:
		return names.Of(option.AllowWrite)
	case Authentication:
		return names.Of(option.AllowSignIn)
	}
	return ""
}

// A Classifier gives each request its class.
type Classifier struct {
	routes []routeClass
	names  option.Names
}

// A routeClass is a route to which the settings give a class.
type routeClass struct {
	pattern route.Pattern
	class   Class
}

// NewClassifier reads the classes that the settings give to routes. names is for the reasons in its decisions.
func NewClassifier(settings Settings, names option.Names) (*Classifier, error) {
	c := &Classifier{names: names}
	for _, r := range settings.Routes {
		pattern, err := route.Parse(r.Route)
		if err != nil {
			return nil, err
		}
		switch class := Class(strings.ToLower(r.Class)); {
		case class == "":
		case class == Read:
			return nil, fmt.Errorf(
				`route %q: effect = "read" would loosen its class, and a setting can only tighten one`, r.Route)
		case !slices.Contains(classes, class):
			return nil, fmt.Errorf(
				"route %q: effect = %q is not a class; it can be write, authentication, publication or unknown",
				r.Route, r.Class)
		default:
			c.routes = append(c.routes, routeClass{pattern: pattern, class: class})
		}
	}
	return c, nil
}

// Classify returns the strictest class that the request's method, its overriding methods, its content and the
// settings give it.
func (c *Classifier) Classify(req *httpmsg.Request) Class {
	class, _, _ := c.classify(req, nil)
	return class
}

// classify also goes by the descriptions of the operation's secrets. It also returns the class that the request would
// have if it were no authentication, and whether it may write.
func (c *Classifier) classify(req *httpmsg.Request, secrets []secret.Info) (class, otherwise Class, writes bool) {
	otherwise = methodClass(req.Method)
	writes = !isSafe(req.Method)
	overrides := overridingMethods(req)
	for _, method := range overrides {
		otherwise = stricter(otherwise, methodClass(method))
		writes = writes || !isSafe(method)
	}
	authenticates := slices.ContainsFunc(secrets, func(info secret.Info) bool { return info.Password }) || signsIn(req)
	for _, r := range c.routes {
		switch {
		case !r.matches(req, overrides):
		case r.class == Authentication:
			authenticates = true
		default:
			otherwise = stricter(otherwise, r.class)
			writes = true
		}
	}
	if authenticates {
		return stricter(otherwise, Authentication), otherwise, writes
	}
	return otherwise, otherwise, writes
}

// matches reports whether the request may reach the route, by its own method or an overriding one.
func (r routeClass) matches(req *httpmsg.Request, overrides []string) bool {
	reaches := func(method string) bool {
		return r.pattern.MayReach(route.Target{Method: method, Origin: req.Origin(), Path: req.Path()})
	}
	return reaches(req.Method) || slices.ContainsFunc(overrides, reaches)
}

func methodClass(method string) Class {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return Read
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return Write
	}
	return Unknown
}

// isSafe reports whether IANA's registry of HTTP methods says that a method changes nothing. It says so of PRI too,
// but that starts an HTTP/2 connection, which may carry anything.
func isSafe(method string) bool {
	return methodClass(method) == Read ||
		slices.Contains([]string{"PROPFIND", "QUERY", "REPORT", "SEARCH", http.MethodTrace}, method)
}

// overridingMethods returns the methods that a framework may use in place of the request's own: from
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
		if isMethodOverride(f.Name) {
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

func isMethodOverride(header string) bool {
	// The first two tests save folding most names.
	return len(header) >= len("X-HTTP-Method") && header[0]|0x20 == 'x' &&
		slices.Contains([]string{"xhttpmethodoverride", "xhttpmethod", "xmethodoverride"}, fold(header))
}

// parameters visits the query, and the top level of a body that may have a _method.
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

// mayMention reports whether the body may contain one of the words, without parsing it. It is true for any body in
// which a word could be compressed or escaped.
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

// signInWords has a part of every name that signInName accepts.
var signInWords = []string{"pass", "pwd", "secret", "assertion", "grant", "refresh", "verifier", "saml"}

func signInName(name string) bool {
	name = fold(name)
	endsName := func(ending string) bool { return strings.HasSuffix(name, ending) }
	return name == "pass" || name == "pwd" || slices.ContainsFunc(signInEndings, endsName)
}

// signsIn reports whether a request presents a password, a client secret or a token grant. Its
// Authorization header does not count, since the recorded one is never sent.
func signsIn(req *httpmsg.Request) bool {
	// Redaction has listed the secrets, even those of a body that it then withheld.
	for _, text := range req.Redacted {
		path, err := value.ParsePath(text)
		if err == nil && slices.ContainsFunc(path, func(s value.Step) bool { return signInName(s.Key) }) {
			return true
		}
	}
	for name, text := range req.Parameters() {
		if text != "" && signInName(name) {
			return true
		}
	}
	if len(req.Body.Data) == 0 || !mayMention(req, signInWords...) {
		return false
	}
	body, _ := req.BodyView(httpmsg.Limits{})
	return holdsSignIn(body)
}

func holdsSignIn(v value.Value) bool {
	for i, key := range v.Keys() {
		// A boolean such as "has_password": true does not count, nor does an empty field.
		member := v.At(i)
		if (member.Len() > 0 || member.Kind() == value.KindNumber) && signInName(key) || holdsSignIn(member) {
			return true
		}
	}
	return slices.ContainsFunc(v.Items(), holdsSignIn)
}
