package rule_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/rule"
)

// A generator writes rules from templates, in which a capital stands for a random part.
type generator struct{ *rand.Rand }

var (
	templates = map[string][]string{
		"V": {"x", "y", "term in months", "zip code"},
		"E": {
			"V", "V", "n", "0", "1", "7", "-2", "0.25", "4000000000", `"a"`, `"12"`, `"2027-01-31"`, "nil", "xs", "r.k", "(C)",
			"(E + E)", "(E * E + E)", "(E modulo E + E)", "(E - E)", "(E / E)", "(round E to 1 decimal place)",
			"(list of E, E)",
			"(record with E as k)", "count of E", "(sum of xs)", "(map xs to (E))", "(filter xs where item > E)",
			"(sort xs)", "(uppercase E)",
			`(all matches of "\\w" in E)`, "(join xs with E)", "(unique of xs)",
			"larger(E, E)", "above(E)", "(look up E in r otherwise E)", "(range from E to 3)", "(sort xs descending)",
			"(floor of E)", "(weekday of E)", "(add E business days to E)", `(date from E in zone "Asia/Kathmandu")`,
		},
		"C": {"E is E", "E < E", "E >= E", "E is missing", "not C", "(C) and (C)", "(C) or (C)", "E is in xs"},
		"S": {
			"V equals E", "V equals E", "V equals E if C", "Append E to xs", "Pop from xs and save as V", "Set r.k to E",
			"Print E",
			"Expect V equals E as \"id\"", "If C:\n B\nOtherwise:\n B", "For each V in xs:\n B", "Try:\n B\n B",
			"Try:\n B\nOtherwise:\n B",
			"n equals 0\nWhile n < 3:\n B\n n equals n + 1", "Case E:\n When E:\n  B",
		},
	}
	placeholder = regexp.MustCompile(`\b[VEC]\b|(?m)^ +B`)
)

func (g generator) expand(part string, depth int) string {
	choices := templates[part]
	if depth <= 0 {
		choices = choices[:min(len(choices), map[string]int{"V": 4, "E": 15, "C": 4, "S": 8}[part])]
	}
	return placeholder.ReplaceAllStringFunc(choices[g.IntN(len(choices))], func(hole string) string {
		if indent, block := strings.CutSuffix(hole, "B"); block {
			return indent + strings.ReplaceAll(g.expand("S", depth-1), "\n", "\n"+indent)
		}
		return g.expand(hole, min(depth-1, 1))
	})
}

const (
	generatedInputs    = "inputs:\n x\n y\n term in months\n zip code\n xs\n r\n n\n"
	generatedFunctions = `Function larger(p, q):
 Return p if p > q
 Return q
Function above(least):
 For each k in xs:
  Append larger(k, least) to found if k > least
 Return count of found
`
)

var generatedRuns = []string{
	`{"x":3,"y":4,"term_in_months":12,"zip_code":5,"xs":[3,1,2],"n":0}`, `{"y":0.5,"x":"a","xs":[],"r":{"k":1}}`,
	`{"xs":[{"k":1},"b"],"r":{"j":0,"k":2},"zip_code":1e30,"x":2,"y":2}`, `{"x":"7","y":7,"r":"k","n":12}`,
}

func compiles(source string) bool {
	_, err := rule.Compile(mainFile, []byte(source), rule.Limits{})
	return err == nil
}

// rule returns a rule of six statements. It leaves out those in which the compiler sees a slip.
func (g generator) rule() string {
	source := generatedInputs + generatedFunctions
	for statements := 0; statements < 6; {
		longer := source + "Try:\n " + strings.ReplaceAll(g.expand("S", 3), "\n", "\n ") + "\n"
		if compiles(longer) {
			source = longer
			statements++
		}
	}
	return source
}

// Replay compares instruction counts, so they must not depend on the path that the VM takes.
func TestTracingAndReuseChangeNothing(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(2, 2))}
	ended := map[rule.Status]int{}
	for range 100 {
		source := g.rule()
		p := compiled(t, source)
		reused := newRunner(t, p)
		for range 8 {
			input := generatedRuns[g.IntN(len(generatedRuns))]
			limits := rule.Limits{
				Instructions: []int64{1 + g.Int64N(200), 5000}[g.IntN(2)],
				MemoryBytes:  []int64{1 + g.Int64N(3000), 0}[g.IntN(2)],
			}
			traced, err := p.NewRunner(rule.Options{Limits: limits, Trace: func(rule.Event) {}})
			if err != nil || reused.Configure(rule.Options{Limits: limits}) != nil {
				t.Fatal(err)
			}
			want, errWant := traced.Run(t.Context(), []byte(input))
			got, errGot := reused.Run(t.Context(), []byte(input))
			if errWant != nil || errGot != nil || fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%s\non %s with %+v\nreused: %+v, %v\ntraced: %+v, %v",
					source, input, limits, got, errGot, want, errWant)
			}
			ended[got.Status]++
		}
	}
	if ended[rule.Finished] < 100 || ended[rule.Failed] < 100 {
		t.Errorf("the rules are too much alike: %v", ended)
	}
}

func TestACallGivesWhatItsBodyGives(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(7, 7))}
	responded := 0
	for range 500 {
		expression := g.expand("E", 3)
		direct := generatedInputs + generatedFunctions + "Respond with " + expression
		if !compiles(direct) {
			continue
		}
		// The parameters hide the inputs of the same names, and the first call leaves other values in them.
		called := generatedInputs + generatedFunctions + "Function f(y, x):\n Return " + expression +
			"\nTry:\n earlier equals f(x, y)\nRespond with f(y, x)"
		withBody := compiled(t, direct)
		withCall := compiled(t, called)
		for _, input := range generatedRuns {
			want := run(t, withBody, input, rule.Options{})
			got := run(t, withCall, input, rule.Options{})
			if got.Status != want.Status || !bytes.Equal(got.Response, want.Response) {
				t.Fatalf("%s on %s gives %s, and in a function %s", expression, input, want.Output, got.Output)
			}
			if got.Status == rule.Responded {
				responded++
			}
		}
	}
	if responded < 300 {
		t.Errorf("only %d runs responded", responded)
	}
}

func TestASlipStopsARunAndChangesNoAnswer(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(8, 8))}
	same := 0
	stopped := 0
	for range 1000 {
		source := generatedInputs + "Respond with " + g.expand([]string{"E", "C"}[g.IntN(2)], 3)
		strict, err := rule.Compile(mainFile, []byte(source), rule.Limits{})
		if err != nil {
			continue
		}
		lenient, err := rule.Load(bytes.Replace(strict.Artifact(), []byte(`"instruction_set":2`), []byte(`"instruction_set":1`), 1))
		if err != nil {
			continue // it has a newer op
		}
		for _, input := range generatedRuns {
			was := run(t, lenient, input, rule.Options{})
			now := run(t, strict, input, rule.Options{})
			switch {
			case now.Status == rule.Responded && bytes.Equal(now.Output, was.Output):
				same++
			case now.Status == rule.Responded:
				t.Fatalf("%s\non %s gives %s, and under instruction set 1 %s", source, input, now.Output, was.Output)
			case was.Status == rule.Responded:
				stopped++
			}
		}
	}
	if same < 300 || stopped < 10 {
		t.Errorf("%d runs are the same, and %d stop at a slip", same, stopped)
	}
}
