package flow_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang/flow"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// An input of the generated rules. Its world has a value for every way in which its tests can come out together.
type input struct {
	key   string
	world string   // a JSON list
	tests []string // conditions
	lines []string // statements
	types []*types.Type
}

var numberTypes = []*types.Type{
	{Kind: types.Number},
	{Kind: types.Number, Whole: true, Optional: true},
	{Kind: types.Number, Low: bound(1), High: bound(2)},
}

func numberInput(key string) input {
	tests := []string{"@ is missing", "@ is present", "@ is in list of 1, 2", "@ is between 1 and 2", "2 > @", "@ * 2 > 2"}
	for _, op := range []string{"<", "<=", ">", ">=", "is", "is not"} {
		tests = append(tests, "@ "+op+" 1", "@ "+op+" 2", "@ "+op+" k")
	}
	return input{
		key: key, world: `[null,"a","b","1.75","1","2.0",-1,0,1,1.25,1.5,2,3,4]`, tests: tests, types: numberTypes,
		lines: []string{"k equals @", "k equals @ * 2", "@ equals 1", "@ must be at least 1", "Print @ * 2"},
	}
}

var inputs = []input{
	numberInput("n"),
	numberInput("m"),
	{
		key: "tier", world: `[null,"a","b","c","ab",""," ",0,[],["a"]]`,
		tests: []string{
			`@ is "a"`, `@ is "b"`, `@ is not "a"`, `@ is blank`, `@ is empty`, `@ is in list of "a", "b"`,
			`@ contains "a"`, `@ matches shape "text"`,
		},
		lines: []string{`@ equals "b"`, `@ must be present`},
		types: []*types.Type{oneOf(false, value.Text("a"), value.Text("b")), {Kind: types.Text, Optional: true}},
	},
	{
		key: "flag", world: `[true,false,null,"a"]`, tests: []string{"@", "@", "@ is true", "@ is missing"},
		lines: []string{"seen equals @", "@ equals true", "@ equals seen"},
		types: []*types.Type{{Kind: types.Boolean}, {Kind: types.Boolean, Optional: true}},
	},
	{
		key: "day", world: `[null,"2026-12-30","2026-12-31","2027-01-01","2027-1-1","2027-01-02"]`,
		tests: []string{
			`@ < "2027-01-01"`, `@ <= "2026-12-31"`, `@ >= "2027-01-01"`, `@ > "2027-01-01"`, `@ is "2027-01-01"`,
		},
		types: []*types.Type{{Kind: types.Date}},
	},
	{
		key: "r", world: `[null,0,"",[],{},{"z":0},{"f":0},{"f":1},{"f":1.5},{"f":2},{"f":3},{"f":"a"}]`,
		tests: []string{"@ is missing", "@ is empty", "@ has field f", "@.f is 1", "@.f > 1", "@.f <= 1", "@.f is missing"},
		lines: []string{"Set @.f to 1", "k equals @.f"},
		types: []*types.Type{{Kind: types.Record, Optional: true, Fields: []types.Field{{Key: "f", Type: numberTypes[0]}}}},
	},
	{
		key: "xs", world: `[null,"","a",[],[1],[2],[1,2],[2,1,1]]`,
		tests: []string{"@ is empty", "count of @ > 0", "count of @ is 1", "(any of @ where item > 1)", "2 is in @"},
		lines: []string{"Append 1 to @", "Pop from @ and save as popped"},
		types: []*types.Type{{Kind: types.List, Element: oneOf(false, value.Int(1), value.Int(2))}},
	},
}

type generator struct {
	*rand.Rand
	inputs       []input
	tests, lines []string
	text         strings.Builder
}

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
	g.tests = []string{"seen", "seen", "k is 1", "k > 1", "k is missing"}
	g.lines = []string{"seen equals true", "k equals 1", "k equals 2", "k equals k + 1"}
	for _, i := range g.Perm(len(inputs))[:1+g.IntN(3)] {
		in := inputs[i]
		g.inputs = append(g.inputs, in)
		for range 4 { // few enough that they meet again
			g.tests = append(g.tests, strings.ReplaceAll(pick(g, in.tests), "@", in.key))
		}
		for _, line := range in.lines {
			g.lines = append(g.lines, strings.ReplaceAll(line, "@", in.key))
		}
	}
	if g.has("n") && g.has("m") {
		g.tests = append(g.tests, "n > m", "n <= m", "m > n", "n is m", "m is not n")
	}
	return g
}

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

func (g *generator) has(key string) bool {
	return slices.ContainsFunc(g.inputs, func(in input) bool { return in.key == key })
}

func (g *generator) condition(depth int) string {
	switch kind := g.IntN(9); {
	case depth > 1 || kind > 2:
		return pick(g, g.tests)
	case kind == 0:
		return "not (" + g.condition(depth+1) + ")"
	}
	return "(" + g.condition(depth+1) + pick(g, []string{") and (", ") or ("}) + g.condition(depth+1) + ")"
}

func (g *generator) block(depth, length int, inLoop bool) {
	line := func(parts ...string) { fmt.Fprintf(&g.text, "%*s%s\n", depth, "", strings.Join(parts, "")) }
	opens := func(loop bool, parts ...string) {
		line(parts...)
		g.block(depth+1, 1+g.IntN(2), inLoop || loop)
	}
	for range length {
		switch kind := g.IntN(24); {
		case kind < 6:
			line("Respond with 1 if ", g.condition(0))
		case kind < 9:
			line(pick(g, g.lines))
		case kind < 12:
			line(pick(g, g.lines[:3]), " if ", g.condition(0))
		case kind == 12:
			line(pick(g, []string{"Require ", "Fail with 1 if ", "seen equals "}), g.condition(0))
		case kind < 15 && inLoop:
			line(pick(g, []string{"Break", "Continue"}))
		case depth > 0 && kind < 17 || depth > 2:
			line(pick(g, []string{"Respond with 2", "Fail with 2", "Print 2"}))
		case kind < 20:
			opens(false, "If ", g.condition(0))
			for g.IntN(3) == 0 {
				opens(false, "Otherwise if ", g.condition(0))
			}
			if g.IntN(2) == 0 {
				opens(false, "Otherwise")
			}
		case kind == 20:
			opens(false, "Try")
			opens(false, "Otherwise")
		case kind == 21:
			opens(true, pick(g, []string{"While ", "Until "}), g.condition(0))
		case kind == 22 && g.has("xs"):
			opens(true, "For each k in xs")
		case g.has("n"):
			line("Case n")
			for range 1 + g.IntN(3) {
				line(" When ", pick(g, []string{"1", "2", "k"}))
				g.block(depth+2, 1, inLoop)
			}
		default:
			opens(true, "For each k in list of 1, 2")
		}
	}
}

// rule returns a rule without a Rule: section, and a type for its inputs.
func (g *generator) rule() (string, *types.Type) {
	declared := &types.Type{Kind: types.Record}
	g.text.WriteString("inputs:\n")
	for _, in := range g.inputs {
		fmt.Fprintf(&g.text, " %s\n", in.key)
		if in.types != nil && g.IntN(3) == 0 {
			declared.Fields = append(declared.Fields, types.Field{Key: in.key, Type: pick(g, in.types)})
		}
	}
	g.text.WriteString(pick(g, []string{"k equals 1\n", "k equals 2\n"}))
	g.block(0, 1+g.IntN(7), false)
	g.text.WriteString("seen equals false\n")
	return g.text.String(), declared
}

// world returns every input that fits a type.
func (g *generator) world(t *testing.T, declared *types.Type) []value.Value {
	world := []value.Value{value.Record()}
	for _, in := range g.inputs {
		values, err := value.ParseString(in.world)
		if err != nil {
			t.Fatal(err)
		}
		var larger []value.Value
		for _, record := range world {
			for _, v := range values.Items() {
				larger = append(larger, record.With(in.key, v))
			}
		}
		world = larger
	}
	checker := types.NewChecker(declared)
	return slices.DeleteFunc(world, func(v value.Value) bool { return !checker.Fits(&v) })
}

// coverage is what the runs of a rule did.
type coverage struct {
	began, held, failed map[int]bool // by line: statements, and the results of conditions
	finished            bool
}

func cover(t *testing.T, program *rule.Program, world []value.Value) coverage {
	c := coverage{began: map[int]bool{}, held: map[int]bool{}, failed: map[int]bool{}}
	runner, err := program.NewRunner(rule.Options{Limits: rule.Limits{Instructions: 400}, Trace: func(e rule.Event) {
		switch {
		case e.Kind == rule.Statement:
			c.began[e.At.Line] = true
		case e.Kind == rule.Condition && e.Result:
			c.held[e.At.Line] = true
		case e.Kind == rule.Condition:
			c.failed[e.At.Line] = true
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	for _, in := range world {
		result, err := runner.Run(t.Context(), value.Marshal(in))
		if err != nil {
			t.Fatal(err)
		}
		c.finished = c.finished || result.Status == rule.Finished
	}
	return c
}

var until = regexp.MustCompile(`^ *Until`)

func TestFindingsAgreeWithEveryRun(t *testing.T) {
	counts := map[string]int{}
	for seed := range uint64(2000) {
		g := newGenerator(seed)
		source, declared := g.rule()
		program, err := rule.Compile("rule.dvl", []byte(source), rule.Limits{})
		if err != nil {
			t.Fatalf("%v\nin:\n%s", err, source)
		}
		ran := cover(t, program, g.world(t, declared))
		p := parse(t, source)
		p.Header.ID = "test"
		p.InputType = declared
		flow.Check(p)

		wrong := func(message string) {
			t.Helper()
			t.Errorf("seed %d: %s\nwith the types of %q, in:\n%s", seed, message, declared.Keys(), source)
		}
		verdict := "sure to end"
		for _, d := range p.Warnings {
			line := int(d.Line)
			entered := ran.held
			if until.MatchString(strings.Split(source, "\n")[line-1]) {
				entered = ran.failed
			}
			switch {
			case strings.Contains(d.Message, "may reach its end"):
				verdict = "undecided"
			case strings.HasPrefix(d.Message, "this line") && ran.began[line],
				strings.HasPrefix(d.Message, "this branch") && entered[line]:
				wrong(fmt.Sprintf("line %d ran, but: %s", line, d.Message))
			default:
				counts["dead"]++
			}
		}
		switch {
		case len(p.Errors) > 0 && !ran.finished:
			wrong("no run finished, but: " + p.Errors[0].Message)
		case len(p.Errors) > 0:
			verdict = "proved"
		case !strings.Contains(source, "Respond"):
			continue
		case verdict == "sure to end" && ran.finished:
			wrong("a run finished, but nothing was reported")
		}
		counts[verdict]++
	}
	t.Log(counts)
	if counts["dead"] < 1000 || counts["proved"] < 500 || counts["sure to end"] < 100 {
		t.Errorf("too few rules test each claim: %v", counts)
	}
}
