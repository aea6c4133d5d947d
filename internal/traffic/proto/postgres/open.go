package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// Open implements [proto.Opener]. It relays the client's requests for encryption and its StartupMessage. Signing in
// passes through untouched, unless it would be bound to the TLS session: see [opener.signIn].
func (Protocol) Open(
	ctx context.Context, client, server net.Conn, opts proto.OpenOptions,
) (clearClient, clearServer net.Conn, _ error) {
	defer context.AfterFunc(ctx, func() {
		_ = client.SetDeadline(time.Unix(1, 0))
		_ = server.SetDeadline(time.Unix(1, 0))
	})()
	o := opener{OpenOptions: opts, client: client, server: server}
	err := o.open(ctx)
	if err != nil && !errors.Is(err, proto.ErrOpaque) {
		return nil, nil, err
	}
	return o.client, o.server, err
}

type opener struct {
	proto.OpenOptions
	client, server net.Conn
}

func (o *opener) open(ctx context.Context) error {
	for {
		packet, err := readFirstPacket(o.client)
		if errors.Is(err, errDirectTLS) || errors.Is(err, errNotPostgres) {
			o.client = &prefixedConn{Conn: o.client, prefix: packet}
			if _, secure := o.server.(*tls.Conn); secure || errors.Is(err, errNotPostgres) {
				return nil // the decoder says what is wrong with it
			}
			if err := o.intercept(ctx); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		if _, err := o.server.Write(packet); err != nil {
			return err
		}
		code := be.Uint32(packet[4:])
		if code != sslRequestCode && code != gssRequestCode {
			o.Saw(proto.Client, packet)
			if secure, ok := o.server.(*tls.Conn); ok && code != cancelRequestCode {
				return o.relayFirstChallenge(secure)
			}
			return nil
		}
		if refused, err := o.relayEncryption(ctx); err != nil || refused {
			return err
		}
	}
}

// relayEncryption relays the server's answer to a request for encryption. refused is true if that is an error.
func (o *opener) relayEncryption(ctx context.Context) (refused bool, _ error) {
	// Only one byte is read, since anything after it that came in the clear must not pass for a part of the session.
	answer := make([]byte, 1)
	if _, err := io.ReadFull(o.server, answer); err != nil {
		return false, err
	}
	if _, err := o.client.Write(answer); err != nil {
		return false, err
	}
	switch answer[0] {
	case 'S':
		return false, o.intercept(ctx)
	case 'G':
		return false, fmt.Errorf("%w with GSSAPI; set gssencmode=disable to record it", proto.ErrOpaque)
	}
	return answer[0] != 'N', nil
}

func (o *opener) intercept(ctx context.Context) error {
	client, server, err := o.Intercept(ctx, o.client, o.server)
	if err == nil || errors.Is(err, proto.ErrOpaque) {
		o.client = client
		o.server = server
	}
	return err
}

// relayFirstChallenge relays the server's first request for credentials, unless that offers channel binding.
func (o *opener) relayFirstChallenge(server *tls.Conn) error {
	for {
		m, err := readMessage(server, serverTypes)
		if err != nil {
			return err
		}
		var offer pgproto3.AuthenticationSASL
		if m[0] == msgAuthentication && offer.Decode(m[headerSize:]) == nil &&
			slices.Contains(offer.AuthMechanisms, scramPlus) {
			return o.signIn(server)
		}
		if err := o.toClient(m); err != nil || m[0] != msgNegotiateVersion {
			return err
		}
	}
}

func (o *opener) toClient(m []byte) error {
	o.Saw(proto.Server, m)
	_, err := o.client.Write(m)
	return err
}

const (
	scramPlain = "SCRAM-SHA-256"
	scramPlus  = "SCRAM-SHA-256-PLUS"
)

var errNoPassword = errors.New("the client closed the connection when it was asked for its password; " +
	"if it has one, it may set channel_binding=require or require_auth, under which a connection cannot be recorded")

// signIn asks the client for its password, and proves it to the server.
//
// A client's own proof would be bound to our certificate, and the server would reject it. Nor can the offer of binding
// be hidden, since the client then tells the server that it saw none. The password travels only inside the client's TLS
// session with us, and is not kept. The server's verdict is left for the caller to relay.
func (o *opener) signIn(server *tls.Conn) error {
	if err := sendTo(o.client, new(pgproto3.AuthenticationCleartextPassword)); err != nil {
		return err
	}
	m, err := readMessage(o.client, clientTypes)
	if err != nil || m[0] != msgPassword {
		return errNoPassword
	}
	defer clear(m)
	password := firstName(value.AsString(m[headerSize:]))
	// The server takes the user from the StartupMessage. It uses a password as it is if SASLprep rejects it.
	prover, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		if prover, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return errors.New("the client's password cannot be used for SCRAM")
		}
	}
	prover = prover.WithMinIterations(1) // the server chooses, as it would for the client
	mechanism := scramPlain
	talk := prover.NewConversation()
	if binding, err := scram.NewTLSServerEndpointBinding(new(server.ConnectionState())); err == nil {
		mechanism = scramPlus
		talk = prover.NewConversationWithChannelBinding(binding)
	}
	return o.converse(talk, mechanism)
}

func (o *opener) converse(talk *scram.ClientConversation, mechanism string) error {
	var challenge string
	for step := 0; ; step++ {
		proof, err := talk.Step(challenge)
		switch {
		case err != nil || talk.Done() && !talk.Valid():
			const reason = "the server did not prove that it knows the password"
			_, _ = o.client.Write(newFatal(codeRefused, "reprise: "+reason).appendMessage(nil, msgError, new(dialect)))
			return errors.New(reason)
		case talk.Done():
			return nil
		case step == 0:
			err = sendTo(o.server, &pgproto3.SASLInitialResponse{AuthMechanism: mechanism, Data: []byte(proof)})
		default:
			err = sendTo(o.server, &pgproto3.SASLResponse{Data: []byte(proof)})
		}
		if err != nil {
			return err
		}
		m, err := readMessage(o.server, serverTypes)
		if err != nil {
			return err
		}
		if m[0] == msgError {
			return o.toClient(m)
		}
		challenge = string(m[min(len(m), headerSize+4):]) // after the kind of request
	}
}

func sendTo(conn net.Conn, m pgproto3.Message) error {
	wire, err := m.Encode(nil)
	if err == nil {
		_, err = conn.Write(wire)
	}
	return err
}

// readMessage reads one message of a sign-in, with its header, and nothing after it.
func readMessage(conn net.Conn, types string) ([]byte, error) {
	const maxSignInMessage = 64 << 10
	m := make([]byte, headerSize)
	if _, err := io.ReadFull(conn, m); err != nil {
		return nil, err
	}
	size := bodySize(types, m)
	if size < 0 || size > maxSignInMessage {
		return nil, errNotPostgres
	}
	m = append(m, make([]byte, size)...)
	_, err := io.ReadFull(conn, m[headerSize:])
	return m, err
}
