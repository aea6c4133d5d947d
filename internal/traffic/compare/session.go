package compare

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/fresh"
)

// A session's state that is sealed whole differs in every run: it has tokens and times, and is often signed with the
// present second. But it also says who the user is. So it is opened and unwrapped, and the rest of it is compared.

// sameSession reports whether a live state may stand for a label. known is the value that the label has, if any.
func (m *Matcher) sameSession(before string, info secret.Info, known fresh.Secret, live string) bool {
	recorded, ok := m.opened(info)
	if ok && sameState(m.draft.Substitute(&m.site, unwrapState(recorded), false), unwrapState(live)) {
		return true
	}
	if known.Plain != "" && sameState(unwrapState(known.Plain), unwrapState(live)) {
		return true
	}
	if m.opts.Keyring == nil {
		m.unchecked = append(m.unchecked, needsKey)
		return true
	}
	// It may be encrypted. Then only a calibration can show that it is new in each run.
	return isLike(info.Shape, live) && !m.belongsToAnother(info, live) &&
		(m.differedInCalibration(before) || m.learnSecret(before))
}

// signedState matches what Django and itsdangerous make of a payload, with a dot before it if it is compressed.
var signedState = regexp.MustCompile(`^(\.?)([\w-]+)[:.][\w-]{6}[:.][\w-]{27,}$`)

// maxState bounds what a compressed state may grow to.
const maxState = 16 << 20

// unwrapState returns a state without its signature, its base64 and its compression.
func unwrapState(state string) string {
	parts := signedState.FindStringSubmatch(state)
	if parts == nil {
		if plain, err := base64.StdEncoding.DecodeString(state); err == nil {
			return string(plain)
		}
		return state
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[2])
	if err == nil && parts[1] != "" {
		var inflated io.Reader
		inflated, err = zlib.NewReader(bytes.NewReader(payload))
		if err == nil {
			payload, err = io.ReadAll(io.LimitReader(inflated, maxState))
		}
	}
	if err != nil {
		return state
	}
	return string(payload)
}

// varyingInState matches a UUID, a time, and a word that may be a token.
var varyingInState = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|` +
	`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?|\b1\d{9}(?:\d{3}|\.\d+)?\b|[\w+/-]{20,}`)

// maskState replaces the times and the tokens in a state. A UUID stays, since it may be the user's id.
func maskState(state string) string {
	return varyingInState.ReplaceAllStringFunc(state, func(part string) string {
		isTime := strings.Trim(part, "0123456789-:.T ") == ""
		if fresh.NextUUID(part, 0) == 0 || !isTime && !secret.LooksRandom(part) {
			return part
		}
		return "*"
	})
}

func sameState(recorded, live string) bool {
	recorded = maskState(recorded)
	live = maskState(live)
	if recorded == live || utf8.ValidString(recorded) {
		return recorded == live
	}
	// Go's gob writes the members of a map in any order.
	was, now := []byte(recorded), []byte(live)
	slices.Sort(was)
	slices.Sort(now)
	return bytes.Equal(was, now)
}
