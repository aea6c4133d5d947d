package reassembly

import (
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// midstream is the state of a connection whose handshake was not captured, while
// it is not known which end is the client.
type midstream struct {
	handshakeOverdue bool // the wait for the handshake has timed out
	sawPayload       bool
	sawTLS           bool // a segment started like a TLS record
	sawTruncated     bool // the snap length cut a segment short
}

// handshake learns from a SYN where the streams start.
func (f *flow) handshake(from int, syn piece) {
	if f.opened {
		return
	}
	h := &f.halves[from]
	other := &f.halves[1-from]
	h.hasISN = true
	h.base = syn.start
	f.handshakeOverdue = false
	f.protocol = nil // the client's first bytes are better evidence than any that were seen so far
	if syn.ack == noAck {
		f.client = from
	} else {
		// A SYN-ACK comes from the server, and also gives the client's initial sequence number.
		f.client = 1 - from
		if !other.hasISN {
			other.hasISN = true
			other.base = syn.ack
		}
	}
	if other.hasISN {
		f.open()
	}
}

func (f *flow) open() {
	f.opened = true
	for i := range f.halves {
		f.halves[i].next = f.halves[i].base
	}
}

// addBeforeOpen queues a piece of a flow that is not open yet. Once the handshake is overdue, it opens the flow at the
// first piece that starts a message, and keeps only the last byte of any other.
func (f *flow) addBeforeOpen(from int, p piece) {
	f.sawPayload = f.sawPayload || p.end()-p.start > 1 // one byte may be a keep-alive probe
	f.sawTLS = f.sawTLS || startsTLSRecord(p.data)
	f.sawTruncated = f.sawTruncated || p.missing > 0
	starts := f.startOf(from, &p).decides()
	if f.handshakeOverdue && !starts {
		f.clearQueue(from)
		p = p.lastByte()
	}
	f.assembler.queued += f.halves[from].enqueue(p)
	if f.handshakeOverdue && starts {
		f.openMidstream()
	}
}

// startsTLSRecord reports whether data starts with a TLS record header: a content type, and a version 3.x.
func startsTLSRecord(data []byte) bool {
	return len(data) >= 5 && data[0] >= 20 && data[0] <= 23 && data[1] == 3 && data[2] <= 4
}

// lastByte returns p reduced to its last byte. That is enough to show the decoder that its sender had been sending, and
// so may be waiting for an answer.
func (p piece) lastByte() piece {
	if n := len(p.data); n > 0 {
		p.start += int64(n - 1)
		p.data = p.data[n-1:]
	}
	return p
}

// openMidstream opens a flow without its whole handshake, if it can tell which end is the client.
func (f *flow) openMidstream() {
	f.handshakeOverdue = true
	if f.client == unknown {
		f.joinByContent()
	}
	if f.client == unknown || !f.halves[0].anchored || !f.halves[1].anchored {
		for from := range f.halves {
			if q := f.halves[from].queue; len(q) > 0 {
				last := q[len(q)-1].lastByte()
				f.clearQueue(from)
				f.assembler.queued += f.halves[from].enqueue(last)
			}
		}
		return
	}
	for from := range f.halves {
		h := &f.halves[from]
		if h.hasISN {
			continue
		}
		// A stream starts at the first byte that was captured, or at the earliest acknowledgement of it.
		h.base = h.high
		if h.hasFIN {
			h.base = h.fin
		}
		if len(h.queue) > 0 {
			h.base = min(h.base, h.queue[0].start)
		}
		for _, p := range f.halves[1-from].queue {
			if p.ack != noAck {
				h.base = min(h.base, p.ack)
			}
		}
	}
	if f.protocol != nil {
		f.assembler.learn(f.key[1-f.client], f.protocol)
	}
	f.open()
}

// joinByContent sets the protocol and the client of a flow, judging by the earliest piece that shows them.
func (f *flow) joinByContent() {
	var first *piece
	for from := range f.halves {
		for i := range f.halves[from].queue {
			p := &f.halves[from].queue[i]
			start := f.startOf(from, p)
			if !start.decides() {
				continue
			}
			if first == nil || p.time.Before(first.time) {
				first = p
				f.protocol = start.protocol
				f.client = start.clientGiven(from)
			}
			break
		}
	}
}

// clientGiven returns the client's half, given the half that sent m.
func (m messageStart) clientGiven(sender int) int {
	if m.from == proto.Server {
		return 1 - sender
	}
	return sender
}

// startOf says what message a piece of a flow that is not open starts. An answer of Redis can have the very form of a
// command, and so can a part of an upload, so what is known of the two ends comes before the look of a statement.
func (f *flow) startOf(from int, p *piece) messageStart {
	start := f.assembler.startOf(p.data)
	if start.protocol == nil || !isDatabase(start.protocol) {
		return start
	}
	if known := f.assembler.servers[f.key[1-from]]; known != nil && known != start.protocol {
		return messageStart{}
	}
	if f.looksLikeServer(from) {
		start.from = proto.Server
	}
	return start
}

// looksLikeServer reports whether a half has been seen to be a server, or has a port of its own choosing while the
// other has one that the system chose.
func (f *flow) looksLikeServer(half int) bool {
	const firstEphemeralPort = 32768
	servers := f.assembler.servers
	switch {
	case servers[f.key[half]] != nil:
		return true
	case servers[f.key[1-half]] != nil:
		return false
	}
	return f.key[half].Port() < firstEphemeralPort && f.key[1-half].Port() >= firstEphemeralPort
}

// emitUndecoded emits one operation for a connection in which no message was found.
func (f *flow) emitUndecoded() {
	f.clearQueue(0)
	f.clearQueue(1)
	if !f.sawPayload {
		return
	}
	if f.client == unknown {
		f.client = 1 // a guess: servers have the lower ports
		if f.looksLikeServer(1) {
			f.client = 0
		}
	}
	if f.protocol == nil {
		f.protocol = f.presumedProtocol()
	}
	conn := f.connection()
	op := &recording.Operation{
		Direction:   conn.Direction,
		Connection:  conn.ID,
		Destination: conn.Destination,
		Start:       f.clock,
		State:       recording.Unsupported,
		Exchange:    f.protocol.Empty(),
		Reason:      "no " + f.protocol.Info().Name + " message starts in the part of the connection that was captured",
	}
	switch {
	case f.sawTLS:
		op.Reason = proto.ReasonTLS
	case f.sawTruncated:
		op.State = recording.Truncated
		op.Reason = "bytes were lost: " + snapCause
		f.assembler.report.Cut++
	}
	f.emitter(conn)(op)
}

// connection describes a flow whose client and protocol are known, and gives it an id.
func (f *flow) connection() proto.Connection {
	a := f.assembler
	server := 1 - f.client
	a.lastID++
	conn := proto.Connection{
		ID:          a.lastID,
		Direction:   recording.In,
		Destination: f.protocol.Info().Ability + "://" + f.key[server].String(),
		Limits:      a.opts.Limits,
		Budget:      a.opts.Budget,
		Joined:      !f.halves[f.client].hasISN,
	}
	if isDatabase(f.protocol) || a.opts.Inbound != nil && !a.opts.Inbound(f.key[server], f.halves[server].local) {
		conn.Direction = recording.Out
	}
	return conn
}

func (f *flow) newDecoder() proto.Decoder {
	conn := f.connection()
	return f.protocol.NewDecoder(conn, f.emitter(conn))
}

// ensureDecoder returns the flow's decoder. It is created on first use, so that a connection that carries nothing costs
// little.
func (f *flow) ensureDecoder() proto.Decoder {
	switch {
	case f.decoder != nil:
	case f.protocol == nil:
		f.decoder = &detector{flow: f}
	default:
		f.decoder = f.newDecoder()
	}
	return f.decoder
}
