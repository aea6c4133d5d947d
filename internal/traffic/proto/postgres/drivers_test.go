package postgres

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

// program returns a client that runs a command, with the database's URL in place of the argument URL.
func program(t *testing.T, env []string, command ...string) client {
	return func(location string) string {
		cmd := exec.CommandContext(t.Context(), command[0])
		for _, arg := range command[1:] {
			cmd.Args = append(cmd.Args, strings.Replace(arg, "URL", location, 1))
		}
		cmd.Env = append(os.Environ(), env...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v\n%s", command[0], err, out)
		}
		return string(out)
	}
}

// withSizes returns a script's client for each number of connections.
func withSizes(t *testing.T, env []string, command ...string) func(connections int) client {
	return func(connections int) client {
		return program(t, env, append(command[:len(command):len(command)], "URL", strconv.Itoa(connections))...)
	}
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in\n%.6000s", part, text)
		}
	}
}

func TestNodePostgres(t *testing.T) {
	t.Parallel()
	env := []string{"NODE_PATH=" + testenv.Installed(t, "express/node_modules")}
	node := withSizes(t, env, testenv.Need(t, "node"), "testdata/node.js")
	r, saw := sameInReplay(t, shopSchema, node(2), node(1), node(5))
	wantParts(t, saw, "error 23505", "error 42703", "error 23503", "error 22012", "notice got 1", `{"n":7}`)
	if x := r.find(t, "generate_series"); x.Rows() != 7 {
		t.Errorf("a portal that was fetched in pieces has %d rows", x.Rows())
	}
	if x := r.find(t, "SET paid = true"); x.Transaction() == 0 || x.Transaction() != r.find(t, "? / ?").Transaction() {
		t.Errorf("the statements of one query do not share a transaction:\n%s", r.text(t))
	}
	if strings.Contains(r.text(t), "DELETE") {
		t.Error("a statement that the server skipped was recorded")
	}
}

func TestPsycopg2(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import psycopg2").Run() != nil {
		testenv.Lacks(t, "install python3-psycopg2")
	}
	psycopg := withSizes(t, []string{"PYTHONUTF8=1"}, python, "testdata/psycopg.py")
	r, saw := sameInReplay(t, shopSchema, psycopg(2), psycopg(1), psycopg(3))
	wantParts(t, saw, "CheckViolation", "InFailedSqlTransaction", "ReadOnlySqlTransaction", "[(1, [(1,), (2,), (3,)])")
	wantParts(t, r.text(t), "ROLLBACK TO SAVEPOINT savepoint_1", "FROM cursor_1", "AS é", "upper('я')",
		"UPDATE orders SET name = 'first' WHERE id = 1", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	wantParts(t, r.find(t, "lower").RequestValue(recording.Limits{}).String(), `["A'; B"]`)
}

func TestJDBC(t *testing.T) {
	t.Parallel()
	const driver = "/usr/share/java/postgresql.jar"
	testenv.NeedFile(t, driver, "install libpostgresql-jdbc-java")
	classes := t.TempDir()
	program(t, nil, testenv.Need(t, "javac"), "-J-XX:TieredStopAtLevel=1", "-d", classes, "testdata/Jdbc.java")("")
	jdbc := withSizes(t, nil, testenv.Need(t, "java"), "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-cp", driver+string(filepath.ListSeparator)+classes, "Jdbc")
	// Only with one connection does the driver come to prepare its statements and to ask for binary.
	_, saw := sameInReplay(t, shopSchema, jdbc(1), jdbc(11))
	wantParts(t, saw, "300\n23514\n", "[n11]", "orders_pkey")
	sameInReplay(t, shopSchema, jdbc(11), jdbc(1))
}

func TestPsql(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "script.sql")
	const text = `
		INSERT INTO orders (name, raw, placed) VALUES ('ann', 'hi', '2024-01-02') RETURNING *;
		\d orders
		COPY lines FROM STDIN;
1	a note
\.
		\copy lines to stdout csv
		SELECT $1 \gdesc
		SELEC 1;
		BEGIN; DECLARE c CURSOR WITH HOLD FOR SELECT id FROM orders; COMMIT AND CHAIN; FETCH c; END;
		FETCH ALL IN c; CLOSE c;
		SELECT true AS ok; SELECT 'x'; SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL;
		START TRANSACTION; SET TRANSACTION READ ONLY; DISCARD TEMP; DEALLOCATE ALL; ABORT;
		\set FETCH_COUNT 2
		SELECT n FROM generate_series(1, 5) n;`
	if err := os.WriteFile(script, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	psql := program(t, nil, testenv.Need(t, "psql"), "-X", "-f", script, "URL")
	_, saw := sameInReplay(t, shopSchema, psql, psql)
	wantParts(t, saw, `\x6869`, `"orders_pkey" PRIMARY KEY`, "1,a note", "LINE 1: SELEC", "CLOSE CURSOR ALL")
}

func TestPgbench(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "script.sql")
	const text = `\set id random(1, 1000)
		BEGIN;
		INSERT INTO orders (count) VALUES (:id) RETURNING count AS back \gset
		END;
		\if :back != :id
			SELECT wrong;
		\endif
	`
	const pipeline = `\startpipeline
		UPDATE orders SET paid = true WHERE count = :id;
		SELECT count(*) FROM orders WHERE count = :id;
		\endpipeline`
	if err := os.WriteFile(script, []byte(text+pipeline), 0o600); err != nil {
		t.Fatal(err)
	}
	pgbench := func(mode string) client {
		run := program(t, nil, testenv.Need(t, "pgbench"),
			"-n", "-c3", "-t20", "--random-seed=1", "-M", mode, "-f", script, "URL")
		return func(location string) string { return regexp.MustCompile(`processed.*`).FindString(run(location)) }
	}
	_, saw := sameInReplay(t, shopSchema, pgbench("extended"), pgbench("prepared"))
	wantParts(t, saw, "60/60")
}

func TestChannelBindingThatIsRequiredIsExplained(t *testing.T) {
	psql := testenv.Need(t, "psql")
	r := record(t, newDatabase(t, ""), func(location string) {
		if exec.Command(psql, "-Xc", "", location+"&channel_binding=require").Run() == nil {
			t.Error("the client signed in")
		}
	})
	if len(r.failures) != 1 || !strings.Contains(r.failures[0].Error(), "channel_binding=require") {
		t.Errorf("the errors are %v", r.failures)
	}
}

func TestAWrongPasswordFailsAndIsNotStored(t *testing.T) {
	for _, mode := range []string{"require", "disable"} {
		database := strings.Replace(newDatabase(t, ""), "require", mode, 1)
		r := record(t, database, func(location string) {
			err := testserver.Exec(t.Context(), strings.Replace(location, testserver.PostgresPassword, "wrong", 1), "")
			if err == nil || !strings.Contains(err.Error(), "28P01") {
				t.Errorf("the error is %v", err)
			}
		})
		if len(r.ops) > 0 {
			t.Errorf("recorded %s", r.text(t))
		}
	}
}
