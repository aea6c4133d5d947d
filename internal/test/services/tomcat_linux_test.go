package services

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

func TestTomcat(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "javac")
	testenv.NeedFile(t, "/usr/share/java/tomcat10-embed-core.jar", "install Debian's libtomcat10-embed-java")
	testenv.NeedFile(t, "/usr/share/java/jakarta-annotation-api.jar", "install Debian's libjakarta-annotation-api-java")
	prove(t, service{
		name:  "tomcat",
		users: []string{"ANN", "BOB"},
		drive: func(v *visit) {
			tomcatWithCookies(v)
			tomcatWithoutCookies(v)
			tomcatAPI(v)
		},
		canary: "Transfers booked",
		changes: []change{
			{"fee", "POST /api/transfers"},        // a half cent is rounded to even, in one attribute
			{"value-date", "GET /api/transfers"},  // a day later
			{"httponly", "GET /bank/account"},     // scripts can read the session cookie
			{"cookie-age", "POST /bank/transfer"}, // 9 days for 90
			{"role", "GET /api/ledger"},           // any customer gets in
			{"csrf", "POST /bank/transfer"},       // the nonce is not checked
		},
	})
}

func tomcatWithCookies(v *visit) {
	ann := v.browser()
	p := ann.get("/bank").shows("Welcome").loadFiles(1).click("Account").shows("j_password").loadFiles(1)
	p = p.submit("j_username", fields{"j_username": "ann", "j_password": wrongPassword}).shows("Wrong name or password")
	p = p.submit("j_username", fields{"j_username": "ann", "j_password": annPassword})
	p = p.shows("Account of ann", "You are a manager", "CSRF_NONCE=")
	p = p.submit("to", fields{"to": "bob", "amount": "250.00"}).shows("The fee is 2.50").click("Account")
	p = p.submit("to", fields{"to": "bob", "amount": "19.99"}).shows("was booked on").click("Account")
	p = p.shows("Transfer 2").click("Transfer 1").shows("250.00").click("Audit").shows("Transfers booked: 2")

	const form = "application/x-www-form-urlencoded"
	ann.send(http.MethodPost, "/bank/transfer", "to=eve&amount=900", "Content-Type", form).expect(http.StatusForbidden)
	ann.get("/bank/missing.html").expect(http.StatusNotFound)
	p.submit("logout", nil).shows("Welcome").click("Account").shows("j_password")
}

// tomcatWithoutCookies makes Tomcat keep the session in every address.
func tomcatWithoutCookies(v *visit) {
	bob := v.browser()
	bob.jar = nil
	p := bob.get("/bank/account").shows("j_security_check;jsessionid=").loadFiles(1)
	p = p.submit("j_username", fields{"j_username": "bob", "j_password": bobPassword})
	p = p.shows("Account of bob", "Transfer 2", "transfer;jsessionid=").lacks("manager").loadFiles(1)
	p = p.submit("to", fields{"to": "ann", "amount": "40.00"}).shows("The fee is 0.40")
	p.click("Audit").expect(http.StatusForbidden)
	p = p.click("Account").shows("Transfer 3")
	p.submit("logout", nil).shows("Welcome")
	p.click("Transfer 3").shows("j_password") // the session in that address has ended
}

func tomcatAPI(v *visit) {
	ann := v.program(basic("ann", annPassword))
	bob := v.program(basic("bob", bobPassword))
	v.program("").get("/api/transfers").expect(http.StatusUnauthorized)
	v.program(basic("ann", wrongPassword)).get("/api/transfers").expect(http.StatusUnauthorized)
	post := func(c *client, xml string) *page {
		return c.send(http.MethodPost, "/api/transfers", xml, "Content-Type", "application/xml")
	}

	booked := post(ann, `<order to="bob">12.50</order>`).expect(http.StatusCreated, `fee="0.13"`)
	bob.get(booked.header.Get("Location")).shows(`from="ann"`, "<valueDate>")
	refund := fmt.Sprintf(`<order refunds="%s"/>`, booked.find(`id="([^"]+)"`))
	post(bob, refund).expect(http.StatusCreated, `to="ann"`, "12.50")
	private := post(ann, `<order to="carl">7.00</order>`).expect(http.StatusCreated)
	bob.get(private.header.Get("Location")).expect(http.StatusNotFound)
	bob.get("/api/transfers").shows(`number="5"`).lacks("carl")
	bob.get("/api/ledger").expect(http.StatusForbidden)
	ann.get("/api/ledger").shows("<statement", "carl")
	ann.send(http.MethodDelete, private.header.Get("Location"), "").expect(http.StatusMethodNotAllowed)
}
