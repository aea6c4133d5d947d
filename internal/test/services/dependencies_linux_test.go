package services

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

const (
	paymentsKey  = "made-up-payments-key-7d41c9e2"
	goodCard     = "tok_4hT9xQ2mLw8ZbR5vKc1N"
	declinedCard = "tok_Yp3Ds7Fj0GaU6eWn2MqX"
)

var base64URL = base64.RawURLEncoding.EncodeToString

// startPayments starts a payment provider, which declines every card but goodCard.
func startPayments(t *testing.T) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var charge struct {
			Amount    int    `json:"amount"`
			Card      string `json:"payment_token"`
			Reference string `json:"reference"`
		}
		err := json.NewDecoder(r.Body).Decode(&charge)
		key := r.Header.Get("Idempotency-Key")
		w.Header().Set("Idempotency-Key", key)
		switch {
		case err != nil, key == "", r.Header.Get("Authorization") != "Bearer "+paymentsKey:
			respond(w, http.StatusBadRequest, object{"error": "invalid_request"})
		case charge.Card != goodCard:
			respond(w, http.StatusPaymentRequired, object{"error": "card_declined", "reference": charge.Reference})
		default:
			respond(w, http.StatusCreated, object{
				"id": "ch_" + rand.Text(), "created": time.Now().Unix(),
				"amount": charge.Amount, "reference": charge.Reference,
			})
		}
	}))
	t.Cleanup(server.Close)
	return server
}

// An issuer is an OpenID Connect provider.
type issuer struct {
	*httptest.Server
	key   *rsa.PrivateKey
	keyID string
}

func startIssuer(t *testing.T) *issuer {
	routes := http.NewServeMux()
	i := &issuer{Server: httptest.NewServer(routes), key: newKey(t), keyID: rand.Text()}
	t.Cleanup(i.Close)
	routes.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusOK, object{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
	})
	routes.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		modulus := base64URL(i.key.N.Bytes())
		key := object{"kty": "RSA", "use": "sig", "alg": "RS256", "kid": i.keyID, "n": modulus, "e": "AQAB"}
		respond(w, http.StatusOK, object{"keys": []object{key}})
	})
	return i
}

func newKey(t testing.TB) *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	return key
}

// token returns a JWT that is good for five minutes, unless changed says otherwise or key is not the issuer's.
func (i *issuer) token(t testing.TB, key *rsa.PrivateKey, changed object) string {
	now := time.Now().Unix()
	claims := object{
		"iss": i.URL, "aud": "tea-shop", "sub": "parcel-co", "scope": "read ship", "jti": rand.Text(),
		"iat": now, "nbf": now, "exp": now + 300,
	}
	maps.Copy(claims, changed)
	header, err := json.Marshal(object{"alg": "RS256", "typ": "JWT", "kid": i.keyID})
	must(t, err)
	payload, err := json.Marshal(claims)
	must(t, err)
	signed := base64URL(header) + "." + base64URL(payload)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	must(t, err)
	return signed + "." + base64URL(signature)
}

func respond(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // if the service misses the answer, the driver's step fails
}
