package pcapfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/capture/reassembly"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/protocols"
)

const fullSnap = 1 << 18 // a snap length

var (
	ethernet = packettest.Medium{Link: packet.Ethernet}
	media    = []packettest.Medium{
		ethernet, {Link: packet.Ethernet, VLANs: 1}, {Link: packet.Ethernet, VLANs: 2},
		{Link: packet.Raw}, {Link: packet.Null}, {Link: packet.Loop}, {Link: packet.Cooked}, {Link: packet.Cooked2},
	}
	body = strings.Repeat("0123456789", 30) + "!"
)

// traffic is two exchanges. The last segment of each has one byte, which Ethernet pads.
func traffic(client, server string) []packettest.Packet {
	var c packettest.Capture
	conn := c.Dial(client, server, 1, 1<<32-100)
	for _, path := range []string{"/a", "/b"} {
		conn.Exchange("GET "+path+" HTTP/1.1\r\nHost: a\r\n\r\n",
			fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body[:300]))
		conn.Send(proto.Server, body[300:])
	}
	conn.Close(proto.Client)
	return c.Packets
}

func traffic4() []packettest.Packet { return traffic("10.0.0.1:999", "10.0.0.2:54321") }

// read fails on a complete operation with a wrong body.
func read(t testing.TB, file []byte) (states []string, warnings string, err error) {
	t.Helper()
	report, err := Read(t.Context(), bufio.NewReader(bytes.NewReader(file)),
		reassembly.Options{Protocols: protocols.All}, func(op *recording.Operation) {
			if op.State == recording.Complete && string(http1.Of(op).Response.Body.Data) != body {
				t.Errorf("%s is complete, with the body %q", http1.Of(op).Request.URL, http1.Of(op).Response.Body.Data)
			}
			states = append(states, fmt.Sprint(op.Destination, http1.Of(op).Request.Target(), " ", op.State))
		})
	return states, strings.Join(report.Warnings, "\n"), err
}

func TestEveryLinkTypeAndFormat(t *testing.T) {
	for client, server := range map[string]string{"10.0.0.1:999": "10.0.0.2:54321", "[fd00::1]:50000": "[fd00::2]:443"} {
		packets := traffic(client, server)
		files := map[string][]byte{"pcapng of every link type": packettest.Pcapng(packets, media...)}
		for _, m := range media {
			files[fmt.Sprintf("pcap %+v", m)] = m.Pcap(packets, fullSnap)
			files[fmt.Sprintf("pcapng %+v", m)] = packettest.Pcapng(packets, m)
		}
		files["two pcapng sections"] = append(packettest.Pcapng(packets[:5], ethernet),
			packettest.Pcapng(packets[5:], media[3])...)
		files["big-endian nanoseconds"] = bigEndian(packets)
		want := []string{"http://" + server + "/a complete", "http://" + server + "/b complete"}
		for name, file := range files {
			if got, warnings, err := read(t, file); !Detect(file) || !slices.Equal(got, want) || warnings != "" ||
				err != nil {
				t.Errorf("%s: %q, %q, %v", name, got, warnings, err)
			}
		}
	}
}

func bigEndian(packets []packettest.Packet) (file []byte) {
	put := func(words ...int) {
		for _, w := range words {
			file = binary.BigEndian.AppendUint32(file, uint32(w))
		}
	}
	file = []byte("\xa1\xb2\x3c\x4d")
	put(2<<16|4, 0, 0, fullSnap, int(packet.Ethernet))
	for _, p := range packets {
		frame := append(ethernet.Frame(p), "FCS!"...)
		put(int(p.Time.Unix()), p.Time.Nanosecond(), len(frame), len(frame))
		file = append(file, frame...)
	}
	return file
}

func TestFileTruncatedAtEveryByte(t *testing.T) {
	packets := traffic4()
	for name, write := range map[string]func([]packettest.Packet) []byte{
		"pcap":   func(p []packettest.Packet) []byte { return ethernet.Pcap(p, fullSnap) },
		"pcapng": func(p []packettest.Packet) []byte { return packettest.Pcapng(p, ethernet) },
	} {
		file := write(packets)
		for count := range packets {
			start := write(packets[:count])
			want, _, _ := read(t, start)
			for size := len(start) + 1; size < len(write(packets[:count+1])); size++ {
				got, warnings, err := read(t, file[:size])
				if !slices.Equal(got, want) || err != nil ||
					!strings.Contains(warnings, fmt.Sprint("cut off after ", count, " whole")) {
					t.Fatalf("%s cut at %d: %q, want %q; %q, %v", name, size, got, want, warnings, err)
				}
			}
		}
		if _, _, err := read(t, file[:10]); err == nil || !strings.Contains(err.Error(), "cut off inside its header") {
			t.Error(name, err)
		}
	}
}

func TestEverySnapLength(t *testing.T) {
	for snap := 1; snap < 390; snap++ {
		got, warnings, err := read(t, ethernet.Pcap(traffic4(), snap))
		if err != nil || !strings.Contains(warnings, "tcpdump -s 0") || snap >= 48 && len(got) != 2 ||
			strings.Contains(fmt.Sprint(got), "complete") {
			t.Fatalf("snap length %d: %q, %q, %v", snap, got, warnings, err)
		}
	}
}

func TestWarningsHaveAHint(t *testing.T) {
	damaged := ethernet.Pcap(traffic4(), fullSnap)
	copy(damaged[len(ethernet.Pcap(traffic4()[:6], fullSnap))+8:], "\xff\xff\xff\x7f")
	udp := ethernet.Pcap(traffic4()[:1], fullSnap)
	udp[24+16+14+9] = 17
	oneSided := slices.DeleteFunc(traffic4(), func(p packettest.Packet) bool { return p.From.Port() != 999 })
	for want, file := range map[string][]byte{
		"damaged after 6 whole packets":    damaged,
		"1 packet and no TCP":              udp,
		"link type 105 cannot be read":     packettest.Medium{Link: 105}.Pcap(traffic4(), fullSnap),
		"not by 'src port' or 'dst port'":  ethernet.Pcap(oneSided, fullSnap),
		"give tcpdump a larger buffer (-B": ethernet.Pcap(slices.Delete(traffic4(), 4, 5), fullSnap),
	} {
		if _, warnings, err := read(t, file); !strings.Contains(warnings, want) ||
			strings.Count(warnings, "\nhint: ") != 1 || err != nil {
			t.Errorf("want %q in %q: %v", want, warnings, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(ethernet.Pcap(traffic4(), fullSnap))
	f.Add(packettest.Pcapng(traffic("[fd00::1]:50000", "[fd00::2]:443"), media...))
	f.Fuzz(func(t *testing.T, file []byte) {
		_, _ = Read(t.Context(), bufio.NewReader(bytes.NewReader(file)), reassembly.Options{Protocols: protocols.All},
			func(op *recording.Operation) {
				if op.State == recording.Complete && (http1.Of(op).Response == nil || http1.Of(op).Request.Method == "") ||
					op.State != recording.Complete && op.Reason == "" {
					t.Errorf("%+v", op)
				}
			})
	})
}
