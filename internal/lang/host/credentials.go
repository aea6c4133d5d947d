package host

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// Credential binds an environment variable to a header and a URL scope.
type Credential struct {
	Env    string
	Header string
	Prefix string // before the secret, such as "Bearer "
	Scope  string
}

type boundCredential struct {
	Credential
	secret string // empty if the variable is not set, or too short to use
}

func missingSecret(env string) string {
	return fmt.Sprintf("set the environment variable %s to a secret of at least %d characters", env, redact.ShortestCredential)
}

// secret reads an environment variable, whose value will be kept out of every result.
func (h *Host) secret(env string) string {
	secret := redact.CredentialIn(env)
	if secret == "" {
		return ""
	}
	if h.secrets == nil {
		h.secrets, _ = redact.New(redact.Options{}) // only a path can fail it
	}
	h.secrets.AddCredential(secret)
	return secret
}

func (h *Host) bindCredentials() error {
	for _, c := range h.Credentials {
		scope, err := url.Parse(c.Scope)
		switch {
		case c.Env == "" || !httpguts.ValidHeaderFieldName(c.Header):
			return fmt.Errorf("the credential for %q needs env, the name of an environment variable, and header", c.Scope)
		case err != nil || scope.Hostname() == "" || scope.User != nil || scope.Scheme != "http" && scope.Scheme != "https":
			return fmt.Errorf(`the credential in %s needs a scope such as "https://api.example.com/v1"`, c.Env)
		}
		if c.Prefix != "" && httpguts.ValidHeaderFieldName(c.Prefix) && strings.EqualFold(c.Header, "Authorization") {
			c.Prefix += " " // a scheme such as "Bearer" is never joined to its token
		}
		h.credentials = append(h.credentials, boundCredential{c, h.secret(c.Env)})
	}
	return nil
}

// credentialTransport adds credentials to each request as it is sent, so that a redirected request carries only
// the credentials for its own URL.
type credentialTransport struct{ *Host }

func (t credentialTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	narrowest := map[string]int{}
	for _, c := range t.credentials {
		name := http.CanonicalHeaderKey(c.Header)
		if !inScope(c.Scope, req.URL) || len(c.Scope) < narrowest[name] {
			continue
		}
		if c.secret == "" {
			return nil, fmt.Errorf("the credential for %s is missing: %s", c.Scope, missingSecret(c.Env))
		}
		narrowest[name] = len(c.Scope)
		req.Header.Set(name, c.Prefix+c.secret)
	}
	if req.Method != http.MethodGet {
		return sendOnce.RoundTrip(req)
	}
	return http.DefaultTransport.RoundTrip(req)
}

// sendOnce gives each write a connection of its own: on a reused one that closes, net/http may send it again.
var sendOnce = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}

// Secrets returns the environment variables of the credentials and providers that the
// rule may use: those that are set, and those that are not.
func (h *Host) Secrets() (set, unset []string) {
	note := func(env string) {
		if redact.CredentialIn(env) != "" {
			set = append(set, env)
		} else {
			unset = append(unset, env)
		}
	}
	for _, c := range h.credentials {
		u, _ := url.Parse(c.Scope) // it has been checked
		if h.permits.allows(bytecode.MayHTTP, func(scope string) bool {
			permitted, err := url.Parse(scope)
			return inScope(scope, u) || err == nil && inScope(c.Scope, permitted)
		}) {
			note(c.Env)
		}
	}
	for name, m := range h.Models {
		if m.Env != "" && h.permits.allows(bytecode.MayModel, func(scope string) bool {
			return strings.EqualFold(scope, name)
		}) {
			note(m.Env)
		}
	}
	slices.Sort(set)
	return slices.Compact(set), unset
}

func (h *Host) scrub(text string) string {
	if h.secrets == nil {
		return text
	}
	return string(h.secrets.RemoveGiven([]byte(text)))
}

// withoutSecrets scrubs every text, key and number of a result.
func (h *Host) withoutSecrets(v value.Value) value.Value {
	if h.secrets == nil {
		return v
	}
	switch v.Kind() {
	case value.KindText:
		return value.Text(strings.ToValidUTF8(h.scrub(v.Text()), "\uFFFD"))
	case value.KindNumber:
		if clean := h.scrub(v.String()); clean != v.String() {
			return value.Text(clean)
		}
	case value.KindList:
		items := make([]value.Value, v.Len())
		for i, item := range v.Items() {
			items[i] = h.withoutSecrets(item)
		}
		return value.List(items)
	case value.KindRecord:
		fields := make([]value.Field, v.Len())
		for i, key := range v.Keys() {
			fields[i] = value.Field{Key: h.withoutSecrets(value.Text(key)).Text(), Value: h.withoutSecrets(v.At(i))}
		}
		return value.Record(fields...)
	}
	return v
}
