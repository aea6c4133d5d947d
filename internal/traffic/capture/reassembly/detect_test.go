package reassembly

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/test/statementtest"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/protocols"
)

// Neither end's port says anything about it.
const service, database = "10.0.0.2:45000", "10.0.0.3:44000"

// tlsRecord starts as TLS's application data does, and clientHello as its handshake does.
const tlsRecord, clientHello = "\x17\x03\x03\x00\x04abcd", "\x16\x03\x01\x00\x04abcd"

func command(words ...string) string { return string(statementtest.Command(words...)) }

// summarize gives "DIRECTION DESTINATION METHOD STATE" for each operation that is not a lookup.
func summarize(ops []*recording.Operation) string {
	var lines []string
	for _, op := range ops {
		if s, ok := op.Exchange.(proto.Statement); !ok || s.Purpose() != proto.Lookup {
			line := fmt.Sprintln(op.Direction, op.Destination, proto.SummaryOf(op).Method, op.State)
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return strings.Join(lines, ", ")
}

func talkRedis(conn *packettest.Conn) {
	conn.Exchange(command("SET", "a", "1"), "+OK\r\n")
	conn.Exchange(command("GET", "a"), "$1\r\n1\r\n")
	conn.Close(proto.Client)
}

func talkPostgres(conn *packettest.Conn) {
	request, response := statementtest.Startup()
	conn.Exchange(string(request), string(response))
	request, response = statementtest.SimpleQuery("DELETE FROM carts", statementtest.Answer{}, 'I')
	conn.Exchange(string(request), string(response))
	conn.Close(proto.Client)
}

func TestTheProtocolIsFoundInSegmentsOfAnySize(t *testing.T) {
	for want, talk := range map[string]func(*packettest.Conn){
		"out redis://DB SET complete, out redis://DB GET complete": talkRedis,
		"out postgres://DB DELETE complete":                        talkPostgres,
		"in http://DB GET complete": func(conn *packettest.Conn) {
			conn.Exchange(get("/a"), ok("/a", 1))
		},
		"in http://DB PROPFIND complete": func(conn *packettest.Conn) {
			conn.Exchange("PROPFIND /a HTTP/1.1\r\nHost: a\r\n\r\n", ok("/a", 1))
		},
	} {
		for size := 1; size < 80; size++ {
			var c packettest.Capture
			conn := c.Dial(service, database, 1, 2)
			conn.MSS = size
			talk(conn)
			ops, report := assemble(Options{}, c.Packets)
			if got := strings.ReplaceAll(summarize(ops), database, "DB"); got != want || report != (Report{}) {
				t.Fatalf("segments of %d bytes: %+v\n got %s\nwant %s", size, report, got, want)
			}
		}
	}
}

// Whatever is lost, a database's connection is not taken for a request, and its recording does not look whole.
func TestADatabaseIsRecognisedWithoutItsFirstPackets(t *testing.T) {
	for scheme, talk := range map[string]func(*packettest.Conn){"redis": talkRedis, "postgres": talkPostgres} {
		for name, lost := range map[string][]int{
			"the first segment":  {3},
			"the first exchange": {3, 4},
			"the whole start":    {0, 1, 2, 3, 4},
		} {
			var c packettest.Capture
			talk(c.Dial(service, database, 1, 2))
			ops, report := assemble(Options{}, without(lost...)(c.Packets))
			for _, op := range ops {
				if op.Direction != recording.Out || op.Destination != scheme+"://"+database {
					t.Errorf("%s without %s: %s", scheme, name, summarize(ops))
				}
			}
			if len(ops) == 0 || report.Lossy+report.Joined != 1 {
				t.Errorf("%s without %s: %d operations, %+v", scheme, name, len(ops), report)
			}
		}
	}
}

func TestWhatIsKnownOfAServerDecidesForItsOtherConnections(t *testing.T) {
	const other = "10.0.0.2:45001"
	for name, test := range map[string]struct {
		server string
		known  bool // another connection shows that it is Redis
		joined bool
		talk   func(*packettest.Conn)
		want   string
		report Report
	}{
		"TLS at a usual port": {
			server: "10.0.0.3:6379",
			talk:   func(c *packettest.Conn) { c.Exchange(clientHello, tlsRecord) },
			want:   "out redis://DB unsupported", report: Report{DatabaseTLS: 1},
		},
		"joined TLS at a usual port": {
			server: "10.0.0.3:5432", joined: true,
			talk: func(c *packettest.Conn) { c.Exchange(tlsRecord, tlsRecord) },
			want: "out postgres://DB unsupported", report: Report{DatabaseTLS: 1},
		},
		"joined TLS to a known server": {
			server: "10.0.0.3:46000", known: true, joined: true,
			talk: func(c *packettest.Conn) { c.Exchange(tlsRecord, tlsRecord) },
			want: "out redis://DB unsupported", report: Report{DatabaseTLS: 1},
		},
		"HTTP at a database's port": {
			server: "10.0.0.3:5432",
			talk:   func(c *packettest.Conn) { c.Exchange(get("/a"), ok("/a", 1)) },
			want:   "in http://DB GET complete",
		},
		"a reply that looks like a command": {
			server: database, known: true, joined: true,
			talk: func(c *packettest.Conn) { c.Send(proto.Server, command("del", "a")) },
			want: "out redis://DB unsupported", report: Report{Joined: 1},
		},
		"a body that looks like a command": {
			server: server, joined: true,
			talk: func(c *packettest.Conn) {
				c.Send(proto.Server, command("DEL", "a"))
				c.Exchange(get("/a"), ok("/a", 1))
			},
			want: "in http://DB GET complete",
		},
	} {
		var c packettest.Capture
		if test.known {
			talkRedis(c.Dial(other, test.server, 7, 8))
		}
		first := len(c.Packets)
		test.talk(c.Dial(service, test.server, 1, 2))
		list := c.Packets
		if test.joined {
			list = without(first, first+1, first+2)(list)
		}
		ops, report := assemble(Options{}, list)
		got := strings.ReplaceAll(summarize(ops[len(ops)-1:]), test.server, "DB")
		if got != test.want || report != test.report {
			t.Errorf("%s: %s, %+v", name, summarize(ops), report)
		}
	}
}

func TestADatabaseBesideTheServiceIsCalledOnlyByIt(t *testing.T) {
	const outsider = "10.0.0.9:45000"
	var c packettest.Capture
	talkRedis(c.Dial(service, database, 1, 2))
	talkRedis(c.Dial(outsider, database, 3, 4))
	var ops []*recording.Operation
	opts := Options{Protocols: protocols.All, Inbound: func(_ netip.AddrPort, local bool) bool { return local }}
	a := New(opts, func(op *recording.Operation) { ops = append(ops, op) })
	for _, p := range c.Packets {
		if p.From.String() != outsider {
			a.Add(&p.Segment, p.Time, Sender)
		}
		if p.To.String() != outsider {
			a.Add(&p.Segment, p.Time, Receiver)
		}
	}
	report := a.Close("the capture ended")
	got := strings.ReplaceAll(summarize(ops), database, "DB")
	if got != "out redis://DB SET complete, out redis://DB GET complete" || report != (Report{OtherClients: 1}) {
		t.Errorf("%s, %+v", got, report)
	}
}

func TestLittleIsHeldOfAConnectionThatNeverShowsItsProtocol(t *testing.T) {
	var c packettest.Capture
	conn := c.Dial(service, database, 1, 2)
	for range 5000 {
		conn.Exchange(tlsRecord, strings.Repeat(tlsRecord, 100))
	}
	emitted := 0
	a := New(Options{Protocols: protocols.All}, func(*recording.Operation) { emitted++ })
	for _, p := range without(3)(c.Packets) {
		a.Add(&p.Segment, p.Time, Wire)
	}
	if d := a.open.front.decoder.(*detector); len(d.held) > maxHeldEvents || d.heldBytes > maxHeldBytes {
		t.Errorf("%d events of %d bytes are held", len(d.held), d.heldBytes)
	}
	a.Close("the capture ended")
	if emitted == 0 {
		t.Error("no operation stands for the connection")
	}
}
