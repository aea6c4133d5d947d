package issuer

import (
	"crypto/ed25519"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
)

func TestSplitAndJoin(t *testing.T) {
	unsigned := Join([]byte(`{ "alg":"none"}`), []byte(testClaims))
	for _, signature := range []string{"", "c2ln", "[redacted: cred.1]"} {
		header, claims, got, ok := Split(unsigned + "." + signature)
		if !ok || got != signature || string(claims) != testClaims || Join(header, claims) != unsigned {
			t.Errorf("with the signature %q, Split gave %s, %s, %q, %v", signature, header, claims, got, ok)
		}
	}
	for _, text := range []string{"", "..", "www.example.com", unsigned, "e30.W10.x", "e30.ew.x", "e3\n0.e30.x"} {
		if _, _, _, ok := Split(text); ok {
			t.Errorf("Split accepted %q", text)
		}
	}
}

func TestForgedTokensHaveNoSigner(t *testing.T) {
	issuer := rsaIssuer()
	genuine := issuer.token(jose.RS256)
	header, claims, signature, _ := Split(genuine)
	publicPEM := pemOf("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(issuer.jwk.Key)))
	last := len(genuine) - 1
	for name, token := range map[string]string{
		"forged signature":   unsignedOf(genuine) + "." + encode(make([]byte, 256)),
		"short signature":    genuine[:last-1],
		"no signature":       unsignedOf(genuine) + ".",
		"unused bits set":    genuine[:last] + string(genuine[last]+1),
		"tampered payload":   Join(header, []byte(`{"sub":"root"}`)) + "." + signature,
		"alg none":           Join([]byte(`{"alg":"none"}`), claims) + "." + signature,
		"alg of another key": Join([]byte(`{"alg":"ES256","kid":"rsa"}`), claims) + "." + signature,
		"HMAC of public key": signWith(jose.HS256, jose.JSONWebKey{Key: []byte(publicPEM), KeyID: "rsa"}),
		"key not in the set": ecIssuer("ec").token(jose.ES256),
	} {
		set := setOf(issuer, ecIssuer("ec"))
		var early, late Verifier
		early.Learn(set)
		if signer := early.Saw("a", token); signer != "" {
			t.Errorf("%s: signed by %s", name, signer)
		}
		late.Saw("a", token)
		late.Saw("genuine", genuine)
		if got := late.Learn(set); !slices.Equal(got, []Verified{{"genuine", issuer.id()}}) {
			t.Errorf("%s: Learn gave %v", name, got)
		}
	}
}

func TestTokenBeforeItsKeySet(t *testing.T) {
	issuer := ecIssuer("a")
	token := issuer.token(jose.ES256)
	var v Verifier
	for _, label := range []string{"one", "one", "two"} {
		if signer := v.Saw(label, token); signer != "" {
			t.Fatalf("signed by %s before any key was known", signer)
		}
	}
	if got := v.Learn(setOf(ecIssuer("a"))); got != nil {
		t.Errorf("another key verified %v", got)
	}
	if got := v.Learn(setOf(issuer)); !slices.Equal(got, []Verified{{"one", issuer.id()}, {"two", issuer.id()}}) {
		t.Errorf("Learn gave %v", got)
	}
	if got := v.Learn(setOf(issuer)); got != nil || v.pendingBytes != 0 {
		t.Errorf("the second Learn gave %v, with %d bytes pending", got, v.pendingBytes)
	}
	v.keys = nil // so only the remembered verdict can answer
	if signer := v.Saw("one", token); signer != issuer.id() {
		t.Errorf("afterwards, signed by %q", signer)
	}
}

func TestSignerIsFoundWhateverTheKid(t *testing.T) {
	issuers := []testIssuer{ecIssuer("first")}
	for i := range 2 * maxGuesses {
		issuers = append(issuers, ecIssuer(fmt.Sprint(i)))
	}
	var v Verifier
	v.Learn(setOf(issuers...))
	newest := issuers[len(issuers)-1]
	for kid, issuer := range map[string]testIssuer{"first": issuers[0], "": newest, "0": newest} {
		token := signWith(jose.ES256, jose.JSONWebKey{Key: issuer.private, KeyID: kid})
		if got := v.Saw(kid, token); got != issuer.id() {
			t.Errorf("kid %q: signed by %q, want %s", kid, got, issuer.id())
		}
	}
}

func TestPaddedToken(t *testing.T) {
	issuer := issuersByAlgorithm()[jose.EdDSA]
	unsigned := encode([]byte(`{"alg":"EdDSA"}`)) + ".e30="
	token := unsigned + "." + encode(ed25519.Sign(issuer.private.(ed25519.PrivateKey), []byte(unsigned))) + "=="
	var v Verifier
	v.Learn(setOf(issuer))
	if got := v.Saw("a", token); got != issuer.id() {
		t.Errorf("signed by %q", got)
	}
}

func TestVerifierIsBounded(t *testing.T) {
	for _, size := range []int{1, 8 << 10} {
		var v Verifier
		for i := range maxPending + 10 {
			unsigned := Join([]byte(`{"alg":"RS256"}`), fmt.Appendf(nil, `{"n":%d}`, i))
			v.Saw("a", unsigned+"."+strings.Repeat("AAAA", size))
		}
		if len(v.pending) > maxPending || len(v.pendingByHash) != len(v.pending) || v.pendingBytes > maxPendingBytes {
			t.Errorf("%d tokens and %d bytes are pending", len(v.pendingByHash), v.pendingBytes)
		}
		issuer := ecIssuer("a")
		v.Saw("recent", issuer.token(jose.ES256))
		if got := v.Learn(setOf(issuer)); !slices.Equal(got, []Verified{{"recent", issuer.id()}}) {
			t.Errorf("Learn gave %v", got)
		}
	}
	var v Verifier
	issuer := ecIssuer("")
	for i := range maxKnownKeys + 10 {
		v.Learn(must(jose.JSONWebKey{Key: issuer.jwk.Key, KeyID: fmt.Sprint(i)}.MarshalJSON()))
	}
	if len(v.keys) != maxKnownKeys {
		t.Errorf("%d keys are known", len(v.keys))
	}
}

var ordinaryBody = []byte(`{"items":[` + strings.Repeat(`{"id":7,"key":"sku-7","price":"1.50"},`, 100) + `{}]}`)

func TestOrdinaryBodyAllocatesNothing(t *testing.T) {
	var v Verifier
	keys := NewKeys()
	allocations := testing.AllocsPerRun(10, func() {
		v.Learn(ordinaryBody)
		keys.Note(ordinaryBody)
		keys.Replace(ordinaryBody)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkLearnOrdinaryBody(b *testing.B) {
	var v Verifier
	b.SetBytes(int64(len(ordinaryBody)))
	for b.Loop() {
		v.Learn(ordinaryBody)
	}
}
