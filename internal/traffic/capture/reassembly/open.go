package reassembly

import (
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// search is the state of a connection whose handshake was not captured, while
// it is not known which end is the client.
type search struct {
	searched bool // the wait for the handshake is over
	payload  bool // it has carried something
	tls, cut bool
}

// handshake learns from a SYN where the streams start.
func (f *flow) handshake(from int, syn piece) {
	if f.opened {
		return
	}
	h, other := &f.halves[from], &f.halves[1-from]
	h.synced, h.base, f.searched = true, syn.start, false
	if syn.ack == noAck {
		f.client = from
	} else if f.client = 1 - from; !other.synced {
		other.synced, other.base = true, syn.ack
	}
	if other.synced {
		f.open()
	}
}

func (f *flow) open() {
	f.opened = true
	for i := range f.halves {
		f.halves[i].next = f.halves[i].base
	}
}

// seek takes a piece of a flow that is not open.
func (f *flow) seek(from int, p piece) {
	f.payload = f.payload || p.end()-p.start > 1 // one byte may be a keep-alive probe
	f.tls = f.tls || len(p.data) >= 5 && p.data[0] >= 20 && p.data[0] <= 23 && p.data[1] == 3 && p.data[2] <= 4
	f.cut = f.cut || p.missing > 0
	_, starts := f.assembler.opts.Protocol.StartsMessage(p.data)
	if f.searched && !starts {
		f.drop(from)
		p = p.tail()
	}
	f.assembler.queued += f.halves[from].enqueue(p)
	if f.searched && starts {
		f.join()
	}
}

// tail is the last byte of p. It is enough to show the decoder that its sender had
// been sending, and so may be waiting for an answer.
func (p piece) tail() piece {
	if n := len(p.data); n > 0 {
		p.start, p.data = p.start+int64(n-1), p.data[n-1:]
	}
	return p
}

// join opens a flow without its whole handshake, if the roles can be told.
func (f *flow) join() {
	f.searched = true
	if f.client == unknown {
		f.client = f.clientByContent()
	}
	if f.client == unknown || !f.halves[0].anchored || !f.halves[1].anchored {
		for from := range f.halves {
			if q := f.halves[from].queue; len(q) > 0 {
				last := q[len(q)-1].tail()
				f.drop(from)
				f.assembler.queued += f.halves[from].enqueue(last)
			}
		}
		return
	}
	for from := range f.halves {
		h := &f.halves[from]
		if h.synced {
			continue
		}
		// A stream starts at the first byte that was captured or that a captured byte answers to.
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

// clientByContent goes by the earliest piece that starts a message.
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
				first, client = p, from
				if sender == proto.Server {
					client = 1 - from
				}
			}
			break
		}
	}
	return client
}

// abandonSearch gives one operation for a connection in which no message was found.
func (f *flow) abandonSearch() {
	f.drop(0)
	f.drop(1)
	if !f.payload {
		return
	}
	if f.client == unknown {
		f.client = 1 // a guess: servers have the lower ports
	}
	conn := f.connection()
	protocol := f.assembler.opts.Protocol
	op := &recording.Operation{
		Direction: conn.Direction, Connection: conn.ID, Destination: conn.Destination, Start: f.clock,
		State: recording.Unsupported, Exchange: protocol.Empty(),
		Reason: "no " + protocol.Info().Name + " message starts in the part of the connection that was captured",
	}
	if f.tls {
		op.Reason = proto.ReasonTLS
	} else if f.cut {
		op.State, op.Reason = recording.Truncated, "bytes were lost: "+snapCause
		f.assembler.report.Cut++
	}
	f.assembler.emit(op)
}

func (f *flow) connection() proto.Connection {
	a, server := f.assembler, 1-f.client
	a.lastID++
	conn := proto.Connection{
		ID: a.lastID, Direction: recording.In, Destination: a.opts.Protocol.Info().Ability + "://" + f.key[server].String(),
		Limits: a.opts.Limits, Joined: !f.halves[f.client].synced,
	}
	if a.opts.Inbound != nil && !a.opts.Inbound(f.key[server], f.halves[server].local) {
		conn.Direction = recording.Out
	}
	return conn
}

// decode returns the flow's decoder. It is made late, so that a connection that carries nothing costs little.
func (f *flow) decode() proto.Decoder {
	if f.decoder == nil {
		f.decoder = f.assembler.opts.Protocol.NewDecoder(f.connection(), f.assembler.emit)
	}
	return f.decoder
}
