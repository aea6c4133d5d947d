package services

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/sandboxtest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

// The warehouse is replayed against the real PostgreSQL and Redis, with no calibration.
func TestForward(t *testing.T) {
	t.Parallel()
	sandboxtest.Need(t)
	for _, module := range []string{"psycopg2", "redis"} {
		testenv.NeedFile(t, "/usr/lib/python3/dist-packages/"+module, "install Debian's python3-"+module)
	}
	postgres := startPostgres(t, testserver.PostgresOptions{})
	redis := testserver.StartRedis(t, testserver.RedisOptions{})
	w := newWorkspace(t, service{
		name:  "stock",
		env:   append(postgresEnv("127.0.0.1", postgres), "REDIS_URL=unix://"+redis.Socket),
		drive: driveStock,
	})
	w.record(t)
	forward := []string{
		"--forward", fmt.Sprint(postgres.Port, "=", postgres.Addr), "--forward", redis.Socket + "=" + redis.Addr,
		"--reset", "app/setup.sh", "--settle", "300ms",
	}
	passes := func(t *testing.T, plant string, flags ...string) string {
		t.Helper()
		out, exit := w.replayAsText(t, plant, slices.Concat(forward, flags))
		if exit != 0 {
			t.Errorf("exit %d:\n%s", exit, out)
		}
		return out
	}

	t.Run("unchanged", func(t *testing.T) {
		if out := passes(t, ""); strings.Contains(out, "Changed reads") || strings.Contains(out, "Not compared") {
			t.Errorf("want nothing listed, got:\n%s", out)
		}
	})
	t.Run("respelled and batched", func(t *testing.T) {
		wantAll(t, passes(t, "respell", "--html", "report.html"), "Changed reads", "  GET /products\n",
			`- SELECT name FROM products WHERE id <= ?`, `+ SELECT name FROM "products" WHERE id <= ?`)
		page, err := os.ReadFile(w.path("report.html"))
		must(t, err)
		wantAll(t, string(page), "Changed reads", "SELECT p.name FROM products p")
	})
	t.Run("migrated", func(t *testing.T) {
		wantAll(t, passes(t, "migrate", "--ignore", "values.channel"),
			"Not compared: 1 write, new, at start-up: ALTER TABLE orders", "at start-up: INSERT INTO versions")
	})
	t.Run("skipped writes, and a port with no statements", func(t *testing.T) {
		wantAll(t, passes(t, "", "--route", "GET /products", "--forward", "9="+redis.Addr),
			"Not compared: what the copy did through its port 9, since the recording has no statements")
	})
	t.Run("four at once", func(t *testing.T) {
		passes(t, "", "--concurrency", "4")
	})
	for _, build := range [][]change{{
		{"drop", "POST /orders", "no longer made.*INSERT INTO events"},
		{"value", "POST /orders", "changed values.total "},
		{"condition", "POST /orders", "changed where.listed "},
		{"double", "POST /orders/{id}/pay", "more often.*INSERT INTO events"},
		{"savepoint", "POST /orders/{id}/pay", "rolled back.*UPDATE orders"},
		{"redis", "POST /orders/{id}/pay", "no longer made.*DEL"},
		{"rollback", "DELETE /orders/{id}", "rolled back.*DELETE FROM lines"},
		{"new", "POST /restock", "is new.*DELETE FROM events"},
		{"rows", "POST /restock", "changed affected_rows "},
		{"n-plus-one", "GET /products", "made 1 query and now makes 21 SELECT name FROM products WHERE id = "},
	}, {
		{"migrate", "POST /orders", "changed values.channel "},
		{"clear-password", "POST /users", "changed values.password_hash "},
	}} {
		t.Run("changed-"+names(build), func(t *testing.T) {
			r := w.replay(t, names(build), forward...)
			for _, c := range build {
				if !slices.ContainsFunc(r.Results, c.isShownBy) {
					t.Errorf("%s: want a failure on %s that says %q", c.name, c.route, c.evidence)
				}
			}
			unexplained := func(one result) bool {
				return !slices.ContainsFunc(build, func(c change) bool { return c.isShownBy(one) })
			}
			if t.Failed() || r.exit != exitMismatch || slices.ContainsFunc(r.Results, unexplained) {
				t.Errorf("want only the planted failures, got %s", r)
			}
		})
	}
	t.Run("shown values", func(t *testing.T) {
		flags := []string{"--show-values", "--route", "POST /users"}
		out, _ := w.replayAsText(t, "token", slices.Concat(forward, flags))
		wantAll(t, out, "values.api_token is new", `now "guest"`)
		if strings.Contains(out, "plum-7") {
			t.Errorf("a secret column is shown:\n%s", out)
		}
	})
	t.Run("reset fails", func(t *testing.T) {
		out, exit := w.replayAsText(t, "", []string{
			"--reset", `echo "no such dump; postgres://app:$DB_PASSWORD@db/app"; echo "$DB_PASSWORD"; exit 3`,
		})
		wantAll(t, out, "nothing was sent, because the --reset command failed: exit status 3", "| no such dump")
		if exit == 0 || strings.Contains(out, databasePassword) {
			t.Errorf("want a failure that shows no password, got exit %d:\n%s", exit, out)
		}
	})
}

func (w *workspace) replayAsText(t *testing.T, plant string, flags []string) (output string, exit int) {
	cmd := w.command(t, w.path("replay.sh"), flags...)
	cmd.Env = append(cmd.Env, "PLANT="+plant)
	out, _ := cmd.CombinedOutput() // the exit code says how it went
	return string(out), cmd.ProcessState.ExitCode()
}

func wantAll(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

func driveStock(v *visit) {
	customer := func(name string, linger float64, products ...int) func() {
		c := v.program("")
		return func() {
			// Whoever lingers longest starts first, so that ids are taken in another order than the requests end in.
			time.Sleep(time.Duration((0.2 - linger) / 4 * float64(time.Second)))
			user := c.sendJSON("POST", "/users", object{"name": name, "password": name + newPassword, "linger": linger})
			for round := range 3 {
				c.get("/products").shows("product 20")
				order := "/orders/" + c.sendJSON("POST", "/orders", object{
					"user_id": json.Number(user.member("id")), "products": products, "linger": linger / 2,
				}).member("id")
				c.get(order).shows(fmt.Sprint("product ", products[0]))
				c.sendJSON("POST", order+"/pay", object{}).shows()
				if round == 0 {
					c.send("DELETE", order, "").shows()
				}
			}
		}
	}
	v.together(customer("ann", 0.2, 1, 2, 3), customer("bob", 0.1, 4, 5, 6, 7), customer("cat", 0, 8, 9))
	v.program("").sendJSON("POST", "/restock", object{}).shows()
}
