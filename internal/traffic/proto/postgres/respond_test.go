package postgres

import (
	"bytes"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// play returns the types of the messages with which a responder answers, after its greeting.
func play(b *book, messages ...pgproto3.Message) (types string) {
	conn := &playedConn{Reader: bytes.NewReader(append(wire(startupMessage), wire(messages...)...))}
	b.respond(conn)
	answers := framer{types: serverTypes, limit: maxMessage}
	for data := conn.answers.Bytes(); len(data) > 0; {
		m, _ := answers.next(&data)
		types += string(m.kind)
	}
	_, types, _ = strings.Cut(types, string(msgReadyForQuery))
	return types
}

func TestResponder(t *testing.T) {
	parse := &pgproto3.Parse{Query: "SELECT v FROM t WHERE k = $1"}
	describePortal := &pgproto3.Describe{ObjectType: 'P'}
	one := &pgproto3.Execute{MaxRows: 1}
	suspended := new(pgproto3.PortalSuspended)
	recorded := signedIn().
		client(parse, bind("", "a"), describePortal, one, syncing).
		server(parsed, bound, oneColumn("v", pgtype.Int4OID), dataRow("1"), suspended, idle).
		client(&pgproto3.Parse{Query: "SELEC"}, syncing).server(failure("42601"), idle).
		client(simple("TABLE big")).server(answer(strings.Repeat("x", 200))...).
		client(simple("TABLE gone")).
		run(t, proto.Connection{Limits: recording.Limits{MaxBody: 100}}, nil)
	for name, c := range map[string]struct {
		sent     []pgproto3.Message
		want     string
		problems int
	}{
		"describing a portal uses nothing up": {
			sent: []pgproto3.Message{
				parse, bind("", "a"), describePortal, syncing, bind("", "a"), describePortal, one, syncing,
			},
			want: "12TZ2TDsZ",
		},
		"a statement is described by one that never was": {
			sent: []pgproto3.Message{parse, &pgproto3.Describe{ObjectType: 'S'}, syncing},
			want: "1tTZ",
		},
		"reading past the recorded rows is reported": {
			sent:     []pgproto3.Message{parse, bind("", "a"), one, one, syncing},
			want:     "12DsEZ",
			problems: 1,
		},
		"a miss skips the rest of a batch": {
			sent:     []pgproto3.Message{parse, bind("", "b"), one, bind("", "c"), one, syncing, simple("")},
			want:     "12EZIZ",
			problems: 1,
		},
		"a Parse alone fails only if it did": {
			sent: []pgproto3.Message{
				&pgproto3.Parse{Query: "TABLE new"}, syncing, &pgproto3.Parse{Query: "SELEC"}, syncing,
			},
			want: "1ZEZ",
		},
		"rows that were not kept are refused": {sent: []pgproto3.Message{simple("TABLE big")}, want: "EZ"},
		"no answer closes the connection":     {sent: []pgproto3.Message{simple("TABLE gone"), simple("")}},
		"a function call is refused": {
			sent:     []pgproto3.Message{&pgproto3.FunctionCall{Function: 952}, simple("")},
			want:     "EZIZ",
			problems: 1,
		},
	} {
		b := newBook(recorded)
		if got := play(b, c.sent...); got != c.want || len(b.problems) != c.problems {
			t.Errorf("%s: the answers are %q, want %q; the problems are %q", name, got, c.want, b.problems)
		}
	}
}

// The responder stands in for a server that is new enough for these.
func TestDirectTLSAndTheNewerProtocol(t *testing.T) {
	server, _ := listen(t, newBook(nil).respond)
	const options = "/shop?sslmode=require&sslnegotiation=direct&min_protocol_version=3.2&max_protocol_version=3.2"
	r := record(t, "postgres://ann@"+server+options, func(location string) {
		conn := must(pgconn.Connect(t.Context(), location))
		defer func() { _ = conn.Close(t.Context()) }()
		must(conn.Exec(t.Context(), "SELECT 7").ReadAll())
	})
	wantParts(t, r.text(t), `"op":"connect"`, `"rows":"7\n"`)
}
