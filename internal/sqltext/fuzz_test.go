package sqltext

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/value"
)

func seeds() []string {
	var all []string
	for _, c := range textCases {
		all = append(all, c.sql)
	}
	for _, c := range slices.Concat(summaryCases, columnCases) {
		all = append(all, c[0])
	}
	for _, script := range slices.Concat(changeGroups...) {
		sql, _, _ := strings.Cut(script, "<-")
		all = append(all, sql)
	}
	return all
}

var anyParams = []value.Value{value.Text("{1,2}"), value.List([]value.Value{value.Int(1)}), {}}

func checkProperties(t *testing.T, sql, text string) {
	end := 0
	for _, span := range Split(sql, Options{}) {
		if span.Start < end || span.End <= span.Start || span.End > len(sql) {
			t.Fatalf("%q: bad span %v", sql, span)
		}
		end = span.End
	}
	s := parse(sql)
	if changes := s.Changes(anyParams); (len(changes) > 0) != s.MayWrite {
		t.Fatalf("%q: %d changes, and MayWrite is %v", sql, len(changes), s.MayWrite)
	}
	if slices.ContainsFunc(s.Tokens, func(t Token) bool { return t.Kind == Invalid }) {
		return
	}
	checkTextKeepsTokens(t, s)

	// No new value can change the statement around it.
	literals := literalValues(s)
	for i, literal := range s.Literals {
		if literal.Kind == String && !strings.Contains(text, "\x00") {
			literals[i] = text
		}
	}
	again := parse(s.Rewrite(literals, slices.Repeat([]string{text}, len(s.Comments))))
	adjacent := strings.Contains(strings.ReplaceAll(s.Text, "N'", "'"), "'?' '?'") // which no statement has
	if !adjacent && (again.Text != s.Text || !slices.Equal(literalValues(again), literals)) {
		t.Fatalf("%q with %q became %q", sql, text, again.SQL)
	}
}

// checkTextKeepsTokens shows that different statements have different texts, by reading the tokens back from Text.
func checkTextKeepsTokens(t *testing.T, s *Statement) {
	read := Scan(s.Text, Options{})
	same := slices.EqualFunc(s.Tokens, read, func(a, b Token) bool {
		switch {
		case a.Kind == Number:
			return b.Is("?")
		case a.isLiteral():
			return b.Kind == a.Kind && b.Value == "?"
		case a.Kind == Operator && strings.Trim(a.Value, "?") == "":
			return b.Is(a.Value + "?")
		}
		return a.Kind == b.Kind && a.Value == b.Value
	})
	if !same {
		t.Fatalf("%q has the text %q", s.SQL, s.Text)
	}
}

func FuzzStatement(f *testing.F) {
	for _, sql := range seeds() {
		f.Add(sql, `'\ */ $$`)
	}
	f.Fuzz(checkProperties)
}

// Mutating whole tokens reaches the clauses, which a fuzzer's bytes seldom do.
func TestShuffledStatements(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var statements [][]string
	for _, sql := range seeds() {
		var words []string
		for _, token := range Scan(sql, Options{}) {
			words = append(words, sql[token.Start:token.End])
		}
		if len(words) > 0 {
			statements = append(statements, words)
		}
	}
	pick := func() []string { return statements[random.IntN(len(statements))] }
	for range 10000 {
		words := slices.Clone(pick())
		for range 1 + random.IntN(3) {
			other := pick()
			from, at := random.IntN(len(other)), random.IntN(len(words)+1)
			graft := other[from:min(len(other), from+random.IntN(4))]
			words = slices.Replace(words, at, min(len(words), at+random.IntN(4)), graft...)
		}
		checkProperties(t, strings.Join(words, " "), "/*/'")
	}
}

func TestMemoryIsLinear(t *testing.T) {
	for _, shape := range [][4]string{
		{"SELECT ", "(", "1", ")"},
		{"SELECT ", "(SELECT ", "1", ")"},
		{"", "WITH a AS (", "SELECT 1", ") SELECT 1"},
		{"SELECT 1", "+", "1", ""},
		{"DELETE FROM t WHERE ", "(a = 1 AND ", "b", ")"},
		{"DELETE FROM t WHERE a IN (", "#,", "1) ", "AND b# = 1 "},
		{"UPDATE t SET ", "a# = 1, ", "b = 1 WHERE id IN (1", ",#"},
		{"UPDATE t SET a = CASE ", "WHEN id = # THEN 1 ", "END WHERE id IN (1", ",#"},
		{"INSERT INTO t (a) VALUES ", "(1),", "(1) ON CONFLICT (a) DO UPDATE SET a = 1", "+1"},
		{"SELECT 1 FROM ", "t#, ", "t WHERE true", " AND t#.a = 1"},
	} {
		allocated := func(n int) uint64 {
			sql := shape[0] + numbered(shape[1], n) + shape[2] + numbered(shape[3], n)
			sql += strings.Repeat(")", strings.Count(sql, "(")-strings.Count(sql, ")"))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			parse(sql).Changes(nil)
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if small, large := allocated(300), allocated(1200); large > 8*small {
			t.Errorf("%q: %d bytes, and %d for four times as much", shape, small, large)
		}
	}
}

func numbered(pattern string, n int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(pattern, "#", value.Int(int64(i)).String()))
	}
	return b.String()
}

func BenchmarkParse(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		parse("SELECT abalance FROM pgbench_accounts WHERE aid = 48213;")
	}
}
