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
