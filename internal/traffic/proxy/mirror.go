package proxy

import (
	"bytes"
	"crypto/x509"
	"slices"
)

// A twin is an authority that stands for one file of roots. Only the clients that trust that file trust its twin.
type twin struct {
	*Authority
	file     []byte
	roots    *x509.CertPool
	postgres bool // PGSSLROOTCERT names the file
}

// Mirror is like [Authority.Trust], for a service whose connections go to [Proxy.Observe]. A server that only some of
// its clients trust, through a variable of their own, is then intercepted too, and still trusted by those alone.
func (a *Authority) Mirror(dir string, env []string) ([]string, error) {
	return extendRoots(dir, env, func(name string, own []byte) (added []byte, err error) {
		if name != postgresVariable {
			added = a.pem()
		}
		t, err := a.twinOf(own, name == postgresVariable)
		if t != nil {
			added = append(added, t.pem()...)
		}
		return added, err
	})
}

// twinOf returns the twin of a file, or nil if it has no certificate.
func (a *Authority) twinOf(file []byte, postgres bool) (t *twin, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.twins, func(t *twin) bool { return bytes.Equal(t.file, file) }); i >= 0 {
		a.twins[i].postgres = a.twins[i].postgres || postgres
		return a.twins[i], nil
	}
	t = &twin{file: file, roots: x509.NewCertPool(), postgres: postgres}
	if !t.roots.AppendCertsFromPEM(file) {
		return nil, nil
	}
	if t.Authority, err = NewAuthority(); err != nil {
		return nil, err
	}
	a.twins = append(a.twins, t)
	return t, nil
}

// issuerFor returns the authority that stands for a server's own, given the recorder's roots. If no one would trust the
// server, it also says why.
func (a *Authority) issuerFor(chain []*x509.Certificate, roots *x509.CertPool, postgres bool) (*Authority, error) {
	a.mu.Lock()
	twins := slices.Clone(a.twins)
	a.mu.Unlock()
	for _, t := range twins {
		if postgres && t.postgres && verifyChain(chain, t.roots) == nil {
			return t.Authority, nil
		}
	}
	untrusted := verifyChain(chain, roots)
	for _, t := range twins {
		if untrusted != nil && verifyChain(chain, t.roots) == nil {
			return t.Authority, nil
		}
	}
	return a, untrusted
}

// verifyChain checks everything about a server's certificate but its names, which are for the client to check.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		opts.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(opts)
	return err
}
