package compare

import (
	"slices"

	"github.com/reprise/reprise/internal/markup"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/value"
)

// record compares two records, member by member.
func (m *Matcher) record(recorded, live value.Value, scoped bool) {
	if scoped && m.matches(Unordered) {
		m.loosened++ // its keys may be in any order
	}
	before := len(m.differences)
	keys, liveKeys := recorded.Keys(), live.Keys()
	sameKeys := recorded.Shape() == live.Shape() || slices.Equal(keys, liveKeys)
	var paired []int
	if !sameKeys || m.anyKeyIsBound(keys) {
		paired = m.pairKeys(recorded, live)
	}
	for i, key := range keys {
		if m.givesUp(before) {
			return
		}
		j := i
		if paired != nil {
			j = paired[i]
		}
		m.enter(value.Step{Key: key})
		switch {
		case key == markup.OrderKey && m.inMarkup():
		case j < 0:
			m.absent("is missing", difference{recorded: recorded.At(i), inRecorded: true})
		case key == "id" && m.msg.Call && isJSONRPC(recorded) && recorded.At(i).Kind() == live.At(j).Kind():
			m.requestID(recorded.At(i), live.At(j))
		case key == "@value" && m.inMarkup():
			m.inputName = recorded.Field("@name").Text()
			m.value(recorded.At(i), live.At(j), scoped)
			m.inputName = ""
		case m.holdsPolicy(recorded, key):
			m.value(recorded.At(i), m.inRecordedOrder(recorded.At(i), live.At(j)), scoped)
		default:
			m.value(recorded.At(i), live.At(j), scoped)
		}
		m.leave()
	}
	if paired != nil {
		m.newMembers(live, paired)
	}
	// A child that was added or removed changes the order too, and that is not a second difference.
	if m.inMarkup() && len(m.differences) == before {
		m.childOrder(recorded.Field(markup.OrderKey), live.Field(markup.OrderKey), scoped)
	}
}

func (m *Matcher) newMembers(live value.Value, paired []int) {
	used := make([]bool, live.Len())
	for _, j := range paired {
		if j >= 0 {
			used[j] = true
		}
	}
	for j, key := range live.Keys() {
		if !used[j] && (key != markup.OrderKey || !m.inMarkup()) {
			m.enter(value.Step{Key: key})
			m.absent("is new", difference{live: live.At(j), inLive: true})
			m.leave()
		}
	}
}

// absent notes a member that one side lacks. Only a header that is ignored may come and go.
func (m *Matcher) absent(change string, d difference) {
	if isHeader(m.site.Path) && m.matches(Ignore) {
		return
	}
	d.change = change
	d.inSchema = !m.inMarkup() && !isID(m.site.Path, len(m.site.Path)-1)
	m.add(d)
}

func isHeader(at value.Path) bool {
	return len(at) == 2 && (at[0].Key == headerRoot || at[0].Key == trailerRoot)
}

func (m *Matcher) childOrder(recorded, live value.Value, scoped bool) {
	if value.Equal(recorded, live) || scoped && m.matches(Unordered) {
		return
	}
	m.enter(value.Step{Key: markup.OrderKey})
	defer m.leave()
	if !m.matches(Ignore) && !m.allowOrder(baseline.Unordered) {
		m.differ("differs: the children are in another order", recorded, live)
	}
}

// isJSONRPC reports whether a record is a request whose id only serves to find its response.
func isJSONRPC(record value.Value) bool { return record.Field("jsonrpc").Kind() == value.KindText }

func (m *Matcher) requestID(recorded, live value.Value) {
	if !value.Equal(recorded, live) {
		m.excuse(FreshValue)
		m.echo(scalarText(recorded), scalarText(live))
	}
}

func (m *Matcher) anyKeyIsBound(keys []string) bool {
	if m.draft.Bound() == 0 && !m.opts.Values.HasBindings() {
		return false
	}
	site := m.site
	site.Key = true
	return slices.ContainsFunc(keys, func(key string) bool {
		_, bound := m.draft.Next(&site, key, 0, false)
		return bound
	})
}

// maxKeyFailures bounds the pairs of keys that are tried in vain in one record.
const maxKeyFailures = 4096

// pairKeys returns, for each recorded key, the position of its live key, or -1. A key can be a fresh value, a
// timestamp or a secret.
func (m *Matcher) pairKeys(recorded, live value.Value) []int {
	m.site.Key = true
	defer func() { m.site.Key = false }()
	paired := make([]int, recorded.Len())
	used := make([]bool, live.Len())
	for i, key := range recorded.Keys() {
		expected := m.draft.Substitute(&m.site, key, false)
		paired[i] = live.Shape().Index(expected)
		if paired[i] < 0 || used[paired[i]] {
			paired[i] = -1
			continue
		}
		used[paired[i]] = true
		if expected != key {
			m.loosened++
		}
	}
	m.pairNewKeys(recorded, live, paired, used)
	return paired
}

// pairNewKeys pairs the keys that are left. Each is tried first with those whose members have the same blurred hash.
func (m *Matcher) pairNewKeys(recorded, live value.Value, paired []int, used []bool) {
	var left, liveLeft []int
	for i, key := range recorded.Keys() {
		if paired[i] < 0 && mayVary(key) {
			left = append(left, i)
		}
	}
	if len(left) == 0 {
		return
	}
	alike := map[uint64][]int{}
	for j := range live.Len() {
		if !used[j] {
			hash := m.hashMember(live, j, withoutRandom, false)
			alike[hash] = append(alike[hash], j)
			liveLeft = append(liveLeft, j)
		}
	}
	failures := 0
	pairWith := func(i int, candidates []int) {
		for _, j := range candidates {
			switch {
			case failures >= maxKeyFailures:
				return
			case used[j]:
			case m.keysPair(recorded.Keys()[i], live.Keys()[j], recorded.At(i), live.At(j), recorded.Len() == 1):
				paired[i] = j
				used[j] = true
				return
			default:
				failures++
			}
		}
	}
	for _, i := range left {
		hash := m.hashMember(recorded, i, withoutRandom, true)
		for len(alike[hash]) > 0 && used[alike[hash][0]] {
			alike[hash] = alike[hash][1:]
		}
		pairWith(i, alike[hash])
	}
	for _, i := range left {
		if paired[i] < 0 {
			pairWith(i, liveLeft)
		}
	}
}

// mayVary reports whether a key could be anything but a fixed name.
func mayVary(key string) bool {
	return redact.HasPlaceholder(key) || fresh.Distinctive(key) && fresh.CouldBeGenerated(key, "")
}

// keysPair reports whether two keys are equivalent, and if so binds them. New keys are in no useful order, so unless a
// key is the only one, its value must match too.
func (m *Matcher) keysPair(key, liveKey string, member, liveMember value.Value, only bool) bool {
	keysMatch := func() {
		if !m.line(key, liveKey) {
			m.differ(changeDiffers, value.Text(key), value.Text(liveKey))
		}
	}
	fits := m.try(func() {
		keysMatch()
		if !only {
			m.site.Key = false
			m.enter(value.Step{Key: key})
			m.value(member, liveMember, len(m.msg.Scope) > 0)
			m.leave()
			m.site.Key = true
		}
	})
	if fits {
		keysMatch()
		m.loosened++
	}
	return fits
}
