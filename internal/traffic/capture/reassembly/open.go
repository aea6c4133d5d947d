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
	_, starts := f.assembler.opts.Protocol.StartsMessage(p.data)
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
		f.client = f.clientByContent()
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
	f.open()
}

// clientByContent returns the client's half, judging by the earliest piece that starts a message.
func (f *flow) clientByContent() int {
	var first *piece
	client := unknown
	for from := range f.halves {
		for i := range f.halves[from].queue {
			p := &f.halves[from].queue[i]
			sender, starts := f.assembler.opts.Protocol.StartsMessage(p.data)
			if !starts {
				continue
			}
			if first == nil || p.time.Before(first.time) {
				first = p
				client = from
				if sender == proto.Server {
					client = 1 - from
				}
			}
			break
		}
	}
	return client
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
	}
	conn := f.connection()
	protocol := f.assembler.opts.Protocol
	op := &recording.Operation{
		Direction:   conn.Direction,
		Connection:  conn.ID,
		Destination: conn.Destination,
		Start:       f.clock,
		State:       recording.Unsupported,
		Exchange:    protocol.Empty(),
		Reason:      "no " + protocol.Info().Name + " message starts in the part of the connection that was captured",
	}
	if f.sawTLS {
		op.Reason = proto.ReasonTLS
	} else if f.sawTruncated {
		op.State = recording.Truncated
		op.Reason = "bytes were lost: " + snapCause
		f.assembler.report.Cut++
	}
	f.assembler.emit(op)
}

func (f *flow) connection() proto.Connection {
	a := f.assembler
	server := 1 - f.client
	a.lastID++
	conn := proto.Connection{
		ID:          a.lastID,
		Direction:   recording.In,
		Destination: a.opts.Protocol.Info().Ability + "://" + f.key[server].String(),
		Limits:      a.opts.Limits,
		Budget:      a.opts.Budget,
		Joined:      !f.halves[f.client].hasISN,
	}
	if a.opts.Inbound != nil && !a.opts.Inbound(f.key[server], f.halves[server].local) {
		conn.Direction = recording.Out
	}
	return conn
}

// ensureDecoder returns the flow's decoder. It is created on first use, so that a connection that carries nothing costs
// little.
func (f *flow) ensureDecoder() proto.Decoder {
	if f.decoder == nil {
		f.decoder = f.assembler.opts.Protocol.NewDecoder(f.connection(), f.assembler.emit)
	}
	return f.decoder
}
