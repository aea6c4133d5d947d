package compare

import (
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/value"
)

// The changes that a text or a number can have.
const (
	changeDiffers = "differs"
	changeStale   = "does not have the value that the service made up for it in this run"
)

// text compares two texts: by lines if either has several, and otherwise word by word.
func (m *Matcher) text(recorded, live value.Value, scoped bool) {
	was, now := recorded.Text(), live.Text()
	if m.nestedJSON(was, now, scoped) {
		return
	}
	if was == now && !redact.HasPlaceholder(was) {
		// Splitting it into lines is needed only to say where it is wrong, or to count the hits of settings.
		if !scoped && m.unchanged(was) {
			return
		}
	}
	// A secret may have lines of its own, as a private key has.
	isWhole := redact.IsPlaceholder(was) || m.msg.Statement && redact.HasPlaceholder(was)
	if !isWhole && (hasLines(was) || hasLines(now)) {
		m.list(lines(was), lines(now), scoped)
		return
	}
	m.scalar(recorded, live, was, now)
}

func hasLines(text string) bool {
	i := strings.IndexByte(text, '\n')
	return i >= 0 && i < len(text)-1
}

func lines(text string) (all []value.Value) {
	for line := range strings.Lines(text) {
		all = append(all, value.Text(line))
	}
	return all
}

// literal compares two numbers or two booleans.
func (m *Matcher) literal(recorded, live value.Value) {
	if m.hiddenLiteral(recorded, live) {
		return
	}
	equal := value.Equal(recorded, live)
	switch {
	case recorded.Kind() == value.KindBool && !equal:
		m.differ(changeDiffers, recorded, live) // a boolean that may vary has no shape left to check
	case recorded.Kind() == value.KindBool:
	case equal && !m.opts.Writes && !m.opts.Values.HasBindings() && m.draft.Bound() == 0:
	case equal && !m.mayHoldID(recorded):
	default:
		m.site.Literal = true
		m.scalar(recorded, live, scalarText(recorded), scalarText(live))
		m.site.Literal = false
	}
}

// mayHoldID is a quick test that saves formatting most numbers.
func (m *Matcher) mayHoldID(number value.Value) bool {
	const shortestDistinctive = 10_000_000
	n, whole := number.Int64()
	return !whole && number.IsLong() || n >= shortestDistinctive ||
		fresh.HoldsID(&m.site) || fresh.IsNumberName(fresh.NameAt(&m.site)) || m.matches(Carry)
}

// scalarText returns a text as it is, and any other value as JSON.
func scalarText(v value.Value) string {
	if v.Kind() == value.KindText {
		return v.Text()
	}
	return v.String()
}

// scalar compares a line of text, or a number, whose two sides are spelled was and now.
func (m *Matcher) scalar(recorded, live value.Value, was, now string) {
	if was == now && !redact.HasPlaceholder(was) {
		if !m.unchanged(was) {
			m.differ(changeStale, recorded, live)
		}
		return
	}
	before := m.mark()
	if m.sameTTL(was, now) || m.line(was, now) {
		m.changed++
		return
	}
	// What was learned about its parts does not explain it.
	m.findings = m.findings[:before.findings]
	_, hasBound := m.draft.Next(&m.site, was, 0, false)
	switch {
	case hasBound:
		m.differ(changeDiffers+", and should have a value that the service made up earlier in this run", recorded, live)
	case !redact.HasPlaceholder(was) && (m.variesByBaseline(baseline.Context{}, was, now) || m.learnText(was, now)):
		m.changed++
	default:
		m.differ(changeDiffers, recorded, live)
	}
}

// unchanged takes a value that is the same on both sides. It reports whether that is right, and notes the ids in it.
func (m *Matcher) unchanged(text string) bool {
	if _, stale := m.draft.Next(&m.site, text, 0, m.matches(Carry)); stale {
		return false
	}
	if m.opts.Writes && !m.site.Key {
		if m.holdsIDByName() || fresh.Distinctive(text) && m.isAnnounced(text) {
			m.findStableID(text)
			return m.draft.Unchanged(&m.site, text)
		}
		if m.site.Literal && fresh.IsNumberName(fresh.NameAt(&m.site)) {
			m.draft.UnchangedNumber(&m.site, text)
		}
	}
	return m.unchangedUUIDs(text)
}

func (m *Matcher) unchangedUUIDs(text string) bool {
	for at := fresh.NextUUID(text, 0); at >= 0; at = fresh.NextUUID(text, at+fresh.UUIDLength) {
		uuid := text[at : at+fresh.UUIDLength]
		m.findStable(uuid)
		if !m.draft.Unchanged(&m.site, uuid) {
			return false
		}
	}
	return true
}

// A cursor is a position in each of two texts that are being aligned.
type cursor struct {
	was, now string
	i, j     int
}

// line aligns two texts, and reports whether everything in which they differ is excused.
//
// It goes from one special part of the recorded text to the next: a placeholder, or a value that is bound. Between
// those the texts must be the same, except for changes that [Matcher.judge] accepts. After a part that is wrong it goes
// on if it can, so that the secrets and fresh values further on are still bound.
func (m *Matcher) line(was, now string) bool {
	c := cursor{was: was, now: now}
	carried := m.matches(Carry)
	if !redact.HasPlaceholder(was) && m.wholeValue(was, now, carried) {
		return true
	}
	equal := true
	placeholder := nextPlaceholder(&c)
	for {
		s := placeholder
		if o, ok := m.draft.Next(&m.site, was[:s.Start], c.i, carried); ok {
			s = special{Occurrence: o}
		}
		accepted, aligned := m.between(&c, s.Start)
		equal = equal && accepted
		if !aligned || !equal && m.trying {
			return false
		}
		if s.Start == len(was) {
			return equal
		}
		if s.isSecret {
			accepted, aligned = m.secret(&c, s)
			placeholder = nextPlaceholder(&c)
		} else {
			accepted = m.boundValue(&c, s.Occurrence)
		}
		equal = equal && accepted
		if !aligned {
			return false
		}
	}
}

// A special is a part of a recorded text that the live text must not simply repeat.
type special struct {
	fresh.Occurrence // with no live value for a secret
	isSecret         bool
	label            string
}

// nextPlaceholder returns an empty one at the end of the text if there is none.
func nextPlaceholder(c *cursor) special {
	start, end, label, ok := redact.FindPlaceholder(c.was[c.i:])
	if !ok {
		return special{Occurrence: fresh.Occurrence{Start: len(c.was), End: len(c.was)}}
	}
	return special{Occurrence: fresh.Occurrence{Start: c.i + start, End: c.i + end}, isSecret: true, label: label}
}

// between advances to the offset end of the recorded text. aligned is false if it cannot tell where that is in the live
// text.
func (m *Matcher) between(c *cursor, end int) (accepted, aligned bool) {
	accepted = true
	for {
		same := commonPrefix(c.was[c.i:end], c.now[c.j:])
		atEnd := c.i+same == end && (end < len(c.was) || c.j+same == len(c.now))
		if atEnd {
			accepted = m.unchangedUUIDs(c.was[c.i:end]) && accepted
			c.i += same
			c.j += same
			return accepted, true
		}
		ch, ok := findChange(c, end, same)
		if !ok {
			return false, false
		}
		accepted = m.unchangedUUIDs(c.was[c.i:ch.whole.start]) && accepted
		s, excused := m.judge(c, ch)
		accepted = accepted && excused
		c.i = s.end
		c.j = s.liveEnd
		if !accepted && m.trying {
			return false, false
		}
	}
}

// boundValue advances past a bound value, for which the live text must have the live one.
func (m *Matcher) boundValue(c *cursor, o fresh.Occurrence) (accepted bool) {
	s := span{start: o.Start, end: o.End, liveStart: c.j}
	recorded, rest := c.was[o.Start:o.End], c.now[c.j:]
	switch {
	case strings.HasPrefix(rest, o.Live):
		site := m.within(c, s)
		m.draft.Accepts(&site, recorded, o.Live, true) // so that it knows that a URL has shown the pair
		s.liveEnd = c.j + len(o.Live)
		accepted = true
	case o.Escaped != "" && strings.HasPrefix(rest, o.Escaped):
		s.liveEnd = c.j + len(o.Escaped)
		accepted = true
	default:
		s.liveEnd = runEnd(c.now, c.j, fresh.InWord)
		if fresh.Distinctive(recorded) && fresh.TokenEnd(c.was, o.Start) == o.End {
			s.liveEnd = fresh.TokenEnd(c.now, c.j)
		}
		accepted = m.varies(c, s)
	}
	c.i = s.end
	c.j = s.liveEnd
	return accepted
}

func commonPrefix(a, b string) int {
	n := min(len(a), len(b))
	for i := range n {
		if a[i] != b[i] {
			return i
		}
	}
	return n
}
