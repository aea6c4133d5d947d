package proxy

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

// validFrom precedes any recording, since a copy's clock shows the time of its recording. A long validity does no harm:
// the keys end with the run, and clients limit it only for public authorities or for certificates of recent date.
var validFrom = time.Unix(1, 0)

const (
	// lifetime outlasts any run, even of a recording that was made by a clock far ahead of ours.
	lifetime = 20 * 365 * 24 * time.Hour
	// maxLeaves bounds the certificates cached for a service that calls very many hosts.
	maxLeaves = 1024
)

// An Authority signs a certificate for any host that a service calls. It is made for one run, and its
// keys never leave this process's memory. It is safe for concurrent use.
type Authority struct {
	root         *x509.Certificate
	key, leafKey *ecdsa.PrivateKey

	// twins stand for the files of roots that the service's variables name. See [Authority.Mirror].
	twins []*twin

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// NewAuthority makes an authority that nothing trusts yet: see [Authority.Trust].
func NewAuthority() (*Authority, error) {
	a := &Authority{leaves: map[string]*tls.Certificate{}}
	var keyErr, leafKeyErr error
	a.key, keyErr = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.leafKey, leafKeyErr = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := cmp.Or(keyErr, leafKeyErr); err != nil {
		return nil, fmt.Errorf("make a certificate authority: %w", err)
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"reprise"}, CommonName: "reprise run " + rand.Text()[:8]},
		NotBefore:             validFrom,
		NotAfter:              time.Now().Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err == nil {
		a.root, err = x509.ParseCertificate(der)
	}
	if err != nil {
		return nil, fmt.Errorf("make a certificate authority: %w", err)
	}
	return a, nil
}

// ServerConfig returns a TLS configuration that offers HTTP/1.1, with a certificate for the client's server name (SNI).
// A client that sends no name gets a certificate for host, which has no port, and for its aliases.
func (a *Authority) ServerConfig(host string, aliases ...string) *tls.Config {
	return &tls.Config{
		NextProtos: []string{"http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if hello.ServerName != "" {
				return a.leaf(hello.ServerName)
			}
			return a.leaf(append([]string{host}, aliases...)...)
		},
	}
}

func (a *Authority) leaf(hosts ...string) (*tls.Certificate, error) {
	names := new(x509.Certificate)
	for _, host := range hosts {
		host = strings.ToLower(strings.Trim(host, "[]"))
		if ip := net.ParseIP(host); ip != nil {
			names.IPAddresses = append(names.IPAddresses, ip)
		} else if httpguts.ValidHostHeader(host) && host != "" {
			names.DNSNames = append(names.DNSNames, host)
		}
	}
	return a.issue(names, true)
}

// issue returns a certificate for the same names as another. If trusted is false it is self-signed, so that only a
// client that verifies nothing accepts it.
func (a *Authority) issue(like *x509.Certificate, trusted bool) (*tls.Certificate, error) {
	key := fmt.Sprintf("%t %q %q %s", trusted, like.Subject.CommonName, like.DNSNames, like.IPAddresses)
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[key]; leaf != nil {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"reprise"}, CommonName: like.Subject.CommonName},
		DNSNames:              like.DNSNames,
		IPAddresses:           like.IPAddresses,
		NotBefore:             a.root.NotBefore,
		NotAfter:              a.root.NotAfter,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	issuer := a.root
	signer := a.key
	if !trusted {
		issuer = template
		signer = a.leafKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, a.leafKey.Public(), signer)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate for %q: %w", like.DNSNames, err)
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	a.leaves[key] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	return a.leaves[key], nil
}
