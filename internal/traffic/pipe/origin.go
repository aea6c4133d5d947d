package pipe

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Origin is a server: a scheme, a host and a port.
type Origin struct {
	TLS  bool
	Host string // with its port, if it was written with one
}

// ParseOrigin reads http://HOST[:PORT] or https://HOST[:PORT]. Its errors do not
// quote the text, which may hold a password.
func ParseOrigin(text string) (Origin, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return Origin{}, errors.New("write the URL like http://127.0.0.1:8080")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return Origin{}, errors.New("the URL's port is not between 1 and 65535")
	}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return Origin{}, errors.New("the URL must have only a scheme, a host and a port, " +
			"since requests keep their own paths and credentials")
	}
	return Origin{TLS: u.Scheme == "https", Host: strings.ToLower(u.Host)}, nil
}

// Scheme returns "http" or "https".
func (o Origin) Scheme() string {
	if o.TLS {
		return "https"
	}
	return "http"
}

func (o Origin) String() string { return o.Scheme() + "://" + o.Host }

// URL returns o as a URL with no path.
func (o Origin) URL() *url.URL { return &url.URL{Scheme: o.Scheme(), Host: o.Host} }

// Address returns HOST:PORT.
func (o Origin) Address() string {
	port := "80"
	if o.TLS {
		port = "443"
	}
	return net.JoinHostPort(o.URL().Hostname(), cmp.Or(o.URL().Port(), port))
}

// DialTimeout bounds connecting, and separately the TLS handshake.
const DialTimeout = 30 * time.Second

// Dial connects to o directly. With TLS it verifies the server against roots,
// or the system's if roots is nil.
func (o Origin) Dial(ctx context.Context, roots *x509.CertPool) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: DialTimeout}).DialContext(ctx, "tcp", o.Address())
	if err != nil {
		return nil, err
	}
	return o.Secure(ctx, conn, roots)
}

// Secure does Dial's TLS handshake, if o uses TLS, on a connection that is already open. It closes conn if it fails.
func (o Origin) Secure(ctx context.Context, conn net.Conn, roots *x509.CertPool) (net.Conn, error) {
	if !o.TLS {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, DialTimeout)
	defer cancel()
	secure := tls.Client(conn, &tls.Config{
		ServerName: o.URL().Hostname(),
		RootCAs:    roots,
		NextProtos: []string{"http/1.1"},
	})
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}
