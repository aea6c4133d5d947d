package compare

import (
	"strings"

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
	return m.bindByForm(&m.site, was, now) || m.bindByBaseline(&m.site, "", was, now) || m.learnToken(was, now)
}

// judge reports whether a change within a line is excused.
func (m *Matcher) judge(c *cursor, ch change) bool {
	spans := []span{ch.whole}
	if ch.core != ch.whole {
		spans = append(spans, ch.core)
	}
	for _, s := range spans {
		site := fresh.Within(&m.site, c.was, s.start, s.end)
		was, now := s.texts(c)
		if m.draft.Accepts(&site, was, now, false) || m.bindByForm(&site, was, now) {
			return true
		}
	}
	was, now := ch.whole.texts(c)
	site := fresh.Within(&m.site, c.was, ch.whole.start, ch.whole.end)
	if m.sameTime(c, ch, &site) {
		return true
	}
	if m.matches(Carry) && !fresh.HoldsAmount(&site) && m.bind(&site, was, now, nil, fresh.KindAt(&site)) {
		return true
	}
	for _, s := range spans {
		site := fresh.Within(&m.site, c.was, s.start, s.end)
		was, now := s.texts(c)
		if m.bindByBaseline(&site, c.was[:s.start], was, now) || m.variesByBaseline(c.was[:s.start], was, now) {
			return true
		}
	}
	site = fresh.Within(&m.site, c.was, ch.core.start, ch.core.end)
	was, now = ch.core.texts(c)
	return m.learn(&site, c.was[:ch.core.start], was, now, c.was[ch.core.end:])
}

// holdsIDByName reports whether the value being compared is named as an id. An element's id in HTML is only a label.
func (m *Matcher) holdsIDByName() bool {
	return m.syntax != proto.TypeHTML && m.site.Section == proto.Content && fresh.HoldsID(&m.site)
}

// bindByForm binds two values if they, or their place, prove them fresh.
func (m *Matcher) bindByForm(at *proto.Site, was, now string) bool {
	kind, ok := m.provenKind(at, was, now)
	if !ok || m.msg.Baseline.Names(baseline.Stable, m.site.Path) {
		return false
	}
	return m.bind(at, was, now, m.finding(baseline.Finding{Kind: baseline.Fresh, ByForm: true}), kind)
}

// provenKind returns the kind of a value that is fresh without a calibration.
func (m *Matcher) provenKind(at *proto.Site, was, now string) (kind string, ok bool) {
	switch {
	case fresh.IsRandomUUID(was) && fresh.IsRandomUUID(now):
		return "", true
	case !fresh.CouldBeGenerated(was, now) || fresh.HoldsAmount(at):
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

// bindByBaseline binds two values if a calibration found their place fresh. before is the text before them.
func (m *Matcher) bindByBaseline(at *proto.Site, before, was, now string) bool {
	if len(m.msg.Baseline) == 0 || !m.msg.Baseline.Allows(baseline.Fresh, m.site.Path, baseline.Context(before), was, now) {
		return false
	}
	return m.draft.Accepts(at, was, now, true) || m.bind(at, was, now, nil, m.kindFor(at, was))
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
	if strings.ContainsAny(was, "+/=%") || strings.ContainsAny(now, "+/=%") {
		m.draft.BindEscaped()
	}
	m.firsts = append(m.firsts, first{recorded: was, excuse: Excuse{Path: m.pattern(), Why: FreshValue}, finding: finding})
	return true
}

func (m *Matcher) variesByBaseline(before, was, now string) bool {
	if len(m.msg.Baseline) == 0 || !m.msg.Baseline.Allows(baseline.Varies, m.site.Path, baseline.Context(before), was, now) {
		return false
	}
	m.excuse(Varied)
	m.echo(was, now)
	return true
}

// varies reports whether a place may have another value than the one that its recorded value is bound to. That is so
// where a value repeated by chance in the recording, as a cached one does.
func (m *Matcher) varies(before, was, now string) bool {
	return m.variesByBaseline(before, was, now) || m.learnRepeated(before, was, now)
}
