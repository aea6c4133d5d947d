package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
)

// TokenEnv is the environment variable that holds the bearer token.
const TokenEnv = "REPRISE_SERVE_TOKEN"

// ErrNeedsToken is matched by the error for an address that others could reach with no token.
var ErrNeedsToken = errors.New("any address but loopback needs a bearer token in $" + TokenEnv)

// What RFC 6750 allows, and enough of it not to be guessed.
var tokenPattern = regexp.MustCompile(`^[A-Za-z0-9._~+/-]{16,}=*$`)

// CheckAccess returns an error unless a server may listen on ip with token, which is empty for none.
// A nil ip is every address. No error quotes the token.
func CheckAccess(ip net.IP, token string) error {
	switch {
	case token == "" && !ip.IsLoopback():
		return ErrNeedsToken
	case token != "" && !tokenPattern.MatchString(token):
		return fmt.Errorf("$%s must be at least 16 letters, digits or -._~+/\nhint: openssl rand -hex 32", TokenEnv)
	}
	return nil
}

// Listen binds an address that [CheckAccess] allows, with TLS if there is a certificate.
func Listen(address *net.TCPAddr, token string, certificate *tls.Certificate) (net.Listener, error) {
	if err := CheckAccess(address.IP, token); err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", address.String())
	if err != nil || certificate == nil {
		return l, err
	}
	// Only HTTP/1.1 is offered: there a connection is one request, which time-outs and draining rely on.
	return tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}), nil
}

// guard decides who may call.
type guard struct {
	hasToken bool
	token    [sha256.Size]byte // hashed, so that comparing shows nothing of its length
}

func newGuard(token string) guard { return guard{token != "", sha256.Sum256([]byte(token))} }

func (g *guard) check(r *http.Request, public bool) *problem {
	// Pages cannot set or drop these two headers. "none" is an address that the user typed.
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header["Origin"] != nil || site != "" && site != "none" {
		return fromBrowser.with("a web page may not call this server")
	}
	if !g.hasToken {
		// A page can have its own name resolve to loopback, but it still sends that name.
		if !httpmsg.IsLoopbackHost(r.Host) {
			return fromBrowser.with("with no bearer token set, the Host header must be localhost or a loopback address")
		}
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimLeft(token, " ")))
	if public || subtle.ConstantTimeCompare(given[:], g.token[:]) == 1 && strings.EqualFold(scheme, "Bearer") {
		return nil
	}
	return unauthorized.with("send the server's token as Authorization: Bearer TOKEN")
}
