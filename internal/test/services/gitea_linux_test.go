package services

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

const giteaRepo = "/api/v1/repos/ann/notes"

// giteaQueues is how long Gitea may take to finish a push or an issue in the background. A read that is recorded sooner
// sees that half done, which no replay can reproduce.
const giteaQueues = 4 * time.Second

// giteaChanges are the changes that show in a response, whatever the database.
var giteaChanges = [][]change{{
	{"template", "GET /ann/notes/issues", "body"},          // one more tab
	{"remember", "POST /user/login", "(?i)max-age|expire"}, // the sign-in lasts 30 days for 31
	{"samesite", "POST /user/login", "(?i)samesite"},       // Strict for Lax
}, {
	{"visibility", "POST /api/v1/admin/users", "visibility"}, // new users are hidden from visitors
	{"time-zone", "GET /api/v1/user", "created"},             // the same instants, with another offset
	{"signin-view", "GET /explore/repos", "status"},          // visitors must sign in
}}

func TestGiteaOnSQLite(t *testing.T) {
	t.Parallel()
	s := gitea(t, "gitea-sqlite")
	s.changes = giteaChanges
	prove(t, s)
}

// Gitea reaches PostgreSQL at 127.0.0.1, with no TLS.
func TestGiteaOnPostgres(t *testing.T) {
	t.Parallel()
	s := gitea(t, "gitea-postgres")
	postgres := startPostgres(t, testserver.PostgresOptions{})
	s.env = postgresEnv("127.0.0.1", postgres)
	s.drive = func(v *visit) {
		driveGitea(v)
		v.noteColumn(postgres, "password hash", `SELECT passwd FROM "user"`)
		v.noteColumn(postgres, "token hash", "SELECT token_hash FROM access_token")
		v.noteColumn(postgres, "salt", `SELECT unnest(ARRAY[salt, rands]) FROM "user"`)
	}
	s.afterRecording = postgres.Stop
	s.workersRace = true
	s.changes = [][]change{
		{
			{"watch", "POST /api/v1/user/repos", "INSERT.*watch"}, // an owner no longer watches a new repository
			{"paging", "GET /explore/repos", `\.limit`},           // another LIMIT, and the same rows
		},
		{{"organizations", "POST /api/v1/admin/users", "allow_create_organization"}}, // no response has this column
	}
	prove(t, s)
}

func gitea(t *testing.T, name string) service {
	for _, program := range []string{"gitea", "git", "openssl"} {
		testenv.Need(t, program)
	}
	return service{
		name:        name,
		source:      "gitea",
		users:       []string{"ANN"},
		refusesRoot: true,
		snapshot:    true,
		erratic:     true, // a repository's page lists some icons in the order of a Go map
		drive:       driveGitea,
		canary:      "Powered by Gitea",
	}
}

func driveGitea(v *visit) {
	ann, bob, cat := giteaUsers(v)
	giteaFiles(ann, bob)
	v.together(
		func() { giteaRead(ann) },
		func() { giteaRead(bob) },
		func() { giteaRead(cat) })
	giteaIssues(ann, bob, cat)
	v.together(
		func() { giteaPages(v) },
		func() { giteaVisitor(v, "bob", bobPassword) },
		func() { giteaVisitor(v, "cat", catPassword) })
	giteaRevocation(v, bob)
}

// giteaUsers creates bob and cat, and returns a client with a token for each user.
func giteaUsers(v *visit) (ann, bob, cat *client) {
	withToken := func(user, password string, scopes ...string) *client {
		request := object{"name": "laptop", "scopes": scopes}
		created := v.program(basic(user, password)).sendJSON(http.MethodPost, "/api/v1/users/"+user+"/tokens", request)
		return v.program("token " + v.secret("access token", created.expect(http.StatusCreated).member("sha1")))
	}
	v.program("").get("/api/v1/version").shows("version")
	v.program("").get("/api/v1/user").expect(http.StatusUnauthorized)
	v.program(basic("ann", wrongPassword)).get("/api/v1/user").expect(http.StatusUnauthorized)
	v.program(basic("ann", annPassword)).get("/api/v1/user").shows(`"is_admin":true`)
	ann = withToken("ann", annPassword, "all")
	create := func(name, password string) *client {
		user := object{
			"username": name, "email": name + "@example.com", "password": password, "must_change_password": false,
		}
		ann.sendJSON(http.MethodPost, "/api/v1/admin/users", user).expect(http.StatusCreated, `"visibility":"public"`)
		return withToken(name, password, "write:issue", "write:repository", "read:user")
	}
	bob = create("bob", bobPassword)
	cat = create("cat", catPassword)
	bob.get("/api/v1/user").shows(`"login":"bob"`)
	bob.get("/api/v1/admin/users").expect(http.StatusForbidden)
	ann.get("/api/v1/admin/users").shows(`"login":"ann"`, `"login":"bob"`)
	v.program(basic("ann", annPassword)).get("/api/v1/users/ann/tokens").shows("token_last_eight")
	return ann, bob, cat
}

func giteaFiles(ann, bob *client) {
	for _, repo := range []object{
		{"name": "notes", "auto_init": true, "readme": "Default"},
		{"name": "diary", "private": true},
	} {
		ann.sendJSON(http.MethodPost, "/api/v1/user/repos", repo).expect(http.StatusCreated)
	}
	bob.get("/api/v1/repos/ann/diary").expect(http.StatusNotFound)

	const file = giteaRepo + "/contents/docs/plan.md"
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	edit := object{"content": encoded("# Plan\n"), "message": "Add a plan"}
	bob.sendJSON(http.MethodPost, file, edit).expect(http.StatusForbidden)
	created := ann.sendJSON(http.MethodPost, file, edit).expect(http.StatusCreated)
	time.Sleep(giteaQueues / 2) // its indexer reads the repository's files, and would race with the next push
	edit = object{"content": encoded("# Plan\n\nRow daily.\n"), "message": "Extend the plan"}
	edit["sha"] = ann.get(file).shows(encoded("# Plan\n")).member("sha")
	ann.sendJSON(http.MethodPut, file, edit).shows("Extend the plan")
	bob.get(giteaRepo + "/raw/docs/plan.md?ref=" + created.member("commit.sha")).shows("# Plan").lacks("Row daily")
	bob.get(giteaRepo + "/git/commits/" + created.member("commit.sha")).shows("Add a plan")
	time.Sleep(giteaQueues)
}

func giteaRead(c *client) {
	c.get(giteaRepo + "/raw/docs/plan.md").shows("Row daily")
	c.get(giteaRepo+"/commits").shows("Initial commit", "Add a plan", "Extend the plan")
	c.get(giteaRepo + "/branches").shows(`"name":"main"`)
	c.get(giteaRepo).shows(`"empty":false`)
}

func giteaIssues(ann, bob, cat *client) {
	label := object{"name": "bug", "color": "#ee0701"}
	ann.sendJSON(http.MethodPost, giteaRepo+"/labels", label).expect(http.StatusCreated)
	for i, author := range []*client{ann, bob, cat} {
		issue := object{"title": fmt.Sprint("Leak number ", i+1), "body": "The boat takes **water**."}
		author.sendJSON(http.MethodPost, giteaRepo+"/issues", issue).expect(http.StatusCreated)
	}
	ann.sendJSON(http.MethodPost, giteaRepo+"/issues/2/labels", object{"labels": []string{"bug"}}).shows("ee0701")
	discuss := func(c *client, draft, text string) {
		comment := c.sendJSON(http.MethodPost, giteaRepo+"/issues/1/comments", object{"body": draft})
		address := giteaRepo + "/issues/comments/" + comment.expect(http.StatusCreated).member("id")
		c.sendJSON(http.MethodPatch, address, object{"body": text}).shows(text)
		c.get(giteaRepo + "/issues/1/comments").shows(text)
	}
	ann.together(
		func() { discuss(ann, "Near the bow.", "Near the stern.") },
		func() { discuss(bob, "Which side?", "Port or starboard?") },
		func() { discuss(cat, "I have tape.", "I have tar.") })
	bob.sendJSON(http.MethodPatch, giteaRepo+"/issues/1", object{"state": "closed"}).expect(http.StatusForbidden)
	ann.sendJSON(http.MethodPatch, giteaRepo+"/issues/1", object{"state": "closed"}).expect(http.StatusCreated)
	first := bob.get(giteaRepo+"/issues?state=all&limit=2").shows("number 3", "number 2").lacks("number 1")
	bob.get(first.nextLink()).shows("Leak number 1").lacks("Leak number 2")
	bob.get(giteaRepo + "/issues?labels=bug").shows("Leak number 2").lacks("Leak number 3")
	time.Sleep(giteaQueues)
	ann.get("/api/v1/notifications/new").shows(`"new":`)
	bob.get(giteaRepo).shows(`"open_issues_count":2`)
}

func giteaPages(v *visit) {
	ann := v.browser()
	p := ann.get("/explore/repos").shows("notes").lacks("diary").loadFiles(3).click("Sign In").shows()
	p = p.submit("user_name", fields{"user_name": "ann", "password": wrongPassword}).shows("password is incorrect")
	p = p.submit("user_name", fields{"user_name": "ann", "password": annPassword, "remember": "on"})
	p = p.shows("Signed in as").open("/").shows("Dashboard", "Leak number 3").loadFiles(3)
	p = p.open("/ann/notes").shows("README.md", "Extend the plan")
	p = p.open("/ann/notes/commits/branch/main").shows("3 Commits", "Initial commit")
	p = p.open(p.find(`href="(/ann/notes/commit/[0-9a-f]{40})"`)).shows("Row daily")
	p = p.open("/ann/notes/issues").shows("Leak number 2").click("New Issue").shows()
	created := p.submit("title", fields{"title": "Oars are worn", "content": "Both of them."}).shows()
	p = p.open(created.member("redirect")).shows("Oars are worn", "Both of them")
	p = p.open("/ann/notes/settings").shows("Danger Zone")
	p = p.open("/user/settings").shows().submit("full_name", fields{"full_name": "Ann Archer"})
	p = p.shows("Your profile has been updated", "Ann Archer")
	giteaSignOut(p)
	ann.get("/user/settings").shows(`name="user_name"`).lacks("Ann Archer")
}

func giteaVisitor(v *visit, name, password string) {
	p := v.browser().get("/user/login").submit("user_name", fields{"user_name": name, "password": password})
	p.shows("Dashboard").open("/ann/diary").expect(http.StatusNotFound)
	p.open("/-/admin").expect(http.StatusForbidden)
	giteaSignOut(p)
}

// giteaSignOut posts as Gitea's script does, with the token that the page gave it.
func giteaSignOut(p *page) {
	c := p.client
	token := c.secret("CSRF token", p.find(`csrfToken: '([^']+)'`))
	header := []string{"X-Csrf-Token", token, "Origin", c.origin, "Referer", p.url.String()}
	answer := c.send(http.MethodPost, "/user/logout", "", header...)
	p.open(answer.shows().member("redirect")).shows("Sign In").lacks("Signed in as")
}

func giteaRevocation(v *visit, bob *client) {
	owner := v.program(basic("bob", bobPassword))
	owner.send(http.MethodDelete, "/api/v1/users/bob/tokens/laptop", "").expect(http.StatusNoContent)
	bob.get("/api/v1/user").expect(http.StatusUnauthorized)
}
