package issuer

import (
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"sync"
	"time"
)

// The copy's clock may be at any date. The later time is how RFC 5280 says that a certificate never expires.
var (
	validFrom  = time.Date(1971, time.January, 1, 0, 0, 0, 0, time.UTC)
	validUntil = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
)

type certificateID struct {
	key      *runKey
	recorded [sha256.Size]byte
}

// A certificateFunc returns the same DER certificate each time, and makes it the first time.
type certificateFunc func() ([]byte, error)

// noteCertificate needs k.mu. recorded may be nil.
func (k *Keys) noteCertificate(key *runKey, recorded []byte) certificateFunc {
	id := certificateID{key: key, recorded: sha256.Sum256(recorded)}
	if certificate, ok := k.certificates[id]; ok {
		return certificate
	}
	certificate := sync.OnceValues(func() ([]byte, error) { return key.certify(recorded) })
	k.certificates[id] = certificate
	if recorded == nil {
		return certificate
	}
	for i, thumbprint := range thumbprintsOf(recorded) {
		k.thumbprints[thumbprint] = func() (string, error) {
			der, err := certificate()
			return thumbprintsOf(der)[i], err
		}
	}
	return certificate
}

// certify makes a self-signed certificate with the subject, serial number and uses of the recorded one.
func (r *runKey) certify(recorded []byte) ([]byte, error) {
	private, err := r.private()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "reprise"}, NotBefore: validFrom, NotAfter: validUntil}
	if old, err := x509.ParseCertificate(recorded); err == nil {
		template.RawSubject = old.RawSubject
		template.SerialNumber = old.SerialNumber
		template.KeyUsage = old.KeyUsage
		template.ExtKeyUsage = old.ExtKeyUsage
	}
	return x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
}

// thumbprint returns the RFC 7638 thumbprint of the run's key.
func (r *runKey) thumbprint() (string, error) {
	private, err := r.private()
	if err != nil {
		return "", err
	}
	public, _ := identify(private.Public()) // it is like the recorded key, which is supported
	return public.id, nil
}

// thumbprintsOf returns a certificate's thumbprints in a fixed order: the standard spelling, and those that issuers
// use by mistake.
func thumbprintsOf(der []byte) []string {
	short := sha1.Sum(der)
	long := sha256.Sum256(der)
	var spellings []string
	for _, sum := range [][]byte{short[:], long[:]} {
		lower := hex.EncodeToString(sum)
		upper := strings.ToUpper(lower)
		padded := base64.URLEncoding.EncodeToString(sum)
		spellings = append(spellings, encode(sum), padded, lower, upper, encode([]byte(lower)), encode([]byte(upper)))
	}
	return spellings
}

// UpdateThumbprints returns a token, signed or not, with the run's thumbprints in its header in the place of recorded
// ones. Any other token comes back unchanged. [Keys.Sign] does this itself. A forged token needs it too, so that the
// service still finds the key and gets as far as checking the signature.
//
// The key set cannot keep the recorded thumbprints instead, because verifiers such as go-jose refuse a key whose x5t
// is not the hash of its x5c. A kid that a key set lists is only a name, and stays even if it is a thumbprint.
func (k *Keys) UpdateThumbprints(token string) string {
	encoded, _, _ := strings.Cut(token, ".")
	header, ok := decodeObject(encoded)
	if !ok {
		return token
	}
	var edits []edit
	for _, member := range membersOf(node{raw: header}) {
		if isThumbprint(member.name) || member.name == "kid" && !k.lists(member.text()) {
			edits = append(edits, edit{node: member, with: k.renamed(member)})
		}
	}
	updated := apply(header, edits)
	if string(updated) == string(header) {
		return token
	}
	return encode(updated) + token[len(encoded):]
}

func (k *Keys) lists(kid string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.kids[kid]
}

// renamed returns, as JSON, the run's thumbprint for a recorded one. Any other value comes back as it is.
func (k *Keys) renamed(value node) []byte {
	k.mu.Lock()
	current := k.thumbprints[value.text()]
	k.mu.Unlock()
	if current == nil {
		return value.raw
	}
	thumbprint, err := current()
	if err != nil {
		return value.raw
	}
	return quote(thumbprint)
}
