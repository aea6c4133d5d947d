package issuer

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/reprise/reprise/internal/test/testenv"
)

func TestRecordAndReplayEveryAlgorithm(t *testing.T) {
	keys := NewKeys()
	for alg, issuer := range issuersByAlgorithm() {
		set := setOf(issuer)
		recorded := issuer.token(alg)
		var v Verifier
		v.Learn(set)
		signer := v.Saw("a", recorded)
		if signer != issuer.id() {
			t.Fatalf("%s: signed by %q, want %s", alg, signer, issuer.id())
		}
		keys.Note(set)
		token := signed(t, keys, signer, unsignedOf(recorded))
		key := replacedSet(t, keys, set)[0].Key
		if !accepts(key, alg, token) || accepts(key, alg, recorded) || accepts(issuer.jwk.Key, alg, token) {
			t.Errorf("%s: each key must accept its own token only", alg)
		}
		if unsignedOf(token) != unsignedOf(recorded) || len(token) != len(recorded) {
			t.Errorf("%s: %s became %s", alg, recorded, token)
		}
		if signed(t, keys, signer, unsignedOf(recorded)) != token {
			t.Errorf("%s: signing twice gave two tokens", alg)
		}
	}
}

func TestNodeAcceptsTheRunsTokensOnly(t *testing.T) {
	node := exec.Command(testenv.Need(t, "node"), "testdata/verify.js")
	type check struct {
		JWK   json.RawMessage `json:"jwk"`
		Token string          `json:"token"`
	}
	var checks []check
	var want string
	keys := NewKeys()
	for alg, issuer := range issuersByAlgorithm() {
		jwk := replaced(t, keys, must(issuer.jwk.MarshalJSON()))
		recorded := issuer.token(alg)
		token := signed(t, keys, issuer.id(), unsignedOf(recorded))
		header, _, signature, _ := Split(token)
		tampered := Join(header, []byte(`{"sub":"root"}`)) + "." + signature
		checks = append(checks, check{jwk, token}, check{jwk, recorded}, check{jwk, tampered})
		want += "true true\nfalse false\nfalse false\n"
	}
	node.Stdin = bytes.NewReader(must(json.Marshal(checks)))
	if out, err := node.CombinedOutput(); err != nil || string(out) != want {
		t.Errorf("node: %v\n%s", err, out)
	}
}

func TestRotationUnderOneKid(t *testing.T) {
	issuers := []testIssuer{ecIssuer("current"), ecIssuer("current")}
	var v Verifier
	keys := NewKeys()
	for _, issuer := range issuers {
		v.Learn(setOf(issuer))
		keys.Note(setOf(issuer))
	}
	for i, issuer := range issuers {
		recorded := issuer.token(jose.ES256)
		token := signed(t, keys, v.Saw("a", recorded), unsignedOf(recorded))
		for j, publisher := range issuers {
			if got := accepts(replacedSet(t, keys, setOf(publisher))[0].Key, jose.ES256, token); got != (i == j) {
				t.Errorf("set %d accepts token %d: %v", j, i, got)
			}
		}
		if !accepts(replacedSet(t, keys, setOf(issuers...))[i].Key, jose.ES256, token) {
			t.Errorf("the set with both keys refuses token %d", i)
		}
	}
}

func TestOtherFormsOfKeySet(t *testing.T) {
	issuer := rsaIssuer()
	spki := must(x509.MarshalPKIXPublicKey(issuer.jwk.Key))
	certificate := issuer.jwk.Certificates[0].Raw
	pkcs1 := x509.MarshalPKCS1PublicKey(issuer.jwk.Key.(*rsa.PublicKey))
	plainJWK := string(must(jose.JSONWebKey{Key: issuer.jwk.Key}.MarshalJSON()))
	fromPEM := func(text string) []byte {
		block, _ := pem.Decode([]byte(text))
		return block.Bytes
	}
	member := func(body []byte, name string) string { return decoded[map[string]any](body)[name].(string) }
	ofJWK := func(body []byte) crypto.PublicKey { return decoded[jose.JSONWebKey](body).Key }
	ofMember := func(body []byte) crypto.PublicKey { return must(x509.ParsePKIXPublicKey(fromPEM(member(body, "k")))) }
	keys := NewKeys()
	for name, form := range map[string]struct {
		body string
		read func([]byte) crypto.PublicKey
	}{
		"JWK":             {plainJWK, ofJWK},
		"padded JWK":      {strings.Replace(plainJWK, `","e"`, `==","e"`, 1), ofJWK},
		"byte-order mark": {"\ufeff\n" + plainJWK, func(body []byte) crypto.PublicKey { return ofJWK(body[3:]) }},
		"JWK with PEM":    {fmt.Sprintf(`{"k":%q,%s`, pemOf("PUBLIC KEY", spki), plainJWK[1:]), ofMember},
		"map of keys":     {fmt.Sprintf(`{"k":%q}`, pemOf("PUBLIC KEY", spki)), ofMember},
		"JWK with only a certificate": {
			fmt.Sprintf(`{"kty":"RSA","x5c":[%q]}`, base64.StdEncoding.EncodeToString(certificate)),
			func(body []byte) crypto.PublicKey {
				return must(x509.ParseCertificate(decoded[struct{ X5c [][]byte }](body).X5c[0])).PublicKey
			},
		},
		"map of certificates": {
			fmt.Sprintf(`{"bad": %q, "k": %q}`, pemOf("CERTIFICATE", spki), pemOf("CERTIFICATE", certificate)),
			func(body []byte) crypto.PublicKey {
				return must(x509.ParseCertificate(fromPEM(member(body, "k")))).PublicKey
			},
		},
		"realm": {
			fmt.Sprintf(`{"realm":"shop","public_key":%q}`, base64.StdEncoding.EncodeToString(spki)),
			func(body []byte) crypto.PublicKey {
				return must(x509.ParsePKIXPublicKey(must(base64.StdEncoding.DecodeString(member(body, "public_key")))))
			},
		},
		"PEM": {
			pemOf("PUBLIC KEY", spki),
			func(body []byte) crypto.PublicKey { return must(x509.ParsePKIXPublicKey(fromPEM(string(body)))) },
		},
		"PKCS #1": {
			pemOf("RSA PUBLIC KEY", pkcs1),
			func(body []byte) crypto.PublicKey { return must(x509.ParsePKCS1PublicKey(fromPEM(string(body)))) },
		},
	} {
		body := []byte(form.body)
		recorded := issuer.token(jose.RS256)
		var v Verifier
		v.Learn(body)
		if got := v.Saw("a", recorded); got != issuer.id() || !slices.Equal(Signers(body), []string{got}) {
			t.Errorf("%s: signed by %q, among %v", name, got, Signers(body))
		}
		key := form.read(replaced(t, keys, body))
		if !accepts(key, jose.RS256, signed(t, keys, issuer.id(), unsignedOf(recorded))) {
			t.Errorf("%s: the run's token is refused", name)
		}
		if string(body) != form.body {
			t.Errorf("%s: the recorded body was changed", name)
		}
	}
}

func TestReplaceChangesOnlySigningKeys(t *testing.T) {
	plain := string(must(jose.JSONWebKey{Key: ecIssuer("").jwk.Key}.MarshalJSON()))
	mismatched := ecIssuer("a").jwk
	mismatched.Key = ecIssuer("a").jwk.Key
	kept := []string{
		`{"use":"enc",` + plain[1:],
		`{"key_ops":["deriveKey"],` + plain[1:],
		`{"alg":"ECDH-ES",` + plain[1:],
		`{"d":"AA",` + plain[1:],
		strings.Replace(plain, "P-256", "secp256k1", 1),
		string(must(mismatched.MarshalJSON())),
		`{"kty":"RSA","n":"AQAB","e":"AQAB"}`,
		`{"kty":"RSA","n":"` + strings.Repeat("_", 4000) + `","e":"AQAB"}`,
		`{"kty":"RSA","n":7}`, `{"kty":"EC","crv":"P-256"}`, `{"kty":"OKP","crv":"Ed25519","x":"AA"}`,
		`{"kty":"oct","k":"AQAB"}`, `null`, `[]`,
	}
	keys := NewKeys()
	before := "{ \"keys\" : [\n" + strings.Join(kept, ",\n") + `, {"z": 1.0, "kid":"\u0061", "x5t":"name",`
	after := ` ], "next": null }`
	out := string(replaced(t, keys, []byte(before+plain[1:]+after)))
	coordinates := regexp.MustCompile(`"[\w-]{43}"`)
	key := strings.TrimSuffix(strings.TrimPrefix(out, before), after)
	if key == plain[1:] || coordinates.ReplaceAllString(key, "") != coordinates.ReplaceAllString(plain[1:], "") {
		t.Errorf("Replace gave %s", out)
	}
	certificate := pemOf("CERTIFICATE", rsaIssuer().jwk.Certificates[0].Raw)
	for _, body := range append(kept,
		"", "{", plain[:len(plain)-1], plain+"x", `{"keys":{"kty":1}}`, `{"data":`+plain+`}`, certificate, pemStart,
		fmt.Sprintf(`{"host":"a","certificate":%q}`, certificate), `{"realm":"a","public_key":"AAAA"}`,
		`{"keys":[`+strings.Repeat(plain+",", maxSetKeys)+plain+`]}`, plain+strings.Repeat(" ", maxSetBytes),
	) {
		if out, ok := keys.Replace([]byte(body)); ok || string(out) != body {
			t.Errorf("Replace changed %.200s", body)
		}
	}
}

func TestCertificateIsValidAtAnyDate(t *testing.T) {
	certificate := replacedSet(t, NewKeys(), setOf(ecIssuer("a")))[0].Certificates[0]
	if certificate.NotBefore.Year() > 1980 || certificate.NotAfter.Year() < 3000 {
		t.Errorf("valid from %v to %v", certificate.NotBefore, certificate.NotAfter)
	}
	if got := certificate.Subject.CommonName; got != "issuer.test" {
		t.Errorf("the subject is %s", got)
	}
}

func TestHeadersStillNameTheirKeys(t *testing.T) {
	headerOf := func(kid string, key jose.JSONWebKey) string {
		return Join(fmt.Appendf(nil, `{"alg": "ES256", "kid":%q, "x5t":%q, "x5t#S256":%q}`, kid,
			encode(key.CertificateThumbprintSHA1),
			encode([]byte(hex.EncodeToString(key.CertificateThumbprintSHA256)))), []byte(testClaims))
	}
	for _, listed := range []bool{true, false} {
		issuer := ecIssuer("")
		kid := issuer.id()
		if listed {
			kid = encode(issuer.jwk.CertificateThumbprintSHA1)
			issuer.jwk.KeyID = kid
		}
		keys := NewKeys()
		keys.Note(setOf(issuer))
		recorded := headerOf(kid, issuer.jwk)
		token := signed(t, keys, issuer.id(), recorded)
		key := replacedSet(t, keys, setOf(issuer))[0] // go-jose checks the thumbprints against the certificate
		if !listed {
			kid = testIssuer{jwk: key}.id()
		}
		want := headerOf(kid, key)
		if unsignedOf(token) != want || key.KeyID != issuer.jwk.KeyID || !accepts(key.Key, jose.ES256, token) {
			t.Errorf("the token is %s, want %s", token, want)
		}
		if got := keys.UpdateThumbprints(recorded + ".forged"); got != want+".forged" {
			t.Errorf("the forged token is %s, want %s", got, want)
		}
	}
}

func TestSignRefuses(t *testing.T) {
	issuer := ecIssuer("a")
	keys := NewKeys()
	keys.Note(setOf(issuer))
	good := unsignedOf(issuer.token(jose.ES256))
	if _, ok := keys.Sign(ecIssuer("a").id(), good); ok {
		t.Error("signed for an unknown key")
	}
	bad := []string{"", "e30", "e30.e30", good + ".", good + ".x"}
	for _, alg := range []string{"none", "HS256", "RS256", "ES384", "EdDSA", "es256"} {
		bad = append(bad, Join(fmt.Appendf(nil, `{"alg":%q}`, alg), []byte(testClaims)))
	}
	for _, unsigned := range bad {
		if token, ok := keys.Sign(issuer.id(), unsigned); ok {
			t.Errorf("signed %s", token)
		}
	}
}

func TestConcurrentCallsAgree(t *testing.T) {
	issuer := ecIssuer("a")
	set := setOf(issuer)
	unsigned := unsignedOf(issuer.token(jose.ES256))
	keys := NewKeys()
	results := make([]string, 16)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() {
			out, _ := keys.Replace(set)
			token, _ := keys.Sign(issuer.id(), unsigned)
			results[i] = string(out) + token
		})
	}
	group.Wait()
	want := string(replaced(t, keys, set)) + signed(t, keys, issuer.id(), unsigned)
	if got := slices.Compact(results); !slices.Equal(got, []string{want}) {
		t.Errorf("%d different results", len(got))
	}
}

// Whatever Replace accepts is still a key set, with as many keys and none of the recorded ones.
func FuzzReplace(f *testing.F) {
	issuers := issuersByAlgorithm()
	f.Add(setOf(issuers[jose.ES256], issuers[jose.EdDSA]))
	f.Add(fmt.Appendf(nil, `{"a":%q}`, pemOf("CERTIFICATE", issuers[jose.ES256].jwk.Certificates[0].Raw)))
	f.Add([]byte(pemOf("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(issuers[jose.EdDSA].jwk.Key)))))
	f.Fuzz(func(t *testing.T, body []byte) {
		before := Signers(body)
		out, ok := NewKeys().Replace(body)
		after := Signers(out)
		isRecorded := func(id string) bool { return slices.Contains(before, id) }
		if ok != (len(before) > 0) || len(after) != len(before) || slices.ContainsFunc(after, isRecorded) {
			t.Errorf("%s became %s", body, out)
		}
	})
}
