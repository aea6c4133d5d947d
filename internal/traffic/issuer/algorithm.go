package issuer

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha256" // for crypto.Hash.New
	_ "crypto/sha512"
	"encoding/asn1"
	"math/big"

	"github.com/go-jose/go-jose/v4"
)

// Go refuses smaller RSA keys, and a larger one can take a minute to make.
const (
	minRSABits = 1024
	maxRSABits = 4096
)

// publicKey is a supported key with its id, which is its RFC 7638 thumbprint.
type publicKey struct {
	id  string
	key crypto.PublicKey
}

func identify(key crypto.PublicKey) (publicKey, bool) {
	if rsaKey, ok := key.(*rsa.PublicKey); ok {
		if bits := rsaKey.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return publicKey{}, false
		}
	}
	// This fails for the types and curves that JOSE does not have.
	thumbprint, err := (&jose.JSONWebKey{Key: key}).Thumbprint(crypto.SHA256)
	return publicKey{id: encode(thumbprint), key: key}, err == nil
}

// generateLike makes a private key of the same type and size as p.
func generateLike(p publicKey) (crypto.Signer, error) {
	switch key := p.key.(type) {
	case *rsa.PublicKey:
		return rsa.GenerateKey(rand.Reader, key.N.BitLen())
	case *ecdsa.PublicKey:
		return ecdsa.GenerateKey(key.Curve, rand.Reader)
	}
	_, private, err := ed25519.GenerateKey(rand.Reader)
	return private, err
}

type scheme uint8

const (
	schemePKCS1 scheme = iota + 1
	schemePSS
	schemeECDSA
	schemeEd25519
)

// An algorithm is a value of a header's "alg". It works on the standard library directly, because go-jose encodes a
// header anew and so cannot sign given bytes.
type algorithm struct {
	scheme scheme
	hash   crypto.Hash
	curve  elliptic.Curve
}

// algorithms leaves out "none" and HMAC. Anyone can make those from a public key, so they prove nothing.
var algorithms = map[string]algorithm{
	"RS256":   {scheme: schemePKCS1, hash: crypto.SHA256},
	"RS384":   {scheme: schemePKCS1, hash: crypto.SHA384},
	"RS512":   {scheme: schemePKCS1, hash: crypto.SHA512},
	"PS256":   {scheme: schemePSS, hash: crypto.SHA256},
	"PS384":   {scheme: schemePSS, hash: crypto.SHA384},
	"PS512":   {scheme: schemePSS, hash: crypto.SHA512},
	"ES256":   {scheme: schemeECDSA, hash: crypto.SHA256, curve: elliptic.P256()},
	"ES384":   {scheme: schemeECDSA, hash: crypto.SHA384, curve: elliptic.P384()},
	"ES512":   {scheme: schemeECDSA, hash: crypto.SHA512, curve: elliptic.P521()},
	"EdDSA":   {scheme: schemeEd25519},
	"Ed25519": {scheme: schemeEd25519},
}

// fits reports whether the algorithm is one for this type of key.
func (a algorithm) fits(key crypto.PublicKey) bool {
	switch key := key.(type) {
	case *rsa.PublicKey:
		return a.scheme == schemePKCS1 || a.scheme == schemePSS
	case *ecdsa.PublicKey:
		return a.curve == key.Curve
	}
	return a.scheme == schemeEd25519
}

func (a algorithm) digest(message []byte) []byte {
	h := a.hash.New()
	h.Write(message)
	return h.Sum(nil)
}

// scalarSize is the length of each half of an ECDSA signature.
func (a algorithm) scalarSize() int { return (a.curve.Params().BitSize + 7) / 8 }

// verify needs a key that fits.
func (a algorithm) verify(key crypto.PublicKey, message, signature []byte) bool {
	switch a.scheme {
	case schemePKCS1:
		return rsa.VerifyPKCS1v15(key.(*rsa.PublicKey), a.hash, a.digest(message), signature) == nil
	case schemePSS:
		return rsa.VerifyPSS(key.(*rsa.PublicKey), a.hash, a.digest(message), signature, nil) == nil
	case schemeECDSA:
		size := a.scalarSize()
		if len(signature) != 2*size {
			return false
		}
		r := new(big.Int).SetBytes(signature[:size])
		s := new(big.Int).SetBytes(signature[size:])
		return ecdsa.Verify(key.(*ecdsa.PublicKey), a.digest(message), r, s)
	}
	return ed25519.Verify(key.(ed25519.PublicKey), message, signature)
}

// sign needs a key that fits. It uses no randomness, so that a token which was recorded twice is the same token both
// times in the replay: a service may cache or revoke it by its text.
func (a algorithm) sign(key crypto.Signer, message []byte) ([]byte, error) {
	switch a.scheme {
	case schemePKCS1:
		return key.Sign(nil, a.digest(message), a.hash)
	case schemePSS:
		digest := a.digest(message)
		salt := bytes.NewReader(digest)
		return key.Sign(salt, digest, &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: a.hash})
	case schemeECDSA:
		return a.signECDSA(key, message)
	}
	return key.Sign(nil, message, crypto.Hash(0))
}

func (a algorithm) signECDSA(key crypto.Signer, message []byte) ([]byte, error) {
	der, err := key.Sign(nil, a.digest(message), a.hash)
	if err != nil {
		return nil, err
	}
	var pair struct{ R, S *big.Int }
	if _, err := asn1.Unmarshal(der, &pair); err != nil {
		return nil, err
	}
	size := a.scalarSize()
	signature := make([]byte, 2*size)
	pair.R.FillBytes(signature[:size])
	pair.S.FillBytes(signature[size:])
	return signature, nil
}
