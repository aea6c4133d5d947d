package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/value"
)

// This file compares the numbers and booleans that were redacted. They have no placeholder.

// hiddenLiteral compares a number or a boolean that redaction has replaced with 0 or false. It returns false if the
// recorded one is not such.
func (m *Matcher) hiddenLiteral(recorded, live value.Value) bool {
	if len(m.msg.Redacted) == 0 || recorded.Bool() || recorded.Kind() == value.KindNumber && recorded.Sign() != 0 {
		return false
	}
	at := m.placeInOperation()
	info, described := m.described(secretKey{at: at})
	if !described {
		return m.undescribedLiteral(recorded, live)
	}
	known, _ := m.draft.Secret(info.Label)
	text := live.String()
	switch {
	case known.Plain == text, m.hasFingerprint(info, literalSpellings(text)...):
	case m.opts.Keyring == nil:
		m.unchecked = append(m.unchecked, needsKey)
	case live.Kind() == value.KindNumber && known.Plain == "" && m.isFreshSecret(&m.site, "", info, text):
		m.draft.BindSecret(cmp.Or(info.Label, at), fresh.Secret{Plain: text})
		m.excuse(FreshValue)
	default:
		m.add(difference{change: changeDiffers + ", by its fingerprint"})
	}
	m.changed++
	return true
}

// placeInOperation returns the present path as a [secret.Info] has it.
func (m *Matcher) placeInOperation() string {
	if m.msg.Call {
		return "args." + m.site.Path.String()
	}
	return "result." + m.site.Path.String()
}

// nestedJSON compares two texts as JSON if redaction has replaced a number or a boolean inside the recorded one.
func (m *Matcher) nestedJSON(was, now string, scoped bool) bool {
	if len(m.msg.Secrets) == 0 || !strings.ContainsAny(was, "{[") {
		return false
	}
	place := m.placeInOperation()
	isInside := func(info secret.Info) bool {
		return strings.HasPrefix(info.At, place+".") || strings.HasPrefix(info.At, place+"[")
	}
	if !slices.ContainsFunc(m.msg.Secrets, isInside) {
		return false
	}
	recorded, recordedErr := value.ParseString(was)
	live, liveErr := value.ParseString(now)
	if recordedErr != nil || liveErr != nil {
		return false
	}
	m.value(recorded, live, scoped)
	m.changed++
	return true
}

// literalSpellings returns the usual ways to write a number, given its shortest.
func literalSpellings(number string) []string {
	if strings.Contains(number, ".") {
		return []string{number, number + "0"}
	}
	return []string{number, number + ".0", number + ".00"}
}

// undescribedLiteral accepts any value for one that was redacted with no fingerprint.
func (m *Matcher) undescribedLiteral(recorded, live value.Value) bool {
	described := slices.ContainsFunc(m.msg.Secrets, func(info secret.Info) bool { return info.Fingerprint != "" })
	redacted := slices.ContainsFunc(m.msg.Redacted, func(text string) bool {
		path, err := value.ParsePath(text)
		return err == nil && path.Matches(m.site.Path)
	})
	if described || !redacted {
		return false
	}
	m.notCompared = append(m.notCompared, m.pattern())
	if !value.Equal(recorded, live) {
		m.changed++
	}
	return true
}
