package issuer

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
)

func parseJWKs(elements []node) []publishedKey {
	if len(elements) > maxSetKeys {
		return nil
	}
	var keys []publishedKey
	for _, element := range elements {
		if key, ok := parseJWK(membersOf(element)); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

func parseJWK(jwk object) (publishedKey, bool) {
	if !verifiesSignatures(jwk) {
		return publishedKey{}, false
	}
	key := publishedKey{kid: jwk.get("kid").text()}
	key.unnamedJWK = key.kid == ""
	if chain := elementsOf(jwk.get("x5c")); len(chain) > 0 {
		der, err := base64.StdEncoding.DecodeString(chain[0].text())
		if err != nil || len(der) == 0 {
			return publishedKey{}, false
		}
		key.certificate = der
	}
	var ok bool
	key.publicKey, ok = keyOfJWK(jwk, key.certificate)
	if !ok {
		return publishedKey{}, false
	}
	key.fields = fieldsOfJWK(jwk, key)
	return key, true
}

// verifiesSignatures is false for an encryption key, and for a private key, whose halves must stay a pair.
func verifiesSignatures(jwk object) bool {
	if use := jwk.get("use").text(); use != "" && use != "sig" {
		return false
	}
	isVerify := func(operation node) bool { return operation.text() == "verify" }
	if operations := elementsOf(jwk.get("key_ops")); len(operations) > 0 && !slices.ContainsFunc(operations, isVerify) {
		return false
	}
	alg := jwk.get("alg").text()
	encrypts := alg == "RSA1_5" || strings.HasPrefix(alg, "RSA-OAEP") || strings.HasPrefix(alg, "ECDH-")
	return !encrypts && jwk.get("d").raw == nil
}

// parametersByType names the members that hold a public key, for each kty.
var parametersByType = map[string][]string{"RSA": {"n", "e"}, "EC": {"x", "y"}, "OKP": {"x"}}

var toBase64URL = strings.NewReplacer("+", "-", "/", "_", "=", "")

// keyOfJWK shows go-jose only the key's own parameters. Real issuers publish padded numbers, wrong thumbprints and
// certificates that Go refuses, and most verifiers accept their keys all the same.
func keyOfJWK(jwk object, certificate []byte) (publicKey, bool) {
	certified, err := certifiedKey(certificate)
	hasCertified := err == nil
	kty := jwk.get("kty").text()
	names := parametersByType[kty]
	if len(names) == 0 {
		return publicKey{}, false
	}
	if hasCertified && jwk.get(names[0]).raw == nil {
		return identify(certified)
	}
	parameters := map[string]string{"kty": kty, "crv": jwk.get("crv").text()}
	for _, name := range names {
		parameters[name] = toBase64URL.Replace(jwk.get(name).text())
	}
	var parsed jose.JSONWebKey
	plain, err := json.Marshal(parameters)
	if err != nil || parsed.UnmarshalJSON(plain) != nil {
		return publicKey{}, false
	}
	key, ok := identify(parsed.Key)
	if ok && hasCertified {
		other, _ := identify(certified)
		ok = other.id == key.id
	}
	return key, ok
}

func fieldsOfJWK(jwk object, key publishedKey) []field {
	parameters := parametersByType[jwk.get("kty").text()]
	var fields []field
	for _, member := range jwk {
		switch {
		case slices.Contains(parameters, member.name):
			fields = append(fields, field{node: member, form: formParameter})
		case member.name == "x5c" && key.certificate != nil:
			fields = append(fields, field{node: member, form: formChain})
		case isThumbprint(member.name):
			fields = append(fields, field{node: member, form: formThumbprint})
		default:
			// Some issuers repeat the key as PEM, in a member of their own.
			if repeat, ok := parsePEM(member, member.text()); ok && repeat.id == key.id {
				fields = append(fields, repeat.fields...)
			}
		}
	}
	return fields
}

func isThumbprint(name string) bool { return name == "x5t" || name == "x5t#S256" }
