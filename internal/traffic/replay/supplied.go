package replay

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/option"
)

// This file handles Options.SecretEnv, whose values find their own places by their fingerprints.

// supplySecrets reads the variables. Call it before the survey.
func (p *Plan) supplySecrets() error {
	for _, name := range p.opts.SecretEnv {
		spellings, err := p.spellingsOf(name)
		if err != nil {
			return err
		}
		for _, value := range spellings {
			if p.keyring != nil {
				p.secrets.Supply(value)
			}
			p.hideSupplied(value)
		}
	}
	return nil
}

// spellingsOf returns a variable's value, and what it is without a line end or a scheme such as Bearer.
func (p *Plan) spellingsOf(name string) ([]string, error) {
	value, err := lookUp(p.opts.Environ, name, option.SecretEnv, p.opts.Names)
	trimmed := strings.TrimSpace(value)
	_, bare := redact.CutScheme(trimmed)
	return slices.Compact([]string{value, trimmed, bare}), err
}

// checkSupplied refuses a value that the recording does not have, since it would be sent nowhere.
func (p *Plan) checkSupplied() error {
	if p.keyring == nil {
		return nil
	}
	for _, name := range p.opts.SecretEnv {
		if spellings, _ := p.spellingsOf(name); !slices.ContainsFunc(spellings, p.secrets.Has) {
			return p.opts.Names.Errorf("%s %s: no secret in the recording has that value\n"+
				"hint: give the value that was used while recording; to send another, use %s LABEL=%[2]s, "+
				"with a label that reprise inspect shows", option.SecretEnv, name, option.AuthEnv)
		}
	}
	return nil
}

// warnOfKey says what cannot be done without the key under which the recording was made.
func (r *run) warnOfKey() {
	switch {
	case r.keyring != nil:
	case len(r.opts.SecretEnv) > 0:
		r.warnf("%s cannot find the places of its values, because the recording has no fingerprints "+
			"under this user's key; set $%s to the key under which it was made, or use %s LABEL=NAME",
			option.SecretEnv, secret.KeyVariable, option.AuthEnv)
	case r.hasSecrets:
		r.warnf("the recording was made under another key than this user's ($%s), "+
			"so whatever needs a redacted value is inconclusive", secret.KeyVariable)
	}
}
