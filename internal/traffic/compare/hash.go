package compare

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/timestamp"
	"github.com/reprise/reprise/internal/value"
)

// This file hashes values so that those which may match can be found without comparing every pair.

// A blur says how much of a value its hash leaves out.
type blur uint8

const (
	sharp          blur = iota // only what is ignored, and the order of lists
	withoutRandom              // also timestamps and long words with digits
	withoutNumbers             // also every number
)

var blurs = []blur{sharp, withoutRandom, withoutNumbers}

// isReordered reports whether two lists seem to have the same items in another order.
func (m *Matcher) isReordered(recorded, live []value.Value) bool {
	if len(recorded) != len(live) || len(recorded) < 2 || slices.EqualFunc(recorded, live, value.Equal) {
		return false
	}
	for _, b := range blurs {
		was := make([]uint64, len(recorded))
		now := make([]uint64, len(live))
		for i := range recorded {
			was[i] = m.hashItem(recorded, i, b, true)
			now[i] = m.hashItem(live, i, b, false)
		}
		if slices.Equal(was, now) {
			return false
		}
		slices.Sort(was)
		slices.Sort(now)
		if slices.Equal(was, now) {
			return true
		}
	}
	return false
}

// hashItem hashes items[i]. With substitute, it hashes what that recorded item is expected to be in the replay.
func (m *Matcher) hashItem(items []value.Value, i int, b blur, substitute bool) uint64 {
	m.enterItem(i, len(items))
	defer m.leaveItem()
	return m.hash(items[i], b, substitute)
}

// hashMember is hashItem for the member of a record.
func (m *Matcher) hashMember(record value.Value, i int, b blur, substitute bool) uint64 {
	atKey := m.site.Key
	m.site.Key = false
	m.enter(value.Step{Key: record.Keys()[i]})
	sum := m.hash(record.At(i), b, substitute)
	m.leave()
	m.site.Key = atKey
	return sum
}

func (m *Matcher) hash(v value.Value, b blur, substitute bool) (sum uint64) {
	if m.matches(Ignore) {
		return 0
	}
	switch v.Kind() {
	case value.KindList:
		for i := range v.Items() {
			sum += maphash.Comparable(m.seed, m.hashItem(v.Items(), i, b, substitute))
		}
	case value.KindRecord:
		for i, key := range v.Keys() {
			member := m.hashMember(v, i, b, substitute)
			sum += maphash.Comparable(m.seed, [2]uint64{member, maphash.String(m.seed, blurred(key, b))})
		}
	default:
		text := scalarText(v)
		if substitute {
			text = m.draft.Substitute(&m.site, text, false)
		}
		sum = maphash.String(m.seed, blurred(text, b))
	}
	return sum
}

// blurred returns text without what a blur leaves out.
func blurred(text string, b blur) string {
	if b == sharp || !hasDigit(text) {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		if stamp, ok := timestamp.At(text, i); ok {
			i = stamp.End
			continue
		}
		end := max(i+1, runEnd(text, i, fresh.InWord))
		word := text[i:end]
		if !hasDigit(word) || b == withoutRandom && !fresh.Distinctive(word) {
			out.WriteString(word)
		}
		i = end
	}
	return out.String()
}
