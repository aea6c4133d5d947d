package value

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func pathOf(t *testing.T, text string) Path {
	t.Helper()
	p, err := ParsePath(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAnyPathParsesFromItsString(t *testing.T) {
	keys := []string{
		"a", "", "*", "**", ".", "a.b", "a b", "0", "-", `"`, `\`, "[0]", "]", "é", "\n\x1b", "\u202e", "a=b",
	}
	r := rand.New(rand.NewPCG(4, 4))
	for range 2000 {
		var p Path
		for range r.IntN(4) {
			p = append(p, []Step{
				{Key: keys[r.IntN(len(keys))]}, {Kind: StepIndex, Index: r.IntN(12)}, {Kind: StepAnyKey},
				{Kind: StepAnyIndex}, {Kind: StepAnyDepth},
			}[max(r.IntN(8)-3, 0)])
		}
		if !slices.Equal(pathOf(t, p.String()), p) || strings.ContainsAny(p.String(), "\n\x1b\u202e") {
			t.Fatalf("%#v is spelled %q", p, p)
		}
		if got, rest, err := CutPath(p.String()+"=x.y", "="); err != nil || !slices.Equal(got, p) || rest != "=x.y" {
			t.Fatalf("%s=x.y is cut into %v and %q, %v", p, got, rest, err)
		}
	}
}

func TestBadPaths(t *testing.T) {
	for _, text := range []string{
		"", "a.", "a..b", "a[", "a[-1]", "a[+1]", "a[x]", "a[0]b", `a["b]`, "a*", "a]", `a"b"`,
	} {
		if p, err := ParsePath(text); err == nil {
			t.Errorf("%q is read as %v", text, p)
		}
	}
}

func TestSelect(t *testing.T) {
	v := parsed(t, `{"a":[{"id":1},{"id":2,"b":{"id":3}}],"id":4}`)
	for path, want := range map[string]string{
		"a[*].id": "[1,2]", "a[1].*": `[{"id":3},2]`, "**.id": "[1,3,2,4]", "a.**.b.id": "[3]", "a.*": "[]",
		"[*]": "[]", "a[2]": "[]",
		"**.**.id": "[1,3,2,4]", "a.**": `[[{"id":1},{"b":{"id":3},"id":2}]]`, ".": "[" + v.String() + "]",
	} {
		if got := List(pathOf(t, path).Select(v)); got.String() != want {
			t.Errorf("%s selects %v; want %s", path, got, want)
		}
	}
}

func TestMatchesAndCovers(t *testing.T) {
	for _, c := range []struct {
		pattern, path   string
		matches, covers bool
	}{
		{"a[*].b", "a[3].b", true, true}, {"a", "a[3].b", false, true}, {"a.b", "a", false, false},
		{"a.*", "a[0]", false, false},
		{"**.b", "b", true, true}, {"**.b", "a[0].b.c", false, true}, {"a", "ab", false, false}, {".", "a", false, true},
		{strings.Repeat("**.a.", 20) + "b", strings.Repeat("a.", 60) + "c", false, false},
	} {
		if p, q := pathOf(t, c.pattern), pathOf(t, c.path); p.Matches(q) != c.matches || p.Covers(q) != c.covers {
			t.Errorf("%s and %s: matches %t, covers %t", p, q, p.Matches(q), p.Covers(q))
		}
	}
}

func TestReplaceReachesWhatMatches(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 500 {
		v := randomValue(r)
		before := v.String()
		p := pathOf(t, []string{"*", "[*]", "*[*]", "**.k1", "**[0]", "[0].**.*"}[r.IntN(6)])
		marked := p.Replace(v, func(at Path, _ Value) Value {
			if !p.Matches(at) {
				t.Fatalf("%s reaches %s", p, at)
			}
			return Text("gone")
		})
		for _, d := range Diff(v, marked) {
			if !p.Matches(d.Path) || d.B.Text() != "gone" {
				t.Fatalf("%s changed %s in %v", p, d.Path, v)
			}
		}
		notReplaced := func(part Value) bool { return part.Text() != "gone" }
		if v.String() != before || slices.ContainsFunc(p.Select(marked), notReplaced) {
			t.Fatalf("%s made %v of %s, and left it as %v", p, marked, before, v)
		}
	}
}

func TestDiff(t *testing.T) {
	var got []string
	a := parsed(t, `{"a":[1,2,3],"b":null,"c":{"x":1.0},"e":[]}`)
	b := parsed(t, `{"a":[1,"2"],"c":{"x":1},"d":null,"e":{}}`)
	for _, d := range Diff(a, b) {
		got = append(got, fmt.Sprintf("%v %v %t %v %t", d.Path, d.A, d.InA, d.B, d.InB))
	}
	want := []string{
		`a[1] 2 true "2" true`, "a[2] 3 true null false", "b null true null false", "d null false null true",
		"e [] true {} true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestDiffNamesRealDifferences(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for range 1000 {
		a, b := randomValue(r), randomValue(r)
		found := Diff(a, b)
		if (found == nil) != (a.String() == b.String()) || (found == nil) != Equal(a, b) ||
			Diff(a, parsed(t, a.String())) != nil {
			t.Fatalf("%v and %v differ in %v", a, b, found)
		}
		for _, d := range found {
			inA, inB := d.Path.Select(a), d.Path.Select(b)
			if d.InA != (inA != nil) || d.InB != (inB != nil) || d.InA && !Equal(d.A, inA[0]) ||
				d.InB && !Equal(d.B, inB[0]) || d.InA == d.InB && Equal(d.A, d.B) {
				t.Fatalf("%v and %v do not differ as %+v says", a, b, d)
			}
		}
	}
}
