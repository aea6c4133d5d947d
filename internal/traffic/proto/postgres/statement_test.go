package postgres

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/dbredact"
	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
)

// statement returns the last of some statements that have succeeded on one connection.
func statement(sqls ...string) (x *Exchange) {
	c := newConnection(testOrigin)
	for _, sql := range sqls {
		a := analyze(sql, sqltext.Options{})
		x = &Exchange{request: c.newStatement(query{analysis: a}, false)}
		c.succeeded(a, &x.request)
	}
	return x
}

func TestPurpose(t *testing.T) {
	for want, statements := range map[proto.Purpose][]string{
		proto.Housekeeping: {
			"", "-- ping", "/* ping */ SELECT 1", "select 1 as ok", "SELECT 'x'", "SELECT", "BEGIN READ ONLY",
			"DISCARD ALL",
			"RESET ALL", "DEALLOCATE s1", "UNLISTEN *", "CLOSE ALL", "SELECT pg_catalog.pg_advisory_unlock_all()",
			"SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
		},
		proto.Lookup: {
			"SHOW server_version", "select pg_catalog.version()", "SELECT current_schema()", "SELECT 1+1 AS result",
			"SELECT oid FROM pg_type t JOIN pg_catalog.pg_namespace n ON true WHERE typname = $1",
			"SELECT * FROM information_schema.tables", "PREPARE p AS DELETE FROM t",
			"SELECT current_setting('TimeZone')",
			"SELECT (information_schema._pg_expandarray(indkey)).n, array_upper(indkey, 1) FROM pg_index",
			"SELECT format_type(atttypid, atttypmod), pg_get_expr(adbin, adrelid) FROM pg_attribute, pg_attrdef",
			"SELECT 1 FROM pg_namespace n(a, b) WHERE a = ANY(current_schemas(true)) AND b = current_schema()",
		},
		proto.Setting: {"SET search_path = a", "RESET role", "SELECT set_config('TimeZone', $1, false)"},
		proto.Work: {
			"SELECT 1 FROM orders", "SELECT now()", "SELECT nextval('s')", "SELECT pg_advisory_lock(1)",
			"SELECT charge(1)",
			"SELECT * FROM pg_search_documents", "SELECT * FROM pg_locks", "SELECT * FROM pg_class, orders",
			"SELECT $1",
			"SELECT setval(oid, 1) FROM pg_class", "SELECT 1 INTO t",
			"SELECT purge_tenant(nspname) FROM pg_namespace", "SELECT 1 FROM pg_roles WHERE may_pay(rolname)",
			"SET LOCAL role = a", "SELECT set_config('a.b', 'c', true)", "SET CONSTRAINTS ALL DEFERRED",
			"SHOW app.tenant", "SELECT current_setting('app.tenant')", "SET TRANSACTION SNAPSHOT '1'",
			"SAVEPOINT a", "ROLLBACK TO a", "COMMIT PREPARED 'x'", "ROLLBACK PREPARED 'x'", "UNLISTEN a", "NOTIFY a",
		},
		proto.Commit:    {"COMMIT", "END WORK", "COMMIT AND CHAIN", "PREPARE TRANSACTION 'x'"},
		proto.Rollback:  {"ROLLBACK", "ABORT"},
		proto.Subscribe: {"LISTEN a"},
	} {
		for _, sql := range statements {
			if got := statement("BEGIN", sql).Purpose(); got != want {
				t.Errorf("%q has the purpose %d, want %d", sql, got, want)
			}
		}
	}
	if got := statement("COMMIT").Purpose(); got != proto.Housekeeping {
		t.Errorf("a commit outside a transaction has the purpose %d", got)
	}
}

// The statements of a group are the same, and differ from those of every other. "|" separates a connection's.
func TestIdentity(t *testing.T) {
	groups := [][]string{
		{"DELETE FROM t WHERE a = 1", "DELETE\n FROM t WHERE a=1",
			"PREPARE p AS DELETE FROM t WHERE a = $1 | EXECUTE p(1)"},
		{"DELETE FROM t WHERE a = 2"},
		{"DELETE FROM t WHERE a = '1'"},
		{"DELETE FROM t WHERE a = 1 /* note */"},
		{"BEGIN | DELETE FROM t WHERE a = 1", "START TRANSACTION | COMMIT AND CHAIN | DELETE FROM t WHERE a = 1"},
		{
			"BEGIN READ WRITE, ISOLATION LEVEL SERIALIZABLE | DELETE FROM t WHERE a = 1",
			"begin read write | SET TRANSACTION ISOLATION LEVEL SERIALIZABLE | DELETE FROM t WHERE a = 1",
		},
		{`UPDATE t SET a = '{"x": 1, "y": 2}'`, `UPDATE t SET a = '{"y":2,"x":1}'`},
		{`UPDATE t SET a = '["a","b"]'`},
		{`UPDATE t SET a = '{a,b}'`, `UPDATE t SET a = '{"a","b"}'`},
		{`UPDATE t SET a = '{a, b}'`},
		{`UPDATE t SET a = 'hi'`},
		{`UPDATE t SET a = '\x6869'`},
		{`BEGIN | SAVEPOINT a | SAVEPOINT b | RELEASE a`,
			`BEGIN | SAVEPOINT z | COMMIT | BEGIN | SAVEPOINT "X" | RELEASE "X"`},
		{`BEGIN | SAVEPOINT a | SAVEPOINT b | RELEASE b`},
		{`BEGIN | SAVEPOINT a | SAVEPOINT b | SAVEPOINT a | RELEASE a | ROLLBACK TO a`,
			`BEGIN | SAVEPOINT x | ROLLBACK TO x`},
		{"DECLARE a CURSOR FOR TABLE t | FETCH a",
			"DECLARE x CURSOR FOR TABLE u | CLOSE x | DECLARE b CURSOR FOR TABLE t | FETCH b"},
		{"DECLARE a CURSOR FOR TABLE u | FETCH a"},
		{"DECLARE a CURSOR FOR TABLE t | FETCH a | FETCH a"},
		{"SHOW TimeZone", "BEGIN | SHOW TimeZone"},
		{"SHOW transaction_isolation"},
		{"BEGIN ISOLATION LEVEL SERIALIZABLE | SHOW transaction_isolation"},
	}
	seen := map[string]string{}
	for _, group := range groups {
		want := identityOf(statement(strings.Split(group[0], " | ")...))
		if other, ok := seen[want]; ok {
			t.Errorf("%q and %q are both %s", other, group[0], want)
		}
		seen[want] = group[0]
		for _, sqls := range group[1:] {
			if got := identityOf(statement(strings.Split(sqls, " | ")...)); got != want {
				t.Errorf("%q is\n%s, want\n%s", sqls, got, want)
			}
		}
	}
}

func TestAParameterIsTheSameInTextAndInBinary(t *testing.T) {
	d := newConnection("")
	for _, c := range []struct {
		oid          pgvalue.OID
		text, binary string
	}{
		{pgtype.BoolOID, "TRUE", "01"},
		{pgtype.Float8OID, "1.0E-1", "3fb999999999999a"},
		{pgtype.NumericOID, "1.250E+1", "0002000000000002000c1388"},
		{pgtype.NumericOID, "12.50", "0004000100000002" + "0000000c13880000"},
		{pgtype.TimestamptzOID, "2000-01-01 01:00:01.000+01", "00000000000f4240"},
		{pgtype.TimestampOID, "2000-01-01 00:00:01+05:30", "00000000000f4240"},
		{pgtype.ByteaOID, `\x00ff`, "00ff"},
	} {
		text := d.param(c.oid, 0, false, c.text)
		if binary := d.param(0, c.oid, true, string(must(hex.DecodeString(c.binary)))); text != binary {
			t.Errorf("%q is %v, and in binary %v", c.text, text, binary)
		}
	}
}

func newRedactor(paths ...string) *redact.Redactor {
	return must(redact.New(redact.Options{Roots: dbredact.SQLRoots, Paths: paths, Secrets: []string{"given_secret_1"}}))
}

func secretStatements(t *testing.T) []*recording.Operation {
	notice := &pgproto3.NoticeResponse{Severity: "NOTICE", Message: "saw given_secret_1"}
	return signedIn().
		client(simple("UPDATE users SET password = 'it''s-s3cret-A', pin = 902134, raw = '\\x"+
			hex.EncodeToString([]byte("given_secret_1"))+"' /* given_secret_1 */")).
		server(notice, tag("UPDATE 1"), idle).
		client(&pgproto3.Parse{Query: "SELECT pin AS p FROM users WHERE password = $1"}, bind("", "s3cret-B-long"),
			&pgproto3.Describe{ObjectType: 'P'}, executing, syncing).
		server(parsed, bound, oneColumn("p", pgtype.Int4OID), dataRow("902134"), tag("SELECT 1"), idle).
		client(simple("COPY users (name, password) FROM STDIN CSV")).
		server(&pgproto3.CopyInResponse{ColumnFormatCodes: []uint16{0, 0}}).
		client(&pgproto3.CopyData{Data: []byte("ann,s3c")}, &pgproto3.CopyData{Data: []byte("ret-C-long\n")},
			new(pgproto3.CopyDone)).
		server(&pgproto3.ErrorResponse{Code: "23505", Detail: "Key (password)=(s3cret-C-long) already exists."}, idle).
		client(simple("INSERT INTO keys VALUES (7, 's3cret-K9fQ2xLm8VbT4wZr6YhN1cJd')")).
		server(tag("INSERT 0 1"), idle).
		client(simple("COPY users FROM STDIN")).
		server(&pgproto3.CopyInResponse{ColumnFormatCodes: []uint16{0, 0, 0}}).
		client(&pgproto3.CopyData{Data: []byte("7\ts3cret-H\t{\"token\": \"s3cret-I-long\"}\n")}, new(pgproto3.CopyDone)).
		server(tag("COPY 1"), idle).
		client(simple("COPY (SELECT * FROM users) TO STDOUT")).
		server(&pgproto3.CopyOutResponse{ColumnFormatCodes: []uint16{0, 0}},
			&pgproto3.CopyData{Data: []byte("8\ts3cret-J\n")}, new(pgproto3.CopyDone), tag("COPY 1"), idle).
		client(simple("DECLARE c CURSOR FOR SELECT password FROM users WHERE password <> 's3cret-D-long'; FETCH c")).
		server(tag("DECLARE CURSOR"), oneColumn("password", pgtype.TextOID), dataRow("s3cret-E-long"), tag("FETCH 1"),
			idle).
		client(simple("LISTEN given_secret_1")).server(tag("LISTEN"), idle).
		server(&pgproto3.NotificationResponse{Channel: "given_secret_1", Payload: `{"password":"s3cret-F-long"}`}).
		client(simple("ALTER ROLE ann PASSWORD 's3cret-G-long")).server(failure("42601"), idle).
		run(t, proto.Connection{}, nil)
}

func TestRedact(t *testing.T) {
	redactor := newRedactor("column.users.pin")
	for _, op := range secretStatements(t) {
		before := line(t, op)
		clean := *op
		clean.Exchange = exchangeOf(op).Clone()
		exchangeOf(&clean).Redact(redactor)
		text := line(t, stored(t, &clean))
		for _, secret := range []string{"s3cret", "902134", "given_secret", hex.EncodeToString([]byte("given")),
			"hunter2", "cancelme"} {
			if strings.Contains(text, secret) {
				t.Errorf("%q is in %s", secret, text)
			}
		}
		if line(t, op) != before {
			t.Errorf("redacting a clone changed %s", before)
		}
		exchangeOf(&clean).Redact(redactor)
		if line(t, &clean) != text {
			t.Errorf("redacting twice changed\n%s\nto\n%s", text, line(t, &clean))
		}
	}
}

func TestWhatWasRedactedCanBeRestored(t *testing.T) {
	for _, op := range secretStatements(t)[:2] {
		x := exchangeOf(op).Clone().(*Exchange)
		x.Redact(newRedactor("column.users.pin"))
		if x.Route() != exchangeOf(op).Route() {
			t.Errorf("the route became %s", x.Route())
		}
		values := map[string]string{}
		note := proto.Visitor{Visit: func(at proto.Site, text string) string {
			values[at.Path.String()] = text
			return text
		}}
		restore := proto.Visitor{Visit: func(at proto.Site, _ string) string { return values[at.Path.String()] }}
		exchangeOf(op).WalkRequest(note).WalkResponse(note)
		both := func(x proto.Exchange) string {
			return x.RequestValue(recording.Limits{}).String() + x.ResponseValue(recording.Limits{}).String()
		}
		if diff := cmp.Diff(both(exchangeOf(op)), both(x.WalkRequest(restore).WalkResponse(restore))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestWalk(t *testing.T) {
	op := signedIn().
		client(&pgproto3.Parse{Query: `UPDATE orders SET data = $1, n = 7 WHERE id = ANY('{7,8}') RETURNING raw -- 7`},
			bind("", `{"a": [7]}`), &pgproto3.Describe{ObjectType: 'P'}, executing, syncing).
		server(parsed, bound, oneColumn("raw", pgtype.ByteaOID), dataRow(`\x37`), tag("UPDATE 1"), idle).
		run(t, proto.Connection{}, nil)[0]
	x := exchangeOf(op)
	same := proto.Visitor{Visit: func(_ proto.Site, text string) string { return text }}
	if x.WalkRequest(same) != proto.Replayable(x) || x.WalkResponse(same) != proto.Replayable(x) {
		t.Error("a walk that changed nothing made a copy")
	}
	var sites []string
	change := proto.Visitor{Visit: func(at proto.Site, text string) string {
		if text != "7" {
			return text
		}
		sites = append(sites, fmt.Sprint(at.Subject, " ", at.Path))
		return "101"
	}}
	changed := x.WalkRequest(change).WalkResponse(change).(*Exchange)
	want := []string{
		"orders params[0].data.a[0]", "orders params[1].n", "orders params[2].id[0]", "orders comments[0]",
		"orders rows[0].raw",
	}
	if diff := cmp.Diff(want, sites); diff != "" {
		t.Error(diff)
	}
	wantParts(t, identityOf(changed), `"params":[{"data":{"a":[101]}},{"n":"101"},{"id":["101","8"]}]`)
	wantParts(t, changed.ResponseValue(recording.Limits{}).String(), `"rows":[{"raw":"101"}]`)
	wantParts(t, fmt.Sprint(x.Changes()), `"data":{"a":[7]}`)
}

func TestTheOrderOfASetMeansNothing(t *testing.T) {
	const get = "SELECT * FROM t WHERE "
	key := func(x *Exchange) string { return x.Identity(proto.IdentityOptions{SortSets: true}).Value.String() }
	for _, c := range []struct {
		recorded, live string
		same           bool
	}{
		{"a IN (1, 2, 3) AND b = 4", "a IN (3, 1, 2) AND b = 4", true},
		{"a NOT IN ('x'::uuid, 'y'::uuid)", "a NOT IN ('y'::uuid, 'x'::uuid)", true},
		{"a = ANY('{1,NULL,2}'::int[])", "a = ANY('{2,1,NULL}'::int[])", true},
		{"a = ANY(ARRAY[1,2])", "a = ANY(ARRAY[2,1])", true},
		{"a IN ($1, $2)", "a IN ($1, $2)", true},
		{"a IN ($1, $2) AND b = $1", "a IN ($1, $2) AND b = $1", false},
		{"a IN (1, 2) AND b = 3", "a IN (1, 3) AND b = 2", false},
		{"a IN (1, 2) AND b IN (3, 4)", "a IN (3, 4) AND b IN (1, 2)", false},
		{"a IN (1, 1, 2)", "a IN (1, 2, 2)", false},
		{"a IN (1, 2 + b)", "a IN (2, 1 + b)", false},
		{"(a, b) IN ((1, 2))", "(a, b) IN ((2, 1))", false},
		{"a = '{1,2}'", "a = '{2,1}'", false},
	} {
		recorded := statement(get + c.recorded)
		live := statement(get + c.live)
		if strings.Contains(c.live, "$") {
			recorded.request.params = []cell{{textCell, "1"}, {textCell, "2"}}
			live.request.params = []cell{{textCell, "2"}, {textCell, "1"}}
		}
		ordered, _ := live.InOrderOf(recorded, live)
		if (key(recorded) == key(live)) != c.same ||
			(identityOf(ordered.(*Exchange)) == identityOf(recorded)) != c.same {
			t.Errorf("%q and %q: want same = %v", c.recorded, c.live, c.same)
		}
	}
	// X is bound to a, and the others are new.
	ordered, _ := statement(get+"a IN ('Z', 'Y', 'X')").InOrderOf(
		statement(get+"a IN ('a', 'b', 'c')"), statement(get+"a IN ('Z', 'Y', 'a')"))
	wantParts(t, ordered.(*Exchange).request.statement().SQL, "('X', 'Z', 'Y')")
}
