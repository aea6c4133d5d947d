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

// ErrNeedsToken means that the address is reachable from other hosts and no token is set.
var ErrNeedsToken = errors.New("any address but loopback needs a bearer token in $" + TokenEnv)

// tokenPattern matches an RFC 6750 bearer token that is too long to guess.
var tokenPattern = regexp.MustCompile(`^[A-Za-z0-9._~+/-]{16,}=*$`)

// CheckAccess returns an error unless a server may listen on ip with the given token. An empty token means none,
// and a nil ip means all addresses. The error never includes the token.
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
	// Offer only HTTP/1.1. Timeouts and draining rely on a connection carrying one request at a time.
	return tls.NewListener(l, &tls.Config{
		Certificates: []tls.Certificate{*certificate},
		MinVersion:   tls.VersionTLS12,
		NextProtos:   []string{"http/1.1"},
	}), nil
}

// guard rejects requests from web pages and requests without the bearer token.
type guard struct {
	hasToken bool
	token    [sha256.Size]byte // hashed, so that comparing does not reveal its length
}

func newGuard(token string) guard {
	return guard{hasToken: token != "", token: sha256.Sum256([]byte(token))}
}

// check returns nil if the request may proceed. A public route needs no token.
func (g *guard) check(r *http.Request, public bool) *problem {
	// A web page cannot set or remove these two headers. "none" means that the user typed the address.
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header["Origin"] != nil || site != "" && site != "none" {
		return fromBrowser.with("a web page may not call this server")
	}
	if !g.hasToken {
		// With DNS rebinding a page's host name can resolve to loopback, but the Host header still has that name.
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
