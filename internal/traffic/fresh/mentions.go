package fresh

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Mentions are the values that a request has. The response to a bulk write asks about each of its ids, so the request is
// read only once.
type Mentions struct {
	kinds map[string][]string // by whole value, and by each UUID within one
	long  string              // the values that can contain another, with a NUL after each
}

// MentionsOf reads a request.
func MentionsOf(request proto.Replayable, limits recording.Limits) *Mentions {
	m := &Mentions{kinds: map[string][]string{}}
	var long strings.Builder
	add := func(text, kind string) {
		if !slices.Contains(m.kinds[text], kind) {
			m.kinds[text] = append(m.kinds[text], kind)
		}
	}
	request.WalkRequest(proto.Visitor{Limits: limits, Visit: func(at proto.Site, given string) string {
		add(given, KindAt(&at))
		for i := NextUUID(given, 0); i >= 0; i = NextUUID(given, i+UUIDLength) {
			add(given[i:i+UUIDLength], "")
		}
		if len(given) >= distinctiveLength {
			long.WriteString(given)
			long.WriteByte(0)
		}
		return given
	}})
	m.long = long.String()
	return m
}

// Has reports whether the request has a value, as an id of the given kind if it is short.
func (m *Mentions) Has(kind, text string) bool {
	if kinds, given := m.kinds[text]; given && (Distinctive(text) || slices.Contains(kinds, kind)) {
		return true
	}
	return len(text) >= distinctiveLength && !IsUUID(text) && strings.Contains(m.long, text)
}
