// Package packettest generates TCP traffic and writes it as capture files, for tests and benchmarks. Start with
// [Capture.Dial].
package packettest

import (
	"net/netip"
	"time"

	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Packet is a segment and when it was sent.
type Packet struct {
	packet.Segment
	Time time.Time
}

// Capture collects the packets of any number of connections. The zero value is ready.
type Capture struct {
	Packets []Packet
	// Step is the time between packets. Zero is a millisecond.
	Step    time.Duration
	elapsed time.Duration
}

// Wait advances the capture's clock.
func (c *Capture) Wait(d time.Duration) { c.elapsed += d }

// Conn is a connection whose ends each receive at once what the other sends.
type Conn struct {
	MSS int

	capture *Capture
	ends    [2]netip.AddrPort // by proto.Side
	next    [2]uint32
}

// Dial makes a connection with the given initial sequence numbers, and its handshake.
func (c *Capture) Dial(client, server string, clientISN, serverISN uint32) *Conn {
	conn := &Conn{
		MSS:     1448,
		capture: c,
		next:    [2]uint32{clientISN, serverISN},
		ends:    [2]netip.AddrPort{netip.MustParseAddrPort(client), netip.MustParseAddrPort(server)},
	}
	conn.Segment(proto.Client, packet.SYN, "")
	conn.Segment(proto.Server, packet.SYN|packet.ACK, "")
	conn.Ack(proto.Client)
	return conn
}

// Segment sends one segment.
func (c *Conn) Segment(from proto.Side, flags packet.Flags, data string) {
	s := packet.Segment{From: c.ends[from], To: c.ends[1-from], Seq: c.next[from], Flags: flags, Data: []byte(data)}
	if flags&packet.ACK != 0 {
		s.Ack = c.next[1-from]
	}
	c.next[from] += uint32(len(data))
	if flags&(packet.SYN|packet.FIN) != 0 {
		c.next[from]++
	}
	if c.capture.Step == 0 {
		c.capture.Step = time.Millisecond
	}
	c.capture.Wait(c.capture.Step)
	c.capture.Packets = append(c.capture.Packets, Packet{s, time.Unix(1_700_000_000, 0).Add(c.capture.elapsed)})
}

// Send sends data in segments of at most MSS bytes.
func (c *Conn) Send(from proto.Side, data string) {
	for data != "" {
		n := min(len(data), c.MSS)
		c.Segment(from, packet.ACK, data[:n])
		data = data[n:]
	}
}

// Exchange sends a request and then its response.
func (c *Conn) Exchange(request, response string) {
	c.Send(proto.Client, request)
	c.Send(proto.Server, response)
}

// Ack sends an acknowledgement with no payload.
func (c *Conn) Ack(from proto.Side) { c.Segment(from, packet.ACK, "") }

// Close closes the connection with a FIN from each side, starting at the given side.
func (c *Conn) Close(first proto.Side) {
	c.Segment(first, packet.FIN|packet.ACK, "")
	c.Segment(1-first, packet.FIN|packet.ACK, "")
	c.Ack(first)
}
