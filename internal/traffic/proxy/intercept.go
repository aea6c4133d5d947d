package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// errHandshake is returned for a failure that judgeHandshake reports.
var errHandshake = errors.New("the TLS handshake failed")

// A handshake is what became of one interception.
type handshake struct {
	to         pipe.Address
	untrusted  error     // why the server's certificate did not verify
	shown      time.Time // when the client was shown ours
	failure    error     // why the connection cannot be intercepted
	clientLeft bool      // the client hung up before it had said anything
	used       bool      // something was said inside it
}

func (h *handshake) markUsed() {
	if h != nil {
		h.used = true
	}
}

// intercept implements [proto.OpenOptions].Intercept.
//
// It mirrors the server's standing, so that no client's verification is weakened. The client is shown a certificate for
// the server's own names. An authority of the run signs it only if the server's chain verifies.
func (o *observation) intercept(ctx context.Context, clientConn, server net.Conn) (net.Conn, net.Conn, error) {
	client := pipe.Peek(clientConn)
	hello := readHello(client)
	if hello != nil && hello.serverName != "" && !o.Fixed && !o.To.IsUnix() && !o.To.IsLoopback() {
		o.To.Host = strings.ToLower(hello.serverName)
	}
	if why := cmp.Or(o.passThroughReason(hello, o.To), o.verdicts.refusal(o.To)); why != "" {
		return client, server, fmt.Errorf("%w: %s", proto.ErrOpaque, why)
	}
	o.tls = &handshake{to: o.To}
	ctx, cancel := context.WithTimeout(ctx, pipe.DialTimeout)
	defer cancel()

	forClient := &tls.Config{SessionTicketsDisabled: true}
	forServer := &tls.Config{
		ServerName:         hello.serverName,
		NextProtos:         hello.readableProtocols(),
		InsecureSkipVerify: true, //nolint:gosec // it is verified below, and the client is shown the result
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			// A server may ask and not insist, so it matters only if the client has one.
			forClient.ClientAuth = tls.RequestClientCert
			return new(tls.Certificate), nil
		},
	}
	if o.Fixed {
		forServer.ServerName = o.To.Host
	}
	clearServer := tls.Client(server, forServer)
	if err := clearServer.HandshakeContext(ctx); err != nil {
		o.tls.failure = fmt.Errorf("the recorder's TLS handshake with the server failed (%w)", err)
		if forClient.ClientAuth == tls.RequestClientCert {
			o.tls.failure = errClientCertificate
		} else if hungUp(err) && o.verdicts.accepted(o.To) {
			o.tls.failure = nil // the server is in trouble, and the client would have seen the same
		}
		return nil, nil, errHandshake
	}
	state := clearServer.ConnectionState()
	isPostgres := o.opening || state.NegotiatedProtocol == "postgresql"
	issuer, untrusted := o.Authority.issuerFor(state.PeerCertificates, o.Roots, isPostgres)
	o.tls.untrusted = untrusted
	leaf, err := issuer.issue(state.PeerCertificates[0], untrusted == nil)
	if err != nil {
		o.tls.failure = err
		return nil, nil, errHandshake
	}
	forClient.Certificates = []tls.Certificate{*leaf}
	if state.NegotiatedProtocol != "" {
		forClient.NextProtos = []string{state.NegotiatedProtocol}
	}
	clearClient := tls.Server(client, forClient)
	o.tls.shown = time.Now()
	err = clearClient.HandshakeContext(ctx)
	switch {
	case err == nil && len(clearClient.ConnectionState().PeerCertificates) == 0:
		return clearClient, clearServer, nil
	case err == nil:
		o.tls.failure = errClientCertificate
	case hungUp(err):
		o.tls.clientLeft = true
	default:
		o.tls.failure = o.tls.rejection()
	}
	return nil, nil, errHandshake
}

var errClientCertificate = errors.New("the server wants a client certificate, which the recorder does not have")

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || pipe.Broken(err)
}

// rejection is the error for a client that did not accept the certificate that it was shown.
func (h *handshake) rejection() error {
	if h.untrusted != nil {
		return fmt.Errorf("the recorder does not trust the server (%w), and so neither did the service", h.untrusted)
	}
	return errors.New("the service did not accept the recorder's certificate")
}

// judgeHandshake reports a handshake that failed, and has later connections to that server passed through.
func (o *observation) judgeHandshake(ctx context.Context) {
	h := o.tls
	if h == nil || ctx.Err() != nil {
		return
	}
	if h.used {
		o.verdicts.accept(h.to)
		return
	}
	// Node checks a certificate after the handshake, and rejects it by hanging up. A pool closes a spare connection in
	// the same way, but not at once, or not to a server that it has never used.
	const atOnce = 2 * time.Second
	if h.clientLeft && time.Since(h.shown) < atOnce && !o.verdicts.accepted(h.to) {
		h.failure = h.rejection()
	}
	if h.failure == nil {
		return
	}
	o.Taps.Opaque(o.unreadOrigin(), h.failure.Error(), o.start).Close(pipe.Closed)
	const outlook = "later connections to it are passed through and not recorded"
	o.verdicts.refuse(h.to, h.failure.Error())
	hint := "list the host in record.direct to pass it through from the start"
	if !h.shown.IsZero() && !errors.Is(h.failure, errClientCertificate) {
		hint = "to record it, have the service take the server's authority from a variable, such as SSL_CERT_FILE, " +
			"PGSSLROOTCERT or NODE_EXTRA_CA_CERTS; or " + hint
	}
	o.OnError(h.to.String(), fmt.Errorf("%w; %s\nhint: %s", h.failure, outlook, hint))
}

// passThroughReason says why a TLS connection must be passed through as it is, or returns "".
func (p *Proxy) passThroughReason(hello *hello, to pipe.Address) string {
	if hello == nil {
		return "its TLS handshake cannot be read"
	}
	listed := func(entry string) bool {
		return slices.ContainsFunc([]string{to.Host, hello.serverName}, func(host string) bool {
			withPort := pipe.Address{Host: host, Port: to.Port}
			return strings.EqualFold(entry, host) || strings.EqualFold(entry, withPort.String())
		})
	}
	if slices.ContainsFunc(p.Direct, listed) || to.IsLoopback() && slices.Contains(p.Direct, "localhost") {
		return "its host is listed in record.direct"
	}
	if len(hello.protocols) > 0 && len(hello.readableProtocols()) == 0 {
		return "the client does not offer HTTP/1.1, as with gRPC"
	}
	return ""
}

// verdicts remembers the servers whose TLS can be intercepted, and those whose TLS cannot.
type verdicts struct {
	mu       sync.Mutex
	refusals map[pipe.Address]string // "" for one that was accepted
}

func (v *verdicts) set(to pipe.Address, refusal string) {
	const maxServers = 4096
	if v.refusals == nil || len(v.refusals) >= maxServers {
		v.refusals = map[pipe.Address]string{}
	}
	v.refusals[to.Normal()] = refusal
}

func (v *verdicts) accept(to pipe.Address) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, known := v.refusals[to.Normal()]; !known {
		v.set(to, "")
	}
}

func (v *verdicts) refuse(to pipe.Address, why string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.set(to, why)
}

func (v *verdicts) accepted(to pipe.Address) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	why, known := v.refusals[to.Normal()]
	return known && why == ""
}

func (v *verdicts) refusal(to pipe.Address) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.refusals[to.Normal()]
}
