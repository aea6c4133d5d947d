package services

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

// Django reaches PostgreSQL at localhost, where libpq takes the TLS that is offered, and Redis through a Unix socket.
func TestDjango(t *testing.T) {
	t.Parallel()
	for module, debian := range map[string]string{
		"django": "python3-django", "django_redis": "python3-django-redis", "psycopg2": "python3-psycopg2",
		"gunicorn": "gunicorn",
	} {
		testenv.NeedFile(t, "/usr/lib/python3/dist-packages/"+module, "install Debian's "+debian)
	}
	postgres := startPostgres(t, testserver.PostgresOptions{TLS: true})
	redis := testserver.StartRedis(t, testserver.RedisOptions{})
	prove(t, service{
		name:  "django",
		users: []string{"ANN"},
		env:   append(postgresEnv("localhost", postgres), "REDIS_URL=unix://"+redis.Socket+"?db=1"),
		drive: func(v *visit) {
			driveDjango(v)
			v.noteColumn(postgres, "password hash", "SELECT split_part(password, '$', 4) FROM auth_user")
			v.noteColumn(postgres, "salt", "SELECT split_part(password, '$', 3) FROM auth_user")
			v.noteColumn(postgres, "session", "SELECT unnest(ARRAY[session_key, session_data]) FROM django_session")
		},
		afterRecording: func() {
			postgres.Stop()
			redis.Stop()
		},
		canary:          "Members on trial",
		cachedByProcess: "django_content_type",
		changes: [][]change{{
			{"total", "GET /", "body"},                          // amounts are rounded before they are added
			{"due-date", "GET /expenses/{id}/", "body"},         // a day later, in a date that only a page spells out
			{"httponly", "POST /accounts/login/", "(?i)cookie"}, // scripts can read the session cookie
			{"staff", "GET /staff/", ""},                        // any member gets in
			{"activity", "POST /expenses/new/", "INSERT.*club_activity"},
			{"damage", "POST /boats/{id}/damage/", "UPDATE.*club_boat"},
			{"cache", "POST /boats/{id}/book/", "DEL"},
			{"rollback", "POST /bookings/{id}/cancel/", "(?i)roll"},
		}, {
			{"csrf", "POST /expenses/new/", ""}, // the token is not checked
			{"n-plus-one", "GET /bookings/", "club_boat"},
			{"where", "GET /bookings/mine/", "club_booking"},
			{"where-same-rows", "GET /bookings/{id}/", "club_booking"}, // anyone's booking is shown
		}, {
			{"trial", "POST /signup/", "trial_ends"},                        // 29 days for 30
			{"session-age", "POST /admin/login/", "(?i)cookie|expire_date"}, // 13 days for 14
		}},
	})
}

func driveDjango(v *visit) {
	ann := v.browser()
	bob := v.browser()
	cat := v.browser()
	v.together(
		func() { djangoAdminSignIn(ann) },
		func() { djangoSignUp(bob, "bob", bobPassword) },
		func() { djangoSignUp(cat, "cat", catPassword) })
	v.together(
		func() { djangoRow(ann, "ann", 6) },
		func() {
			djangoRow(bob, "bob", 9)
			djangoExpenses(bob)
		},
		func() { djangoRow(cat, "cat", 12) })
	v.together(
		func() { djangoAdmin(ann) },
		func() { djangoPassword(bob) },
		func() { djangoRow(cat, "cat", 15) })
}

func djangoAdminSignIn(ann *client) {
	p := ann.get("/admin/").shows("Log in").loadFiles(4)
	p = p.submit("username", fields{"username": "ann", "password": wrongPassword}).shows("enter the correct username")
	p.submit("username", fields{"username": "ann", "password": annPassword}).shows("Site administration").loadFiles(2)
}

func djangoSignUp(c *client, name, password string) {
	p := c.get("/").shows("Sign up").loadFiles(1).click("Sign up").shows()
	p = p.submit("username", fields{"username": name, "password1": password, "password2": wrongPassword})
	p = p.shows("two password fields")
	p = p.submit("username", fields{"username": name, "password1": password, "password2": password})
	p.shows("Welcome to the club", "Your trial ends on").loadFiles(1)
}

// djangoRow books the boats that everyone books, at an hour that is this member's alone and at the next.
func djangoRow(c *client, name string, hour int) {
	first := fields{"hour": fmt.Sprint(hour)}
	p := c.get("/boats/").shows("Heron has").submit("/1/book/", first).shows(fmt.Sprint("Heron is yours at ", hour))
	p = p.click("Boats").lacks("Heron has 0").submit("/1/book/", first).shows("That hour is taken")
	second := p.submit("/2/book/", fields{"hour": fmt.Sprint(hour + 1)}).shows("Otter is yours")
	otter := fmt.Sprint(name, " has Otter at ", hour+1)
	second.click("Schedule").shows(otter).click("My bookings").shows(otter)
	p = second.submit("/cancel/", nil).shows("is cancelled", name+" has Heron").lacks(otter)
	p.click("Boats").submit("/3/damage/", fields{"note": name + " saw a crack"}).shows("will look at Pike")
}

func djangoExpenses(bob *client) {
	p := bob.get("/expenses/new/").shows()
	p = p.submit("title", fields{"title": "Oars", "amount": "a lot"}).shows("Enter a number")
	p = p.submit("title", fields{"title": "Oars", "amount": "120.48", "receipt": "2 oars, paid"}).shows("Saved as")
	p = p.click("New expense").submit("title", fields{"title": "Rope & tar", "amount": "9.99"}).shows("9.99 EUR")
	p.click("Home").shows("Total: 130.47").click("Oars").shows("It will be paid by").lacks("Saved as")
	bob.get("/api/account/", "Accept", "application/json").shows(`"trial_ends"`, `"120.48"`)
	bob.get("/staff/").expect(http.StatusForbidden)
	bob.get("/admin/").shows("not authorized")
	bob.get("/no-such-page/").expect(http.StatusNotFound)
}

func djangoPassword(bob *client) {
	p := bob.get("/").click("Change password").shows()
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

func djangoAdmin(ann *client) {
	p := ann.get("/admin/").click("Expenses").shows("2 expenses").click("Add expense").shows()
	owner := p.find(`value="(\d+)">cat<`)
	p = p.submit("title", fields{"owner": owner, "title": "Regatta fee", "amount": "45", "_save": "Save"})
	p = p.shows("was added successfully", "3 expenses").click("Regatta fee").shows("Change expense")
	p = p.submit("title", fields{"amount": "54", "_continue": "Save and continue editing"})
	p = p.shows("was changed successfully").click("History").shows("Changed Amount").click("Regatta fee")
	p = p.click("Delete").shows("Are you sure").submit("post", nil).shows("was deleted successfully", "2 expenses")
	p = p.click("Today").shows("Oars").open("?q=rope").shows("1 result").lacks("Oars")
	ann.get("/admin/jsi18n/").shows("gettext")

	p = p.click("Memberships").click("cat").shows("Trial ends")
	p = p.submit("user", fields{"_save": "Save"}).shows("was changed successfully")
	p = p.click("Users").shows("3 users").click("cat").shows("pbkdf2_sha256")
	p = p.submit("email", fields{"email": "cat@example.com", "_save": "Save"}).shows("was changed successfully")
	ann.get("/staff/").shows("Members on trial", "<td>bob</td>")
	p.click("Home").shows("Recent actions", "Regatta fee").click("Log out").shows("Logged out")
	ann.get("/staff/").shows("Sign in").lacks("Members on trial")
}
