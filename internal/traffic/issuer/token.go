// Package issuer lets a service that checks JSON Web Tokens against its issuer's published keys be replayed without
// any stored signature.
//
// While recording, a [Verifier] finds which published key signed each token, and only that key's id is stored. While
// replaying, [Keys] puts a key made for the run in the place of each published one, and signs the genuine tokens
// again. A token that no published key verified has no signer, so it stays forged.
//
// These are read as key sets: a JWK Set, a single JWK, an object that maps key ids to PEM certificates or public keys
// (Google, Firebase), a Keycloak realm, and a bare PEM public key. The keys may be RSA of 1,024 to 4,096 bits, ECDSA
// on P-256, P-384 or P-521, or Ed25519. Any other key, and any malformed one, is left as it is.
package issuer

import (
	"encoding/base64"
	"strings"
)

// Split returns the decoded header and claims of a compact JWS, which must both be JSON objects. The signature may be
// any text, such as a label that stands for it.
func Split(token string) (header, claims []byte, signature string, ok bool) {
	parts := strings.SplitN(token, ".", 3)
	if len(parts) != 3 {
		return nil, nil, "", false
	}
	header, headerOK := decodeObject(parts[0])
	claims, claimsOK := decodeObject(parts[1])
	if !headerOK || !claimsOK {
		return nil, nil, "", false
	}
	return header, claims, parts[2], true
}

// Join returns "HEADER.CLAIMS" in base64url. It undoes [Split], except that it writes no padding.
func Join(header, claims []byte) string { return encode(header) + "." + encode(claims) }

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

// decode accepts padding, which RFC 7515 forbids and AWS's load balancer writes. It refuses unused bits that are set:
// a token whose last character was changed must not become genuine by being signed again.
func decode(part string) ([]byte, bool) {
	if strings.ContainsAny(part, "\r\n") {
		return nil, false
	}
	encoding := base64.RawURLEncoding
	if strings.HasSuffix(part, "=") {
		encoding = base64.URLEncoding
	}
	data, err := encoding.Strict().DecodeString(part)
	return data, err == nil
}

func decodeObject(part string) ([]byte, bool) {
	data, ok := decode(part)
	return data, ok && isObject(data)
}

// signedToken is a token, ready to be checked against keys.
type signedToken struct {
	algorithm algorithm
	kid       string
	unsigned  []byte
	signature []byte
}

// parseSigned fails for a token that no public key could verify.
func parseSigned(token string) (signedToken, bool) {
	header, _, encoded, ok := Split(token)
	if !ok {
		return signedToken{}, false
	}
	parameters := membersOf(node{raw: header})
	alg, supported := algorithms[parameters.get("alg").text()]
	signature, decoded := decode(encoded)
	if !supported || !decoded || len(signature) == 0 {
		return signedToken{}, false
	}
	return signedToken{
		algorithm: alg,
		kid:       parameters.get("kid").text(),
		unsigned:  []byte(token[:len(token)-len(encoded)-1]),
		signature: signature,
	}, true
}
