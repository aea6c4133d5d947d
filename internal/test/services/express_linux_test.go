package services

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

// Express reaches PostgreSQL through a Unix socket, and Redis at localhost with TLS and a password.
func TestExpress(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	modules := testenv.Installed(t, "express/node_modules")
	payments := startPayments(t)
	oidc := startIssuer(t)
	postgres := startPostgres(t, testserver.PostgresOptions{})
	redis := testserver.StartRedis(t, testserver.RedisOptions{Password: redisPassword, TLS: true})
	redisURL := "rediss://:" + redisPassword + "@" + strings.Replace(redis.TLSAddr, "127.0.0.1", "localhost", 1)
	prove(t, service{
		name:  "express",
		users: []string{"ANN", "BOB", "CAT"},
		env: []string{
			"MODULES=" + modules, "ISSUER_URL=" + oidc.URL,
			"PAYMENTS_URL=" + payments.URL, "PAYMENTS_KEY=" + paymentsKey,
			"PGHOST=" + postgres.SocketDir, fmt.Sprint("PGPORT=", postgres.Port),
			"PGUSER=" + databaseName, "PGPASSWORD=" + databasePassword,
			"REDIS_URL=" + redisURL, "NODE_EXTRA_CA_CERTS=" + redis.CAFile,
		},
		drive: func(v *visit) {
			v.secret("API key", paymentsKey)
			v.secret("payment token", goodCard)
			v.secret("payment token", declinedCard)
			driveExpress(v, oidc)
			v.noteColumn(postgres, "password hash", "SELECT password_hash FROM users")
		},
		afterRecording: func() {
			payments.Close()
			oidc.Close()
			postgres.Stop()
			redis.Stop()
		},
		canary: "Everything for tea",
		changes: [][]change{{
			{"token-life", "POST /api/tokens", "exp"},           // 2 hours for 1, which only the token's claims say
			{"owner", "GET /api/orders/{id}", "status"},         // anyone can read an order
			{"oidc-signature", "GET /partner/whoami", "status"}, // a forged token of the issuer is accepted
			{"signature", "GET /api/me", ""},                    // a forged token is accepted
		}, {
			{"event", "POST /api/orders/{id}/payments", "INSERT.*order_events"},
			{"restock", "DELETE /api/orders/{id}", "UPDATE.*products"},
			{"cache", "PATCH /api/products/mug", "DEL"},
			{"rollback", "POST /partner/shipments", "(?i)roll"},
			{"n-plus-one", "GET /orders", "FROM products"},
			{"where", "GET /partner/shipments", "FROM orders"},
			{"where-same-rows", "GET /api/payments/*", "FROM orders"}, // anyone's payment is shown
			{"expiry", "GET /api/me", ""},                             // an expired token is accepted
		}, {
			{"idempotency", "POST */v1/charges", "(?i)idempotency-key"}, // the call has no Idempotency-Key
		}, {
			{"tax", "POST /api/orders", "total"},     // rounded down, which costs a cent
			{"pay-by", "POST /api/orders", "pay_by"}, // 6 days for 7
		}, {
			{"samesite", "GET /login", "(?i)samesite"}, // the session cookie lacks SameSite, which its stored form shows
		}},
	})
}

func driveExpress(v *visit, oidc *issuer) {
	var bobs, cats string // the addresses of an order of each
	ann := v.browser()
	v.together(
		func() { bobs = expressPages(v, "bob", bobPassword) },
		func() { cats = expressPages(v, "cat", catPassword) },
		func() {
			ann.get("/admin").submit("username", fields{"username": "ann", "password": annPassword}).shows("Hello, ann")
			expressTokens(v)
		})
	ann.get("/admin").shows("3 users have placed 4 orders")
	ann.get(bobs).expect(http.StatusNotFound, "No such order")
	v.together(
		func() { expressAPI(v, "bob", bobPassword, "/api"+cats) },
		func() { expressAPI(v, "cat", catPassword, "/api"+bobs) },
		func() { expressAdmin(v, "/api"+bobs) })
	expressPartner(v, oidc)
}

// expressPages places two orders in a browser, and returns the address of the one that it pays.
func expressPages(v *visit, name, password string) string {
	c := v.browser()
	p := c.get("/").shows("Everything for tea").loadFiles(2).click("Orders").shows(`name="password"`)
	p = p.submit("username", fields{"username": name, "password": wrongPassword}).expect(http.StatusUnauthorized)
	p = p.submit("username", fields{"username": name, "password": password}).shows("Hello, " + name).loadFiles(2)
	p.submit("item", fields{"item": "mug", "quantity": "2"}).shows("17.26 EUR")
	p.submit("item", fields{"item": "mug", "quantity": "9", "_csrf": "stale"}).expect(http.StatusForbidden)
	p = p.submit("item", fields{"item": "teapot", "quantity": "1"}).shows("22.60 EUR", "Pay by")
	p.submit("payment_token", fields{"payment_token": declinedCard}).expect(http.StatusPaymentRequired, "declined")
	order := p.submit("payment_token", fields{"payment_token": goodCard}).shows("Paid with reference pay-")
	token := order.find(`name="csrf-token" content="(\w+)"`)
	c.send(http.MethodPost, "/theme", "theme=dark", "Content-Type", "application/x-www-form-urlencoded",
		"X-CSRF-Token", token, "Origin", v.origin).expect(http.StatusNoContent)
	p = order.click("Orders").shows("is paid", `class="dark"`)
	c.get("/admin").expect(http.StatusForbidden, "Admins only")
	p.submit("/logout", nil).shows().lacks("Hello").click("Orders").shows(`name="password"`)
	return order.url.Path
}

func expressToken(v *visit, request object) string {
	v.Helper()
	issued := v.program("").sendJSON(http.MethodPost, "/api/tokens", request).expect(http.StatusCreated)
	return v.secret("JWT", issued.member("access_token"))
}

func expressAdmin(v *visit, order string) {
	ann := v.program("Bearer " + expressToken(v, object{"username": "ann", "password": annPassword}))
	ann.get("/api/me").shows(`"role":"admin"`)
	ann.get("/api/products").shows("Tall mug")
	ann.sendJSON(http.MethodPost, "/api/orders", object{"item": "kettle", "quantity": 3}).expect(http.StatusCreated)
	ann.get(order).shows(`"status":"paid"`)
	ann.sendJSON(http.MethodPatch, "/api/products/mug", object{"title": "Wide mug"}).shows("Wide mug")
	ann.get("/api/products").shows("mug")
}

// expressAPI takes from the stock that the other customers take from. foreign is an order of one of them.
func expressAPI(v *visit, name, password, foreign string) {
	c := v.program("Bearer " + expressToken(v, object{"username": name, "password": password}))
	c.get("/api/products").shows("kettle")
	place := func(item string, quantity int) *page {
		return c.sendJSON(http.MethodPost, "/api/orders", object{"item": item, "quantity": quantity})
	}
	kettle := place("kettle", 1).expect(http.StatusCreated).header.Get("Location")
	mugs := place("mug", 6).expect(http.StatusCreated).header.Get("Location")
	place("teapot", 2).expect(http.StatusCreated)
	place("samovar", 1).expect(http.StatusUnprocessableEntity)
	place("teapot", 90).expect(http.StatusConflict, "out of stock")

	p := c.get("/api/orders").shows(`"total":5`)
	p = c.get("/api/orders?cursor="+p.member("next_cursor")).shows(`"item":"kettle"`, `"quantity":6`)
	c.get(p.nextLink()).shows(`"item":"teapot"`, `"next_cursor":null`)

	etag := c.get(kettle).shows(`"status":"open"`).header.Get("ETag")
	c.get(kettle, "If-None-Match", etag).expect(http.StatusNotModified)
	payment := object{"payment_token": goodCard}
	paid := c.sendJSON(http.MethodPost, kettle+"/payments", payment).expect(http.StatusCreated)
	reference := paid.member("reference")
	c.sendJSON(http.MethodPost, kettle+"/payments", payment).expect(http.StatusConflict, reference)
	c.get(kettle, "If-None-Match", etag).shows(`"status":"paid"`, reference)
	c.get("/api/payments/" + reference).shows(`"charge":"ch_`)

	c.get(foreign).expect(http.StatusForbidden)
	c.get("/api/products").shows("kettle")
	c.send(http.MethodDelete, mugs, "").expect(http.StatusNoContent)
	c.get(mugs).expect(http.StatusNotFound, "does not exist")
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
	first := carrier.get("/partner/shipments").shows("teapot", "kettle").member("0.order_id")
	shipment := object{"order_id": first}
	reader := with(object{"sub": "auditor", "scope": "read"})
	reader.sendJSON(http.MethodPost, "/partner/shipments", shipment).expect(http.StatusForbidden)
	carrier.sendJSON(http.MethodPost, "/partner/shipments", shipment).expect(http.StatusCreated, "shipped_at")
	reader.get("/partner/shipments").shows("kettle").lacks(first)

	earlier := time.Now().Add(-time.Hour).Unix()
	expired := with(object{"iat": earlier, "nbf": earlier, "exp": earlier + 300})
	expired.get("/partner/whoami").expect(http.StatusUnauthorized, "ERR_JWT_EXPIRED")
	with(object{"aud": "another-shop"}).get("/partner/whoami").expect(http.StatusUnauthorized, "CLAIM_VALIDATION")
	forger := v.program("Bearer " + v.secret("forged JWT", oidc.token(v, newKey(v), nil)))
	forger.get("/partner/whoami").expect(http.StatusUnauthorized, "SIGNATURE_VERIFICATION")
}
