package compare

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

// Flask, Django and Tornado sign a payload together with the time in seconds: PAYLOAD.TIME.SIGNATURE, with their own
// separators and digits. Whether two such values are the same depends only on where the seconds fall in a run.

// signedPayload returns what precedes the time in a value that was signed during the present request.
func (m *Matcher) signedPayload(plain string) (payload string, ok bool) {
	const separators = ".:|"
	from, to := (m.msg.Window.LiveStart-clockSlack)/second, m.msg.Window.LiveEnd/second
	isNow := func(unix int64) bool { return unix > 0 && from <= unix && unix <= to }
	for start := 0; ; {
		length := strings.IndexAny(plain[start:], separators)
		if length < 0 {
			return "", false
		}
		if start > 0 && slices.ContainsFunc(unixSeconds(plain[start:start+length]), isNow) {
			return plain[:start], true
		}
		start += length + 1
	}
}

// findStableSecret notes a secret that a calibration has repeated, unless it was signed with the time. A recorded request
// that was slow may have signed it in the very second that the calibration's clock shows.
func (m *Matcher) findStableSecret(label, plain string) {
	if _, justSigned := m.signedPayload(plain); !justSigned {
		m.findStable(label)
	}
}

// isSignedAgain reports whether a value is an earlier one, signed with the present time.
func (m *Matcher) isSignedAgain(earlier, plain string) bool {
	payload, ok := m.signedPayload(plain)
	return ok && strings.HasPrefix(earlier, payload)
}

// unixSeconds returns the times that a field may spell: in decimal, in base64url or in base 62.
func unixSeconds(field string) (times []int64) {
	const shortLength = 6
	if len(field) != shortLength {
		decimal, _ := strconv.ParseInt(field, 10, 64) // 0 is no time
		return []int64{decimal}
	}
	if raw, err := base64.RawURLEncoding.DecodeString(field); err == nil && len(raw) == 4 {
		times = append(times, int64(binary.BigEndian.Uint32(raw)))
	}
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var unix int64
	for _, c := range field {
		digit := strings.IndexRune(digits, c)
		if digit < 0 {
			return times
		}
		unix = unix*int64(len(digits)) + int64(digit)
	}
	return append(times, unix)
}
