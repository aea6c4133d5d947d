package compare

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// A Learning says which changes a comparison takes for findings, because the live side is the recorded build.
//
// It never takes a change of status, of type or of a list's length, a member that comes or goes, a boolean or an
// amount. Those are what a service in the wrong state shows, and excusing one would hide a regression.
type Learning uint8

// The kinds of learning.
const (
	LearnNothing Learning = iota
	// LearnStable takes no change, and only notes what looks fresh and has not changed.
	LearnStable
	// LearnRandom takes only random tokens and durations. It is for a service whose state may differ from the recorded
	// one's, which could explain any other change.
	LearnRandom
	LearnAll
)

func (m *Matcher) learns() bool { return m.msg.Learning == LearnAll && !m.ignoring }

// finding completes a finding for the value being compared. It returns nil if this is not a calibration.
func (m *Matcher) finding(f baseline.Finding) *baseline.Finding {
	if m.msg.Learning == LearnNothing || m.ignoring {
		return nil
	}
	f.Path = slices.Clone(m.site.Path)
	for i, step := range f.Path {
		// A wildcard for the last key would cover every other member of its record.
		if i < len(f.Path)-1 && isID(f.Path, i) {
			f.Path[i] = value.Step{Kind: value.StepAnyKey}
		} else {
			f.Path[i].Key = strings.Clone(step.Key)
		}
	}
	f.Lengths = slices.Clone(m.lengths)
	f.Shared = !m.msg.Call && (m.syntax == proto.TypeHTML || m.site.Section != proto.Content)
	return new(f) // &f would be allocated in a replay that learns nothing too
}

func (m *Matcher) find(f baseline.Finding) {
	if found := m.finding(f); found != nil {
		m.findings = append(m.findings, *found)
	}
}

// findStable notes that a recorded value, or the secret with a label, looks fresh and has not changed.
func (m *Matcher) findStable(recorded string) {
	m.find(baseline.Finding{Kind: baseline.Stable, Value: recorded})
}

// findStableID is findStable for an id in the response to a write. The id of what it created is left open, since a
// counter repeats only as long as the service starts in the same state.
func (m *Matcher) findStableID(id string) {
	if m.msg.Learning != LearnNothing && m.msg.Creates && !fresh.Missing(id) && fresh.HoldsOthersID(&m.site) {
		m.findStable(id)
	}
}

// looksRandom reports whether two values of a shape are tokens that were drawn at random, or hashed.
func looksRandom(shape baseline.Shape, was, now string) bool {
	switch shape {
	case baseline.UUID, baseline.Hex:
		return true
	case baseline.Number:
		return !strings.Contains(was+now, ".") && secret.LooksRandom(was)
	case baseline.Token:
		// One of two short tokens often has only letters, or only digits.
		sameLength := fresh.TokenLength(was) == fresh.TokenLength(now)
		return secret.LooksRandom(was) || secret.LooksRandom(now) || isMixed(was) && isMixed(now) ||
			sameLength && (isUnlikeWords(was) || isUnlikeWords(now))
	}
	return false
}

// isMixed reports whether a word has both letters and digits.
func isMixed(word string) bool { return hasDigit(word) && strings.ContainsFunc(word, unicode.IsLetter) }

// isUnlikeWords reports whether a token has digits among its letters, or two capitals together among small letters.
func isUnlikeWords(token string) bool {
	return isMixed(token) || twoCapitals.MatchString(token) && strings.ContainsFunc(token, unicode.IsLower)
}

var twoCapitals = regexp.MustCompile(`[A-Z]{2}`)

// learn takes a change within a line for a finding, if it may.
func (m *Matcher) learn(c *cursor, s span) bool {
	if m.msg.Learning < LearnRandom || m.ignoring {
		return false
	}
	at := new(m.within(c, s))
	was, now := s.texts(c)
	f := baseline.Finding{Kind: baseline.Fresh, Context: s.context(c), Shape: baseline.ShapeOf(was, now)}
	random := looksRandom(f.Shape, was, now)
	if f.Shape == "" || isBoolean(at, was, now) || isAmount(at, c, s, f.Shape, random) {
		return false
	}
	if m.draft.Accepts(at, was, now, true) {
		f.Shape = baseline.KnownID
		m.find(f)
		return true
	}
	isID := m.learns() && fresh.CouldBeGenerated(was, now) && f.Shape != baseline.Time &&
		(at.Segment || fresh.HoldsID(at) && at.Section == proto.Content || m.isAnnounced(was))
	if random || isID {
		// If it is not new, it is another thing's, which no run of the same build explains. But an ETag belongs to
		// its resource, and two resources may share one by chance.
		if bound := m.bind(at, was, now, m.finding(f), m.kindFor(at, was)); bound || !isETag(m.site.Path) {
			return bound
		}
	}
	// A word in the path of a call says what the call does, however long it is.
	inCallsPath := m.msg.Call && m.site.Path[0].Key == pathRoot
	isWord := f.Shape == baseline.Word || f.Shape == baseline.Token
	isDuration := f.Shape == baseline.Duration || f.Shape == baseline.Number && isTimingHeader(m.site.Path)
	f.Kind = baseline.Varies
	if !m.learns() && !isDuration && !m.hasVaried(f) || inCallsPath && isWord {
		return false
	}
	m.find(f)
	m.varied(was, now)
	return true
}

func (m *Matcher) hasVaried(f baseline.Finding) bool {
	if m.msg.HasVaried == nil {
		return false
	}
	found := m.finding(f)
	return found != nil && m.msg.HasVaried(*found)
}

// timingHeader matches the names of headers that say how long a response took, in a number with no unit.
var timingHeader = regexp.MustCompile(
	`(runtime|timing|elapsed|latency|(response|process|processing|request|service|execution)-time)(-ms)?$`)

func isTimingHeader(at value.Path) bool { return isHeader(at) && timingHeader.MatchString(at[1].Key) }

func isETag(at value.Path) bool { return isHeader(at) && at[1].Key == "etag" }

func (m *Matcher) isAnnounced(id string) (ok bool) {
	if m.msg.Call && m.msg.Request != nil {
		_, ok = m.msg.Request.Announces(id)
	}
	return ok
}

// learnRepeated takes a random value for one that varies, if it is not the one that its recorded value is bound to.
func (m *Matcher) learnRepeated(in baseline.Context, was, now string) bool {
	shape := baseline.ShapeOf(was, now)
	if !m.learns() || !looksRandom(shape, was, now) {
		return false
	}
	m.find(baseline.Finding{Kind: baseline.Varies, Context: in, Shape: shape})
	m.excuse(Varied)
	return true
}

// learnText takes a whole line for one that varies, when its change is not one of words.
func (m *Matcher) learnText(was, now string) bool {
	if !m.learns() || m.site.Literal || m.site.Key || m.site.Section != proto.Content || m.msg.Call {
		return false
	}
	// A line whose words align has a change that may not be learned, such as that of an amount.
	hasAmount := fresh.HoldsAmount(&m.site) || currency.MatchString(was)
	if hasAmount || wordsAlign(was, now) || !baseline.Text.Fits(was, now) {
		return false
	}
	m.find(baseline.Finding{Kind: baseline.Varies, Shape: baseline.Text})
	m.excuse(Varied)
	return true
}

// wordsAlign reports whether two lines differ only by changes that [findChange] finds.
func wordsAlign(was, now string) bool {
	c := cursor{was: was, now: now}
	for was[c.i:] != now[c.j:] {
		ch, ok := findChange(&c, len(was), commonPrefix(was[c.i:], now[c.j:]))
		if !ok {
			return false
		}
		c.i = ch.whole.end
		c.j = ch.whole.liveEnd
	}
	return true
}

// allowOrder reports whether the value being compared may be in another order, or another layout, by the baseline or
// because that is being learned.
func (m *Matcher) allowOrder(kind baseline.Kind) bool {
	switch {
	case m.msg.Baseline.Names(kind, m.site.Path):
	case m.learns(), kind == baseline.Layout && m.msg.Learning == LearnRandom,
		m.hasVaried(baseline.Finding{Kind: kind}):
		m.find(baseline.Finding{Kind: kind})
	default:
		return false
	}
	m.excuse(Reordered)
	return true
}

// AllowsLayout reports whether a part of a message whose value matches may have other bytes, or its fields in another
// order.
func (m *Matcher) AllowsLayout(root value.Path, section proto.Section) bool {
	m.site.Path = append(m.site.Path[:0], root...)
	m.site.Section = section
	m.lengths = m.lengths[:0]
	m.syntax = ""
	return m.matches(Unordered) || m.allowOrder(baseline.Layout)
}
