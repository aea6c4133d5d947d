package replay

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/option"
)

// credentials are the user's secrets, which are sent in place of redacted ones.
type credentials struct {
	// variables and values are by label. The label "" is for any other Authorization.
	variables, values map[string]string
	// seen has the header in which a label first appears, for every label in variables and a few others.
	seen  map[string]string
	names option.Names
}

const maxLabelsListed = 8

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// newCredentials reads NAME and LABEL=NAME. Of two entries for one label, the later wins.
func newCredentials(entries []string, names option.Names) (*credentials, error) {
	c := &credentials{
		variables: map[string]string{},
		values:    map[string]string{},
		seen:      map[string]string{},
		names:     names,
	}
	for _, entry := range entries {
		label, name, labelled := strings.Cut(entry, "=")
		if !labelled {
			label = ""
			name = entry
		}
		validLabel := label != "" && redact.Label("__redacted_"+label+"__") == label
		if !variableName.MatchString(name) || labelled && !validLabel {
			// The error does not quote the entry, since a secret may have been put there by mistake.
			return nil, names.Errorf("%s takes the name of an environment variable, "+
				"or LABEL=NAME such as cred2=ADMIN_TOKEN, and never the credential itself", option.AuthEnv)
		}
		c.variables[label] = name
	}
	return c, nil
}

// survey notes the labels in a recorded request.
func (c *credentials) survey(req *httpmsg.Request) {
	if len(req.Redacted) == 0 {
		return
	}
	content := httpmsg.Header{{Name: "the URL", Value: req.URL}, {Name: "the body", Value: asString(req.Body.Data)}}
	for _, f := range slices.Concat(req.Header, content) {
		for rest := f.Value; redact.Label(rest) != ""; {
			label := redact.Label(rest)
			if c.seen[label] == "" && (len(c.seen) < maxLabelsListed || c.variables[label] != "") {
				c.seen[strings.Clone(label)] = strings.Clone(f.Name)
			}
			_, rest, _ = strings.Cut(rest, label+"__")
		}
	}
}

// labels lists some of the recording's credentials, for a message.
func (c *credentials) labels() string {
	var list []string
	for _, label := range slices.Sorted(maps.Keys(c.seen)) {
		list = append(list, label+" ("+c.seen[label]+")")
	}
	if len(list) == 0 {
		return "none"
	}
	return strings.Join(list, ", ")
}

func (c *credentials) checkLabels() error {
	for _, label := range slices.Sorted(maps.Keys(c.variables)) {
		if label != "" && c.seen[label] == "" {
			return c.names.Errorf("%s %s: no request in the recording has that credential; it has %s",
				option.AuthEnv, label, c.labels())
		}
	}
	return nil
}

// resolveCredentials takes the values of Settings.AuthEnv from env, and returns the first error. It hides every one
// that it finds, since the error may come with what a process has printed.
func (p *Plan) resolveCredentials(env []string) (first error) {
	c := p.auth
	for _, label := range slices.Sorted(maps.Keys(c.variables)) {
		name := c.variables[label]
		secret, err := lookUp(env, name, option.AuthEnv, c.names)
		secret = strings.TrimSpace(secret)
		if err == nil && !httpguts.ValidHeaderFieldValue(secret) {
			err = c.names.Errorf("%s: the variable %s holds a line break or another character that a header cannot",
				option.AuthEnv, name)
		}
		p.hideSupplied(secret[strings.LastIndexByte(secret, ' ')+1:])
		if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		c.values[label] = secret
		if label != "" {
			p.secrets.SupplyLabel(label, secret) // for its places other than Authorization
		}
	}
	return first
}

// lookUp returns the value of a variable in env, where the last entry for a name wins. source is the option that named
// it.
func lookUp(env []string, name string, source option.Option, names option.Names) (value string, _ error) {
	for _, entry := range env {
		if text, ok := strings.CutPrefix(entry, name+"="); ok {
			value = text
		}
	}
	isShort := len(name) <= 16 && source == option.AuthEnv // a token is longer, but a password need not be
	looksLikeName := variableName.MatchString(name) && (name == strings.ToUpper(name) || isShort)
	switch {
	case strings.TrimSpace(value) != "":
		return value, nil
	case !looksLikeName:
		// It may be a credential, so the error does not quote it.
		return "", names.Errorf("%s names a variable that is not set; "+
			"it takes the variable's name, and never the credential itself", source)
	}
	return "", names.Errorf("%s: the variable %s is not set, or is empty", source, name)
}

// authorization returns what to send in place of a recorded Authorization, or "". A value that is one
// word gets the recorded scheme before it.
func (c *credentials) authorization(recorded string) string {
	secret, ok := c.values[redact.Label(recorded)]
	if !ok {
		secret = c.values[""]
	}
	scheme, rest, _ := strings.Cut(recorded, " ")
	// A label in "Basic user:LABEL" is that of the password, and the user may have given just that.
	if ok && redact.IsBasic(scheme) && strings.Contains(rest, ":") && !hasUserAndPassword(secret) {
		return ""
	}
	if secret != "" && !strings.Contains(secret, " ") && redact.HasPlaceholder(rest) && !redact.HasPlaceholder(scheme) {
		return scheme + " " + secret
	}
	return secret
}

// hasUserAndPassword reports whether a value is a whole Basic credential, with or without its scheme.
func hasUserAndPassword(value string) bool {
	_, encoded := redact.CutScheme(value)
	plain, err := base64.StdEncoding.DecodeString(encoded)
	return err == nil && bytes.Contains(plain, []byte(":"))
}
