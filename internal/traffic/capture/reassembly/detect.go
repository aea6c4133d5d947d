package reassembly

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/traffic/proto"
)

const (
	// enoughToDetect is how many of a client's first bytes show its protocol, if any do.
	enoughToDetect = 64
	// maxHeldBytes and maxHeldEvents bound what a connection holds while its protocol is not known.
	maxHeldBytes  = 4 << 10
	maxHeldEvents = 64
	// maxServers bounds the servers whose protocols are remembered.
	maxServers = 4096
)

// usualPorts has the abilities that are usually served at some ports. It is only for a connection that cannot be read,
// so that an encrypted one to a database is not taken for a request to the service.
var usualPorts = map[uint16]string{5432: "postgres", 6432: "postgres", 6379: "redis", 6380: "redis"}

// A messageStart is a segment that looks like the start of a message.
type messageStart struct {
	protocol proto.Protocol // nil if it does not
	from     proto.Side
}

func (a *Assembler) startOf(data []byte) messageStart {
	for _, p := range a.opts.Protocols {
		if from, ok := p.StartsMessage(data); ok {
			return messageStart{p, from}
		}
	}
	return messageStart{}
}

// decides reports whether m shows its connection's protocol. A database's answer does not: it starts with a byte or two
// that could also be in the middle of an HTTP body.
func (m messageStart) decides() bool {
	return m.protocol != nil && (m.from == proto.Client || !isDatabase(m.protocol))
}

// learn notes the protocol that a client has spoken to a server, for that server's connections that do not show theirs.
func (a *Assembler) learn(server netip.AddrPort, p proto.Protocol) {
	if len(a.servers) < maxServers || a.servers[server] != nil {
		a.servers[server] = p
	}
}

// presumedProtocol returns the protocol of a flow whose own bytes have not decided it.
func (f *flow) presumedProtocol() proto.Protocol {
	a := f.assembler
	server := f.key[1-f.client]
	if known := a.servers[server]; known != nil {
		return known
	}
	for _, p := range a.opts.Protocols {
		if usualPorts[server.Port()] == p.Info().Ability {
			return p
		}
	}
	return a.opts.Protocols[0]
}

// A detector stands in for the decoder of a connection whose handshake was captured, until the bytes show its protocol.
// It then makes the flow's decoder, and gives it what came so far.
//
// The client's first bytes usually decide, though they may come in several segments. If they were lost, a later segment
// that starts a message does.
type detector struct {
	flow  *flow
	first []byte // the client's first bytes
	lost  bool   // there has been a gap

	held      []event
	heldBytes int
}

// An event is a call of Feed, Gap or End.
type event struct {
	proto.Segment
	gap   int64
	cause string // set for a gap
	end   bool
}

func (d *detector) Feed(s proto.Segment) {
	protocol := d.detect(s)
	if protocol == nil {
		s.Data = slices.Clone(s.Data)
		d.hold(event{Segment: s})
		return
	}
	decoder := d.choose(protocol)
	decoder.Feed(s)
}

// detect returns the connection's protocol, or nil if it is too early to say.
func (d *detector) detect(s proto.Segment) proto.Protocol {
	f := d.flow
	a := f.assembler
	if d.lost || s.From == proto.Server {
		start := a.startOf(s.Data)
		switch {
		case start.decides() && start.from == s.From:
			return start.protocol
		case !d.lost:
			return f.presumedProtocol()
		}
		return a.servers[f.key[1-f.client]]
	}
	first := s.Data
	if len(d.first) > 0 {
		first = append(d.first, s.Data...)
	}
	if protocol, ok := a.opts.Protocols.Detect(first); ok {
		a.learn(f.key[1-f.client], protocol)
		return protocol
	}
	d.first = slices.Clone(first[:min(len(first), enoughToDetect)])
	if len(first) >= enoughToDetect || startsTLSRecord(first) {
		return f.presumedProtocol()
	}
	return nil
}

func (d *detector) hold(e event) {
	d.held = append(d.held, e)
	d.heldBytes += len(e.Data)
	if d.heldBytes > maxHeldBytes || len(d.held) > maxHeldEvents {
		d.mergeIntoGaps()
	}
}

// mergeIntoGaps replaces what is held with one gap for each side. So much is held only after a gap, and none of it
// starts a request, so it could not have been decoded anyway.
func (d *detector) mergeIntoGaps() {
	var sizes [2]int64
	var cause string
	var ends []event
	for _, e := range d.held {
		sizes[e.From] += e.gap + int64(len(e.Data))
		cause = cmp.Or(cause, e.cause)
		if e.end {
			ends = append(ends, e)
		}
	}
	cause = cmp.Or(cause, d.flow.assembler.opts.LossCause)
	at := d.held[0].Time
	d.held = nil
	d.heldBytes = 0
	d.lost = true
	for from, size := range sizes {
		if size > 0 {
			side := proto.Segment{From: proto.Side(from), Time: at}
			d.held = append(d.held, event{Segment: side, gap: size, cause: cause})
		}
	}
	d.held = append(d.held, ends...)
}

// choose replaces the detector with a decoder, which it brings up to date and returns.
func (d *detector) choose(protocol proto.Protocol) proto.Decoder {
	f := d.flow
	f.protocol = protocol
	f.decoder = f.newDecoder()
	if startsTLSRecord(d.first) {
		f.decoder.Unsupported(proto.ReasonTLS, f.clock)
	}
	for _, e := range d.held {
		switch {
		case e.end:
			f.decoder.End(e.From, e.Time)
		case e.cause != "":
			f.decoder.Gap(e.From, e.gap, e.cause, e.Time)
		default:
			f.decoder.Feed(e.Segment)
		}
	}
	return f.decoder
}

func (d *detector) Gap(from proto.Side, size int64, cause string, at time.Time) {
	d.lost = true
	d.hold(event{Segment: proto.Segment{From: from, Time: at}, gap: size, cause: cause})
}

func (d *detector) End(from proto.Side, at time.Time) {
	d.hold(event{Segment: proto.Segment{From: from, Time: at}, end: true})
}

func (d *detector) Unsupported(reason string, at time.Time) {
	d.choose(d.flow.presumedProtocol()).Unsupported(reason, at)
}

func (d *detector) Close(reason string, at time.Time) {
	d.choose(d.flow.presumedProtocol()).Close(reason, at)
}

func (d *detector) Status() proto.Status { return proto.Status{Busy: len(d.held) > 0, Sending: true} }
