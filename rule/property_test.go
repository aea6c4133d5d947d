package rule_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise/rule"
)

func run(t testing.TB, p *rule.Program, input string, opts rule.Options) *rule.Result {
	t.Helper()
	result, err := p.Run(t.Context(), []byte(input), opts)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func jsonOf(t testing.TB, v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Append and Pop work in place where they can. The model always copies.
func TestAppendAndPopNeverChangeACopy(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 60 {
		var source strings.Builder
		lists := [3][]int{{}, {}, {}}
		kept := [][]int{}
		source.WriteString("v0 equals empty list\nv1 equals v0\nv2 equals v0\nkept equals v0\n")
		for n := range 150 {
			switch a, b := r.IntN(3), r.IntN(3); r.IntN(12) {
			case 0:
				fmt.Fprintf(&source, "v%d equals v%d\n", a, b)
				lists[a] = lists[b]
			case 1:
				fmt.Fprintf(&source, "Append %s to kept\n",
					fmt.Sprintf([]string{"v%d", "(v%d)", "first of list of v%d"}[r.IntN(3)], a))
				kept = append(kept, lists[a])
			case 2:
				fmt.Fprintf(&source,
					"Set holder.x to v%d\nPop from v%[1]d and save as top\nAppend 0 to v%[1]d\nAppend holder.x to kept\n", a)
				kept = append(kept, lists[a])
				lists[a] = append(slices.Clone(lists[a][:max(len(lists[a])-1, 0)]), 0)
			case 3:
				source.WriteString("garbage equals split \"a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z\" by \",\"\n")
			case 4, 5, 6:
				fmt.Fprintf(&source, "Pop from v%d and save as top\n", a)
				lists[a] = lists[a][:max(len(lists[a])-1, 0)]
			default:
				fmt.Fprintf(&source, "Append %d to v%d\n", n, a)
				lists[a] = append(slices.Clone(lists[a]), n)
			}
		}
		p := compiled(t, source.String()+"Respond with list of v0, v1, v2, kept")
		want := jsonOf(t, []any{lists[0], lists[1], lists[2], kept})
		// The small limit makes censuses, which move every list.
		for _, memory := range []int64{0, int64(len(want))*20 + 3000} {
			if got := run(t, p, "{}", rule.Options{Limits: rule.Limits{MemoryBytes: memory}}); string(got.Response) != want {
				t.Fatalf("%s\ngives %s; want %s", &source, got.Output, want)
			}
		}
	}
}

func TestAStackTakesConstantTime(t *testing.T) {
	p := compiled(t, `
n equals 0
While n < rounds:
  n equals n + 1
  Append n to stack
  Append n to stack
  If count of stack > 0 and last of stack is n and stack is not empty:
    Pop from stack and save as top
Respond with count of stack`)
	if result := run(t, p, `{"rounds":10000}`, rule.Options{}); string(result.Response) != "10000" ||
		result.Instructions > 20*10000 {
		t.Errorf("%s in %d instructions", result.Output, result.Instructions)
	}
}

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
			`(all matches of "\\w" in E)`, "(join xs with E)",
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

func (g generator) rule() string {
	source := "inputs:\n x\n y\n term in months\n zip code\n xs\n r\n n\n"
	for range 6 {
		source += "Try:\n " + strings.ReplaceAll(g.expand("S", 3), "\n", "\n ") + "\n"
	}
	return source
}

// Replay compares instruction counts, so they must not depend on the path that the VM takes.
func TestTracingAndReuseChangeNothing(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(2, 2))}
	inputs := []string{
		`{"x":3,"y":4,"term_in_months":12,"zip_code":5,"xs":[3,1,2],"n":0}`, `{"y":0.5,"x":"a","xs":[],"r":{"k":1}}`,
		`{"xs":[{"k":1},"b"],"r":{"j":0,"k":2},"zip_code":1e30,"x":2,"y":2}`,
	}
	ended := map[rule.Status]int{}
	for range 150 {
		source := g.rule()
		p := compiled(t, source)
		reused := newRunner(t, p)
		for range 8 {
			input := inputs[g.IntN(len(inputs))]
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

// The VM walks a text itself, to count its work. Package regexp says what it must find.
func TestPatternsAgreeWithRegexp(t *testing.T) {
	p := compiled(t, `Respond with list of (all matches of p in t), (replace matches of p in t with "<$0>"), (t matches pattern p)`)
	parts := []string{
		"a",
		"b",
		"é",
		".",
		`\b`,
		`\B`,
		"^",
		"$",
		"(?m)",
		"(?i)",
		"|",
		"a*",
		"b+?",
		"(a|ab)",
		`\s?`,
		`\pL`,
		"[^a]",
		`\Qa`,
	}
	r := rand.New(rand.NewPCG(3, 3))
	for range 1500 {
		var pattern, text string
		for range r.IntN(5) {
			pattern += parts[r.IntN(len(parts))]
		}
		for range r.IntN(8) {
			text += []string{"a", "b", "A", "é", " ", "\n"}[r.IntN(6)]
		}
		re := regexp.MustCompile(pattern)
		all := []any{}
		for _, match := range re.FindAllString(text, -1) {
			all = append(all, match)
		}
		var got any
		result := run(t, p, jsonOf(t, map[string]string{"p": pattern, "t": text}), rule.Options{})
		if want := []any{all, re.ReplaceAllString(text, "<$0>"), re.MatchString(text)}; json.Unmarshal(result.Response,
			&got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s in %s gives %s; want %q", strconv.Quote(pattern), strconv.Quote(text), result.Output, want)
		}
	}
}
