package sqltext

import (
	"cmp"
	"slices"
	"strings"
	"testing"
)

func parse(sql string) *Statement { return Parse(sql, Options{}) }

func (c Column) String() string {
	if c.Table == "" {
		return cmp.Or(c.Name, "_")
	}
	return c.Table + "." + c.Name
}

var textCases = []struct{ sql, text, values string }{
	{"select  a,b\n\tfrom t where(a=1)and b='x';", "select a, b from t where (a = ?) and b = '?'", "1|x"},
	{"/* a /* b */ c */ SELECT count( * ) -- d\n FROM s . t", "SELECT count(*) FROM s.t", ""},
	{`INSERT INTO t(a)VALUES($1 :: int [ ])`, `INSERT INTO t (a) VALUES ($1::int[])`, ""},
	{`SELECT 'it''s', E'a\n\'\x41\101\u00e9\ud83d\ude00', $$'$$, $a$ $$ $a$`, "SELECT '?', '?', '?', '?'",
		"it's|a\n'AAé😀|'| $$ "},
	{`SELECT U&'d\0061\\', u&'!+01F600' UESCAPE '!', U&"\0061"`, `SELECT '?', '?', "a"`, `da\|😀`},
	{"SELECT 'a' -- c\n 'b', 'c' 'd'", "SELECT '?', '?' '?'", "ab|c|d"},
	{`SELECT '\', b'01', X'f', n'é'`, `SELECT '?', B'?', X'?', N'?'`, `\|01|f|é`},
	{"SELECT -1, a-2, a - -3, a=-4.5e-3, (- .5), a[1]-6", "SELECT ?, a - ?, a - ?, a = ?, (?), a[?] - ?",
		"-1|2|-3|-4.5e-3|-.5|1|6"},
	{"SELECT 0x1F, 1_000, a1, $1, a$1", "SELECT ?, ?, a1, $1, a$1", "0x1F|1_000"},
	{"SELECT a?'k', a?|b, a@-1, a*--c\n2", "SELECT a ?? '?', a ?| b, a @- ?, a * ?", "k|1|2"},
	{"UPDATE t SET a = true, b = NULL", "UPDATE t SET a = true, b = NULL", ""},
	{"SELECT 1x, 'no end", "SELECT {?}, {?}", "1x|'no end"},
	{"", "", ""},
}

func literalValues(s *Statement) []string {
	values := []string{}
	for _, literal := range s.Literals {
		values = append(values, literal.Value)
	}
	return values
}

func TestTextAndLiterals(t *testing.T) {
	for _, c := range textCases {
		s := parse(c.sql)
		if got := strings.Join(literalValues(s), "|"); s.Text != c.text || got != c.values {
			t.Errorf("%s\n got %s with %q\nwant %s with %q", c.sql, s.Text, got, c.text, c.values)
		}
	}
	got := literalValues(Parse(`SELECT 'a\'b'`, Options{BackslashEscapes: true}))
	if !slices.Equal(got, []string{"a'b"}) {
		t.Errorf("with backslash escapes: %q", got)
	}
}

func TestRewrite(t *testing.T) {
	s := parse("SELECT a-1,'x'::text, $$same$$, 2 --old\nFROM t LIMIT-3")
	got := s.Rewrite([]string{"-1", `'\`, "same", "1; DROP", "3"}, []string{"*/ x"})
	want := `SELECT a- -1,E'''\\'::text, $$same$$, '1; DROP' /* * /  x */` + "\nFROM t LIMIT 3"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// Each case gives the verb, the tables with the main one first, and a ! if it may write.
var summaryCases = [][2]string{
	{`SELECT "a"."id" FROM "public"."Orders" "a" LEFT JOIN app.users u ON u.id = a.user_id`, "SELECT Orders app.users"},
	{"SELECT (SELECT max(n) FROM b), extract(year FROM d) FROM A WHERE x IS DISTINCT FROM y FOR UPDATE", "SELECT a b"},
	{"SELECT count(*) FROM (SELECT 1 FROM a, b) s", "SELECT a b"},
	{"(SELECT 1 FROM a) UNION ALL (SELECT 2 FROM (b JOIN c USING (id)))", "SELECT a b c"},
	{"WITH x AS (SELECT * FROM a) SELECT * FROM x JOIN b ON true", "SELECT b a"},
	{"WITH x AS MATERIALIZED (DELETE FROM a RETURNING *) SELECT * FROM x", "SELECT a !"},
	{"WITH x AS (SELECT * FROM a) UPDATE b SET n = 1 FROM x", "UPDATE b a !"},
	{"SELECT * INTO TEMP b FROM a", "SELECT b a !"},
	{"SELECT nextval('s') FROM a", "SELECT a !"},
	{"SELECT charge($1)", "SELECT !"},
	{"select * from charge($1, $2) as result", "SELECT !"},
	{"SELECT charge((SELECT id FROM a))", "SELECT a !"},
	{"WITH x AS (SELECT charge(1)) SELECT * FROM x", "SELECT !"},
	{"SELECT pg_catalog.version(), now(), 1::numeric(4, 2), pg_advisory_lock(1)", "SELECT"},
	{"SELECT EXISTS (SELECT slug(a) FROM t)", "SELECT t"},
	{"SELECT t.update, t.into, 1 AS from FROM t", "SELECT t"},
	{"SELECT 1; DELETE FROM a", "SELECT a !"},
	{"CALL f(1)", "CALL !"},
	{"DO $$ BEGIN END $$", "DO !"},
	{"EXPLAIN DELETE FROM a", "EXPLAIN a"},
	{"EXPLAIN (ANALYZE) DELETE FROM a", "EXPLAIN a !"},
	{"COPY a (x) FROM STDIN", "COPY a !"},
	{"COPY (SELECT * FROM a) TO STDOUT", "COPY a"},
	{"CREATE UNIQUE INDEX i ON a (x)", "CREATE a !"},
	{"ALTER TABLE IF EXISTS ONLY a ADD b int", "ALTER a !"},
	{"TRUNCATE a, b", "TRUNCATE a b !"},
	{"DECLARE c NO SCROLL CURSOR WITH HOLD FOR SELECT * FROM a", "DECLARE a"},
	{"PREPARE p AS DELETE FROM a", "PREPARE a"},
	{"EXECUTE p(1)", "EXECUTE !"},
	{"commit", "COMMIT"},
	{"COMMIT PREPARED 'x'", "COMMIT !"},
}

func TestVerbTablesAndWrites(t *testing.T) {
	for _, c := range summaryCases {
		s := parse(c[0])
		got := append([]string{s.Verb, s.Table}, slices.DeleteFunc(slices.Clone(s.Tables), func(name string) bool {
			return name == s.Table
		})...)
		if s.MayWrite {
			got = append(got, "!")
		}
		if !slices.Equal(strings.Fields(strings.Join(got, " ")), strings.Fields(c[1])) {
			t.Errorf("%s\n got %q\nwant %s", c[0], got, c[1])
		}
	}
}

// Each case gives the column of each parameter and literal, in the order of the text.
var columnCases = [][2]string{
	// Django
	{`SELECT "u"."id" FROM "u" WHERE (UPPER("u"."email"::text) = UPPER('a') AND "u"."id" IN (1, 2)) LIMIT 21 OFFSET 3`,
		"u.email u.id u.id limit offset"},
	{`UPDATE "o" SET "total" = ("o"."total" +  -5), "at" = '2020-01-01'::timestamptz WHERE "o"."id" = 7`,
		"o.total o.at o.id"},
	{`UPDATE "o" SET "n" = (CASE WHEN ("o"."id" = 1) THEN 5 ELSE NULL END)::integer WHERE "o"."id" IN (1)`,
		"o.id o.n o.id"},
	{`INSERT INTO "o" ("a", "b") SELECT * FROM UNNEST(('{1}')::integer[], ('{x}')::varchar[]) RETURNING "o"."id"`,
		"o.a o.b"},
	{`SELECT 1 AS "a" FROM "s" WHERE "s"."at" BETWEEN 'x' AND 'y' AND NOT ("s"."key" LIKE 'z')`, "a s.at s.at s.key"},
	// Hibernate
	{"select u1_0.id from users u1_0 join roles r1_0 on r1_0.id=u1_0.role_id and r1_0.name=$1 where u1_0.login " +
		"like $2 escape '' offset $3 rows fetch first $4 rows only", "roles.name users.login users.login offset limit"},
	{"update orders set total=$1,version=$2 where id=$3 and version=$4",
		"orders.total orders.version orders.id orders.version"},
	// xorm
	{`UPDATE "repository" SET num_stars = num_stars + 1, "updated_unix" = $1 WHERE (id=$2) AND "user"."x" IN ($3,$4)`,
		"repository.num_stars repository.updated_unix repository.id x x"},
	{`SELECT "id" FROM "issue" WHERE repo_id IN (SELECT id FROM "repository" WHERE owner_id=$1) AND "index"=$2`,
		"repository.owner_id issue.index"},
	// GORM
	{`INSERT INTO "u" ("name","age") VALUES ($1,$2),($3,DEFAULT) ON CONFLICT ("id") DO UPDATE SET "at"=$4,` +
		`"name"="excluded"."name" WHERE u.v < $5 RETURNING "id"`, "u.name u.age u.name u.at u.v"},
	{`SELECT * FROM "u" WHERE ("a","b") IN (($1,$2),($3,$4)) AND "u"."deleted_at" IS NULL`, "u.a u.b u.a u.b"},
	// Prisma
	{`SELECT "public"."User"."id" FROM "public"."User" WHERE ("public"."User"."role" = CAST($1::text AS ` +
		`"public"."Role") AND 1=1) LIMIT $2 OFFSET $3`, "User.role _ _ limit offset"},
	// Sequelize
	{`INSERT INTO "Users" ("id","passwordHash") VALUES (DEFAULT,$1) RETURNING "id";`, "Users.passwordHash"},
	{`SELECT "id" FROM "Users" AS "User" WHERE "User"."token" = 'x' LIMIT 1;`, "Users.token limit"},
	// Rails
	{`UPDATE "posts" SET "n" = COALESCE("n", 0) + $1 WHERE "posts"."id" = $2 /*action='show'*/`,
		"posts.n posts.n posts.id"},
	// SQLAlchemy
	{"INSERT INTO t (a, b) SELECT p0::VARCHAR, p1::INTEGER FROM (VALUES ($1, $2, 0)) AS v(p0, p1, n) ORDER BY n",
		"t.a t.b n"},
	// By hand
	{"SELECT 1 FROM u WHERE $1 = a AND b = ANY($2::int[]) AND $3 = ANY(c) AND d NOT ILIKE $4", "_ u.a u.b u.c u.d"},
	{"SELECT id FROM u WHERE password = crypt($1, password) AND e IS NOT DISTINCT FROM $2", "u.password u.e"},
	{"SELECT a FROM u GROUP BY a HAVING count(id) > $1 AND (a, b) > ($2, $3)", "_ u.a u.b"},
	{"UPDATE u SET (a, b) = ($1, $2), c = $3::varchar(9) WHERE at < now() - interval '1 day'", "u.a u.b u.c _ u.at"},
	{"UPDATE u SET secret = v.x FROM unnest($1, $2) AS v(id, x) WHERE u.id = v.id", "id u.secret"},
	{"INSERT INTO u (a, b) SELECT unnest($1), $2 WHERE NOT EXISTS (SELECT FROM u WHERE c = $3)", "u.a u.b u.c"},
	{"INSERT INTO u VALUES ($1)", "_"},
	{"WITH n AS (INSERT INTO a (x) VALUES ($1) RETURNING id) DELETE FROM b USING n WHERE b.y = $2", "a.x b.y"},
	{"MERGE INTO u USING s ON u.id = $1 WHEN MATCHED AND s.k = $2 THEN UPDATE SET a = $3 " +
		"WHEN NOT MATCHED THEN INSERT (b) VALUES ($4)", "u.id s.k u.a u.b"},
	{"ALTER ROLE ann WITH ENCRYPTED PASSWORD 'x' VALID UNTIL 'y'", "password _"},
	{"CREATE USER MAPPING FOR a SERVER s OPTIONS (user 'a', password 'x')", "_ password"},
	{"SET LOCAL app.token = 'x'", "token"},
	{"CALL sign_in(password => $1)", "password"},
}

func TestColumnsOfValues(t *testing.T) {
	for _, c := range columnCases {
		s := parse(c[0])
		var got []string
		for _, token := range s.Tokens {
			if token.Kind == Param {
				got = append(got, s.Param(paramNumber(token)).String())
			} else if token.isLiteral() {
				got = append(got, s.literalAt(token).Column.String())
			}
		}
		if strings.Join(got, " ") != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], strings.Join(got, " "), c[1])
		}
	}
}

func TestSourcesOfOutputs(t *testing.T) {
	for _, c := range []struct{ sql, labels, want string }{
		{`SELECT u.password AS "u1_0", r.name n, r.id, count(*) AS c FROM users u, roles r`, "u1_0 n id c",
			"users.password roles.name roles.id users.c"},
		{`SELECT s.*, s.p AS q FROM (SELECT lower(password)::text AS p FROM users) s`, "p q",
			"users.password users.password"},
		{`UPDATE users SET a = 1 RETURNING token AS t, *`, "t x", "users.token users.x"},
	} {
		s := parse(c.sql)
		var got []string
		for i, label := range strings.Fields(c.labels) {
			got = append(got, s.Source(i, label).String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.sql, got, c.want)
		}
	}
}

func TestNames(t *testing.T) {
	for sql, want := range map[string]string{
		`SAVEPOINT "s1_x1"`:                   "SAVEPOINT N",
		`RELEASE SAVEPOINT a`:                 "RELEASE SAVEPOINT N",
		`ROLLBACK TO a`:                       "ROLLBACK TO N",
		`ROLLBACK WORK`:                       "ROLLBACK WORK",
		`DECLARE "c" CURSOR FOR SELECT c`:     "DECLARE N CURSOR FOR SELECT c",
		`FETCH FORWARD 2000 FROM "c"`:         "FETCH FORWARD ? FROM N",
		`CLOSE ALL`:                           "CLOSE ALL",
		`DELETE FROM t WHERE CURRENT OF curs`: "DELETE FROM t WHERE CURRENT OF N",
	} {
		if got := parse(sql).TextWithName("N"); got != want {
			t.Errorf("%s: got %s", sql, got)
		}
	}
	if got := parse(`COPY t (a, "B") FROM STDIN`).CopyColumns; !slices.Equal(got, []string{"a", "B"}) {
		t.Errorf("COPY's columns: %q", got)
	}
}
