package services

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

// Tomcat reaches PostgreSQL at 127.0.0.1 with TLS, through HikariCP, and polls an outbox.
func TestTomcat(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "javac")
	testenv.NeedFile(t, "/usr/share/java/tomcat10-embed-core.jar", "install Debian's libtomcat10-embed-java")
	testenv.NeedFile(t, "/usr/share/java/jakarta-annotation-api.jar", "install Debian's libjakarta-annotation-api-java")
	testenv.NeedFile(t, "/usr/share/java/HikariCP.jar", "install Debian's libhikaricp-java")
	testenv.NeedFile(t, "/usr/share/java/postgresql.jar", "install Debian's libpostgresql-jdbc-java")
	postgres := startPostgres(t, testserver.PostgresOptions{TLS: true})
	prove(t, service{
		name:  "tomcat",
		users: []string{"ANN", "BOB", "CAT"},
		env: []string{
			"JDBC_URL=jdbc:postgresql://" + postgres.Addr + "/" + databaseName + "?sslmode=require",
			"DB_USER=" + databaseName, "DB_PASSWORD=" + databasePassword,
		},
		drive: func(v *visit) {
			driveTomcat(v)
			v.noteColumn(postgres, "password hash", "SELECT split_part(user_pass, '$', 3) FROM users")
		},
		afterRecording: postgres.Stop,
		canary:         "Transfers booked",
		changes: [][]change{{
			{"fee", "POST /api/transfers", "fee"},             // a half cent is rounded to even, in one attribute
			{"value-date", "GET /api/transfers", "valueDate"}, // a day later
			{"httponly", "GET /bank/account", "(?i)cookie"},   // scripts can read the session cookie
			{"cookie-age", "POST /bank/transfer", "payee"},    // 9 days for 90
			{"audit-view", "GET /bank/audit", "INSERT.*audit_views"},
			{"cache", "GET /api/limit", "transfer_limit"}, // the cache is in the process, so a read is no longer made
			{"rollback", "DELETE /api/notices", "(?i)roll"},
			{"delivery", "INSERT */notices", ""}, // the poller's, which no request makes
		}, {
			{"outbox", "POST /api/transfers", "INSERT.*outbox"},
			{"n-plus-one", "GET /api/balances", "FROM accounts"},
			{"where", "GET /api/notices", "FROM notices"},
			{"role", "GET /api/ledger", ""},                             // any customer gets in
			{"csrf", "POST /bank/transfer", "status|accounts"},          // the nonce is not checked
			{"where-same-rows", "GET /api/transfers", "FROM transfers"}, // large transfers are left out
		}},
	})
}

func driveTomcat(v *visit) {
	ann := v.program(basic("ann", annPassword))
	bob := v.program(basic("bob", bobPassword))
	cat := v.program(basic("cat", catPassword))
	v.together(
		func() { tomcatWithCookies(v) },
		func() { tomcatWithoutCookies(v) },
		func() { tomcatCustomer(cat, "ann") })
	v.together(
		func() { tomcatCustomer(ann, "bob") },
		func() { tomcatCustomer(bob, "cat") },
		func() { tomcatCustomer(cat, "ann") })
	tomcatAPI(v, ann, bob)
}

// tomcatCustomer pays someone who is paying someone else.
func tomcatCustomer(c *client, payee string) {
	c.get("/api/limit").shows()
	c.send(http.MethodPut, "/api/limit", "300", "Content-Type", "text/plain").expect(http.StatusNoContent)
	c.get("/api/limit").shows("300.00")
	tomcatOrder(c, `<order to="`+payee+`">9000</order>`).expect(http.StatusConflict)
	booked := tomcatOrder(c, `<order to="`+payee+`">3.20</order>`).expect(http.StatusCreated)
	c.get("/api/transfers").shows(booked.find(`id="([^"]+)"`))
}

func tomcatOrder(c *client, xml string) *page {
	c.Helper()
	return c.send(http.MethodPost, "/api/transfers", xml, "Content-Type", "application/xml")
}

func tomcatWithCookies(v *visit) {
	ann := v.browser()
	p := ann.get("/bank").shows("Welcome").loadFiles(1).click("Account").shows("j_password").loadFiles(1)
	p = p.submit("j_username", fields{"j_username": "ann", "j_password": wrongPassword}).shows("Wrong name or password")
	p = p.submit("j_username", fields{"j_username": "ann", "j_password": annPassword})
	p = p.shows("Account of ann", "You are a manager", "CSRF_NONCE=")
	p = p.submit("to", fields{"to": "bob", "amount": "250.00"}).shows("The fee is 2.50").click("Account")
	p = p.submit("to", fields{"to": "bob", "amount": "19.99"}).shows("was booked on").click("Account")
	p = p.shows("19.99").click(p.find(`>(Transfer \d+)</a><td>250.00`)).shows("250.00")
	p = p.click("Audit").shows("Transfers booked: ")

	const form = "application/x-www-form-urlencoded"
	ann.send(http.MethodPost, "/bank/transfer", "to=dan&amount=900", "Content-Type", form).expect(http.StatusForbidden)
	ann.get("/bank/missing.html").expect(http.StatusNotFound)
	p.submit("logout", nil).shows("Welcome").click("Account").shows("j_password")
}

// tomcatWithoutCookies makes Tomcat keep the session in every address.
func tomcatWithoutCookies(v *visit) {
	bob := v.browser()
	bob.jar = nil
	p := bob.get("/bank/account").shows("j_security_check;jsessionid=").loadFiles(1)
	p = p.submit("j_username", fields{"j_username": "bob", "j_password": bobPassword})
	p = p.shows("Account of bob", "transfer;jsessionid=").lacks("manager").loadFiles(1)
	p = p.submit("to", fields{"to": "ann", "amount": "40.00"}).shows("The fee is 0.40")
	p.click("Audit").expect(http.StatusForbidden)
	p = p.click("Account").shows("40.00")
	p.submit("logout", nil).shows("Welcome")
	p.click(p.find(`>(Transfer \d+)<`)).shows("j_password") // the session in that address has ended
}

func tomcatAPI(v *visit, ann, bob *client) {
	v.program("").get("/api/transfers").expect(http.StatusUnauthorized)
	v.program(basic("ann", wrongPassword)).get("/api/transfers").expect(http.StatusUnauthorized)

	booked := tomcatOrder(ann, `<order to="bob">12.50</order>`).expect(http.StatusCreated, `fee="0.13"`)
	bob.get(booked.header.Get("Location")).shows(`from="ann"`, "<valueDate>")
	refund := fmt.Sprintf(`<order refunds="%s"/>`, booked.find(`id="([^"]+)"`))
	tomcatOrder(bob, refund).expect(http.StatusCreated, `to="ann"`, "12.50")
	private := tomcatOrder(ann, `<order to="dan">7.00</order>`).expect(http.StatusCreated)
	bob.get(private.header.Get("Location")).expect(http.StatusNotFound)
	bob.get("/api/transfers").shows(`to="ann"`).lacks("dan")
	bob.get("/api/ledger").expect(http.StatusForbidden)
	ann.get("/api/ledger").shows("<statement", "dan")
	ann.get("/api/balances").shows("dan 1007.00")
	bob.await("/api/notices", booked.find(`id="([^"]+)"`)).shows("ann sent you 250.00")
	bob.send(http.MethodDelete, "/api/notices", "").expect(http.StatusNoContent)
	bob.get("/api/notices").shows().lacks("sent you")
	ann.send(http.MethodDelete, private.header.Get("Location"), "").expect(http.StatusMethodNotAllowed)
}
