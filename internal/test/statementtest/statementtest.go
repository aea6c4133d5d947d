// Package statementtest makes calls to databases for tests, with no server. It writes what a client and a server would
// send, and has the real decoders read it. Start with [NewPostgres] or [NewRedis].
package statementtest

import (
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/protocols"
)

// The origins of the servers.
const (
	PostgresOrigin = "postgres://127.0.0.1:5432"
	RedisOrigin    = "redis://127.0.0.1:6379"
)

// A Conn is a connection to a database.
type Conn struct {
	decoder proto.Decoder
	emit    func(*recording.Operation)
	status  byte // of PostgreSQL's transaction
}

func newConn(id int64, origin string, first []byte) *Conn {
	protocol, ok := protocols.All.Detect(first)
	if !ok {
		panic("no protocol for " + origin)
	}
	c := &Conn{emit: func(*recording.Operation) {}, status: 'I'}
	conn := proto.Connection{ID: id, Direction: recording.Out, Destination: origin}
	c.decoder = protocol.NewDecoder(conn, func(op *recording.Operation) { c.emit(op) })
	return c
}

func (c *Conn) exchange(start time.Time, took time.Duration, request, response []byte) {
	c.decoder.Feed(proto.Segment{From: proto.Client, Data: request, Time: start, Acked: proto.NoAck})
	c.decoder.Feed(proto.Segment{From: proto.Server, Data: response, Time: start.Add(took), Acked: proto.NoAck})
}

// NewRedis returns a connection that passes each command to emit.
func NewRedis(id int64, emit func(*recording.Operation)) *Conn {
	c := newConn(id, RedisOrigin, Command("PING"))
	c.emit = emit
	return c
}

// Command returns a command of Redis as it is sent.
func Command(words ...string) []byte {
	command := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		command = fmt.Appendf(command, "$%d\r\n%s\r\n", len(word), word)
	}
	return command
}

// Do sends a command to Redis, which gives a reply in RESP.
func (c *Conn) Do(start time.Time, took time.Duration, reply string, words ...string) {
	c.exchange(start, took, Command(words...), []byte(reply))
}

// Startup returns the messages by which a connection to PostgreSQL starts.
func Startup() (request, response []byte) {
	parameters := map[string]string{"user": "shop", "database": "shop"}
	request = encode(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: parameters})
	return request, encode(&pgproto3.AuthenticationOk{}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
}

// NewPostgres returns a connection that has started, and passes each later statement to emit.
func NewPostgres(id int64, emit func(*recording.Operation)) *Conn {
	request, response := Startup()
	c := newConn(id, PostgresOrigin, request)
	c.exchange(time.Time{}, 0, request, response)
	c.emit = emit
	return c
}

// An Answer is what PostgreSQL answers. All its columns are text.
type Answer struct {
	Columns []string
	Rows    [][]string
	Error   string // a SQLSTATE
}

// SimpleQuery returns a statement and its answer as they are sent. status is that of the transaction afterwards.
func SimpleQuery(sql string, answer Answer, status byte) (request, response []byte) {
	request = encode(&pgproto3.Query{String: sql})
	ready := &pgproto3.ReadyForQuery{TxStatus: status}
	if answer.Error != "" {
		failure := &pgproto3.ErrorResponse{Severity: "ERROR", Code: answer.Error, Message: "refused"}
		return request, encode(failure, ready)
	}
	if answer.Columns != nil {
		var description pgproto3.RowDescription
		for _, name := range answer.Columns {
			field := pgproto3.FieldDescription{Name: []byte(name), DataTypeOID: pgtype.TextOID, DataTypeSize: -1}
			description.Fields = append(description.Fields, field)
		}
		response = encode(&description)
	}
	for _, cells := range answer.Rows {
		var row pgproto3.DataRow
		for _, cell := range cells {
			row.Values = append(row.Values, []byte(cell))
		}
		response = append(response, encode(&row)...)
	}
	tag, _, _ := strings.Cut(sql, " ")
	switch tag {
	case "SELECT":
		tag = fmt.Sprint("SELECT ", len(answer.Rows))
	case "INSERT":
		tag = "INSERT 0 1"
	case "UPDATE", "DELETE":
		tag += " 1"
	}
	return request, append(response, encode(&pgproto3.CommandComplete{CommandTag: []byte(tag)}, ready)...)
}

// Query sends a statement to PostgreSQL, which gives an answer.
func (c *Conn) Query(start time.Time, took time.Duration, sql string, answer Answer) {
	switch sql {
	case "BEGIN":
		c.status = 'T'
	case "COMMIT", "ROLLBACK":
		c.status = 'I'
	}
	request, response := SimpleQuery(sql, answer, c.status)
	c.exchange(start, took, request, response)
}

func encode(messages ...pgproto3.Message) (data []byte) {
	for _, m := range messages {
		var err error
		if data, err = m.Encode(data); err != nil {
			panic(err)
		}
	}
	return data
}
