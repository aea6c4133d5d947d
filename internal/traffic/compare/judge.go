package compare

import (
	"slices"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file decides whether there is evidence that a change does not matter.

// wholeValue reports whether two whole values are a fresh value.
func (m *Matcher) wholeValue(was, now string, carried bool) bool {
	if m.draft.Accepts(&m.site, was, now, carried) {
		return true
	}
	if _, hasBound := m.draft.Next(&m.site, was, 0, carried); hasBound || fresh.IsURL(was) {
		return false
	}
	if carried && !fresh.HoldsAmount(&m.site) {
		// The number of an invoice may come back as /invoices/1001.
		return m.bind(&m.site, was, now, nil, fresh.KindAt(&m.site), fresh.SubjectKind(&m.site))
	}
	// The UUID in pay-UUID may come back without its prefix, so it is bound alone.
	if len(was) > fresh.UUIDLength && fresh.NextUUID(was, 0) >= 0 {
		return false
	}
	return m.bindByForm(&m.site, was, now) || m.bindByBaseline(&m.site, baseline.Context{}, was, now)
}

// judge reports whether a change within a line is excused, and how far it extends.
func (m *Matcher) judge(c *cursor, ch change) (_ span, excused bool) {
	for _, s := range ch.spans() {
		site := m.within(c, s)
		was, now := s.texts(c)
		if m.draft.Accepts(&site, was, now, false) || m.bindByForm(&site, was, now) {
			return ch.whole, true
		}
	}
	was, now := ch.whole.texts(c)
	site := m.within(c, ch.whole)
	switch {
	case m.sameTime(c, ch, &site),
		m.samePeriod(&site, was, now),
		m.matches(Carry) && !fresh.HoldsAmount(&site) && m.bind(&site, was, now, nil, fresh.KindAt(&site)),
		m.inBaseline(c, ch.extent):
		return ch.whole, true
	case ch.other != extent{} && m.inBaseline(c, ch.other):
		return ch.other.whole, true
	}
	return ch.whole, m.learn(c, ch.core)
}

func (m *Matcher) within(c *cursor, s span) proto.Site {
	return fresh.Within(&m.site, c.was, s.start, s.end)
}

// inBaseline reports whether a calibration found a part of a line fresh, or saw it vary.
func (m *Matcher) inBaseline(c *cursor, e extent) bool {
	return len(m.msg.Baseline) > 0 && slices.ContainsFunc(e.spans(), func(s span) bool {
		site := m.within(c, s)
		was, now := s.texts(c)
		in := s.context(c)
		return m.bindByBaseline(&site, in, was, now) || m.variesByBaseline(in, was, now)
	})
}

// holdsIDByName reports whether the value being compared is named as an id. An element's id in HTML is only a label.
func (m *Matcher) holdsIDByName() bool {
	return m.syntax != proto.TypeHTML && m.site.Section == proto.Content && fresh.HoldsID(&m.site)
}

// bindByForm binds two values if they, or their place, prove them fresh.
func (m *Matcher) bindByForm(at *proto.Site, was, now string) bool {
	kind, ok := m.provenKind(at, was, now)
	if !ok || m.msg.Baseline.IsStable(m.site.Path, was) {
		return false
	}
	return m.bind(at, was, now, m.finding(baseline.Finding{Kind: baseline.Fresh, ByForm: true}), kind)
}

// provenKind returns the kind of a value that is fresh without a calibration.
func (m *Matcher) provenKind(at *proto.Site, was, now string) (kind string, ok bool) {
	switch {
	case fresh.IsRandomUUID(was) && fresh.IsRandomUUID(now):
		return "", true
	case !fresh.CouldBeGenerated(was, now) || !fresh.SameForm(was, now) || fresh.HoldsAmount(at):
		return "", false
	case !at.Part && fresh.NameAt(at) == "jti":
		return "", true // a JWT's own id
	case m.msg.Creates:
		inPage := m.syntax == proto.TypeHTML
		return fresh.KindAt(at), !inPage && fresh.AnnouncesID(at, was)
	case m.msg.Call && m.msg.Request != nil:
		// A service often sends a new id to a dependency before it responds with it. The response must then agree.
		kind, ok = m.msg.Request.Announces(was)
		return kind, ok && (fresh.Distinctive(was) || fresh.HoldsID(at) && fresh.KindAt(at) == kind)
	}
	return "", false
}

// bindByBaseline binds two values if a calibration found their place fresh.
func (m *Matcher) bindByBaseline(at *proto.Site, in baseline.Context, was, now string) bool {
	if m.msg.Baseline.Allows(baseline.Fresh, m.site.Path, in, was, now) {
		return m.draft.Accepts(at, was, now, true) || m.bind(at, was, now, nil, m.kindFor(at, was))
	}
	return m.msg.Baseline.HasShape(baseline.KnownID, m.site.Path, in) && m.draft.Accepts(at, was, now, true)
}

// kindFor returns the kind under which to bind a value that only a calibration shows to be fresh.
func (m *Matcher) kindFor(at *proto.Site, was string) string {
	if m.msg.Call && m.msg.Request != nil {
		if kind, ok := m.msg.Request.Announces(was); ok {
			return kind
		}
	}
	return fresh.KindAt(at)
}

// bind pairs two values that first appear here, unless the client gave one of them, or one is not new.
func (m *Matcher) bind(at *proto.Site, was, now string, finding *baseline.Finding, kinds ...string) bool {
	if len(kinds) == 2 && kinds[0] == kinds[1] {
		kinds = kinds[:1]
	}
	if r := m.msg.Request; m.verifying || r != nil && (r.Mentions(kinds[0], was) || r.Mentions(kinds[0], now)) {
		return false
	}
	if !m.draft.Bind(at, was, now, kinds...) {
		return false
	}
	excuse := Excuse{Path: m.pattern(), Why: FreshValue}
	m.firsts = append(m.firsts, first{recorded: fresh.UnescapeToken(was), excuse: excuse, finding: finding})
	return true
}

func (m *Matcher) variesByBaseline(in baseline.Context, was, now string) bool {
	if !m.msg.Baseline.Allows(baseline.Varies, m.site.Path, in, was, now) {
		return false
	}
	m.varied(was, now)
	return true
}

// varies reports whether a place may have another value than the one that its recorded value is bound to. That is so
// where a value repeated by chance in the recording, as a cached one does.
func (m *Matcher) varies(c *cursor, s span) bool {
	was, now := s.texts(c)
	in := s.context(c)
	// The recorded value is what a service returns if it has not stored the new one.
	return was != now && (m.variesByBaseline(in, was, now) || m.learnRepeated(in, was, now))
}
