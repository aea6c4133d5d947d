package postgres

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Respond implements [proto.Responder]. It accepts TLS, either when asked or at once, and asks nobody for a password.
func (Protocol) Respond(conn net.Conn, opts proto.RespondOptions) {
	complain := func(reason string) {
		opts.Answerer.UnexpectedConnection(strings.TrimPrefix(opts.Origin, Ability+"://"), reason)
	}
	conn, packet, err := accept(conn, opts)
	if secure, ok := conn.(*tls.Conn); ok {
		defer secure.Close()
	}
	if err != nil {
		if !errors.Is(err, io.EOF) && !pipe.Broken(err) {
			complain(err.Error())
		}
		return
	}
	code := be.Uint32(packet[4:])
	if code == cancelRequestCode {
		cancel(string(packet[8:]))
		return
	}
	s, ok := readStartup(string(packet[8:]))
	if !ok || s.replication {
		reason := errNotPostgres.Error()
		if ok {
			reason = "a connection for replication cannot be answered"
		}
		complain(reason)
		_, _ = conn.Write(newFatal(codeRefused, "reprise: "+reason).appendMessage(nil, msgError, new(dialect)))
		return
	}
	r := newResponder(conn, opts, complain)
	defer r.close()
	if r.greet(s, code) {
		r.serve()
	}
}

var (
	errNotPostgres = errors.New("something was sent that is not version 3 of PostgreSQL's protocol")
	errHandshake   = errors.New("a TLS handshake failed: the client may not trust this run's certificate authority")
	errDirectTLS   = errors.New("the client starts with TLS")
)

// accept negotiates encryption, and returns the client's StartupMessage or CancelRequest.
func accept(conn net.Conn, opts proto.RespondOptions) (_ net.Conn, packet []byte, err error) {
	const maxRequests = 4 // for GSSAPI, for TLS, its handshake, and the one to return
	for range maxRequests {
		packet, err = readFirstPacket(conn)
		_, secure := conn.(*tls.Conn)
		switch {
		case errors.Is(err, errDirectTLS) && !secure && opts.TLS != nil:
			conn, err = serveTLS(&prefixedConn{Conn: conn, prefix: packet}, opts)
		case err != nil:
		case be.Uint32(packet[4:]) == sslRequestCode && !secure && opts.TLS != nil:
			if _, err = conn.Write([]byte{'S'}); err == nil {
				conn, err = serveTLS(conn, opts)
			}
		case be.Uint32(packet[4:]) == sslRequestCode, be.Uint32(packet[4:]) == gssRequestCode:
			_, err = conn.Write([]byte{'N'})
		default:
			return conn, packet, nil
		}
		if err != nil {
			return conn, nil, err
		}
	}
	return conn, nil, errNotPostgres
}

func serveTLS(conn net.Conn, opts proto.RespondOptions) (net.Conn, error) {
	host, _, err := net.SplitHostPort(strings.TrimPrefix(opts.Origin, Ability+"://"))
	if err != nil {
		host = "localhost"
	}
	config := opts.TLS(host).Clone()
	config.NextProtos = []string{"postgresql"}
	secure := tls.Server(conn, config)
	err = secure.Handshake()
	if err != nil && !errors.Is(err, io.EOF) && !pipe.Broken(err) {
		err = errHandshake
	}
	return secure, err
}

// readFirstPacket reads one packet that has no type, and nothing after it. With an error it returns what it has read.
func readFirstPacket(conn io.Reader) ([]byte, error) {
	packet := make([]byte, 8)
	if n, err := io.ReadFull(conn, packet); err != nil {
		return packet[:n], err
	}
	switch {
	case packet[0] == tlsHandshake:
		return packet, errDirectTLS
	case !startsFirstPacket(packet):
		return packet, errNotPostgres
	}
	packet = append(packet, make([]byte, be.Uint32(packet)-8)...)
	n, err := io.ReadFull(conn, packet[8:])
	return packet[:8+n], err
}

// A prefixedConn gives back bytes that were read from a connection.
type prefixedConn struct {
	net.Conn
	prefix []byte
}

func (c *prefixedConn) Read(p []byte) (int, error) {
	if len(c.prefix) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.prefix)
	c.prefix = c.prefix[n:]
	return n, nil
}

// cancelKeys has a channel for the key of each open connection. A CancelRequest comes on a connection of its own.
var cancelKeys sync.Map

// newCancelKey returns a process id and a secret, and registers them.
func newCancelKey(canceled chan struct{}) string {
	for {
		key := make([]byte, 8)
		_, _ = rand.Read(key)       // it never fails
		key[0] = key[0]&0x3f | 0x40 // positive, and no real process's
		if _, taken := cancelKeys.LoadOrStore(string(key), canceled); !taken {
			return string(key)
		}
	}
}

func cancel(key string) {
	if canceled, ok := cancelKeys.Load(key); ok {
		select {
		case canceled.(chan struct{}) <- struct{}{}:
		default:
		}
	}
}

// usualGreeting is for a recording that does not have the start of any connection to the database.
var usualGreeting = []parameter{
	{"client_encoding", "UTF8"},
	{"DateStyle", "ISO, MDY"},
	{"integer_datetimes", "on"},
	{"IntervalStyle", "postgres"},
	{"server_encoding", "UTF8"},
	{"server_version", "15.0"},
	{"standard_conforming_strings", "on"},
	{"TimeZone", "UTC"},
}

// greet signs the client in, and reports whether it can go on.
func (r *responder) greet(s startup, version uint32) bool {
	// Version 3.2 differs only in allowing a longer cancel key.
	if version > pgproto3.ProtocolVersion32 || len(s.extensions) > 0 {
		r.send(&pgproto3.NegotiateProtocolVersion{
			NewestMinorProtocol: min(version, pgproto3.ProtocolVersion32),
			UnrecognizedOptions: s.extensions,
		})
	}
	r.send(new(pgproto3.AuthenticationOk))
	req := r.start(s)
	recorded := r.find(req)
	if recorded != nil && recorded.Failed() && recorded.response.err.code() != codeNoSuchDatabase {
		recorded = r.find(req) // the server was starting or full, and may have accepted a later connection
	}
	var askedThen []parameter
	switch {
	case recorded != nil && recorded.response.err.code() == codeNoSuchDatabase:
		r.sendError(recorded.response.err)
		return false
	case recorded == nil || recorded.Failed():
		r.initial = usualGreeting
		r.joined = true
	default:
		r.initial = recorded.response.parameters
		askedThen = recorded.request.startup
	}
	for _, p := range r.initial {
		asked, ok := lookUp(s.spelling, p.name)
		then, _ := lookUp(askedThen, p.name)
		switch {
		case p.name == "application_name":
			asked = s.application
		case !ok || asked == then || p.name == "DateStyle":
			continue
		case p.name == "client_encoding" && charsets[charsetKey(asked)] == nil:
			asked = "UTF8"
		}
		r.initial = withParameter(r.initial, parameter{p.name, asked})
	}
	r.parameters = r.initial
	r.reportParameters()
	r.send(&pgproto3.BackendKeyData{ProcessID: r.processID(), SecretKey: []byte(r.key[4:])})
	r.sendReady()
	return true
}

func (r *responder) processID() uint32 { return be.Uint32([]byte(r.key)) }
