package postgres

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/traffic/proto"
)

func wire(messages ...pgproto3.Message) (data []byte) {
	for _, m := range messages {
		data = must(m.Encode(data))
	}
	return data
}

// A script is the segments of a connection. Each acknowledges all that came before it.
type script struct {
	stream  []proto.Segment
	offsets [2]int64
}

func (s *script) add(from proto.Side, data []byte) *script {
	s.stream = append(s.stream, proto.Segment{From: from, Data: data, Acked: s.offsets[1-from]})
	s.offsets[from] += int64(len(data))
	return s
}

func (s *script) client(messages ...pgproto3.Message) *script {
	return s.add(proto.Client, wire(messages...))
}

func (s *script) server(messages ...pgproto3.Message) *script {
	return s.add(proto.Server, wire(messages...))
}

var (
	startupMessage = &pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersion32, Parameters: map[string]string{"user": "ann", "database": "shop"},
	}
	idle      = &pgproto3.ReadyForQuery{TxStatus: statusIdle}
	syncing   = new(pgproto3.Sync)
	parsed    = new(pgproto3.ParseComplete)
	bound     = new(pgproto3.BindComplete)
	executing = new(pgproto3.Execute)
)

func signedIn() *script {
	return new(script).client(startupMessage).server(new(pgproto3.AuthenticationCleartextPassword)).
		client(&pgproto3.PasswordMessage{Password: "hunter2"}).
		server(new(pgproto3.AuthenticationOk), &pgproto3.BackendKeyData{ProcessID: 7, SecretKey: []byte("cancelme")},
			idle)
}

func simple(sql string) pgproto3.Message { return &pgproto3.Query{String: sql} }

func tag(text string) pgproto3.Message { return &pgproto3.CommandComplete{CommandTag: []byte(text)} }

func dataRow(text string) pgproto3.Message { return &pgproto3.DataRow{Values: [][]byte{[]byte(text)}} }

func oneColumn(name string, oid uint32) pgproto3.Message {
	return &pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte(name), DataTypeOID: oid}}}
}

func answer(text string) []pgproto3.Message {
	return []pgproto3.Message{oneColumn("v", pgtype.TextOID), dataRow(text), tag("SELECT 1"), idle}
}

func failure(code string) pgproto3.Message {
	return &pgproto3.ErrorResponse{Severity: "ERROR", Code: code}
}

func bind(statement, param string) pgproto3.Message {
	return &pgproto3.Bind{PreparedStatement: statement, Parameters: [][]byte{[]byte(param)}}
}

// run decodes the script. lose says how many bytes to lose from the end of a segment.
func (s *script) run(t testing.TB, conn proto.Connection, lose func(i int) int) (ops []*recording.Operation) {
	conn.Direction = recording.Out
	conn.Destination = testOrigin
	d := Protocol{}.NewDecoder(conn, func(op *recording.Operation) {
		op = stored(t, op)
		if exchangeOf(op).request.op != opConnect {
			ops = append(ops, op)
		}
	})
	for i, segment := range s.stream {
		lost := 0
		if lose != nil {
			lost = min(lose(i), len(segment.Data))
		}
		segment.Data = segment.Data[:len(segment.Data)-lost]
		d.Feed(segment)
		if lost > 0 {
			d.Gap(segment.From, int64(lost), "a test", time.Time{})
		}
	}
	d.Close("the end", time.Time{})
	return ops
}

func brief(ops []*recording.Operation) (lines []string) {
	for _, op := range ops {
		x := exchangeOf(op)
		var parts []string
		for _, c := range x.request.values() {
			parts = append(parts, c.data)
		}
		r := &x.response
		text := fmt.Sprint(op.State, " ", x.request.op, " ", x.Text(), " ", parts, " ", x.request.transaction,
			" -> ", string(r.rows.data), r.rows.omitted, " ", r.tag, " ", r.failure().code())
		lines = append(lines, strings.Join(strings.Fields(text), " "))
	}
	return lines
}

func TestDecoder(t *testing.T) {
	const get = "SELECT v FROM t WHERE k = $1"
	parse := &pgproto3.Parse{Name: "s", Query: get}
	for name, c := range map[string]struct {
		script *script
		conn   proto.Connection
		want   []string
	}{
		"an error skips the rest of a batch": {
			script: signedIn().client(parse, bind("s", "a"), executing, bind("s", "b"), executing, bind("s", "c"),
				executing, syncing).
				server(parsed, bound, tag("SELECT 0"), failure("22P02"), idle).
				client(bind("s", "d"), executing, syncing).server(bound, dataRow("x"), tag("SELECT 1"), idle),
			want: []string{
				"complete statement " + get + " [a] -> SELECT 0",
				"complete statement " + get + " [b] -> 22P02",
				"complete statement " + get + " [d] -> x SELECT 1",
			},
		},
		"the error of a Parse comes before its Bind was sent": {
			script: signedIn().client(parse, new(pgproto3.Flush)).server(failure("42P01")).
				client(bind("s", "a"), executing, syncing).server(idle),
			want: []string{"complete statement " + get + " [a] -> 42P01"},
		},
		"a Parse fails alone, and the old statement stays": {
			script: signedIn().client(parse, syncing).server(parsed, idle).
				client(&pgproto3.Parse{Name: "s", Query: "DELETE FROM t"}, syncing).server(failure("42P05"), idle).
				client(bind("s", "a"), executing, syncing).server(bound, tag("SELECT 0"), idle),
			want: []string{"complete describe DELETE FROM t [] -> 42P05",
				"complete statement " + get + " [a] -> SELECT 0"},
		},
		"the commit fails at the Sync": {
			script: signedIn().client(parse, bind("s", "a"), executing, syncing).
				server(parsed, bound, tag("SELECT 0"), failure("40001"), idle),
			want: []string{"complete statement " + get + " [a] -> SELECT 0 40001"},
		},
		"no answer": {
			script: signedIn().client(simple("DELETE FROM a; DELETE FROM b"), parse, bind("s", "a"), executing),
			want: []string{
				"incomplete statement DELETE FROM a [] ->",
				"incomplete statement DELETE FROM b [] ->",
				"incomplete statement " + get + " [a] ->",
			},
		},
		"a function call": {
			script: signedIn().client(&pgproto3.FunctionCall{Function: 952}).
				server(&pgproto3.FunctionCallResponse{Result: []byte("data")}, idle).client(simple("TABLE t")).
				server(answer("x")...),
			want: []string{"unsupported [] ->", "complete statement TABLE t [] -> x SELECT 1"},
		},
		"replication": {
			script: new(script).client(&pgproto3.StartupMessage{
				ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"replication": "database"},
			}),
			want: []string{"unsupported [] ->"},
		},
		"TLS": {
			script: new(script).client(new(pgproto3.GSSEncRequest)).add(proto.Server, []byte("N")).
				client(new(pgproto3.SSLRequest)).add(proto.Server, []byte("S")),
			want: []string{"unsupported [] ->"},
		},
		"a cancel request": {script: new(script).
			client(&pgproto3.CancelRequest{ProcessID: 7, SecretKey: []byte("abcd")})},
		"an answer to nothing": {script: signedIn().server(answer("x")...), want: []string{"malformed [] ->"}},
		"rows over the limit": {
			script: signedIn().client(simple("TABLE t")).server(answer(strings.Repeat("x", 2<<20))...).
				client(simple("TABLE u")).server(dataRow("0123456789"), dataRow("0123456789"), tag("SELECT 2"), idle).
				client(simple("TABLE v")).server(answer("x")...),
			conn: proto.Connection{Limits: recording.Limits{MaxBody: 20}},
			want: []string{
				"complete statement TABLE t [] -> too-large SELECT 1",
				"complete statement TABLE u [] -> too-large SELECT 2",
				"complete statement TABLE v [] -> x SELECT 1",
			},
		},
		"a statement over the limit": {
			script: signedIn().client(parse, bind("s", strings.Repeat("x", 2<<20)), executing, syncing).
				server(parsed, bound, dataRow("x"), tag("SELECT 1"), idle).
				client(bind("s", "a"), executing, syncing).server(bound, tag("SELECT 0"), idle),
			conn: proto.Connection{Limits: recording.Limits{MaxBody: 20}},
			want: []string{"truncated [] -> SELECT 1", "complete statement " + get + " [a] -> SELECT 0"},
		},
		"joined in a transaction": {
			script: new(script).client(simple("DELETE FROM t")).
				server(tag("DELETE 1"), &pgproto3.ReadyForQuery{TxStatus: 'T'}).
				client(bind("s", "a"), executing, syncing).server(bound, dataRow("x"), tag("SELECT 1"), idle),
			conn: proto.Connection{Joined: true},
			want: []string{"complete statement DELETE FROM t [] BEGIN -> DELETE 1", "unmatched [] -> SELECT 1"},
		},
		"joined in a pipeline": {
			script: new(script).client(simple("TABLE b")).server(answer("a")...).server(answer("b")...).
				client(simple("TABLE c")).server(answer("c")...),
			conn: proto.Connection{Joined: true},
			want: []string{"ambiguous-loss statement TABLE b [] ->", "ambiguous-loss [] ->"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, brief(c.script.run(t, c.conn, nil))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAGapInsideARowLosesOnlyThatAnswer(t *testing.T) {
	rows := wire(answer(strings.Repeat("x", 100))...)
	s := signedIn().client(simple("TABLE a"), simple("TABLE b")).add(proto.Server, rows[:90]).
		add(proto.Server, rows[90:])
	cut := len(s.stream) - 2
	got := brief(s.server(answer("b")...).run(t, proto.Connection{}, func(i int) int {
		if i == cut {
			return 20
		}
		return 0
	}))
	want := []string{"truncated statement TABLE a [] -> lost SELECT 1", "complete statement TABLE b [] -> b SELECT 1"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// Each statement's answer is its own value, so a wrong pair shows.
func TestLossNeverPairsWrongly(t *testing.T) {
	paired := 0
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := signedIn()
		skipped := len(s.stream)
		for n := 0; n < 10; {
			var answers [][]pgproto3.Message
			for range 1 + int(seed%2)*random.IntN(3) {
				key := fmt.Sprint(n)
				n++
				if random.IntN(2) == 0 {
					s.client(simple("SELECT v FROM t WHERE k = " + key))
					answers = append(answers, answer(key))
					continue
				}
				s.client(&pgproto3.Parse{Query: "SELECT v FROM t WHERE k = " + key}, syncing).server(slices.Concat(
					append(answers, []pgproto3.Message{parsed, idle})...)...)
				s.client(new(pgproto3.Bind), executing, syncing)
				answers = [][]pgproto3.Message{{bound, dataRow(key), tag("SELECT 1"), idle}}
			}
			for _, messages := range answers {
				s.server(messages...)
			}
		}
		var conn proto.Connection
		if seed%3 == 0 {
			conn.Joined = true
			s.join(skipped + random.IntN(6))
		}
		lost := false
		ops := s.run(t, conn, func(int) int {
			if random.IntN(8) > 0 {
				return 0
			}
			lost = true
			return []int{3, 1 << 20}[random.IntN(2)]
		})
		complete := 0
		for _, op := range ops {
			x := exchangeOf(op)
			if op.State == recording.Complete {
				complete++
				if string(x.response.rows.data) != x.request.values()[0].data+"\n" {
					t.Fatalf("seed %d:\n%s", seed, strings.Join(brief(ops), "\n"))
				}
			}
		}
		if !conn.Joined && complete < 10 && complete == len(ops) {
			t.Fatalf("seed %d: a loss was not counted:\n%s", seed, strings.Join(brief(ops), "\n"))
		}
		if lost && seed%2 == 0 && len(ops) > 0 && ops[len(ops)-1].State == recording.Complete {
			paired++
		}
	}
	if paired < 500 {
		t.Errorf("only %d connections were followed again after a loss", paired)
	}
}

// join drops the first segments, and counts the acknowledgements from the rest.
func (s *script) join(at int) {
	var missed [2]int64
	for _, segment := range s.stream[:at] {
		missed[segment.From] += int64(len(segment.Data))
	}
	s.stream = s.stream[at:]
	for i := range s.stream {
		s.stream[i].Acked -= missed[1-s.stream[i].From]
	}
}

func TestLargeResultsAreSpooledAndAttached(t *testing.T) {
	s := signedIn().client(simple("TABLE t"))
	var want strings.Builder
	for i := range 3000 {
		text := strings.Repeat(fmt.Sprint(i), 50)
		s.server(dataRow(text))
		want.WriteString(text + "\n")
	}
	ops := s.server(tag("SELECT 3000"), idle).run(t, proto.Connection{Budget: spool.NewBudget(1, t.TempDir(), 0)}, nil)
	var attached string
	encoder := recording.Encoder{AttachFrom: 1 << 10, Attach: func(_ recording.Digest, data []byte) error {
		attached = string(data)
		return nil
	}}
	ops[0].Seq = 1
	ops[0].Start = time.Unix(1, 0)
	if entry := must(encoder.Append(nil, ops[0])); attached != want.String() || len(entry) > 1<<10 {
		t.Errorf("%d bytes were attached, and the entry is %.2000s", len(attached), entry)
	}
}

func TestStartsMessage(t *testing.T) {
	for data, want := range map[string]string{
		string(wire(startupMessage)):                    "client",
		string(wire(new(pgproto3.SSLRequest))):          "client",
		string(wire(simple("TABLE t"))):                 "client",
		string(wire(bind("s", ""), executing, syncing)): "client",
		string(wire(answer("x")...)):                    "server",
		"POST / HTTP/1.1\r\n":                           "",
		"PRI * HTTP/2.0\r\n":                            "",
		"*1\r\n$4\r\nPING\r\n":                          "",
		"\x00\x00\x00\x17\x00\x12\x00\x03":              "",
	} {
		got := ""
		if from, ok := (Protocol{}).StartsMessage([]byte(data)); ok {
			got = [...]string{"client", "server"}[from]
		}
		if got != want {
			t.Errorf("%q is from %q, want %q", data, got, want)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	const sql = "SELECT abalance FROM pgbench_accounts WHERE aid = "
	reply := []pgproto3.Message{oneColumn("abalance", pgtype.Int4OID), dataRow("0"), tag("SELECT 1"), idle}
	for _, mode := range []string{"simple", "prepared"} {
		b.Run(mode, func(b *testing.B) {
			s := signedIn().client(&pgproto3.Parse{Name: "s", Query: sql + "$1;"}, syncing).server(parsed, idle)
			start := len(s.stream)
			for i := range 100_000 {
				if mode == "simple" {
					s.client(simple(fmt.Sprint(sql, i, ";"))).server(reply...)
				} else {
					s.client(bind("s", fmt.Sprint(i)), &pgproto3.Describe{ObjectType: 'P'}, executing, syncing)
					s.server(append([]pgproto3.Message{bound}, reply...)...)
				}
			}
			redactor := newRedactor()
			var entry []byte
			d := Protocol{}.NewDecoder(proto.Connection{}, func(op *recording.Operation) {
				exchangeOf(op).Redact(redactor)
				entry = op.Exchange.AppendResult(op.Exchange.AppendArgs(entry[:0]))
			})
			for _, segment := range s.stream[:start] {
				d.Feed(segment)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 2) % (len(s.stream) - start) {
				d.Feed(s.stream[start+i])
				d.Feed(s.stream[start+i+1])
			}
		})
	}
}
