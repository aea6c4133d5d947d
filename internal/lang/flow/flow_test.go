package flow_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang/flow"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

func bound(n int64) *types.Bound { return &types.Bound{Value: value.Int(n)} }

func oneOf(optional bool, choices ...value.Value) *types.Type {
	kind := types.Text
	if choices[0].Kind() == value.KindNumber {
		kind = types.Number
	}
	return &types.Type{Kind: kind, Optional: optional, Choices: choices}
}

// inputType is declared for every rule in testdata.
var inputType = &types.Type{Kind: types.Record, Fields: []types.Field{
	{Key: "age", Type: &types.Type{Kind: types.Number, Whole: true, Low: bound(0), High: bound(120)}},
	{Key: "income", Type: &types.Type{Kind: types.Number}},
	{Key: "member", Type: &types.Type{Kind: types.Boolean}},
	{Key: "born", Type: &types.Type{Kind: types.Date}},
	{Key: "sent", Type: &types.Type{Kind: types.Time}},
	{Key: "tier", Type: oneOf(false, value.Text("gold"), value.Text("silver"))},
	{Key: "plan", Type: oneOf(true, value.Text("basic"), value.Text("full"))},
	{Key: "sizes", Type: &types.Type{Kind: types.List, Element: oneOf(false, value.Int(1), value.Int(2))}},
	{Key: "address", Type: &types.Type{Kind: types.Record, Optional: true, Fields: []types.Field{
		{Key: "zip", Type: &types.Type{Kind: types.Text}},
	}}},
}}

func parse(t testing.TB, source string) *syntax.Program {
	t.Helper()
	return parseWith(t, source, func(syntax.Source, string) (syntax.Source, error) {
		return syntax.Source{}, errors.New("there are no files")
	})
}

func parseWith(t testing.TB, source string, importer syntax.Importer) *syntax.Program {
	t.Helper()
	p := syntax.Parse(syntax.Source{Path: "rule.dvl", ID: "rule.dvl", Text: source}, importer, 200)
	if len(p.Errors) > 0 {
		t.Fatalf("line %d: %s\nin:\n%.2000s", p.Errors[0].Line, p.Errors[0].Message, source)
	}
	p.Warnings = nil
	return p
}

// findings checks p, and returns what is found as "LINE error: MESSAGE" or "LINE warning: MESSAGE".
func findings(t testing.TB, p *syntax.Program) (found []string) {
	t.Helper()
	flow.Check(p)
	for i, d := range slices.Concat(p.Errors, p.Warnings) {
		kind := "warning"
		if i < len(p.Errors) {
			kind = "error"
		}
		if d.Hint == "" {
			t.Errorf("%q has no hint", d.Message)
		}
		found = append(found, fmt.Sprintf("%d %s: %s", d.Line, kind, d.Message))
	}
	return found
}

var annotation = regexp.MustCompile(`# (error|warning): (.*)`)

// expect checks that the findings in p are those that the comments in source give.
func expect(t *testing.T, p *syntax.Program, source string) {
	t.Helper()
	found := findings(t, p)
	for i, line := range strings.Split(source, "\n") {
		want := annotation.FindStringSubmatch(line)
		if want == nil {
			continue
		}
		at := slices.IndexFunc(found, func(f string) bool {
			return strings.HasPrefix(f, fmt.Sprintf("%d %s", i+1, want[1])) && strings.HasSuffix(f, want[2])
		})
		if at < 0 {
			t.Errorf("line %d lacks the %s: %s", i+1, want[1], want[2])
		} else {
			found = slices.Delete(found, at, at+1)
		}
	}
	for _, f := range found {
		t.Errorf("unexpected: %s", f)
	}
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return syntax.NormalizeLineEnds(string(data))
}

func TestSmallRules(t *testing.T) {
	for file, id := range map[string]string{"end.txt": "test", "dead.txt": ""} {
		for _, section := range strings.Split(read(t, filepath.Join("testdata", file)), "\n-- ")[1:] {
			name, source, _ := strings.Cut(section, "\n")
			t.Run(name, func(t *testing.T) {
				p := parse(t, source)
				p.Header.ID = id
				p.InputType = inputType
				expect(t, p, source)
			})
		}
	}
}

func TestOnlyAGovernedRuleMustRespond(t *testing.T) {
	const source = "Respond with 1 if score > 5"
	expect(t, parse(t, source), source)
}

func TestAMessageNamesAnotherFile(t *testing.T) {
	const source = "Import \"limits.dvl\"\nRespond with 1 if n > 9"
	p := parseWith(t, source, func(syntax.Source, string) (syntax.Source, error) {
		return syntax.Source{Path: "limits.dvl", ID: "limits.dvl", Text: "\n\nRequire n < 5"}, nil
	})
	expect(t, p, "\n# warning: the test on line 3 of limits.dvl has already ruled it out")
}

func TestCompilingReportsWhatIsFound(t *testing.T) {
	const source = `Rule:
  id: test
  version: 1.0.0
inputs:
  tier: one of "gold", "silver"
Function band(score):
  found equals "low"
  found equals "high" if score > 5
  Return 1 if found is "top"
  Return 2
Respond with band(7) if tier is "gold"
`
	_, err := rule.Compile("rule.dvl", []byte(source), rule.Limits{})
	if err == nil || !strings.Contains(err.Error(), `without responding when tier is "silver"`) {
		t.Errorf("got %v", err)
	}
	p, err := rule.Compile("rule.dvl", []byte(source+`Respond with 0 if tier is "silver"`), rule.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	const want = `this branch can never run: found is only ever "high" or "low" here`
	if warnings := p.Warnings(); len(warnings) != 1 || warnings[0].Message != want {
		t.Errorf("got %v", warnings)
	}
}

// Two expressions count as one value if what pass.term reads of them is the same. A field that it ignored would make
// two different values one, and warnings false.
func TestEveryFieldOfAnExpressionIsAccountedFor(t *testing.T) {
	for want, node := range map[string]any{
		"Pos X Key Words":               syntax.Field{},
		"Pos Op Args Layout":            syntax.Call{},
		"Pos First Rest":                syntax.Chain{},
		"Pos Op X Places Mode Explicit": syntax.Round{},
		"Pos Items":                     syntax.List{},
		"Pos Table Keys Default":        syntax.LookUp{},
		"Pos Key Record Default":        syntax.Get{},
		"Pos Form List Body Descending": syntax.Each{},
		"Pos Op A B":                    syntax.Compare{},
		"Pos X Low High":                syntax.Between{},
		"Pos X Keys":                    syntax.Present{},
	} {
		var fields []string
		for f := range reflect.TypeOf(node).Fields() {
			fields = append(fields, f.Name)
		}
		if got := strings.Join(fields, " "); got != want {
			t.Errorf("%T has the fields %s; make pass.term allow for the new one, and list it here", node, got)
		}
	}
}

func TestNothingIsFoundInTheProjectsOwnRules(t *testing.T) {
	const root = "../../.."
	check := func(path, source string) {
		p := parseWith(t, source, func(_ syntax.Source, name string) (syntax.Source, error) {
			return syntax.Source{Path: name, ID: name, Text: read(t, filepath.Join(filepath.Dir(path), name))}, nil
		})
		if found := findings(t, p); found != nil {
			t.Errorf("%s: %q", path, found)
		}
	}
	// The benchmarks are a module of their own, which this one cannot import.
	benchmarks := read(t, root+"/bench/workload/workload.go")
	workloads := regexp.MustCompile("`(Rule:[^`]*)`").FindAllStringSubmatch(benchmarks, -1)
	for _, literal := range workloads {
		check("workload.go", literal[1])
	}
	examples, _ := filepath.Glob(root + "/examples/*/*.dvl")
	for _, path := range examples {
		check(path, read(t, path))
	}
	pages, _ := filepath.Glob(root + "/docs/*.md")
	shown := 0
	for _, path := range append(pages, root+"/README.md") {
		for _, block := range regexp.MustCompile("(?s)```dvl[^\n]*\n(.*?)```").FindAllStringSubmatch(read(t, path), -1) {
			check(path, block[1])
			shown++
		}
	}
	if len(workloads) < 3 || len(examples) < 4 || shown < 4 {
		t.Errorf("found only %d workloads, %d examples and %d rules in the manual", len(workloads), len(examples), shown)
	}
}

// repeat formats a text for each number below n.
func repeat(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func nested(opener string, body string) string {
	const depth = 190
	var b strings.Builder
	for i := range depth {
		fmt.Fprintf(&b, "%*s%s\n", i, "", fmt.Sprintf(opener, i))
	}
	for line := range strings.Lines(body) {
		fmt.Fprintf(&b, "%*s%s", depth, "", line)
	}
	return b.String()
}

// Each rule is far past the budget, or would be if its work grew faster than its size.
func TestLargeRulesGetTheStructuralAnswerCheaply(t *testing.T) {
	const n = 10_000
	long := `"` + strings.Repeat("x", 1<<19) + `"`
	for name, source := range map[string]string{
		"names":    repeat(n, "Respond with 1 if x%d > 5\n"),
		"values":   repeat(n, "Respond with 1 if x is %d\n"),
		"pairs":    repeat(n, "Respond with 1 if x%[1]d and y%[1]d\n"),
		"assigned": repeat(n, "y%[1]d equals 1 if x%[1]d\n") + repeat(n, "Respond with 1 if y%d is 1 and z\n"),
		"whens":    "Case x:\n" + repeat(n, "  When %[1]d:\n    y equals %[1]d\n") + "Respond with 1 if y is 5\n",
		"or":       "Respond with 1 if " + repeat(n, "x%[1]d and y%[1]d or ") + "z\n",
		"list":     "xs equals list of " + repeat(n, "%d, ") + "0\n" + repeat(n, "Respond with 1 if x%d is in xs\n"),
		"text":     "t equals " + long + "\n" + repeat(n, "u%[1]d equals t\nRespond with 1 if x%[1]d is u%[1]d\n"),
		"sum":      repeat(n, "x equals x * %d + y\n") + "Respond with 1 if x > 5\n",
		"fields":   "y equals x\n" + repeat(n, "y equals y.f%[1]d\nRespond with 1 if y is %[1]d\n"),
		"loops":    nested("For each x%[1]d in xs%[1]d:", repeat(n/2, "y%[1]d equals y%[1]d is 1 if y%[1]d\n")),
		"tries":    nested("Try: # %d", repeat(n/2, "y equals %d if y is 1\n")),
		"ifs":      nested("If x%d > 1:", repeat(n/2, "y equals x%d * 2\n")) + "Respond with 1 if z\n",
	} {
		p := parse(t, source+"Respond with 1 if last\nRespond with 1\nPrint 2")
		p.Header.ID = "test"
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		found := findings(t, p)
		runtime.ReadMemStats(&after)
		if len(found) == 0 || !strings.HasSuffix(found[len(found)-1], "always responds") {
			t.Errorf("%s: %.3q", name, found)
		}

		p.Body = p.Body[:len(p.Body)-2]
		found = findings(t, p)
		if !slices.ContainsFunc(found, func(f string) bool { return strings.Contains(f, "without responding") }) {
			t.Errorf("%s: the end is not reported", name)
		}
		allocated := (after.TotalAlloc - before.TotalAlloc) >> 20
		t.Logf("%s: %d MiB", name, allocated)
		if allocated > 200 {
			t.Errorf("%s: %d MiB were allocated", name, allocated)
		}
	}
}

func TestARepeatedWhenIsFoundInACaseOfAnySize(t *testing.T) {
	source := "Case x:\n" + repeat(10_000, "  When %d:\n    Print 1\n") +
		"  When 3:  # warning: the When on line 8 has the same value\n    Print 2"
	expect(t, parse(t, source), source)
}
