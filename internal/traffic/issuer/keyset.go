package issuer

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"

	"github.com/reprise/reprise/internal/document"
)

// A body past either limit is not read as a key set.
const (
	maxSetBytes = 1 << 20
	maxSetKeys  = 256
)

const pemStart = "-----BEGIN "

// A publishedKey is a signing key in a key set, with the places that spell it out.
type publishedKey struct {
	publicKey
	kid         string
	unnamedJWK  bool    // a JWK with no kid, which a verifier can find only by computing a thumbprint
	certificate []byte  // DER, if the set has one for the key
	fields      []field // in the order of the body
}

// A field is a place in a key set that changes when the key does.
type field struct {
	node
	form form
	bare bool // the whole body, and so not a JSON string
}

type form uint8

const (
	formParameter      form = iota // n, e, x or y of a JWK
	formChain                      // x5c
	formThumbprint                 // x5t or x5t#S256
	formBase64                     // SubjectPublicKeyInfo, with no PEM lines around it
	formPEM                        // SubjectPublicKeyInfo
	formPEMPKCS1                   // RSAPublicKey
	formPEMCertificate             // X.509
)

// pemTypes gives the type of each form's PEM block.
var pemTypes = map[form]string{formPEM: "PUBLIC KEY", formPEMPKCS1: "RSA PUBLIC KEY", formPEMCertificate: "CERTIFICATE"}

// Signers returns the ids of the signing keys in a key set, and nothing for any other body.
func Signers(body []byte) []string {
	var ids []string
	for _, key := range parseSet(body) {
		ids = append(ids, key.id)
	}
	return ids
}

// parseSet returns the supported signing keys in body, in order. Most bodies are no key set, and for those it
// allocates nothing.
func parseSet(body []byte) []publishedKey {
	if len(body) > maxSetBytes {
		return nil
	}
	content := bytes.TrimLeft(document.TrimByteOrderMark(body), " \t\r\n")
	root := node{raw: content, offset: len(body) - len(content)}
	if bytes.HasPrefix(content, []byte(pemStart)) {
		return parseBarePEM(root)
	}
	if !bytes.HasPrefix(content, []byte("{")) || !mentionsKey(content) || !isObject(content) {
		return nil
	}
	members := membersOf(root)
	switch {
	case members.get("keys").raw != nil:
		return parseJWKs(elementsOf(members.get("keys")))
	case members.get("kty").raw != nil:
		return parseJWKs([]node{root})
	case members.get("realm").raw != nil:
		return parseRealm(members.get("public_key"))
	}
	return parsePEMMap(members)
}

func mentionsKey(content []byte) bool {
	return bytes.Contains(content, []byte(`kty"`)) ||
		bytes.Contains(content, []byte(`public_key"`)) ||
		bytes.Contains(content, []byte(pemStart))
}

// parseBarePEM leaves a lone certificate alone: it is more likely a CA's, or one that signs webhooks.
func parseBarePEM(root node) []publishedKey {
	root.raw = bytes.TrimSpace(root.raw)
	key, ok := parsePEM(root, string(root.raw))
	if !ok || key.certificate != nil {
		return nil
	}
	key.fields[0].bare = true
	return []publishedKey{key}
}

// parsePEMMap requires every member to be PEM, since an ordinary object may have a certificate among its members.
func parsePEMMap(members object) []publishedKey {
	if len(members) > maxSetKeys {
		return nil
	}
	var keys []publishedKey
	for _, member := range members {
		text := member.text()
		if !strings.HasPrefix(text, pemStart) {
			return nil
		}
		if key, ok := parsePEM(member, text); ok {
			key.kid = member.name
			keys = append(keys, key)
		}
	}
	return keys
}

// parsePEM reads text, the content of place, as exactly one PEM block.
func parsePEM(place node, text string) (publishedKey, bool) {
	if !strings.HasPrefix(text, pemStart) {
		return publishedKey{}, false
	}
	block, rest := pem.Decode([]byte(text))
	if block == nil || len(bytes.TrimSpace(rest)) > 0 {
		return publishedKey{}, false
	}
	for form, blockType := range pemTypes {
		if block.Type == blockType {
			return parseDER(field{node: place, form: form}, block.Bytes)
		}
	}
	return publishedKey{}, false
}

func parseRealm(place node) []publishedKey {
	der, err := base64.StdEncoding.DecodeString(place.text())
	if err != nil {
		return nil
	}
	if key, ok := parseDER(field{node: place, form: formBase64}, der); ok {
		return []publishedKey{key}
	}
	return nil
}

func parseDER(place field, der []byte) (_ publishedKey, ok bool) {
	published := publishedKey{fields: []field{place}}
	var key crypto.PublicKey
	var err error
	switch place.form {
	case formPEMCertificate:
		published.certificate = der
		key, err = certifiedKey(der)
	case formPEMPKCS1:
		key, err = x509.ParsePKCS1PublicKey(der)
	default:
		key, err = x509.ParsePKIXPublicKey(der)
	}
	if err != nil {
		return publishedKey{}, false
	}
	published.publicKey, ok = identify(key)
	return published, ok
}

func certifiedKey(der []byte) (crypto.PublicKey, error) {
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return certificate.PublicKey, nil
}
