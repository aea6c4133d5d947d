// Package packet finds the TCP segment in a captured frame. Start with [Parse].
//
// It reads only what reassembly needs, and so accepts what general decoders reject: a frame truncated anywhere after
// its TCP flags, and the offloaded packets whose IP length is 0. Checksums are ignored, because a sender's own capture
// is made before they are filled in.
package packet

import (
	"encoding/binary"
	"errors"
	"net/netip"
)

// Link is a link type, as numbered in capture files.
type Link uint16

// The link types that Parse reads.
const (
	Null     Link = 0 // BSD and macOS loopback
	Ethernet Link = 1
	Raw      Link = 101
	Loop     Link = 108 // OpenBSD loopback
	Cooked   Link = 113
	IPv4     Link = 228
	IPv6     Link = 229
	Cooked2  Link = 276

	// Some systems write their own number for Raw.
	rawBSD     Link = 12
	rawOpenBSD Link = 14
)

// Flags are the control bits of a TCP header.
type Flags uint8

// The flags that matter here.
const (
	FIN Flags = 0x01
	SYN Flags = 0x02
	RST Flags = 0x04
	ACK Flags = 0x10
)

// Segment is one TCP segment.
type Segment struct {
	From, To netip.AddrPort
	Seq, Ack uint32
	Flags    Flags
	Data     []byte // part of the frame
	Missing  int    // bytes after Data that were sent and not captured
}

// The errors of Parse.
var (
	ErrLink     = errors.New("unknown link type")
	ErrNotTCP   = errors.New("not TCP")
	ErrCut      = errors.New("the frame ends inside its headers")
	ErrFragment = errors.New("a later fragment of an IP packet")
)

var be = binary.BigEndian

// Parse fills s from a frame. uncaptured is the number of further bytes that the frame had on the wire.
func Parse(s *Segment, link Link, frame []byte, uncaptured int) error {
	ip, err := stripLink(link, frame)
	switch {
	case err != nil:
		return err
	case len(ip) == 0:
		return ErrCut
	case ip[0]>>4 == 4:
		return s.parseIPv4(ip, uncaptured)
	case ip[0]>>4 == 6:
		return s.parseIPv6(ip, uncaptured)
	}
	return ErrNotTCP
}

func stripLink(link Link, frame []byte) ([]byte, error) {
	var typeAt, size int
	switch link {
	case Raw, rawBSD, rawOpenBSD, IPv4, IPv6:
		return frame, nil
	case Null, Loop:
		// Skip the address family. Its value for IPv6 differs between systems, and the IP header gives the version
		// anyway.
		return frame[min(4, len(frame)):], nil
	case Ethernet:
		typeAt, size = 12, 14
	case Cooked:
		typeAt, size = 14, 16
	case Cooked2:
		typeAt = 0
		size = 20
	default:
		return nil, ErrLink
	}
	for len(frame) >= size {
		switch be.Uint16(frame[typeAt:]) {
		case 0x0800, 0x86dd: // IPv4, IPv6
			return frame[size:], nil
		case 0x8100, 0x88a8, 0x9100: // a VLAN tag, which ends with the next type
			typeAt = size + 2
			size += 4
		default:
			return nil, ErrNotTCP
		}
	}
	return nil, ErrCut
}

// IP protocol numbers.
const (
	hopByHop    = 0
	tcp         = 6
	routing     = 43
	fragment    = 44
	authHeader  = 51
	destOptions = 60
)

func (s *Segment) parseIPv4(ip []byte, uncaptured int) error {
	if len(ip) < 20 {
		return ErrCut
	}
	header := int(ip[0]&0x0f) * 4
	size := int(be.Uint16(ip[2:]))
	fragmentOffset := be.Uint16(ip[6:]) & 0x1fff
	moreFragments := ip[6]&0x20 != 0
	switch {
	case ip[9] != tcp, header < 20:
		return ErrNotTCP
	case fragmentOffset != 0:
		return ErrFragment
	case size == 0:
		size = len(ip) + uncaptured
	}
	from := netip.AddrFrom4([4]byte(ip[12:]))
	to := netip.AddrFrom4([4]byte(ip[16:]))
	return s.parseTCP(from, to, ip, header, size, moreFragments)
}

func (s *Segment) parseIPv6(ip []byte, uncaptured int) error {
	if len(ip) < 40 {
		return ErrCut
	}
	header := 40
	size := 40 + int(be.Uint16(ip[4:]))
	moreFragments := false
	if size == 40 {
		size = len(ip) + uncaptured
	}
	for next := ip[6]; next != tcp; {
		if next != hopByHop && next != routing && next != fragment && next != authHeader && next != destOptions {
			return ErrNotTCP
		}
		if len(ip) < header+8 {
			return ErrCut
		}
		extension := ip[header:]
		switch next {
		case fragment:
			if be.Uint16(extension[2:])>>3 != 0 {
				return ErrFragment
			}
			header += 8
			moreFragments = extension[3]&1 != 0
		case authHeader:
			header += (int(extension[1]) + 2) * 4
		default:
			header += (int(extension[1]) + 1) * 8
		}
		next = extension[0]
	}
	from := netip.AddrFrom16([16]byte(ip[8:]))
	to := netip.AddrFrom16([16]byte(ip[24:]))
	return s.parseTCP(from, to, ip, header, size, moreFragments)
}

// parseTCP reads the segment that starts at ip[start] in a packet of the given
// size. Whatever follows that size is the link's padding.
func (s *Segment) parseTCP(from, to netip.Addr, ip []byte, start, size int, moreFragments bool) error {
	const throughFlags = 14
	if len(ip) < start+throughFlags {
		return ErrCut
	}
	h := ip[start:]
	data := start + int(h[12]>>4)*4
	if data < start+20 || data > size {
		return ErrNotTCP
	}
	end := min(size, len(ip))
	*s = Segment{
		From:  netip.AddrPortFrom(from, be.Uint16(h)),
		To:    netip.AddrPortFrom(to, be.Uint16(h[2:])),
		Seq:   be.Uint32(h[4:]),
		Ack:   be.Uint32(h[8:]),
		Flags: Flags(h[13]),
		Data:  ip[min(data, end):end],
	}
	s.Missing = size - data - len(s.Data)
	if moreFragments {
		s.Flags &^= FIN // the stream ends after the last fragment, not after this one
	}
	return nil
}
