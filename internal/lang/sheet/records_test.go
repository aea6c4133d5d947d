package sheet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// records returns what Records gives, after the first line of each note.
func records(data string, layout types.Layout) string {
	list, notes, err := Records([]byte(data), layout, RecordOptions{})
	if err != nil {
		return "error: " + err.Error()
	}
	got := ""
	for _, note := range notes {
		first, _, _ := strings.Cut(note, "\n")
		got += "note: " + first + " "
	}
	return got + list.String()
}

func wantRecords(t *testing.T, layout types.Layout, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got := records(c[0], layout); !matches(got, c[1]) {
			t.Errorf("%.200q\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

const (
	plans     = "plan,cover\nA,10\nB,20\n"
	plansJSON = `[{"cover":"10","plan":"A"},{"cover":"20","plan":"B"}]`
)

func titled(line int) string {
	return fmt.Sprintf("note: the header is on line %d, … as a title ", line)
}

func TestTheHeaderIsFoundOrInDoubt(t *testing.T) {
	wantRecords(t, types.Layout{}, [][2]string{
		{plans, plansJSON},
		{"\n\n" + plans + "\n,\n", plansJSON},
		{"sep=;\n" + strings.ReplaceAll(plans, ",", ";"), plansJSON},
		{strings.ReplaceAll(plans, "\n", "\r"), plansJSON},
		{strings.ReplaceAll(plans, "\n", "\r\r\n"), plansJSON},
		{",,plan,,cover\n,,A,,10\n,,B,,20\n", plansJSON},
		{"Rates\n" + plans, titled(2) + plansJSON},
		{"Rates \"2027\"\n\n" + plans, titled(3) + plansJSON},
		{"Rates, 2027\n\n" + strings.ReplaceAll(plans, ",", ";"), titled(3) + plansJSON},
		{"Staff,\n,\nname,team\nAnn,x\n", titled(3) + `[{"name":"Ann","team":"x"}]`},
		{"By,Ann\nOn,2027-01-02\n\na,b,c\n1,2,3\n4,5,6\n7,8,9\n", titled(4) + `[{"a":"1",…]`},
		{"Who,,What,\na,b,c,d\n1,2,3,4\n", titled(2) + `[{"a":"1","b":"2","c":"3","d":"4"}]`},
		{"a;b\n" + strings.Repeat("x;1,5\n", 30), `[{"a":"x","b":"1,5"},…`},

		{"plan,\nA,10\nB,20\n", `error: it is not clear whether the header is line 1, "plan", or line 2, "A, 10"…`},
		{"name\nAnn\nSmith, J\nDoe, K\n", "error: it is not clear whether the header…"},
		{"Names\n\nname\nAnn\n", "error: both line 1, … could be the header…"},
		{"Report,Rates\n\n" + plans, "error: both line 1, … could be the header…"},
		{"Report,Rates\n" + plans, `error: line 2, "plan, cover", looks like units or a second row of headings…`},
		{"plan,cover\n,USD\nA,10\nB,20\n", "error: line 2, … looks like units…"},
		{"plan,cover\nZ,n/a\nA,10\nB,20\n", `[{"cover":"n/a","plan":"Z"},…`},
		{"a,,,d\n1,2,3,4\n", "error: columns 2 and 3 have no heading…"},
	})
	wantRecords(t, types.Layout{Columns: []types.Column{
		{Key: "plan", Type: &types.Type{Kind: types.Text}},
		{Key: "maxCover", Type: &types.Type{Kind: types.Number}},
	}}, [][2]string{
		{"Report,Rates\nPlan\nPLAN,Max Cover\nA,$10\n", titled(3) + `[{"maxCover":10,"plan":"A"}]`},
		{"Z,5\nplan,max_cover\nA,10\n", `error: line 2 seems to be the header, but line 1 above it could be data: "Z, 5"…`},
		{"plan,max covre\nA,10\n", `error: it has no column for maxCover; the closest heading is "max covre"`},
		{"plan,Max Cover,max_cover\nA,1,2\n", `error: columns 2 and 3 would both be called "maxCover"…`},
		{"plan,maxCover\n,x\n", `error: line 2: the plan is empty, and must be text; the maxCover "x" is not a number`},
		{"plan;maxCover\nA;1.250\n", "error: line 2: … `maxCover: number with decimal comma`"},
		{"", "error: it has no header"},
	})
}

func TestRowsThatAreNotData(t *testing.T) {
	wantRecords(t, types.Layout{}, [][2]string{
		{plans + "\ufeff" + plans, "error: the row on line 4 repeats the header…"},
		{"plan,cover\n,%\nA,1\nB,2\n", `error: the row on line 2 has only "%", so it looks like a row of units…`},
		{plans + "C", `error: the row on line 4 has only 1 of the header's 2 cells, "C"…`},
		{plans + "Total,31\n", "error: line 4 begins with \"Total\", … `plan: one of …"},
		{plans + "TOTAL:,30\nC,1\n", "error: line 4 begins with …"},
		{plans + "North Total,30\nC,1\n", "error: line 4 begins with …"},
		{plans + "Subtotal,1\nC,1\n", "error: line 4 begins with …"},
		{"id,plan,cover\n1,A,10\n2,B,20\n,Total,99\n", "error: line 4 begins with …"},
		{plans + ",30\n", "error: line 4, the last, has the sums…"},
		{plans + "Total,7\nC,1\nTotal Loss,2\n", `[…{"cover":"7","plan":"Total"},…]`},
		{plans + "C,\n", `[…{"cover":"","plan":"C"}]`},
		{plans + "\nProvisional,\n", `error: line 5, "Provisional", looks like a note under the table…`},
		{plans + "* excludes tax,\nmore,\n", `error: line 4, "* excludes tax", looks like a note…`},
		{plans + "Rates are in dollars,\n", "error: line 4, … looks like a note…"},
		{"name\nAnn\nBob\n\nSource: payroll\n", "error: line 5, … looks like a note…"},

		{"plan;cover\nA;1.250\nB;12.500\n", `error: line 2: the cover "1.250" could have …with decimal comma` + "`"},
		{"plan;cover\nA;1.250\nB;2,5\n", `error: line 2: the cover "1.250" would be used with a decimal point…`},
		{"plan;cover\nA;1.250\nB;2.5\n", `[{"cover":"1.250",…`},
		{"plan,cover\nA,1.250\n", `[{"cover":"1.250","plan":"A"}]`},
	})
	listed := &types.Type{Kind: types.Text, Choices: []value.Value{value.Text("A"), value.Text("B"), value.Text("total")}}
	wantRecords(t, types.Layout{Columns: []types.Column{{Key: "plan", Type: listed}}}, [][2]string{
		{plans + "Total,30\n", `[…{"cover":"30","plan":"total"}]`},
	})
}

func TestReadAllKeepsEveryRow(t *testing.T) {
	s, err := ReadAll([]byte("Rates\n\nState;Unit Price\n\"CA\nNY\";[1.000,50..2.000)\nTX;-\n"), Options{Expected: []string{"unitPrice"}})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(s.Keys, []string{"state", "unitPrice"}) || s.Separator != ';' || len(s.Notes) != 1 || len(s.Rows) != 2 ||
		s.Rows[0].Cells[1].Text != "[1.000,50..2.000)" || s.Rows[1].Line != 6 {
		t.Errorf("got %+v", s)
	}
}

func FuzzRecords(f *testing.F) {
	for _, seed := range []string{plans, "Rates\n\na;b\n1.250,5;25/4/1980 0:00\nTotal;\n", "a\tb\n($5)\tApril 2, 1980\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		for _, kind := range []types.Kind{types.Any, types.Number, types.Date, types.Time} {
			column := types.Column{Key: "b", Type: &types.Type{Kind: kind, Optional: true}}
			list, _, _ := Records([]byte(data), types.Layout{Columns: []types.Column{column}}, RecordOptions{})
			for _, record := range list.Items() {
				if misfit := column.Type.Problems(record.Field("b")); misfit != nil {
					t.Fatal(misfit)
				}
			}
		}
		if list, _, err := Records([]byte(data), types.Layout{}, RecordOptions{}); err == nil {
			if _, err := value.Parse(value.Marshal(list)); err != nil {
				t.Fatal(err)
			}
		}
	})
}
