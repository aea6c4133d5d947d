package pattern

import (
	"errors"
	"flag"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var rounds = flag.Int("rounds", 4000, "how many random patterns to compare with package regexp")

func all(t *testing.T, g *Program, text string) (matches [][]int) {
	var s Search
	err := s.Start(g, text, 1<<30)
	for err == nil {
		var bounds []int
		bounds, err = s.Next()
		if bounds == nil {
			break
		}
		matches = append(matches, slices.Clone(bounds))
	}
	if err != nil {
		t.Fatal(err)
	}
	return matches
}

func pick(r *rand.Rand, from []string, most int) string {
	var b strings.Builder
	for range r.IntN(most + 1) {
		b.WriteString(from[r.IntN(len(from))])
	}
	return b.String()
}

func agrees(t *testing.T, r *rand.Rand, source string) {
	re, refusal := regexp.Compile(source)
	p, err := Parse(source)
	if (err == nil) != (refusal == nil) {
		t.Fatalf("%#q gives %v; regexp gives %v", source, err, refusal)
	} else if err != nil {
		return
	}
	g := p.Compile()
	if int64(len(g.steps)) > p.Weight() {
		t.Fatalf("%#q has %d steps and a weight of %d", source, len(g.steps), p.Weight())
	}
	for range 6 {
		text := pick(r, strings.Split("a,a,a,b,b,A,k,\u212a,é,É,ж,1,_,-,],{,\n, ", ","), 8)
		if got, want := all(t, g, text), re.FindAllStringSubmatchIndex(text, -1); !reflect.DeepEqual(got, want) {
			t.Fatalf("%#q in %q gives %v; regexp gives %v", source, text, got, want)
		}
	}
}

var atoms = strings.Fields(
	`a a b b K é . ^ $ \A \z \b \B \d \W \s \pL \P{Lu} \p{^Cyrillic} [ab] [^a] [^\W\d] [[:upper:]1] [[:^alpha:]] [à-ÿ] \x61 \Qa-\E \n`)

func randomPattern(r *rand.Rand, depth int) string {
	if depth == 0 {
		return atoms[r.IntN(len(atoms))]
	}
	a, b := randomPattern(r, depth-1), randomPattern(r, r.IntN(depth))
	counts := strings.Fields("* + ? *? +? ?? {2} {0} {0,2} {1,2}? {2,}")
	switch r.IntN(6) {
	case 0:
		return "(" + a + ")|" + b
	case 1:
		return "(|" + a + ")"
	case 2:
		return "(?" + pick(r, []string{"i", "m", "s", "U"}, 2) + ":" + a + ")"
	case 3:
		return a + b
	}
	return "(" + a + ")" + counts[r.IntN(len(counts))]
}

func TestMatchesAgreeWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range *rounds {
		agrees(t, r, randomPattern(r, 1+r.IntN(4)))
	}
}

func TestSyntaxAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	pieces := strings.Fields(
		`a b é ( ) (? (?: (?i) (?-i) i - | * + ? { } {1} {2, 0 1 7 9 , [ [^ ] ^ $ . \ \ \x \x{ \p \p{ L \Q \E \d [[:word:]] _ {1001} {40}`)
	for range *rounds * 5 {
		agrees(t, r, pick(r, pieces, 6))
	}
}

func TestNames(t *testing.T) {
	p, err := Parse(`(?P<a>x)(y)(?<b_2>z)`)
	if err != nil || p.Groups() != 3 || !reflect.DeepEqual(p.Names(), map[string]int{"a": 1, "b_2": 3}) {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestRefusals(t *testing.T) {
	for source, want := range map[string]string{
		`(?P<a>x)(?P<a>y)`: "name of its own", `(?P<a b>x)`: "name of its own", `(?<=a)b`: "not RE2", `(?!a)`: "not RE2",
		`(a)\1`:     "not RE2",
		`\p{Garay}`: "Unicode 15.0", `\p{*Cased}`: "Unicode 15.0", `[[:vowel:]]`: "no such class", `(a{40}){40}`: "1000",
		strings.Repeat("(", 1001): "nested", "(" + strings.Repeat("a", 1100) + "){1000}": "too large",
	} {
		if _, err := Parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v; want %q", source, err, want)
		}
	}
}

// A search that started afresh after each match would read to the end every time: 2×10^10 characters here.
func TestAllMatchesTakeOnePass(t *testing.T) {
	const n = 200_000
	for _, source := range []string{`a.*b|a`, `(a|aa)*b|a`} {
		p, err := Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(all(t, p.Compile(), strings.Repeat("a", n))); got != n {
			t.Errorf("%s has %d matches", source, got)
		}
	}
}

func TestMemoryIsCounted(t *testing.T) {
	p, err := Parse(`a+`)
	if err != nil {
		t.Fatal(err)
	}
	// A byte for each of 101 places, and a fork that stays open after each of 100 characters.
	g := p.Compile()
	s := new(Search)
	for memory, want := range map[int64]error{100: ErrMemory, 1700: ErrMemory, 1701: nil} {
		err := s.Start(g, strings.Repeat("a", 100), memory)
		if err == nil {
			_, err = s.Next()
		}
		if !errors.Is(err, want) {
			t.Errorf("with %d bytes: %v", memory, err)
		}
	}
}
