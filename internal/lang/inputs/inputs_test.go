package inputs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/rule"
)

// read lists a file's inputs as LINE:JSON, with its notes and errors.
func read(t *testing.T, text string, columns map[string]Type, declared ...string) string {
	return readNamed(t, "inputs", text, columns, declared...)
}

func readNamed(t *testing.T, name, text string, columns map[string]Type, declared ...string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var got []string
	var uses map[string]Use
	if declared != nil {
		uses = map[string]Use{}
	}
	for _, name := range declared {
		uses[name] = Use{}
	}
	source, err := Open(file, Options{
		MaxBytes: 300 << 10,
		Columns:  columns,
		Uses:     uses,
		Note:     func(note string) { got = append(got, note) },
	})
	if err != nil {
		return err.Error()
	}
	defer source.Close()
	for {
		input, line, err := source.Next()
		if refused, ok := errors.AsType[*rule.InputError](err); ok {
			input = []byte(refused.Err.Error())
		} else if errors.Is(err, io.EOF) {
			return strings.Join(got, " ")
		} else if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%d:%.70s", line, input))
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	long := `{"a":"` + strings.Repeat("x", 280<<10)
	const titled = "the header is on line 3, and what is above it was skipped as a title\n  line 1: \"Orders, March\" "
	for _, c := range [][2]string{
		{
			"a\nx\nSmith, J\ny\n",
			`2:{"a":"x"} 3:the row has 2 cells, but the header has 1; a cell that holds ',' must  4:{"a":"y"}`,
		},
		{"a\nx\np;q\ny\n", `2:{"a":"x"} 3:{"a":"p;q"} 4:{"a":"y"}`},
		{"a\n100,50\n200,75\n", "2:the row has 2 cells"},
		{",a\n0,100\n1,200\n", `2:{"field":0,"a":100} 3:{"field":1,"a":200}`},
		{"a,b\n1,true\n2,false\n3,N/A\n", `2:{"a":1,"b":true} 3:{"a":2,"b":false} 4:{"a":3,"b":"N/A"}`},
		{"\uFEFF\r\n{\"a\":1}\r\n \r\n{\"a\":2}", `2:{"a":1} 4:{"a":2}`},
		{"\xff\xfe{\x00}\x00\n\x00", `1:{}`},
		{
			long + "\n" + long + long + "\n{}\n",
			fmt.Sprintf(`1:%.70s 2:it is larger than 307200 bytes (limits.input_bytes) 3:{}`, long),
		},
		{"[\n {\"a\": 1}\n]\n", "it is one JSON document"},
		{"", ""},

		{
			"Net Weight,couponCode\n1.50,007\n,8\n",
			`2:{"net_weight":1.5,"couponCode":"007"} 3:{"net_weight":null,"couponCode":8}`,
		},
		{"Orders, March\n\na;b\n1;x\n2;y\n", titled + `4:{"a":1,"b":"x"} 5:{"a":2,"b":"y"}`},
		{"sep=;\na;b\n1,5;x\n1.200,25;y\n", `3:{"a":1.5,"b":"x"} 4:{"a":1200.25,"b":"y"}`},
		{"a\tb\t\n 1 \t\"x\ny\"\t\n2\t\n", `2:{"a":1,"b":"x\ny"} 4:{"a":2,"b":null}`},
		{
			"a,b,c\n1,2,3\n4,56\n7,8,\n",
			`2:{"a":1,"b":2,"c":3} 3:the row has only 2 of the header's 3 cells; an empty cell still needs  4:{"a":7,"b":8,"c":null}`,
		},
		{
			"a,b\n1,2\n3,\"" + strings.Repeat("x\n", 1<<20),
			"the row after line 2 is larger than 307200 bytes (limits.input_bytes)",
		},
		{"PK\x03\x04\x14\x00", "the workbook is damaged"},
		{"a\x00,\x00b\x00\n\x00", "it is not UTF-8 text"},
		{"a, b, c\nx, y, \"z, 1\"\n", `2:{"a":"x","b":"y","c":"z, 1"}`},
		{"a,b\nTRUE,yes\nfalse,no\n", `2:{"a":true,"b":"yes"} 3:{"a":false,"b":"no"}`},
		{"a,b\n1,2,3\n4,5\n", `2:the row has 3 cells, but the header has 2; a cell that holds ',' must  3:{"a":4,"b":5}`},
		{"a,b\n1.234,2027-03-01\n", `2:{"a":1.234,"b":"2027-03-01"}`},
		{"a,b\n1,x\nn/a,y\n", `2:{"a":1,"b":"x"} 3:{"a":"n/a","b":"y"}`},
		{"a;b\n1.234;x\n", `line 2: the a "1.234" could have a decimal point or a decimal comma`},
		{"a;b\n1,234;x\n", `line 2: the a "1,234" could have a decimal point or a decimal comma`},
		{"a,b\n5,x\n\"1,234.50\",y\n", `line 3: the a "1,234.50" looks like a number with separators`},
		{"a,b\nx,1\ny,2\nTotal:,3\n", `line 4 begins with "Total:", so it looks like a row of totals`},
		{"a,b\nTotal,1\ny,2\n", `2:{"a":"Total","b":1} 3:{"a":"y","b":2}`},
		{"a,b\n5,x\n−7.25,y\n", `line 3: the a "−7.25" looks like a number`},
		{"a,b\n5,x\n7-,y\n", `line 3: the a "7-" looks like a number`},
		{"a,b\n$5,x\n", `line 2: the a "$5" looks like a number`},
		{"a,b\n1.23E+15,x\n", `line 2: the a "1.23E+15" looks like a number`},
		{"a,b\n1,\"x\n2,y\n", "the row on line 2 has a quote that is not closed"},
		{"a,b\r1,2\r", `2:{"a":1,"b":2}`},
		{"a,b\n1,n\xe9\n", "2:the row is not UTF-8 text"},
	} {
		if got := read(t, c[0], nil); !strings.HasPrefix(got, c[1]) || strings.HasSuffix(c[1], "}") && got != c[1] {
			t.Errorf("%.80q\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestABinaryFileIsRefusedWithAdviceForItsName(t *testing.T) {
	for _, c := range []struct{ name, start, want string }{
		{"rates.xlsx", "PK\x03\x04\x14\x00", "the workbook is damaged"},
		{"rates.XLS", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\n", "it is an Excel 97-2003 workbook"},
		{"orders.jsonl.gz", "\x1f\x8b\x08\x08\n", "it is compressed"},
		{"orders.jsonl", "\x1f\x8b\x08\x08\n", "it is not UTF-8 text"},
		{"orders.csv", "\x89PNG\x00\r\n", "it is not UTF-8 text"},
	} {
		if got := readNamed(t, c.name, c.start, nil); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestColumnTypesCanBeGiven(t *testing.T) {
	got := read(t, "a\tb\tc\td\n1,234\t1,234\tNo\t5\n0,100\t\ty\t6\n",
		map[string]Type{"A": Number, "b": DecimalComma, "c": Boolean, "d": Text})
	if want := `2:{"a":1234,"b":1.234,"c":false,"d":"5"} 3:the a "0,100" is not a number with a decimal point`; got != want {
		t.Errorf("got %s", got)
	}
	if got := read(t, "a,b\nTotal,−2\n", map[string]Type{"a": Text, "b": Number}); got != `2:{"a":"Total","b":-2}` {
		t.Errorf("got %s", got)
	}
}

func TestKeysAreComparedWithThoseThatTheRuleReads(t *testing.T) {
	for _, c := range [][2]string{
		{"amount,region,other\n1,x,$2\n", `2:{"amount":1,"region":"x","other":"$2"}`},
		{"amount,regoin\n1,2\n", `it has no column for region, which the rule reads, but has the heading "regoin"`},
		{
			"10.5,north\n7,south\n",
			"its first row is data, not a header; add a row that names the columns, such as amount,region",
		},
		{"price,zone\n1,2\n", "there is no column for amount or region, so no input has that; the columns are price, zone"},
	} {
		if got := read(t, c[0], nil, "amount", "region"); !strings.HasPrefix(got, c[1]) {
			t.Errorf("%q\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}
