package answer

import (
	"slices"

	"github.com/reprise/reprise/internal/traffic/proto"
)

// A setting, such as a role or a tenant, decides what the statements after it do, and only on its own connection. So it
// is not enough that it is made. Every method of the book in this file is called with b.mu held.

// A heldSetting is one that a session has made, for the request with a seq or else for 0.
type heldSetting struct {
	route routeHash
	alike uint32
	seq   int
}

func (s *session) hold(c *recordedCall, by *Request) {
	h := heldSetting{route: c.route, alike: c.alike}
	if by != nil {
		h.seq = by.op.Seq
	}
	if !s.worked && len(s.opened) < maxPreamble {
		s.opened = append(s.opened, h)
		s.setup += c.alike
	}
	s.held = append(s.held[max(0, len(s.held)+1-maxPreamble):], h)
}

// lackedSetting returns the position of a setting that came just before a statement, on its connection and during a
// request, and that the live connection has not been given for that request.
func (b *statementBook) lackedSetting(r *Request, live *liveStatement, at int) (setting int, lacks bool) {
	if live.purpose != proto.Work {
		return 0, false
	}
	setting = b.index.before(at, r.calls.first)
	if setting < 0 || b.index.calls[setting].purpose != proto.Setting {
		return 0, false
	}
	c := &b.index.calls[setting]
	s := live.session
	// What a connection begins with may have been set long ago, and may have a fresh value.
	if c.opening && int(b.usedBy[setting]) != r.op.Seq && slices.ContainsFunc(s.opened, c.hasRouteOf) {
		return 0, false
	}
	return setting, !slices.ContainsFunc(s.held, func(h heldSetting) bool {
		return h.alike == c.alike && (h.seq == r.op.Seq || h.seq == 0 || c.opening)
	})
}

func (c *recordedCall) hasRouteOf(h heldSetting) bool { return c.route == h.route }

// checkSetting reports a statement that is made without the setting that its request had made just before it. That has
// gone to another connection, or comes too late, or is gone.
func (b *statementBook) checkSetting(r *Request, live *liveStatement, at int) {
	setting, lacks := b.lackedSetting(r, live, at)
	if !lacks || b.mayBeWorkers(at) || !live.session.worked && b.index.calls[at].opening && !b.states[setting].used {
		return // the last case is checkSetup's
	}
	c := &b.index.calls[setting]
	isOwn := int(c.soleRequest) == r.op.Seq && int(b.index.calls[at].soleRequest) == r.op.Seq
	// A pool may reset a connection once the response has gone, and so during the next request.
	if !isOwn || b.index.route(c.route).inBackground || b.states[setting].used && int(b.usedBy[setting]) != r.op.Seq {
		return
	}
	if recorded := b.read(setting); recorded != nil {
		b.states[setting].replaced = true
		b.counts.Extra++
		b.reportFor(r.tally, Problem{
			Reason: "the setting is no longer made before the next statement, on its connection", Call: recorded.name(),
		})
	}
}

// checkSetup compares the settings with which a connection began. Each may be made any number of times, so nothing else
// would show that one is gone. It does so where a statement was the first of its connection both then and now.
func (b *statementBook) checkSetup(live *liveStatement, answer candidate) {
	c := &b.index.calls[answer.at]
	s := live.session
	conn := b.index.numbered[c.connection]
	pair := [2]uint32{conn.setup, s.setup}
	if s.worked || !c.opening || live.purpose == proto.Setting || conn.setup == s.setup || b.reportedSetups[pair] {
		return
	}
	b.reportedSetups[pair] = true
	for _, setting := range conn.preamble {
		if slices.ContainsFunc(s.opened, func(h heldSetting) bool { return h.alike == setting.alike }) {
			continue
		}
		if recorded := b.readAt(setting.offset); recorded != nil {
			b.counts.Missing++
			p := Problem{Reason: "a connection no longer begins with this setting", Call: recorded.name()}
			b.reportFor(b.maker(live).tallyOrNil(), p)
		}
	}
}
