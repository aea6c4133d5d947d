package sqltext

import (
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reprise/reprise/internal/test/testserver"
)

func connect(t *testing.T) *pgconn.PgConn {
	server := testserver.StartScratchPostgres(t, testserver.PostgresOptions{})
	conn, err := pgconn.Connect(t.Context(), server.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(t.Context()) }) // the server is about to stop
	return conn
}

func exec(t *testing.T, conn *pgconn.PgConn, sql string) []*pgconn.Result {
	t.Helper()
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return results
}

func TestAgainstAServer(t *testing.T) {
	conn := connect(t)
	t.Run("split", func(t *testing.T) { checkSplit(t, conn) })
	for setting, opts := range map[string]Options{"on": {}, "off": {BackslashEscapes: true}} {
		exec(t, conn, "SET standard_conforming_strings = "+setting)
		t.Run("strings with the setting "+setting, func(t *testing.T) { checkStrings(t, conn, opts) })
	}
}

// The server gives a result for each statement that it finds, and each part must also run by itself.
func checkSplit(t *testing.T, conn *pgconn.PgConn) {
	for _, query := range []string{
		`;; SELECT ';'; /* ; /* ; */ ; */ ; SELECT 1 AS ";" -- ;` + "\n; -- only a comment",
		`SELECT E'\';', '\'; SELECT $$;$$, $a$;$$;$a$; SELECT 1 AS a$b$; SELECT U&'!003B;' UESCAPE '!'`,
		"SELECT E'a'\n'\\';'; SELECT 1+/*;*/2; SELECT 2*--;\n3; SELECT x'1f'",
		"CREATE TABLE t (a int); CREATE RULE r AS ON INSERT TO t DO ALSO (NOTIFY a; NOTIFY b); SELECT 1",
		"CREATE OR REPLACE FUNCTION f(begin int) RETURNS int BEGIN /**/ ATOMIC SELECT 1; " +
			"SELECT CASE WHEN true THEN 1 END AS end; END; SELECT f(1)",
		"CREATE PROCEDURE p() BEGIN ATOMIC END; CALL p()",
		"CREATE FUNCTION g() RETURNS int RETURN CASE WHEN true THEN 1 END; " +
			"SELECT begin atomic FROM (SELECT 1 AS begin) s; SELECT 2",
	} {
		exec(t, conn, "BEGIN")
		want := len(exec(t, conn, query))
		exec(t, conn, "ROLLBACK; BEGIN")
		parts := Split(query, Options{})
		for _, part := range parts {
			if sql := query[part.Start:part.End]; len(exec(t, conn, sql)) != 1 {
				t.Errorf("%q is not one statement", sql)
			}
		}
		exec(t, conn, "ROLLBACK")
		if len(parts) != want {
			t.Errorf("%s: %d statements, and the server found %d", query, len(parts), want)
		}
	}
}

func checkStrings(t *testing.T, conn *pgconn.PgConn, opts Options) {
	sql := `SELECT 'a''b\\', E'\b\f\n\r\t\q\7\x4g\xc3\xa9\u00e9\U0001F600\ud83d\ude00', $x$\'$x$, 'a' --` + "\n'b'"
	if !opts.BackslashEscapes {
		sql += `, U&'\0061\+01F600\\\D83D\DE00', U&'#0061\' UESCAPE '#'`
	}
	selected := func(sql string) (values []string) {
		for _, cell := range exec(t, conn, sql)[0].Rows[0] {
			values = append(values, string(cell))
		}
		return values
	}
	s := Parse(sql, opts)
	if got, want := literalValues(s), selected(sql); !slices.Equal(got, want) {
		t.Errorf("got %q, and the server %q", got, want)
	}
	for _, text := range []string{"", `\`, `'; SELECT '`, `\'$x$ -- /*`, "é\n"} {
		want := slices.Repeat([]string{text}, len(s.Literals))
		if got := selected(s.Rewrite(want, nil)); !slices.Equal(got, want) {
			t.Errorf("wrote %q, and the server read %q", text, got)
		}
	}
}
