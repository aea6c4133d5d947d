package tablefile

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/xuri/excelize/v2"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// declarations are the columns that the cases declare, by a short name.
var declarations = map[string]types.Column{
	"text":     {Type: &types.Type{Kind: types.Text}},
	"number":   {Type: &types.Type{Kind: types.Number}},
	"optional": {Type: &types.Type{Kind: types.Number, Optional: true}},
	"whole":    {Type: &types.Type{Kind: types.Number, Whole: true}},
	"boolean":  {Type: &types.Type{Kind: types.Boolean}},
	"comma":    {Type: &types.Type{Kind: types.Number}, Notation: types.DecimalComma},
	"point":    {Type: &types.Type{Kind: types.Number}, Notation: types.DecimalPoint},
	"day":      {Type: &types.Type{Kind: types.Date}, Notation: types.DayFirst},
	"choices": {Type: &types.Type{Kind: types.Text, Choices: []value.Value{
		value.Text("gold"), value.Text("Other"), value.Text("Washington, D.C."), value.Text("< 5 years"), value.Text("A B"),
	}}},
}

// A columnCase is the cells of a column x, with " | " between them. want is its type and its cells as they are stored,
// or "!" and a part of the error.
type columnCase struct{ declared, cells, want string }

func (c columnCase) check(t *testing.T, by string) {
	t.Helper()
	var file bytes.Buffer
	w := csv.NewWriter(&file)
	rows := [][]string{{"id", "X"}}
	for i, cell := range strings.Split(c.cells, " | ") {
		rows = append(rows, []string{fmt.Sprint("r", i), cell})
	}
	if err := w.WriteAll(rows); err != nil {
		t.Fatal(err)
	}
	decl := Declaration{Name: "t", File: "t.csv", By: []string{by}, Policy: "collect"}
	if column, ok := declarations[c.declared]; ok {
		column.Key = "x"
		decl.Layout.Columns = []types.Column{column}
	}
	read, _, err := Read(decl, file.Bytes())
	if part, fails := strings.CutPrefix(c.want, "!"); fails || err != nil {
		if !fails || err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%s: got the error %v\nwant %s", c.cells, err, c.want)
		}
		return
	}
	at, column := 0, read.By[0]
	if by != "x" {
		at, column = 1, read.Results[0]
	}
	var cells []string
	for row := range read.Rows {
		cells = append(cells, read.Cells(row)[at])
	}
	kind, _, _ := strings.Cut(column.Type.String(), ` "`)
	if got := kind + ": " + strings.Join(cells, " | "); got != c.want {
		t.Errorf("%s:\n got %s\nwant %s", c.cells, got, c.want)
	}
}

func TestTests(t *testing.T) {
	for _, c := range []columnCase{
		{"", `CA | "CA" | “CA” | NY, CA | CA,NY,CA | = CA | New York`, `text: CA | CA | CA | CA, NY | CA, NY | CA | "New York"`},
		{"", `not(TX) | NOT (TX, "CA") | != TX | <> TX | ≠ TX`, "text: not(TX) | not(CA, TX) | not(TX) | not(TX) | not(TX)"},
		{"", `- | – | — `, "any: - | - | -"},
		{"", `null | not(null) | != null | CA, NULL | "null"`, `optional text: null | not(null) | not(null) | CA, null | "null"`},
		{"", `"a \"b\", c" | O'Neil | Other (specify) | "-"`, `text: "a \"b\", c" | "O'Neil" | "Other (specify)" | "-"`},
		{"", "Trinidad and Tobago | Cafe\u0301\u00a0Noir | NO | SE | US", `text: "Trinidad and Tobago" | "Café Noir" | NO | SE | US`},
		{"", `[18..25) | ]18..25[ | (18 .. 25] | [5..5] | [-2..-1.50]`, "number: [18..25) | (18..25) | (18..25] | 5 | [-2..-1.5]"},
		{"", `>=65 | ≥ 65 | ≤5 | > 10, < 5 | not(7, [1..2]) | == 3`, "number: >= 65 | >= 65 | <= 5 | < 5, > 10 | not([1..2], 7) | 3"},
		{"", `[1,000..2,000) | >= $2,000.50 | $1,000 | 1,2,3 | 10, 9`, "number: [1000..2000) | >= 2000.5 | 1000 | 1, 2, 3 | 9, 10"},
		{"", `[0..12.5%) | >= 80%`, "number: [0..0.125) | >= 0.8"},
		{"", `02134 | 10001, 10002`, "text: 02134 | 10001, 10002"},
		{"", `[01000..02999] | 10001`, "number: [1000..2999] | 10001"},
		{"", `1E5 | TOP 10 | +44`, `text: 1E5 | "TOP 10" | "+44"`},
		{"", `true | Yes | FALSE | not(no)`, "boolean: true | true | false | not(false)"},
		{"", `2027-01-31 | < date("2027-1-5") | [25/4/2027..1/5/2027) | >= Jan 5, 2027`,
			"date: 2027-01-31 | < 2027-01-05 | [2027-04-25..2027-05-01) | >= 2027-01-05"},
		{"", `< 2027-01-01T01:00:00+01:00 | date and time("2027-01-01T09:30:00.50Z")`,
			"time: < 2027-01-01T00:00:00Z | 2027-01-01T09:30:00.5Z"},
		{"text", `18-25 | 65+ | other | 10001 | 1, 2 | yes`, `text: "18-25" | "65+" | other | 10001 | 1, 2 | yes`},
		{"choices", `GOLD | other | Washington, D.C. | < 5 years | A B, gold`,
			`one of: gold | Other | "Washington, D.C." | "< 5 years" | "A B", gold`},
		{"comma", `1,5 | [1,5..2,5) | 1.000 | 1,5, 2`, "number: 1.5 | [1.5..2.5) | 1000 | 1.5, 2"},
		{"point", `1,000`, "number: 1000"},
		{"day", `1/2/2027 | "2027-03-01"`, "date: 2027-02-01 | 2027-03-01"},
		{"boolean", `Y | 0`, "boolean: true | false"},

		{"", "CA |  | NY", "!t.csv:3: column `X`: the cell is empty; write a test, or `-` to match anything"},
		{"", "18-25", "!`18-25` is not a range; write `[18..25]`, or `\"18-25\"` if it is text"},
		{"", "18 – 25", "!write `[18..25]`"},
		{"", "18 to 25 years", "!write `[18..25]`"},
		{"", "2027-01-01 to 2027-06-30", "!write `[2027-01-01..2027-06-30]`"},
		{"", "$1,000-$2,000", "!write `[$1,000..$2,000]`"},
		{"", "1,000-2,000", "!write `[1,000..2,000]`"},
		{"number", "18-25", "!write `[18..25]`"},
		{"text", "18..25", "!write `[18..25]`"},
		{"", "[18, 25)", "!write `[18..25)`"},
		{"", "[18,25)", "!write `[18..25)`"},
		{"", "[18-25]", "!write `[18..25]`"},
		{"", "[0...5]", "!write `[0..5]`"},
		{"", "[18..)", "!lacks an end"},
		{"", "[18..25", "!is not a range"},
		{"", "(5)", "!is not a range"},
		{"", "65+", "!write `>= 65`"},
		{"", "65-", "!write `>= 65`"},
		{"", "65 and over", "!write `>= 65`"},
		{"", "Under 18", "!write `< 18`"},
		{"", "up to 5", "!write `<= 5`"},
		{"", "=> 65", "!write `>= 65`"},
		{"", "=<65", "!write `<= 65`"},
		{"", ">= 18 and < 25", "!write `[18..25)`"},
		{"", ">= 18, < 25", "!a comma means \"or\"; for both at once, write `[18..25)`"},
		{"", "age > 5", "!is not a test"},
		{"", ">", "!lacks a value"},
		{"", "CA,", "!lacks a value"},
		{"", "CA, -", "!lacks a value"},
		{"", "not()", "!lacks a value"},
		{"", "!= TX, != CA", "!write `not(A, B)`"},
		{"", "CA, not(TX)", "!write `not(A, B)`"},
		{"", "not(TX), not(CA)", "!must enclose the whole cell"},
		{"text", "not TX", "!write `not(TX)`"},
		{"text", "*", "!write `-` to match anything"},
		{"text", "902*", "!there are no patterns"},
		{"", "CA | Any", "!`Any` is not a wildcard; write `-` to match anything, or `\"Any\"` if it is text"},
		{"", "[1..5] | else", "!is not a wildcard"},
		{"choices", "all", "!is not a wildcard"},
		{"", "CA | blank", "!write `null`"},
		{"", "1,000", "!put a space after each comma; for a number, declare `x: number with decimal point`"},
		{"", "1,5", "!for a number, declare `x: number with decimal comma`"},
		{"", "< 5,10", "!could be one number or a list"},
		{"text", "10001,10002", "!write `\"10001,10002\"` or `10001, 10002`"},
		{"", "Washington, D.C.", "!write `\"Washington, D.C.\"` or `\"Washington\", \"D.C.\"`"},
		{"text", "Portland, OR", "!could be one text or a list"},
		{"", "Korea, Republic of", "!could be one text or a list"},
		{"", "CA or NY", "!write `CA, NY`"},
		{"", "CA;NY", "!write `CA, NY`"},
		{"", "CA NY", "!write `CA, NY`"},
		{"", "CA/NY", "!write `CA, NY`"},
		{"", "gold | silver | gold and silver", "!write `gold, silver`"},
		{"", "CA\nNY", "!has a line break"},
		{"", "'CA'", "!stray quotes"},
		{"", `CA, "NY`, "!stray quotes"},
		{"", `"CA`, "!stray quotes"},
		{"", "[25..18]", "!nothing in it"},
		{"", "[5..5)", "!nothing in it"},
		{"", "< M", "!needs an order"},
		{"", "> true", "!needs an order"},
		{"", "CA | ca", "!`ca` differs from `CA` on line 2 only in letter case"},
		{"", `CA | "ca"`, "text: CA | ca"},
		{"", "< 5 | 1O", `!"1O" is not a number`},
		{"", `< 5 | "7"`, "!is in quotes"},
		{"", "[10..20%]", "!`10` has no percent sign"},
		{"", "1/2/2027", "!`x: date with day first`"},
		{"", "2027-02-30", "!is not a day of the calendar"},
		{"", "1/2/27", "!has a year of two digits"},
		{"", "> 2027-01-01 09:00", "!does not say its offset"},
		{"", "#NAME? | CA", "!a spreadsheet's error"},
		{"whole", "2.5", "!must be a whole number"},
		{"choices", "glod", "!is not one of"},
		{"", strings.Repeat("x", 1001), "!longer than 1000 bytes"},
	} {
		c.check(t, "x")
	}
}

func TestResults(t *testing.T) {
	for _, c := range []columnCase{
		{"", "$1,200.50 | 3 | -4 | (5) | +6 | 1.5E-05", "number: 1200.5 | 3 | -4 | -5 | 6 | 0.000015"},
		{"", "12% | 0 | 0.5", "number: 0.12 | 0 | 0.5"},
		{"", "1.25E+00 | 9.5E-01", "number: 1.25 | 0.95"},
		{"", "007 | 12", `text: "007" | "12"`},
		{"", "Yes | no | TRUE", "boolean: true | false | true"},
		{"", "2027-01-31 | 25/4/2027", "date: 2027-01-31 | 2027-04-25"},
		{"", `"approve" | refer, then call | "5" | 5 | -`, `text: "approve" | "refer, then call" | "5" | "5" | "-"`},
		{"", "see note |  | null", `optional text: "see note" | null | null`},
		{"", " | ", "optional text: null | null"},
		{"optional", "1 | ", "optional number: 1 | null"},
		{"comma", "1.250,5 | 1.250", "number: 1250.5 | 1250"},
		{"text", "100 | >= 5", `text: "100" | ">= 5"`},
		{"choices", `Gold | "gold"`, `one of: "gold" | "gold"`},

		{"", "100 | 1O0 | 120", "!t.csv:3: column `X`: the x \"1O0\" is not a number, unlike other cells of the column; " +
			"correct it, or declare `x: text` under the table"},
		{"", "100 | n/a", `!"n/a" is not a number`},
		{"", "yes | no | Yse", `!"Yse" is not yes`},
		{"", "1 |  | ", "!has no value; fill it in, or declare `x: optional number` under the table (the same on 1 later line)"},
		{"text", "a | ", "!declare `x: optional text`"},
		{"", "5% | 6 | 7%", "!`6` has no percent sign"},
		{"", "1.5 | 2,5", "!has a decimal comma, but"},
		{"", "decline | Decline", "!only in letter case"},
		{"", "[18..25) | >= 25 | -", "!looks like a test; add x after \"by\""},
		{"choices", "tin", "!is not one of"},
	} {
		c.check(t, "id")
	}
}

func TestErrorsOfAWholeFile(t *testing.T) {
	const bands = "State,Age,Rate,Fee\nCA,[18..25],1,2\nCA,>= 25,2,2\n"
	for _, c := range []struct{ by, policy, aggregate, file, want string }{
		{"state age", "", "", bands,
			`t.csv:3: lines 2 and 3 both match state "CA", age 25; change a test, or choose a hit policy such as "first"`},
		{"state age", "any", "", bands, "and their results differ"},
		{"state age", "priority", "", bands, "hit policy priority ranks results by the order of their declared values"},
		{"state age", "collect sum", "", bands, `say which is meant, as in "hit policy collect sum of rate"`},
		{"state age", "collect sum", "age", bands, `needs a column of results, and "age" is not one`},
		{"state age", "first", "fee", bands, "takes no column"},
		{"state age", "firsst", "", bands, `closest is "first"`},
		{"sate age", "", "", bands, `t.csv: it has no column for sate; the closest heading is "State"`},
		{"age age", "", "", bands, "age comes twice"},
		{"state age rate fee", "", "", bands, "it has no column of results"},
		{"state", "", "", "state,rate\n", "t.csv: it has no rows under its header"},
		{"state", "", "", "state,rate\nCA,1\nNY,2\nTotal,3\n", "looks like a row of totals"},
		{"state", "", "", "state,rate\nTX,1\nCA, NY,2\nNV,1\n", "t.csv:3: the row has 3 cells"},
		{"state", "first", "", "state,rate\n" + strings.Repeat("CA,1\n", table.MaxRows+1), "line 200002 is beyond that"},
	} {
		decl := Declaration{Name: "t", File: "t.csv", By: strings.Fields(c.by), Policy: c.policy, Aggregate: c.aggregate}
		if _, _, err := Read(decl, []byte(c.file)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestAnErrorListsTheFirstTenCellsByLine(t *testing.T) {
	file := "age,term,rate\n"
	for i := range 8 {
		file += fmt.Sprintf("%d+,%[1]d+,1\n", i)
	}
	_, _, err := Read(Declaration{File: "t.csv", By: []string{"age", "term"}}, []byte(file))
	lines := strings.Split(fmt.Sprint(err), "\n")
	if len(lines) != 11 || !strings.HasPrefix(lines[9], "t.csv:6: column `term`: ") {
		t.Error(err)
	}
}

func TestEveryWayOfSavingGivesTheSameTable(t *testing.T) {
	book := excelize.NewFile()
	for i, row := range [][]any{
		{"State", "Age", "Smoker", "Base Rate", "Note"},
		{"CA, NY", "[18..25.5)", true, 1200.5, "young"},
		{"not(CA, NY)", 30, "-", 0.25},
	} {
		if err := book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row); err != nil {
			t.Fatal(err)
		}
	}
	workbook, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"name":"t","file":"t","policy":"unique","by":[{"key":"age","type":{"kind":"number"},"inferred":true},` +
		`{"key":"state","type":{"kind":"text"},"inferred":true},{"key":"smoker","type":{"kind":"boolean"},"inferred":true}],` +
		`"results":[{"key":"base_rate","type":{"kind":"number"}},{"key":"note","type":{"kind":"text","optional":true}}],` +
		`"rows":[[2,["[18..25.5)","CA, NY","true"],[1200.5,"young"]],[3,["30","not(CA, NY)","-"],[0.25,null]]]}`
	for _, file := range []string{
		workbook.String(),
		"state,age,smoker,base_rate,note\n\"CA, NY\",[18..25.5),yes,\"$1,200.50\",young\n\"not(NY,CA)\",30,-,.25,\n",
		"\ufeffState;Age;Smoker;Base Rate;Note\r\nNY, CA;[18..25,5[;TRUE;1.200,5;young\r\nnot(CA, NY);= 30;–;0,25;\r\n",
	} {
		read, _, err := Read(Declaration{Name: "t", File: "t", By: []string{"age", "state", "smoker"}}, []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		stored, _ := json.Marshal(read)
		if diff := cmp.Diff(want, string(stored)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAWorkbookCellThatIsNotWhatWasTypedIsRefused(t *testing.T) {
	problems := new(Error)
	c := newColumn(types.Column{Key: "x", Type: &types.Type{Kind: types.Text}}, "x", 0, problems)
	c.add(sheet.Cell{Text: "-", Kind: sheet.Number, Stored: "0"}, 2)
	c.add(sheet.Cell{Text: "2027-01-05", Kind: sheet.Date}, 3)
	c.readTests()
	if got := problems.Error(); !strings.Contains(got, "holds the number 0") || !strings.Contains(got, "holds the date") {
		t.Error(got)
	}
}

// A cell is refused with its place, or gives a table that validates.
func FuzzCell(f *testing.F) {
	for _, cell := range []string{`not("a", b)`, "[1,000..2,000), >= 5", `date("2027-01-01")`, "“x”", "1,5", "null"} {
		f.Add(cell)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		if !utf8.ValidString(cell) {
			return
		}
		for _, declared := range []string{"", "text", "comma", "choices"} {
			problems := new(Error)
			column := declarations[declared]
			column.Key = "x"
			c := newColumn(column, "x", ',', problems)
			c.add(sheet.Cell{Text: cell}, 2)
			by, tests := c.readTests()
			read := table.Table{Policy: table.CollectCount, By: []table.Column{by}, Rows: table.Rows{{Line: 2, Tests: tests}}}
			if err := read.Validate(); err != nil && !problems.exist() {
				t.Fatalf("%q as %q: %v", cell, declared, err)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, shape := range []struct {
		name, by string
		row      func(i int) string
	}{
		{"50 states", "state age", func(i int) string { return fmt.Sprintf("S%d,[%d..%d)", i%50, i/50, i/50+1) }},
		{"5 bands", "state age", func(i int) string { return fmt.Sprintf("S%d,[%d..%d)", i/5, i%5, i%5+1) }},
		{"one range", "amount", func(i int) string { return fmt.Sprintf("[%d.5..%d.5)", i, i+1) }},
		{"six columns", "a b c d e f", func(i int) string {
			return fmt.Sprintf("S%d,%d,T%d,[%d..%[4]d.9],U%d,(%d..%[6]d.9)", i%7, i/7%7, i/49%7, i/343%7, i/2401%7, i/16807)
		}},
	} {
		for _, rows := range []int{10_000, 100_000} {
			decl := Declaration{Name: "t", File: "t.csv", By: strings.Fields(shape.by)}
			file := []byte(strings.Join(decl.By, ",") + ",rate\n")
			for i := range rows {
				file = fmt.Appendf(file, "%s,%d.25\n", shape.row(i), i)
			}
			b.Run(fmt.Sprintf("%s/%d", shape.name, rows), func(b *testing.B) {
				for b.Loop() {
					if _, _, err := Read(decl, file); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
