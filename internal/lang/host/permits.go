package host

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// Permits is what a rule's header allows.
type Permits struct {
	restricted  bool
	scopes      map[bytecode.PermissionKind][]string
	writeBounds []string
}

// PermitsOf reads a header.
func PermitsOf(h rule.Header) Permits {
	p := Permits{
		restricted:  h.Governed() || len(h.Permissions) > 0,
		scopes:      map[bytecode.PermissionKind][]string{},
		writeBounds: h.WriteBounds,
	}
	for _, entry := range h.Permissions {
		kind := bytecode.PermissionKind(entry.Kind)
		p.scopes[kind] = append(p.scopes[kind], entry.Scope)
	}
	return p
}

// allows reports whether some entry of this kind has no scope, or has a scope for which covers is true.
func (p Permits) allows(kind bytecode.PermissionKind, covers func(scope string) bool) bool {
	return !p.restricted ||
		slices.ContainsFunc(p.scopes[kind], func(scope string) bool { return scope == "" || covers(scope) })
}

func anyScope(string) bool { return true }

func denied(format string, args ...any) error { return failure("Permission denied: "+format, args...) }

// Check returns an error if the header alone forbids an effect. The scope of a path depends on links, and that of
// a model on the settings, so the live handlers check those.
func (p Permits) Check(ability, op string, args value.Value) error {
	need := func(kind bytecode.PermissionKind, entry string) error {
		if p.allows(kind, anyScope) {
			return nil
		}
		return denied("the rule has no %q entry under Permissions:", entry)
	}
	switch ability {
	case vm.AbilityHTTP:
		if err := need(bytecode.MayHTTP, "HTTP requests"); err != nil {
			return err
		}
		u, err := url.Parse(args.Field("url").Text())
		if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			return failure("%v is not an http or https URL", args.Field("url"))
		}
		return p.checkURL(u)
	case vm.AbilityFile:
		if IsWrite(ability, op, args) {
			return need(bytecode.MayWrite, "Write files")
		}
		return need(bytecode.MayRead, "Read files")
	case vm.AbilityClock:
		return need(bytecode.MayClock, "Clock")
	case vm.AbilityRandom:
		return need(bytecode.MayRandom, "Randomness")
	case vm.AbilityModel:
		return need(bytecode.MayModel, "Call language models")
	case vm.AbilityService:
		name := args.Field("name").Text()
		if !p.allows(bytecode.MayService, func(scope string) bool { return serviceKey(scope) == serviceKey(name) }) {
			return denied(`the rule has no "Call %s service" entry under Permissions:`, name)
		}
	}
	return nil
}

func (p Permits) checkURL(u *url.URL) error {
	if u.User != nil {
		return denied("a URL cannot hold a user name or password; bind the credential in reprise.toml")
	}
	if !p.allows(bytecode.MayHTTP, func(scope string) bool { return inScope(scope, u) }) {
		return denied(`%s://%s%s is outside the rule's "HTTP requests" scopes`, u.Scheme, u.Host, u.EscapedPath())
	}
	return nil
}

// inScope reports whether u is within scope. It compares the host, whole leading path segments, and the scheme
// and port if the scope names them.
func inScope(scope string, u *url.URL) bool {
	if !strings.Contains(scope, "://") {
		scope = u.Scheme + "://" + scope
	}
	s, err := url.Parse(scope)
	if err != nil || s.Scheme != u.Scheme || !strings.EqualFold(s.Hostname(), u.Hostname()) {
		return false
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	if s.Port() != "" && s.Port() != port {
		return false
	}
	prefix := strings.TrimRight(s.EscapedPath(), "/")
	if prefix == "" {
		return true
	}
	rest, ok := strings.CutPrefix(u.EscapedPath(), prefix)
	return ok && (rest == "" || rest[0] == '/') && !hasDotDot(u.Path)
}

// hasDotDot reports whether a server might take part of a decoded path as "..".
func hasDotDot(path string) bool {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return true
		}
	}
	return false
}
