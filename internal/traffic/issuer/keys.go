package issuer

import (
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"sync"

	"github.com/go-jose/go-jose/v4"
)

// Keys holds the keys of one replay: one for each recorded key, of the same type and size, made when it is first
// needed. They are never stored. Keys is safe for concurrent use.
type Keys struct {
	mu           sync.Mutex
	keys         map[string]*runKey                // by the recorded key's id
	certificates map[certificateID]certificateFunc // the run's certificate for each recorded one
	thumbprints  map[string]func() (string, error) // the run's thumbprint for each recorded one
	kids         map[string]bool                   // those that a key set lists
}

// A runKey takes the place of a recorded key.
type runKey struct {
	recorded publicKey
	private  func() (crypto.Signer, error)
}

// NewKeys returns Keys that know no recorded key yet.
func NewKeys() *Keys {
	return &Keys{
		keys:         map[string]*runKey{},
		certificates: map[certificateID]certificateFunc{},
		thumbprints:  map[string]func() (string, error){},
		kids:         map[string]bool{},
	}
}

// Note takes any recorded answer from a dependency. If it is a key set, [Keys.Sign] can then sign for its keys. Note
// makes no key, and does not retain body.
func (k *Keys) Note(body []byte) {
	for _, published := range parseSet(body) {
		k.note(published)
	}
}

func (k *Keys) note(published publishedKey) (*runKey, certificateFunc) {
	k.mu.Lock()
	defer k.mu.Unlock()
	key := k.keys[published.id]
	if key == nil {
		key = &runKey{recorded: published.publicKey}
		key.private = sync.OnceValues(func() (crypto.Signer, error) { return generateLike(key.recorded) })
		k.keys[published.id] = key
	}
	k.kids[published.kid] = true
	if published.unnamedJWK {
		k.thumbprints[published.id] = key.thumbprint
	}
	return key, k.noteCertificate(key, published.certificate)
}

// Replace returns a key set with the run's public keys in the place of its signing keys, and the same ones each time.
// A certificate chain becomes one self-signed certificate that is valid at any date, and its thumbprints follow it.
// Every other byte stays. If body has no supported signing key, Replace returns body and false.
//
// The first call for a set makes all its keys, which for RSA can take longer than a service will wait.
func (k *Keys) Replace(body []byte) (_ []byte, ok bool) {
	var edits []edit
	for _, published := range parseSet(body) {
		key, certificate := k.note(published)
		for _, place := range published.fields {
			with, err := k.spell(place, key, certificate)
			if err != nil {
				return body, false
			}
			edits = append(edits, edit{node: place.node, with: with})
		}
	}
	if len(edits) == 0 {
		return body, false
	}
	return apply(body, edits), true
}

// spell returns what stands in place for the run's key.
func (k *Keys) spell(place field, key *runKey, certificate certificateFunc) ([]byte, error) {
	private, err := key.private()
	if err != nil {
		return nil, err
	}
	var der []byte
	switch place.form {
	case formThumbprint:
		return k.renamed(place.node), nil
	case formParameter:
		jwk, err := jose.JSONWebKey{Key: private.Public()}.MarshalJSON()
		return membersOf(node{raw: jwk}).get(place.name).raw, err
	case formChain, formPEMCertificate:
		der, err = certificate()
	case formPEMPKCS1:
		der = x509.MarshalPKCS1PublicKey(private.Public().(*rsa.PublicKey))
	default:
		der, err = x509.MarshalPKIXPublicKey(private.Public())
	}
	return place.wrap(der), err
}

// wrap encodes der as the field does.
func (f field) wrap(der []byte) []byte {
	switch f.form {
	case formChain:
		return []byte(`["` + base64.StdEncoding.EncodeToString(der) + `"]`)
	case formBase64:
		return quote(base64.StdEncoding.EncodeToString(der))
	}
	text := string(pem.EncodeToMemory(&pem.Block{Type: pemTypes[f.form], Bytes: der}))
	if f.bare {
		return []byte(strings.TrimSuffix(text, "\n"))
	}
	if !strings.HasSuffix(f.text(), "\n") {
		text = strings.TrimSuffix(text, "\n")
	}
	return quote(text)
}

// Sign signs unsigned, which is "HEADER.CLAIMS" in base64url, with the run's key for signer and by the header's alg.
// The same arguments give the same token. It signs those exact bytes, except for what [Keys.UpdateThumbprints] changes.
// It fails if no key set has shown the signer, or if the alg is not one for its key.
func (k *Keys) Sign(signer, unsigned string) (token string, ok bool) {
	k.mu.Lock()
	key := k.keys[signer]
	k.mu.Unlock()
	header, _, rest, ok := Split(unsigned + ".")
	if key == nil || !ok || rest != "" {
		return "", false
	}
	alg, supported := algorithms[membersOf(node{raw: header}).get("alg").text()]
	if !supported || !alg.fits(key.recorded.key) {
		return "", false
	}
	private, err := key.private()
	if err != nil {
		return "", false
	}
	unsigned = k.UpdateThumbprints(unsigned)
	signature, err := alg.sign(private, []byte(unsigned))
	if err != nil {
		return "", false
	}
	return unsigned + "." + encode(signature), true
}
