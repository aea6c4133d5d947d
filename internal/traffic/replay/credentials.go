package replay

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
)

// credentials are the fresh secrets that go in the place of redacted ones.
type credentials struct {
	// variables and values are by label. The label "" is for any other Authorization.
	variables, values map[string]string
	// seen has the header in which each label was first met: every label asked for, and some others.
	seen map[string]string
}

const maxLabelsListed = 8

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// newCredentials reads NAME and LABEL=NAME. Of two for one label, the later counts.
func newCredentials(entries []string) (*credentials, error) {
	c := &credentials{variables: map[string]string{}, values: map[string]string{}, seen: map[string]string{}}
	for _, entry := range entries {
		label, name, labelled := strings.Cut(entry, "=")
		if !labelled {
			label, name = "", entry
		}
		// The entry is not repeated, since a secret may have been put there by mistake.
		if !variableName.MatchString(name) || labelled && (label == "" || redact.Label("__redacted_"+label+"__") != label) {
			return nil, errors.New("--auth-env takes the name of an environment variable, or LABEL=NAME such as cred2=ADMIN_TOKEN, and never the credential itself")
		}
		c.variables[label] = name
	}
	return c, nil
}

func (c *credentials) survey(req *httpmsg.Request) {
	if len(req.Redacted) == 0 {
		return
	}
	for _, f := range req.Header {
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
			return fmt.Errorf("--auth-env %s: no request in the recording has that credential; it has %s", label, c.labels())
		}
	}
	return nil
}

// resolve takes the values from env, in which the last of a name counts, and has the redactor hide them.
func (c *credentials) resolve(env []string, redactor *redact.Redactor) error {
	for _, label := range slices.Sorted(maps.Keys(c.variables)) {
		name, secret := c.variables[label], ""
		for _, entry := range env {
			if text, ok := strings.CutPrefix(entry, name+"="); ok {
				secret = strings.TrimSpace(text)
			}
		}
		switch {
		case secret == "" && len(name) > 16 && name != strings.ToUpper(name):
			return errors.New("--auth-env names a variable that is not set; it takes the variable's name, and never the credential itself")
		case secret == "":
			return fmt.Errorf("--auth-env: the variable %s is not set, or is empty", name)
		case !httpguts.ValidHeaderFieldValue(secret):
			return fmt.Errorf("--auth-env: the variable %s holds a line break or another character that a header cannot", name)
		}
		c.values[label] = secret
		// A short one would be found in places that have nothing to do with it.
		if bare := secret[strings.LastIndexByte(secret, ' ')+1:]; len(bare) >= recording.MinSecret {
			redactor.AddSecret(bare)
		}
	}
	return nil
}

// authorization returns what to send in place of a recorded Authorization, or "". A value that is one
// word gets the recorded scheme before it.
func (c *credentials) authorization(recorded string) string {
	secret, ok := c.values[redact.Label(recorded)]
	if !ok {
		secret = c.values[""]
	}
	scheme, rest, _ := strings.Cut(recorded, " ")
	if secret != "" && !strings.Contains(secret, " ") && redact.HasPlaceholder(rest) && !redact.HasPlaceholder(scheme) {
		return scheme + " " + secret
	}
	return secret
}

// refill returns text with a fresh credential for each placeholder, or "" unless it has some and each
// has been given one by its label.
func (c *credentials) refill(text string) string {
	if len(c.values) == 0 || !redact.HasPlaceholder(text) {
		return ""
	}
	whole := true
	text = redact.Refill(text, func(label string) string {
		whole = whole && label != "" && c.values[label] != ""
		return c.values[label]
	})
	if !whole {
		return ""
	}
	return text
}

// cookies returns those of a Cookie header that can be refilled.
func (c *credentials) cookies(recorded string) string {
	var kept []string
	for cookie := range strings.SplitSeq(recorded, ";") {
		cookie = c.refill(strings.TrimSpace(cookie))
		if cookie != "" {
			kept = append(kept, cookie)
		}
	}
	return strings.Join(kept, "; ")
}
