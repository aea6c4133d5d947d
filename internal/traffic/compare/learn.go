package compare

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/redact"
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
	return &f
}

func (m *Matcher) find(f baseline.Finding) {
	if found := m.finding(f); found != nil {
		m.findings = append(m.findings, *found)
	}
}

// findStable notes that the value being compared looks fresh and has not changed.
func (m *Matcher) findStable() { m.find(baseline.Finding{Kind: baseline.Stable}) }

// findStableID is findStable for an id in the response to a write. The id of what it created is left open, since a
// counter repeats only as long as the service starts in the same state.
func (m *Matcher) findStableID(id string) {
	if m.msg.Learning != LearnNothing && m.msg.Creates && !fresh.Missing(id) && fresh.HoldsOthersID(&m.site) {
		m.findStable()
	}
}

// looksRandom reports whether two values of a shape are tokens that were drawn at random, or hashed.
func looksRandom(shape baseline.Shape, was, now string) bool {
	switch shape {
	case baseline.UUID, baseline.Hex:
		return true
	case baseline.Token:
		return secret.LooksRandom(was) || secret.LooksRandom(now) || isMixed(was) && isMixed(now)
	}
	return false
}

// isMixed reports whether a word has both letters and digits.
func isMixed(word string) bool {
	return strings.ContainsFunc(word, unicode.IsDigit) && strings.ContainsFunc(word, unicode.IsLetter)
}

// learnToken binds a whole value that is one random token with characters that a word lacks, as base64 has.
func (m *Matcher) learnToken(was, now string) bool {
	if m.msg.Learning < LearnRandom || m.ignoring || runEnd(was+now, 0, inWord) == len(was+now) {
		return false
	}
	shape := baseline.ShapeOf(was, now)
	isOneToken := runEnd(was+now, 0, inToken) == len(was+now) && !strings.Contains(strings.TrimRight(was, "="), "=")
	if !isOneToken || !secret.LooksRandom(was) || !looksRandom(shape, was, now) {
		return false
	}
	return m.bind(&m.site, was, now, m.finding(baseline.Finding{Kind: baseline.Fresh, Shape: shape}), "")
}

// learn takes a change within a line for a finding, if it may. before and after are the recorded text around it.
func (m *Matcher) learn(at *proto.Site, before, was, now, after string) bool {
	if m.msg.Learning < LearnRandom || m.ignoring {
		return false
	}
	f := baseline.Finding{Kind: baseline.Fresh, After: baseline.Context(before), Shape: baseline.ShapeOf(was, now)}
	isNumber := f.Shape == baseline.Number || f.Shape == baseline.SignedNumber
	if f.Shape == "" || isNumber && (fresh.HoldsAmount(at) || besideCurrency(before, after)) {
		return false
	}
	if m.draft.Accepts(at, was, now, true) {
		m.find(f) // an id, in a place whose name does not say what it identifies
		return true
	}
	random := looksRandom(f.Shape, was, now)
	isID := m.learns() && fresh.CouldBeGenerated(was, now) && f.Shape != baseline.Time &&
		(at.Segment || fresh.HoldsID(at) && at.Section == proto.Content || m.isAnnounced(was))
	if random || isID {
		// If it is not new, it is another thing's, which no run of the same build explains.
		return m.bind(at, was, now, m.finding(f), m.kindFor(at, was))
	}
	inCallsPath := m.msg.Call && m.site.Path[0].Key == pathRoot
	if !m.learns() && f.Shape != baseline.Duration || inCallsPath && f.Shape == baseline.Word {
		return false
	}
	f.Kind = baseline.Varies
	m.find(f)
	m.excuse(Varied)
	m.echo(was, now)
	return true
}

func (m *Matcher) isAnnounced(id string) (ok bool) {
	if m.msg.Call && m.msg.Request != nil {
		_, ok = m.msg.Request.Announces(id)
	}
	return ok
}

func besideCurrency(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, " \u00a0"))
	next, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, " \u00a0"))
	return unicode.Is(unicode.Sc, last) || unicode.Is(unicode.Sc, next)
}

// learnRepeated takes a random value for one that varies, if it is not the one that its recorded value is bound to.
func (m *Matcher) learnRepeated(before, was, now string) bool {
	shape := baseline.ShapeOf(was, now)
	if !m.learns() || was == now || !looksRandom(shape, was, now) {
		return false
	}
	m.find(baseline.Finding{Kind: baseline.Varies, After: baseline.Context(before), Shape: shape})
	m.excuse(Varied)
	return true
}

// learnText takes a whole line for one that varies, when its change is not one of words.
func (m *Matcher) learnText(was, now string) bool {
	if !m.learns() || m.site.Literal || m.site.Key || m.site.Section != proto.Content || m.msg.Call {
		return false
	}
	_, hasBound := m.draft.Next(&m.site, was, 0, false)
	// A line whose words align has a change that may not be learned, such as that of an amount.
	if hasBound || redact.HasPlaceholder(was) || fresh.HoldsAmount(&m.site) || besideCurrencyAnywhere(was) ||
		wordsAlign(was, now) || !baseline.Text.Fits(was, now) {
		return false
	}
	m.find(baseline.Finding{Kind: baseline.Varies, Shape: baseline.Text})
	m.excuse(Varied)
	return true
}

func besideCurrencyAnywhere(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Sc, r) })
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
	case m.learns(), kind == baseline.Layout && m.msg.Learning == LearnRandom:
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
