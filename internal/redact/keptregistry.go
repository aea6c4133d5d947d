package redact

import "github.com/reprise/reprise/internal/secret"

// This file is the registry's part in keeping what a database holds: see kept.go.

// markKept notes that a database holds the secret of e.
func (g *registry) markKept(e *entry, text string, kind secret.Kind) {
	if e.kept == "" || e.kept == secret.Private {
		e.kept = kind
	}
	g.isPresented(e)
	if e.info.Label == "" {
		e.info = secret.Info{
			Label:       e.label(),
			Kind:        secret.Credential,
			Fingerprint: g.keyring.Fingerprint(text),
			Shape:       secret.StoredShape(text),
		}
	}
}

// sealLiteral seals the number or the boolean that was listed last, which a database holds and a path names.
func (g *registry) sealLiteral(e *entry, literal string) {
	g.markKept(e, literal, secret.Private)
	if !e.presented {
		g.uses[len(g.uses)-1].rowSeal = g.keyring.Seal(e.label(), literal)
	}
}

// isPresented reports whether a client has presented the secret of e, also before e was forgotten and made again.
func (g *registry) isPresented(e *entry) bool {
	if !e.presented && !e.numbered && g.presented.has(g.stored.fact(e.label(), "")) {
		e.presented = true
	}
	return e.presented
}

// present makes a secret one that is never stored, even if a database holds it.
func (g *registry) present(e *entry) {
	if g == nil || e.presented {
		return
	}
	e.presented = true
	if !e.numbered {
		g.presented.add(g.stored.fact(e.label(), ""))
	}
	if g.hasRowSeals && g.stored.has(g.stored.fact(e.label(), wasKept)) {
		g.unsealed = append(g.unsealed, unsealing{label: e.label(), rowsToo: true})
	}
}

// describeKept completes the description of a use of what a database holds.
func (g *registry) describeKept(info *secret.Info, u use) {
	kind := u.entry.kept
	if kind == "" && u.rowSeal != "" {
		kind = secret.Stored // a sweep has found it in a row
	}
	switch {
	case kind == "":
	case u.entry.presented && info.Kind != secret.JWT:
		info.Kind = secret.Credential
		info.Sealed = ""
	case u.entry.presented:
	default:
		if info.Kind != secret.JWT {
			info.Kind = kind
		}
		info.Sealed = u.rowSeal
		if u.rowSeal != "" && g.keyring != nil {
			g.noteRowSeal(info.Label)
		}
	}
}

// prepareForRows gives a sweep's copy of an entry the seal that a row needs, unless the secret is never to be stored.
func (g *registry) prepareForRows(copied *entry, found revelation) {
	if g.isPresented(found.entry) {
		return
	}
	copied.kept = found.entry.kept
	copied.rowSeal = g.keyring.Seal(found.entry.label(), found.text)
	g.noteRowSeal(found.entry.label())
}

func (g *registry) noteRowSeal(label string) {
	g.hasRowSeals = true
	g.stored.add(g.stored.fact(label, wasKept))
}
