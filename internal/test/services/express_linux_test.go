package services

import (
	"crypto/hmac"
	"crypto/sha256"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testenv"
)

func TestExpress(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	modules := testenv.Installed(t, "express/node_modules")
	payments := startPayments(t)
	oidc := startIssuer(t)
	prove(t, service{
		name:  "express",
		users: []string{"ANN", "BOB"},
		env: []string{
			"MODULES=" + modules, "ISSUER_URL=" + oidc.URL,
			"PAYMENTS_URL=" + payments.URL, "PAYMENTS_KEY=" + paymentsKey,
		},
		drive: func(v *visit) {
			v.secret("API key", paymentsKey)
			v.secret("payment token", goodCard)
			v.secret("payment token", declinedCard)
			expressPages(v)
			expressAPI(v)
			expressTokens(v)
			expressPartner(v, oidc)
		},
		afterRecording: func() {
			payments.Close()
			oidc.Close()
		},
		canary: "Everything for tea",
		changes: []change{
			{"tax", "POST /api/orders"},               // rounded down, which costs a cent
			{"idempotency", "POST */v1/charges"},      // the call has no Idempotency-Key
			{"pay-by", "POST /api/orders"},            // 6 days for 7
			{"token-life", "POST /api/tokens"},        // 2 hours for 1, which only the token's claims say
			{"samesite", "POST /login"},               // the session cookie lacks SameSite
			{"owner", "GET /api/orders/{id}"},         // anyone can read an order
			{"signature", "GET /api/me"},              // a forged token is accepted
			{"expiry", "GET /api/me"},                 // an expired token is accepted
			{"oidc-signature", "GET /partner/whoami"}, // a forged token of the issuer is accepted
		},
	})
}

func expressPages(v *visit) {
	bob := v.browser()
	p := bob.get("/").shows("Everything for tea").loadFiles(2).click("Orders").shows(`name="password"`)
	p = p.submit("username", fields{"username": "bob", "password": wrongPassword}).expect(http.StatusUnauthorized)
	p = p.submit("username", fields{"username": "bob", "password": bobPassword}).shows("Hello, bob").loadFiles(2)
	p.submit("item", fields{"item": "mug", "quantity": "9", "_csrf": "stale"}).expect(http.StatusForbidden)
	p = p.submit("item", fields{"item": "teapot", "quantity": "1"}).shows("22.60 EUR", "Pay by")
	p.submit("payment_token", fields{"payment_token": declinedCard}).expect(http.StatusPaymentRequired, "declined")
	order := p.submit("payment_token", fields{"payment_token": goodCard}).shows("Paid with reference pay-")
	token := order.find(`name="csrf-token" content="(\w+)"`)
	bob.send(http.MethodPost, "/theme", "theme=dark", "Content-Type", "application/x-www-form-urlencoded",
		"X-CSRF-Token", token, "Origin", v.origin).expect(http.StatusNoContent)
	p = order.click("Orders").shows("is paid", `class="dark"`)
	bob.get("/admin").expect(http.StatusForbidden, "Admins only")
	p.submit("/logout", nil).shows().lacks("Hello").click("Orders").shows(`name="password"`)

	ann := v.browser()
	ann.get("/admin").submit("username", fields{"username": "ann", "password": annPassword}).shows("Hello, ann")
	ann.get("/admin").shows("2 users have placed 1 orders")
	ann.get(order.url.Path).expect(http.StatusNotFound, "No such order")
}

func expressToken(v *visit, request object) string {
	v.Helper()
	issued := v.program("").sendJSON(http.MethodPost, "/api/tokens", request).expect(http.StatusCreated)
	return v.secret("JWT", issued.member("access_token"))
}

func expressAPI(v *visit) {
	ann := v.program("Bearer " + expressToken(v, object{"username": "ann", "password": annPassword}))
	bob := v.program("Bearer " + expressToken(v, object{"username": "bob", "password": bobPassword}))
	ann.get("/api/me").shows(`"role":"admin"`)
	products := bob.get("/api/products").shows("kettle")
	bob.get("/api/products", "If-None-Match", products.header.Get("ETag")).expect(http.StatusNotModified)

	place := func(c *client, item string, quantity int) string {
		placed := c.sendJSON(http.MethodPost, "/api/orders", object{"item": item, "quantity": quantity})
		return placed.expect(http.StatusCreated, item).header.Get("Location")
	}
	kettle := place(bob, "kettle", 1)
	mugs := place(bob, "mug", 6)
	place(bob, "teapot", 2)
	place(bob, "mug", 1)
	anns := place(ann, "kettle", 3)
	bob.sendJSON(http.MethodPost, "/api/orders", object{"item": "samovar"}).expect(http.StatusUnprocessableEntity)

	p := bob.get("/api/orders").shows(`"total":5`)
	p = bob.get("/api/orders?cursor="+p.member("next_cursor")).shows(`"number":3`, `"number":4`)
	bob.get(p.nextLink()).shows(`"number":5`, `"next_cursor":null`)

	etag := bob.get(kettle).shows(`"status":"open"`).header.Get("ETag")
	bob.get(kettle, "If-None-Match", etag).expect(http.StatusNotModified)
	payment := object{"payment_token": goodCard}
	paid := bob.sendJSON(http.MethodPost, kettle+"/payments", payment).expect(http.StatusCreated)
	reference := paid.member("reference")
	bob.sendJSON(http.MethodPost, kettle+"/payments", payment).expect(http.StatusConflict, reference)
	bob.get(kettle, "If-None-Match", etag).shows(`"status":"paid"`, reference)
	bob.get("/api/payments/" + reference).shows(`"charge":"ch_`)

	bob.get(anns).expect(http.StatusForbidden)
	ann.get(mugs).shows(`"quantity":6`)
	bob.send(http.MethodDelete, mugs, "").expect(http.StatusNoContent)
	bob.get(mugs).expect(http.StatusNotFound, "does not exist")
}

// expressTokens presents the tokens that the service must refuse.
func expressTokens(v *visit) {
	anonymous := v.program("")
	anonymous.get("/api/me").expect(http.StatusUnauthorized, "must be provided")
	wrong := object{"username": "ann", "password": wrongPassword}
	anonymous.sendJSON(http.MethodPost, "/api/tokens", wrong).expect(http.StatusUnauthorized)

	const ttl = 3
	token := expressToken(v, object{"username": "bob", "password": bobPassword, "ttl": ttl})
	bob := v.program("Bearer " + token)
	bob.get("/api/me").shows(`"name":"bob"`)
	time.Sleep(ttl * time.Second) // the service has only the real clock
	bob.get("/api/me").expect(http.StatusUnauthorized, "jwt expired")

	token = expressToken(v, object{"username": "ann", "password": annPassword})
	signed := token[:strings.LastIndex(token, ".")]
	mac := hmac.New(sha256.New, []byte("a guess"))
	mac.Write([]byte(signed))
	forged := v.secret("forged JWT", signed+"."+base64URL(mac.Sum(nil)))
	v.program("Bearer "+forged).get("/api/me").expect(http.StatusUnauthorized, "invalid signature")
}

func expressPartner(v *visit, oidc *issuer) {
	with := func(claims object) *client {
		return v.program("Bearer " + v.secret("issuer's JWT", oidc.token(v, oidc.key, claims)))
	}
	carrier := with(nil)
	carrier.get("/partner/whoami").shows("parcel-co")
	shipment := object{"order_id": carrier.get("/partner/shipments").shows("teapot", "kettle").member("0.order_id")}
	reader := with(object{"sub": "auditor", "scope": "read"})
	reader.sendJSON(http.MethodPost, "/partner/shipments", shipment).expect(http.StatusForbidden)
	carrier.sendJSON(http.MethodPost, "/partner/shipments", shipment).expect(http.StatusCreated, "shipped_at")
	reader.get("/partner/shipments").shows("kettle").lacks("teapot")

	earlier := time.Now().Add(-time.Hour).Unix()
	expired := with(object{"iat": earlier, "nbf": earlier, "exp": earlier + 300})
	expired.get("/partner/whoami").expect(http.StatusUnauthorized, "ERR_JWT_EXPIRED")
	with(object{"aud": "another-shop"}).get("/partner/whoami").expect(http.StatusUnauthorized, "CLAIM_VALIDATION")
	forger := v.program("Bearer " + v.secret("forged JWT", oidc.token(v, newKey(v), nil)))
	forger.get("/partner/whoami").expect(http.StatusUnauthorized, "SIGNATURE_VERIFICATION")
}
