package sqltext

import (
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/value"
)

// changesOf reads statements, each of which may be followed by <- and its parameters as a JSON list.
func changesOf(t *testing.T, script string) string {
	t.Helper()
	var lines []string
	for statement := range strings.SplitSeq(script, ";") {
		sql, bound, ok := strings.Cut(statement, "<-")
		if !ok {
			bound = "[]"
		}
		params, err := value.ParseString(bound)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range parse(sql).Changes(params.Items()) {
			lines = append(lines, c.Verb+" "+c.Table+" "+c.Value.String())
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestTheFormOfAChange(t *testing.T) {
	for sql, want := range map[string]string{
		"UPDATE t SET a = a + 5, b = 'x' WHERE id = 7 AND n > 1 AND (c = 1 OR d)": `UPDATE t {"values":` +
			`{"a":["a + ?",5],"b":"x"},"where":{"(c = ? or d)":[{"c":1}],">":{"n":1},"id":7}}`,
		"INSERT INTO t (a) VALUES (NULL) ON CONFLICT (id) DO NOTHING": `INSERT t {"values":{"a":null},` +
			`"where":{"on conflict":{"target":"id"}}}`,
		`CALL "pay"(amount => $1, 'x') <- [5]`: `CALL  {"params":[{"amount":5},"x"],"sql":"call pay(amount => ?, ?)"}`,
		"SELECT 1":                             "",
	} {
		if got := changesOf(t, sql); got != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
}

// The scripts of one group write the same, and those of different groups do not.
var changeGroups = [][]string{
	{
		"INSERT INTO t (a, b) VALUES (1, 'x'), (2, 'y')",
		`insert into "public"."t" ("b", "id", "a") values ($1, DEFAULT, $2) returning id <- ["y", "2"];` +
			`INSERT INTO T AS n (a, b) SELECT $1::int, CAST('x' AS varchar(9)) <- [1]`,
		`INSERT INTO t (a, b) SELECT * FROM unnest($1::int[], $2::text[]) <- [[1, 2], "{x,\"y\"}"]`,
		"INSERT INTO t (a, b) SELECT unnest(ARRAY[1, 2]), unnest(('{x,y}')::text[])",
		"INSERT INTO t (a, b) SELECT q::int, p FROM (VALUES ('x', 1, 0), ('y', 2, 1)) AS v(p, q, n) ORDER BY n",
	},
	{"INSERT INTO t (a, b) VALUES (1, 'y'), (2, 'x')"},
	{`INSERT INTO "T" (a, b) VALUES (1, 'x'), (2, 'y')`},
	{"INSERT INTO other.t (a, b) VALUES (1, 'x'), (2, 'y')"},
	{"INSERT INTO t (a, b) VALUES (1, 'x'), (2, 'y') LIMIT 1"},
	{"INSERT INTO t (a, b) SELECT * FROM unnest('{1,2}', '{x,y}') WHERE false"},
	{"INSERT INTO t (a, b) VALUES (1, 'x'), (2, 'y') ON CONFLICT DO NOTHING"},
	{
		"INSERT INTO t (a, b) VALUES (1, 2) ON CONFLICT (a, c) DO UPDATE SET b = EXCLUDED.b",
		`INSERT INTO t (b, a) VALUES ($1, 1) ON CONFLICT ("c", "a") DO UPDATE SET "b" = $1 <- [2]`,
	},
	{"INSERT INTO t (a, b) VALUES (1, 2) ON CONFLICT (a, c) DO UPDATE SET b = t.b"},
	{"INSERT INTO t (a, b) VALUES (1, 2) ON CONFLICT (a, c) DO UPDATE SET b = EXCLUDED.b WHERE t.b < 2"},
	{
		"UPDATE t SET n = n + 5, at = now() WHERE id = 1 AND ok AND k BETWEEN 1 AND 2",
		`UPDATE "t" x SET (at, "n") = (CURRENT_TIMESTAMP, ("x"."n" + $1::int)) ` +
			`WHERE ((2 >= k AND x.ok = true) AND x.id IN ($2)) AND k >= 1 <- [5, 1]`,
	},
	{"UPDATE t SET n = n - 5, at = now() WHERE id = 1 AND ok AND k BETWEEN 1 AND 2"},
	{"UPDATE t SET n = n + 5, at = now() WHERE id = 1 AND NOT ok AND k BETWEEN 1 AND 2"},
	{"UPDATE t SET n = n + 5, at = now() WHERE id = 1 OR ok AND k BETWEEN 1 AND 2"},
	{"UPDATE t SET n = n + 5, at = now() WHERE id = 1 AND k BETWEEN 1 AND 2"},
	{
		"UPDATE t SET n = 5 WHERE id = 1; UPDATE t SET n = 6 WHERE id = 2",
		"UPDATE t SET n = (CASE WHEN (t.id = 1) THEN 5 WHEN (t.id = 2) THEN 6 ELSE NULL END)::int WHERE id IN (2, 1)",
		"UPDATE t SET n = CASE id WHEN 1 THEN 5 WHEN 2 THEN 6 END WHERE id IN (2, 1)",
		"UPDATE t SET n = v.n FROM (VALUES (1, 5), (2, 6)) v(id, n) WHERE t.id = v.id",
		"UPDATE t SET n = v.n FROM unnest($1, $2) AS v(id, n) WHERE v.id = t.id <- [[1, 2], [5, 6]]",
	},
	{"UPDATE t SET n = v.n FROM (VALUES (1, 5), (2, 6)) v(id, n)"},
	{
		"DELETE FROM t WHERE id IN (1, 2, 2)",
		`DELETE FROM t WHERE t.id = ANY($1) <- ["{2,1}"]`,
		"DELETE FROM ONLY t WHERE id = 2; DELETE FROM t WHERE 1 = id",
	},
	{"DELETE FROM t WHERE id NOT IN (1, 2)", "DELETE FROM t WHERE id != ALL(ARRAY[2, 1])"},
	{"DELETE FROM t"},
	{"DELETE FROM t WHERE id IS NULL"},
	{"DELETE FROM t WHERE id = NULL"},
	{"DELETE FROM t WHERE id IS NOT NULL"},
	{"DELETE FROM t WHERE id = 1 AND id = 2"},
	{"DELETE FROM t USING u WHERE id = 2"},
	{"DELETE FROM t WHERE id = 2"},
	{"DELETE FROM t WHERE id = 2 IS NOT TRUE"},
	{"DELETE FROM t WHERE id IN (SELECT t.id FROM u)"},
	{"DELETE FROM t WHERE id IN (SELECT id FROM u)", `DELETE FROM t WHERE "id" in (select "id" from public."u")`},
	{"UPDATE t SET a = '007'"},
	{"UPDATE t SET a = '7'", "UPDATE t SET a = 7.0"},
	{"UPDATE t SET a[1] = 7"},
	{"UPDATE t SET a = 7.5"},
	{"UPDATE t SET a = 7.5::int"},
	{"UPDATE t SET a = a / 2"},
	{"UPDATE t SET a = a / 2::numeric"},
	{"UPDATE t SET a = a / 2.0"},
	{"UPDATE t SET a = '2020-01-01 10:00'", "UPDATE t SET a = timestamp with time zone '2020-01-01 10:00'"},
	{"UPDATE t SET a = '2020-01-01 10:00'::date"},
	{"UPDATE t SET a = 'now()'"},
	{"UPDATE t SET a = now()"},
	{"UPDATE t SET a = now() + '1'::interval"},
}

func TestChangesDependOnMeaningAndNotOnSpelling(t *testing.T) {
	seen := map[string]string{}
	for _, group := range changeGroups {
		want := changesOf(t, group[0])
		if other, ok := seen[want]; ok {
			t.Errorf("these give the same changes:\n%s\n%s", other, group[0])
		}
		seen[want] = group[0]
		for _, script := range group[1:] {
			if got := changesOf(t, script); got != want {
				t.Errorf("%s\n got %s\nwant %s", script, got, want)
			}
		}
	}
}

func TestCopyIsAnInsertOfEachRow(t *testing.T) {
	got := parse("COPY t (a, b) FROM STDIN").CopyChanges([][]value.Value{{value.Text("1"), value.Text("x")}})
	want := parse("INSERT INTO t (b, a) VALUES ('x', 1)").Changes(nil)
	if len(got) != 1 || got[0].Verb != "INSERT" || got[0].Table != "t" || !value.Equal(got[0].Value, want[0].Value) {
		t.Errorf("got %v, want %v", got, want)
	}
}
