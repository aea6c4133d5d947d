package compare

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/value"
)

// A client often works out a key's time to live as a deadline less the present time, and then sends 86399 seconds in
// one run and 86400 in the next. Its two readings of the clock lie within one request. So two times to live are equal
// if they differ by no more than the request lasted, and by one unit for rounding.

// ttlUnits has the arguments of a command that are times to live.
var ttlUnits = map[string]time.Duration{"ttl_seconds": time.Second, "ttl_ms": time.Millisecond}

// sessionTTL is the member under which express-session keeps one in the session itself, in milliseconds.
const sessionTTL = "originalMaxAge"

var ttlMember = regexp.MustCompile(`"(?:ttl_seconds|ttl_ms|` + sessionTTL + `)":"?\d+`)

// withoutTTLs returns JSON without the members that are named as times to live.
func withoutTTLs(text string) string {
	if !strings.Contains(text, `"ttl_`) && !strings.Contains(text, sessionTTL) {
		return text
	}
	return ttlMember.ReplaceAllLiteralString(text, "")
}

// ttlShare keeps a slow request from excusing a real change: the difference is at most this fraction of the whole.
const ttlShare = 50

// sameTTL reports whether the present value is a time to live that differs only by when the clock was read.
func (m *Matcher) sameTTL(was, now string) bool {
	if !m.msg.Statement {
		return false
	}
	unit := ttlUnit(m.site.Path).Microseconds()
	if unit == 0 {
		return false
	}
	recorded, _ := strconv.ParseInt(was, 10, 64)
	live, _ := strconv.ParseInt(now, 10, 64)
	w := m.msg.Window
	longest := max(w.RecordedEnd-w.RecordedStart, w.LiveEnd-w.LiveStart) + clockSlack
	shorter := min(recorded, live)
	if shorter <= 0 || max(recorded, live)-shorter > min(1+longest/unit, shorter/ttlShare) {
		return false
	}
	m.excuse(Timestamp)
	return true
}

// ttlUnit returns 0 unless a path is that of a time to live, in a command or in one of a transaction's.
func ttlUnit(at value.Path) time.Duration {
	if n := len(at); n > 2 && at[n-2].Key == "cookie" && at[n-1].Key == sessionTTL {
		return time.Millisecond
	}
	if len(at) > 2 && at[0].Key == "commands" {
		at = at[2:]
	}
	if len(at) != 2 || at[0].Key != "args" {
		return 0
	}
	return ttlUnits[at[1].Key]
}
