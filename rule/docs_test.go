package rule_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/rule"
)

func page(t *testing.T, name string) string {
	data, err := os.ReadFile("../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

var (
	ruleExample  = regexp.MustCompile("(?s)```dvl\n(.*?)```(?:\n\nGiven `([^`]*)` it responds `([^`]*)`)?")
	exampleTable = regexp.MustCompile(`\| Example \| Gives \|\n.*\n((?:\|.*\n)+)`)
	exampleRow   = regexp.MustCompile("\\| `([^`]*)` \\| `([^`]*)` \\|\n")
)

func TestExamplesOfTheLanguagePage(t *testing.T) {
	text := page(t, "language.md")
	count := 0
	responds := func(p *rule.Program, input, want string) {
		count++
		if result := run(t, p, input, rule.Options{}); string(result.Response) != want {
			t.Errorf("%sgives %s; the page says %s", p.Sources()[0].Text, result.Output, want)
		}
	}
	for _, example := range ruleExample.FindAllStringSubmatch(text, -1) {
		if p := compiled(t, example[1]); len(p.Warnings()) > 0 {
			t.Errorf("an example has warnings: %v", p.Warnings())
		} else if example[2] != "" {
			responds(p, example[2], example[3])
		}
	}
	for _, table := range exampleTable.FindAllStringSubmatch(text, -1) {
		for line := range strings.Lines(table[1]) {
			row := exampleRow.FindStringSubmatch(line)
			if row == nil {
				t.Fatalf("no example in %q", line)
			}
			responds(compiled(t, "Respond with "+row[1]),
				`{"xs":[3,1,2,3],"pets":[{"age":9,"kind":"cat"},{"age":2,"kind":"dog"}]}`, row[2])
		}
	}
	if count < 80 {
		t.Errorf("only %d examples were found", count)
	}
}

func TestInstructionSetPage(t *testing.T) {
	_, text, _ := strings.Cut(page(t, "formats.md"), "\n## The artifact and its instruction set\n")
	for op := range bytecode.NumOps {
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + op.String() + "`").MatchString(text) {
			t.Errorf("the op %v has no row", op)
		}
	}
	_, example, _ := strings.Cut(text, "```json\n")
	example, _, _ = strings.Cut(example, "\n")
	p, err := rule.Load([]byte(example))
	if err != nil {
		t.Fatal(err)
	}
	if result := run(t, p, `{"n":2}`, rule.Options{}); string(result.Response) != "3" || result.Instructions != 2 {
		t.Errorf("the example gives %+v", result)
	}
}

// Each cost is worked out from the page, for a rule that computes one value and responds with nil.
func TestCostsMatchTheInstructionSetPage(t *testing.T) {
	input := `{"t":"` + strings.Repeat("ab, ", 16) + `","xs":[4,3,2,1,4,3,2,1],"r":{"k":1},"day":"2027-01-31"}`
	for expression, want := range map[string]int64{
		`1 / 4`: 8, `1 / 3`: 8 + 64, `2 ** 10`: 400, `" 12345 " * 2`: 0, `t plus t`: 2 + 2 + 1,
		`sum of xs`: 8, `average of xs`: 8 + 8, `max of xs`: 8, `reverse xs`: 1, `sort xs`: 8 + 16*4,
		`unique of xs`:   8 * (8 + 1),
		`zip xs with xs`: 8, `entries of r`: 1, `group (list of r, r) by k`: 2*(16+1) + 2 + 1, `join xs with ","`: 8 + 8 + 1,
		`uppercase t`: 2 + 16 + 3, `split t by ","`: 2 + 17*2, `replace "a" in t with ""`: 2 + 16 + 2, `length of t`: 2,
		`add 1 days to day`: 8 + 1, `days between day and day`: 16,
		`first match of "z+" in t`: 32*(2+3) + 2 + 65, `t matches pattern "(a|b)*\\d{2,3}"`: 32*(13+16) + 2 + 65*5,
		`4 ** 0.5`: 5000, `all matches of "ab" in t`: 32*(2+3) + 2 + 65 + 16*(10+2+2),
	} {
		if got := run(t, compiled(t, "x equals "+expression+"\nRespond with nil"), input,
			rule.Options{}).Instructions - 2; got != want {
			t.Errorf("%s costs %d more than 1; the page says %d", expression, got, want)
		}
	}
}
