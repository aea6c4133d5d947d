package packettest

import (
	"bytes"
	"encoding/binary"
	"net"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/reprise/reprise/internal/traffic/capture/packet"
)

// A Medium is a link layer: it says how an IP packet is put in a frame.
type Medium struct {
	Link  packet.Link
	VLANs int // tags, on Ethernet
}

func check(err error) {
	if err != nil {
		panic(err) // everything here is written to memory
	}
}

// Frame returns p as it would be captured on m. Short Ethernet frames are padded.
func (m Medium) Frame(p Packet) []byte {
	tcp := &layers.TCP{
		SrcPort: layers.TCPPort(p.From.Port()),
		DstPort: layers.TCPPort(p.To.Port()),
		Seq:     p.Seq,
		Ack:     p.Ack,
		Window:  65535,
		SYN:     p.Flags&packet.SYN != 0,
		ACK:     p.Flags&packet.ACK != 0,
		FIN:     p.Flags&packet.FIN != 0,
		RST:     p.Flags&packet.RST != 0,
	}
	from := p.From.Addr().AsSlice()
	to := p.To.Addr().AsSlice()
	var ip gopacket.SerializableLayer = &layers.IPv4{
		Version:  4,
		TTL:      64,
		Protocol: layers.IPProtocolTCP,
		SrcIP:    from,
		DstIP:    to,
	}
	kind := layers.EthernetTypeIPv4
	family := layers.ProtocolFamilyIPv4
	if p.From.Addr().Is6() {
		ip = &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: layers.IPProtocolTCP, SrcIP: from, DstIP: to}
		kind = layers.EthernetTypeIPv6
		family = layers.ProtocolFamilyIPv6Darwin
	}
	stack := []gopacket.SerializableLayer{ip, tcp, gopacket.Payload(p.Data)}
	wrap := func(l gopacket.SerializableLayer) { stack = append([]gopacket.SerializableLayer{l}, stack...) }
	var header []byte
	switch m.Link {
	case packet.Ethernet:
		for range m.VLANs {
			wrap(&layers.Dot1Q{VLANIdentifier: 7, Type: kind})
			kind = layers.EthernetTypeDot1Q
		}
		wrap(&layers.Ethernet{SrcMAC: make(net.HardwareAddr, 6), DstMAC: make(net.HardwareAddr, 6), EthernetType: kind})
	case packet.Null:
		wrap(&layers.Loopback{Family: family})
	case packet.Loop:
		header = binary.BigEndian.AppendUint32(nil, uint32(family))
	case packet.Cooked:
		header = binary.BigEndian.AppendUint16(make([]byte, 14), uint16(kind))
	case packet.Cooked2:
		header = append(binary.BigEndian.AppendUint16(nil, uint16(kind)), make([]byte, 18)...)
	}
	buf := gopacket.NewSerializeBuffer()
	check(gopacket.SerializeLayers(buf, gopacket.SerializeOptions{FixLengths: true}, stack...))
	return append(header, buf.Bytes()...)
}

// Pcap returns a pcap file that keeps at most snap bytes of each frame.
func (m Medium) Pcap(packets []Packet, snap int) []byte {
	var file bytes.Buffer
	w := pcapgo.NewWriter(&file)
	check(w.WriteFileHeader(uint32(snap), layers.LinkType(m.Link)))
	for _, p := range packets {
		frame := m.Frame(p)
		kept := frame[:min(len(frame), snap)]
		check(w.WritePacket(gopacket.CaptureInfo{Timestamp: p.Time, CaptureLength: len(kept), Length: len(frame)}, kept))
	}
	return file.Bytes()
}

// Pcapng returns a pcapng file with an interface for each medium, and assigns the packets to them round-robin.
func Pcapng(packets []Packet, media ...Medium) []byte {
	var file bytes.Buffer
	w, err := pcapgo.NewNgWriter(&file, layers.LinkType(media[0].Link))
	check(err)
	for _, m := range media[1:] {
		_, err := w.AddInterface(pcapgo.NgInterface{LinkType: layers.LinkType(m.Link), TimestampResolution: 9})
		check(err)
	}
	for i, p := range packets {
		frame := media[i%len(media)].Frame(p)
		check(w.WritePacket(gopacket.CaptureInfo{
			Timestamp:      p.Time,
			CaptureLength:  len(frame),
			Length:         len(frame),
			InterfaceIndex: i % len(media),
		}, frame))
	}
	check(w.Flush())
	return file.Bytes()
}
