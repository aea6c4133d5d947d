package packet_test

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
)

func raw(from, to string) []byte {
	return packettest.Medium{Link: packet.Raw}.Frame(packettest.Packet{Segment: packet.Segment{
		From: netip.MustParseAddrPort(from), To: netip.MustParseAddrPort(to), Flags: packet.FIN, Data: []byte("hello"),
	}})
}

func TestUnusualPackets(t *testing.T) {
	v4 := raw("10.0.0.1:1", "10.0.0.2:2")
	v6 := raw("[fd00::1]:1", "[fd00::2]:2")
	with := func(ip []byte, at int, text string) []byte {
		ip = slices.Clone(ip)
		copy(ip[at:], text)
		return ip
	}
	// extended puts an 8-byte extension header of the given kind before TCP.
	extended := func(kind byte, header string) []byte {
		return slices.Insert(with(v6, 5, string([]byte{v6[5] + 8, kind})), 40, []byte(header)...)
	}
	large := strings.Repeat("x", 131_000)
	for name, test := range map[string]struct {
		ip         []byte
		uncaptured int
		data       string
		missing    int
		fin        bool
		err        error
	}{
		"IPv4 of length 0": {ip: append(with(v4, 2, "\x00\x00"), large...), data: "hello" + large, fin: true},
		"IPv6 of length 0": {ip: append(with(v6, 4, "\x00\x00"), large...), data: "hello" + large, fin: true},
		"length 0 and cut": {
			ip:         with(v4, 2, "\x00\x00"),
			uncaptured: 70_000,
			data:       "hello",
			missing:    70_000,
			fin:        true,
		},
		"IPv4 options": {
			ip:   slices.Insert(with(v4, 0, "\x46\x00\x00\x31"), 20, 1, 1, 1, 1),
			data: "hello",
			fin:  true,
		},
		"IPv6 hop-by-hop":         {ip: extended(0, "\x06\x00\x01\x04\x00\x00\x00\x00"), data: "hello", fin: true},
		"IPv4 first fragment":     {ip: with(v4, 6, "\x20\x00"), data: "hello"},
		"IPv6 first fragment":     {ip: extended(44, "\x06\x00\x00\x01\x00\x00\x00\x00"), data: "hello"},
		"IPv4 later fragment":     {ip: with(v4, 6, "\x00\x01"), err: packet.ErrFragment},
		"IPv6 later fragment":     {ip: extended(44, "\x06\x00\x00\x08\x00\x00\x00\x00"), err: packet.ErrFragment},
		"cut after the flags":     {ip: v4[:34], uncaptured: 11, missing: 5, fin: true},
		"cut before the flags":    {ip: v4[:33], uncaptured: 12, err: packet.ErrCut},
		"TCP header past the end": {ip: with(v4, 32, "\xf0"), err: packet.ErrNotTCP},
		"UDP":                     {ip: with(v6, 6, "\x11"), err: packet.ErrNotTCP},
	} {
		var s packet.Segment
		err := packet.Parse(&s, packet.Raw, test.ip, test.uncaptured)
		if !errors.Is(err, test.err) || string(s.Data) != test.data || s.Missing != test.missing ||
			(s.Flags == packet.FIN) != test.fin {
			t.Errorf("%s: %d bytes, %d missing, flags %x: %v", name, len(s.Data), s.Missing, s.Flags, err)
		}
	}
}
