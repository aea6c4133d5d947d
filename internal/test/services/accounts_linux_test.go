package services

import (
	"net/http"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

// The account service keeps each usual kind of secret in its databases, and its planted changes mishandle them. It is
// the one service with a setting: redact paths for two columns. $CAT is an API token that exists before the recording.
func TestAccounts(t *testing.T) {
	t.Parallel()
	for _, module := range []string{"psycopg2", "redis"} {
		testenv.NeedFile(t, "/usr/lib/python3/dist-packages/"+module, "install Debian's python3-"+module)
	}
	payments := startPayments(t)
	postgres := startPostgres(t, testserver.PostgresOptions{})
	redis := testserver.StartRedis(t, testserver.RedisOptions{})
	prove(t, service{
		name:  "accounts",
		users: []string{"ANN", "CAT"},
		env: append(postgresEnv("127.0.0.1", postgres),
			"REDIS_URL="+redis.URL, "PAYMENTS_URL="+payments.URL, "PAYMENTS_KEY="+paymentsKey),
		drive: func(v *visit) {
			driveAccounts(v, postgres)
			for kind, query := range map[string]string{
				"password hash": "SELECT split_part(passwd, '$', 3) FROM users",
				"salt":          "SELECT encode(salt, 'hex') FROM users",
				"private key":   `SELECT split_part(profile->>'pem', E'\n', 2) FROM users WHERE id = 1`,
				"recovery code": "SELECT unnest(recovery_codes) FROM users",
				"token hash":    "SELECT token_hash FROM api_tokens",
				"API key":       "SELECT value FROM settings WHERE name LIKE '%key'",
				"imported hash": "SELECT right(legacy, 32) FROM imported WHERE id % 10 = 0",
			} {
				v.noteColumn(postgres, kind, query)
			}
			v.secrets["078-05-1120"] = "value that a path names"
		},
		afterRecording: func() {
			payments.Close()
			postgres.Stop()
			redis.Stop()
		},
		canary: "Safe and sound",
		changes: [][]change{{
			{"weaker", "PUT /password", "passwd"},
			{"rehash", "PUT /profile", "passwd"},
			{"other-token", "POST /revocations", "token_hash"},
			{"empty", "POST /codes", "otp"},
			{"other-key", "POST */v1/charges", "authorization"},
		}, {
			{"clear", "POST /signup", "passwd"},
			{"salary", "PUT /profile", "salary"},
		}, {
			{"session-user", "POST /login", "SET"},
		}},
	})
}

func driveAccounts(v *visit, postgres *testserver.ScratchPostgres) {
	signIn := func(name, password string) *client {
		c := v.browser()
		c.sendJSON(http.MethodPost, "/login", object{"name": name, "password": password}).expect(http.StatusOK)
		return c
	}
	signUp := func(name, password, number string) *page {
		user := object{"name": name, "password": password, "number": number}
		return v.program("").sendJSON(http.MethodPost, "/signup", user)
	}
	use := func(c *client, name string) {
		c.get("/me").shows(name)
		c.sendJSON(http.MethodPut, "/profile", object{"theme": "light"}).expect(http.StatusOK)
		token := v.secret("API token", c.sendJSON(http.MethodPost, "/tokens", nil).member("token"))
		v.program("Bearer " + token).get("/me").shows(name)
		c.sendJSON(http.MethodPost, "/revocations", object{"token": token}).expect(http.StatusOK)
		v.program("Bearer " + token).get("/me").expect(http.StatusUnauthorized)
		c.sendJSON(http.MethodPost, "/charges", object{"amount": len(name), "payment_token": goodCard}).
			expect(http.StatusCreated)
	}
	member := func(name, password, number string) {
		signUp(name, password, number).expect(http.StatusCreated)
		c := signIn(name, password)
		use(c, name)
		c.sendJSON(http.MethodPut, "/password", object{"password": newPassword}).expect(http.StatusOK)
		signIn(name, newPassword).get("/me").shows(number)
	}
	v.program("Bearer "+catPassword).get("/me").shows("078-05-1120", `"tax": 12250`, `"key_lines": 3`)
	v.program("Bearer "+catPassword).sendJSON(http.MethodPut, "/profile", object{"theme": "paid"}).expect(http.StatusOK)
	ann := signIn("ann", annPassword)
	v.together(
		func() { use(ann, "ann") },
		func() { member("robert", bobPassword, "219-09-9999") },
		func() { member("dana", wrongPassword, "457-55-5462") })
	signUp("eve", newPassword, "078-05-1120").expect(http.StatusConflict, "already exists")
	ann.sendJSON(http.MethodPost, "/login", object{"name": "ann", "password": newPassword}).
		expect(http.StatusUnauthorized)
	ann.get("/export").shows("$2b$10$")
	ann.sendJSON(http.MethodPost, "/codes", nil).expect(http.StatusCreated)
	code := v.column(postgres, "SELECT otp FROM users WHERE id = 1")[0]
	ann.sendJSON(http.MethodPost, "/checks", object{"code": "000000"}).expect(http.StatusBadRequest)
	ann.sendJSON(http.MethodPost, "/checks", object{"code": code}).expect(http.StatusOK)
}
