package postgres

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A fuzzer's input is lines, each a side (C or S), a type and a body. Lengths are added, so that a mutation seldom ends
// the connection. The sides c and s send their bytes as they are, and g and h lose them.
const lineEnd = "\n\n"

func seeds() (inputs [][]byte) {
	describe := &pgproto3.Describe{ObjectType: 'S', Name: "s"}
	piece := &pgproto3.Execute{MaxRows: 1}
	for _, s := range []*script{
		new(script).client(simple("BEGIN; SAVEPOINT a; DECLARE c CURSOR FOR SELECT 1.5, 'x'; FETCH c; COMMIT")).
			server(tag("BEGIN"), tag("SAVEPOINT"), tag("DECLARE CURSOR"), dataRow("x"), tag("FETCH 1"),
				failure("40001"), idle),
		new(script).client(&pgproto3.Parse{Name: "s", Query: "SELECT v FROM t WHERE k = $1"}, describe, syncing).
			server(parsed, &pgproto3.ParameterDescription{ParameterOIDs: []uint32{pgtype.Int4OID}},
				oneColumn("v", pgtype.Int4OID), idle).
			client(&pgproto3.Bind{
				PreparedStatement: "s", ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{0, 0, 0, 1}},
				ResultFormatCodes: []int16{1},
			}, piece, piece, &pgproto3.Close{ObjectType: 'P'}, syncing).
			server(bound, dataRow("\x00\x00\x00\x02"), new(pgproto3.PortalSuspended), tag("SELECT 0"),
				new(pgproto3.CloseComplete), idle),
		new(script).client(&pgproto3.Parse{Query: "SELEC $1"}, bind("", "{a}"), executing, syncing).
			server(failure("42601"), idle),
		new(script).client(simple("COPY t (a, b) FROM STDIN (FORMAT csv, HEADER)"),
			&pgproto3.CopyData{Data: []byte("a,b\n\"1\",\\")}).
			server(new(pgproto3.CopyInResponse)).client(new(pgproto3.CopyDone)).server(tag("COPY 1"), idle),
		new(script).client(simple("COPY t TO STDOUT BINARY")).server(&pgproto3.CopyOutResponse{OverallFormat: 1},
			&pgproto3.CopyData{Data: []byte(copyHeader + "\x00\x01\x00\x00\x00\x01x" + copyTrailer)},
			new(pgproto3.CopyDone), tag("COPY 1"), idle),
		new(script).client(simple("PREPARE p AS UPDATE t SET password = $1; EXECUTE p('x'); LISTEN a; SET x = 1")).
			server(
				tag("PREPARE"), tag("UPDATE 1"), tag("LISTEN"), tag("SET"), &pgproto3.NoticeResponse{Message: "hello"},
				&pgproto3.ParameterStatus{Name: "client_encoding", Value: "SJIS"},
				&pgproto3.NotificationResponse{Channel: "a"}, idle),
	} {
		var input []byte
		for _, segment := range s.stream {
			for data := segment.Data; len(data) > 0; {
				end := 1 + be.Uint32(data[1:])
				input = append(append(append(input, "CS"[segment.From], data[0]), data[headerSize:end]...), lineEnd...)
				data = data[end:]
			}
		}
		inputs = append(inputs, input)
	}
	return inputs
}

// scriptOf returns the connection that an input stands for, and the segments that are lost from it.
func scriptOf(input []byte) (s *script, lost map[int]int) {
	s = signedIn()
	lost = map[int]int{}
	for line := range bytes.SplitSeq(input, []byte(lineEnd)) {
		if len(line) < 2 {
			continue
		}
		from := proto.Client
		if bytes.ContainsAny(line[:1], "Ssh") {
			from = proto.Server
		}
		data := line[1:]
		switch line[0] {
		case 'C', 'S':
			data, _ = beginMessage(nil, line[1])
			data = endMessage(append(data, line[2:]...), 1)
		case 'g', 'h':
			lost[len(s.stream)] = len(data)
		}
		s.add(from, data)
	}
	return s, lost
}

func FuzzDecoder(f *testing.F) {
	for _, seed := range seeds() {
		f.Add(seed)
	}
	f.Fuzz(checkDecoder)
}

func checkDecoder(t *testing.T, input []byte) {
	s, lost := scriptOf(input)
	whole := decode(t, proto.Connection{}, s.stream, 1<<30)
	if diff := cmp.Diff(whole, decode(t, proto.Connection{}, s.stream, 1)); diff != "" {
		t.Errorf("single bytes are decoded differently:\n%s", diff)
	}
	ops := s.run(t, proto.Connection{}, func(i int) int { return lost[i] })
	s.join(len(signedIn().stream))
	ops = append(ops, s.run(t, proto.Connection{Joined: true, Limits: recording.Limits{MaxBody: 16}}, nil)...)
	longer := proto.Visitor{Visit: func(_ proto.Site, text string) string { return text + "'*/" }}
	for _, op := range ops {
		x := exchangeOf(op)
		x.Summary()
		x.Changes()
		x.ResponseValue(recording.Limits{})
		x.Redact(newRedactor("params", "rows"))
		stored(t, op)
		op.Exchange = x.WalkRequest(longer).WalkResponse(longer)
		stored(t, op)
	}
}

// A playedConn gives a responder the client's bytes, and keeps the answers.
type playedConn struct {
	net.Conn
	io.Reader
	answers bytes.Buffer
}

func (c *playedConn) Read(p []byte) (int, error)  { return c.Reader.Read(p) }
func (c *playedConn) Write(p []byte) (int, error) { return c.answers.Write(p) }

// The responder ends when its client does, and whatever it was sent or has recorded, it sends only whole messages.
func FuzzResponder(f *testing.F) {
	for _, seed := range seeds() {
		f.Add(seed, seed)
	}
	f.Fuzz(checkResponder)
}

func checkResponder(t *testing.T, recorded, live []byte) {
	s, _ := scriptOf(recorded)
	b := newBook(s.run(t, proto.Connection{}, nil))
	sent := wire(startupMessage)
	s, _ = scriptOf(live)
	for _, segment := range s.stream[len(signedIn().stream):] {
		if segment.From == proto.Client {
			sent = append(sent, segment.Data...)
		}
	}
	conn := &playedConn{Reader: bytes.NewReader(sent)}
	defer time.AfterFunc(time.Minute, func() { panic("the responder did not end") }).Stop()
	b.respond(conn)
	answers := framer{types: serverTypes, limit: maxMessage}
	for data := conn.answers.Bytes(); len(data) > 0; {
		if _, found := answers.next(&data); found != framed {
			t.Fatalf("the responder sent %q", conn.answers.Bytes())
		}
	}
}

// Whole messages in the wrong order reach states that changes to single bytes seldom do.
func TestShuffledMessages(t *testing.T) {
	var conversations [][][]byte
	for _, seed := range seeds() {
		conversations = append(conversations, bytes.Split(seed, []byte(lineEnd)))
	}
	all := append(slices.Concat(conversations...), []byte("Cfno"), []byte("CH"), []byte("Sn"), []byte("gx"),
		[]byte("hx"))
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		original := slices.Concat(conversations[random.IntN(len(conversations))],
			conversations[random.IntN(len(conversations))])
		lines := slices.Clone(original)
		for range 1 + random.IntN(3) {
			i := random.IntN(len(lines))
			j := random.IntN(len(lines))
			switch random.IntN(3) {
			case 0:
				lines[i], lines[j] = lines[j], lines[i]
			case 1:
				lines = slices.Delete(lines, i, i+1)
			default:
				lines = slices.Insert(lines, i, all[random.IntN(len(all))])
			}
		}
		input := bytes.Join(lines, []byte(lineEnd))
		checkDecoder(t, input)
		checkResponder(t, bytes.Join(original, []byte(lineEnd)), input)
		if t.Failed() {
			t.Fatalf("seed %d: %q", seed, input)
		}
	}
}
