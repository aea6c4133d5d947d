package issuer

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const testClaims = `{"sub": "ann", "exp": 1}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// testIssuer signs and publishes with go-jose, so that nothing under test makes the recorded side.
type testIssuer struct {
	private crypto.Signer
	jwk     jose.JSONWebKey
}

var rsaIssuer = sync.OnceValue(func() testIssuer { return newIssuer("rsa", must(rsa.GenerateKey(rand.Reader, 2048))) })

func ecIssuer(kid string) testIssuer { return curveIssuer(kid, elliptic.P256()) }

func curveIssuer(kid string, curve elliptic.Curve) testIssuer {
	return newIssuer(kid, must(ecdsa.GenerateKey(curve, rand.Reader)))
}

func newIssuer(kid string, private crypto.Signer) testIssuer {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "issuer.test"}, NotAfter: time.Unix(1e9, 0)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	short := sha1.Sum(der)
	long := sha256.Sum256(der)
	return testIssuer{private: private, jwk: jose.JSONWebKey{
		Key:                         private.Public(),
		KeyID:                       kid,
		Use:                         "sig",
		Certificates:                []*x509.Certificate{must(x509.ParseCertificate(der))},
		CertificateThumbprintSHA1:   short[:],
		CertificateThumbprintSHA256: long[:],
	}}
}

func issuersByAlgorithm() map[jose.SignatureAlgorithm]testIssuer {
	return map[jose.SignatureAlgorithm]testIssuer{
		jose.RS256: rsaIssuer(), jose.RS384: rsaIssuer(), jose.RS512: rsaIssuer(),
		jose.PS256: rsaIssuer(), jose.PS384: rsaIssuer(), jose.PS512: rsaIssuer(),
		jose.ES256: ecIssuer("p256"),
		jose.ES384: curveIssuer("p384", elliptic.P384()),
		jose.ES512: curveIssuer("p521", elliptic.P521()),
		jose.EdDSA: newIssuer("ed", ed25519.NewKeyFromSeed([]byte(strings.Repeat("s", ed25519.SeedSize)))),
	}
}

func (i testIssuer) id() string { return encode(must(i.jwk.Thumbprint(crypto.SHA256))) }

func (i testIssuer) token(alg jose.SignatureAlgorithm) string {
	return signWith(alg, jose.JSONWebKey{Key: i.private, KeyID: i.jwk.KeyID})
}

func signWith(alg jose.SignatureAlgorithm, key jose.JSONWebKey) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: alg, Key: key}, nil))
	return must(must(signer.Sign([]byte(testClaims))).CompactSerialize())
}

func setOf(issuers ...testIssuer) []byte {
	var set jose.JSONWebKeySet
	for _, i := range issuers {
		set.Keys = append(set.Keys, i.jwk)
	}
	return must(json.MarshalIndent(set, "", "  "))
}

func pemOf(blockType string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
}

func unsignedOf(token string) string { return token[:strings.LastIndex(token, ".")] }

func accepts(key crypto.PublicKey, alg jose.SignatureAlgorithm, token string) bool {
	_, err := must(jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{alg})).Verify(key)
	return err == nil
}

func decoded[T any](body []byte) T {
	var value T
	err := json.Unmarshal(body, &value)
	return must(value, err)
}

func replaced(t *testing.T, keys *Keys, body []byte) []byte {
	t.Helper()
	out, ok := keys.Replace(body)
	if !ok {
		t.Fatalf("Replace found no key in %s", body)
	}
	return out
}

func replacedSet(t *testing.T, keys *Keys, body []byte) []jose.JSONWebKey {
	t.Helper()
	return decoded[jose.JSONWebKeySet](replaced(t, keys, body)).Keys
}

func signed(t *testing.T, keys *Keys, signer, unsigned string) string {
	t.Helper()
	token, ok := keys.Sign(signer, unsigned)
	if !ok {
		t.Fatalf("Sign(%q, %q) failed", signer, unsigned)
	}
	return token
}
