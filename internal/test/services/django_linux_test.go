package services

import (
	"net/http"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

func TestDjango(t *testing.T) {
	t.Parallel()
	testenv.NeedFile(t, "/usr/lib/python3/dist-packages/django", "install Debian's python3-django")
	testenv.NeedFile(t, "/usr/lib/python3/dist-packages/gunicorn", "install Debian's gunicorn")
	prove(t, service{
		name:   "django",
		users:  []string{"ANN"},
		drive:  driveDjango,
		canary: "Members on trial",
		changes: []change{
			{"total", "GET /"},                       // amounts are rounded before they are added
			{"trial", "GET /api/account/"},           // 29 days for 30
			{"due-date", "GET /expenses/{id}/"},      // a day later, in a date that only a page spells out
			{"httponly", "POST /accounts/login/"},    // scripts can read the session cookie
			{"session-age", "POST /accounts/login/"}, // 13 days for 14
			{"staff", "GET /staff/"},                 // any member gets in
			{"csrf", "POST /expenses/new/"},          // the token is not checked
		},
	})
}

func driveDjango(v *visit) {
	djangoMember(v)
	djangoAdmin(v)
}

func djangoMember(v *visit) {
	bob := v.browser()
	p := bob.get("/").shows("Sign up").loadFiles(1).click("Sign up").shows()
	p = p.submit("username", fields{"username": "bob", "password1": bobPassword, "password2": wrongPassword})
	p = p.shows("two password fields")
	p = p.submit("username", fields{"username": "bob", "password1": bobPassword, "password2": bobPassword})
	p = p.shows("Welcome to the club", "Your trial ends on").loadFiles(1).click("New expense").shows()

	p = p.submit("title", fields{"title": "Oars", "amount": "a lot"}).shows("Enter a number")
	p = p.submit("title", fields{"title": "Oars", "amount": "120.48", "receipt": "2 oars, paid"}).shows("Saved as")
	p = p.click("New expense").submit("title", fields{"title": "Rope & tar", "amount": "9.99"}).shows("9.99 EUR")
	p = p.click("Home").shows("Total: 130.47").click("Oars").shows("It will be paid by").lacks("Saved as")
	bob.get("/api/account/", "Accept", "application/json").shows(`"trial_ends"`, `"120.48"`)
	bob.get("/staff/").expect(http.StatusForbidden)
	bob.get("/admin/").shows("not authorized")
	bob.get("/no-such-page/").expect(http.StatusNotFound)

	p = p.click("Change password").shows()
	change := fields{"old_password": wrongPassword, "new_password1": newPassword, "new_password2": newPassword}
	p = p.submit("old_password", change).shows("entered incorrectly")
	change["old_password"] = bobPassword
	p.submit("old_password", change).shows("Your password was changed")
	bob.get("/").submit("/logout/", nil).shows("Logged out")

	p = bob.get("/expenses/new/").shows("Sign in")
	p = p.submit("username", fields{"username": "bob", "password": bobPassword}).shows("enter a correct username")
	p = p.submit("username", fields{"username": "bob", "password": newPassword}).shows("Signed in as bob", "Amount")
	p.submit("title", fields{"title": "Forged", "amount": "1", "csrfmiddlewaretoken": ""}).expect(http.StatusForbidden)
}

func djangoAdmin(v *visit) {
	ann := v.browser()
	p := ann.get("/admin/").shows("Log in").loadFiles(4)
	p = p.submit("username", fields{"username": "ann", "password": wrongPassword}).shows("enter the correct username")
	p = p.submit("username", fields{"username": "ann", "password": annPassword}).shows("Site administration")
	p = p.loadFiles(2).click("Expenses").shows("2 expenses").click("Add expense").shows()
	p = p.submit("title", fields{"owner": "2", "title": "Regatta fee", "amount": "45", "_save": "Save"})
	p = p.shows("was added successfully", "3 expenses").click("Regatta fee").shows("Change expense")
	p = p.submit("title", fields{"amount": "54", "_continue": "Save and continue editing"})
	p = p.shows("was changed successfully").click("History").shows("Changed Amount").click("Regatta fee")
	p = p.click("Delete").shows("Are you sure").submit("post", nil).shows("was deleted successfully", "2 expenses")
	p = p.click("Today").shows("Oars").open("?q=rope").shows("1 result").lacks("Oars")
	ann.get("/admin/jsi18n/").shows("gettext")

	p = p.click("Memberships").click("bob").shows("Trial ends")
	p = p.submit("user", fields{"_save": "Save"}).shows("was changed successfully")
	p = p.click("Users").shows("2 users").click("bob").shows("pbkdf2_sha256")
	p = p.submit("email", fields{"email": "bob@example.com", "_save": "Save"}).shows("was changed successfully")
	ann.get("/staff/").shows("Members on trial", "<td>bob</td>")
	p.click("Home").shows("Recent actions", "Regatta fee").click("Log out").shows("Logged out")
	ann.get("/staff/").shows("Sign in").lacks("Members on trial")
}
