package rule_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// exercise runs p within small limits. Any result will do, if it is JSON and tracing does not change it.
func exercise(t *testing.T, p *rule.Program, input string) {
	opts := rule.Options{Limits: rule.Limits{Instructions: 5000, MemoryBytes: 20_000}}
	plain, err := p.Run(t.Context(), []byte(input), opts)
	if err != nil {
		return
	}
	opts.Trace = func(e rule.Event) { e.AppendValue(nil, 50) }
	traced := run(t, p, input, opts)
	if _, err := value.Parse(plain.Output); err != nil || !bytes.Equal(plain.Output, traced.Output) ||
		plain.Instructions != traced.Instructions {
		t.Fatalf("%s\ngives %+v, and traced %+v (%v)", p.Artifact(), plain, traced, err)
	}
	_ = p.Describe(plain.At, plain.Error).String()
}

// checkSource checks that source either compiles to an artifact that loads, or gets errors with a place and a hint.
func checkSource(t *testing.T, source, input string) (compiles bool) {
	defer func() {
		if t.Failed() {
			t.Logf("in:\n%s", source)
		}
	}()
	p, err := rule.Compile(mainFile, []byte(source), rule.Limits{})
	if refusal, ok := errors.AsType[*rule.CompileError](err); ok {
		for _, d := range refusal.Diagnostics {
			if d.Line < 1 || d.Column < 1 || d.Column > len(d.Source)+1 || d.Hint == "" ||
				strings.Contains(d.String(), "%!") && !strings.Contains(source, "%") {
				t.Fatalf("%+v", d)
			}
		}
		return false
	}
	if err == nil {
		p, err = rule.Load(p.Artifact())
	}
	if err != nil {
		t.Fatal(err)
	}
	exercise(t, p, input)
	return true
}

func FuzzCompile(f *testing.F) {
	for i, c := range readCases(f) {
		if i%4 == 0 {
			f.Add(c.files[mainFile])
		}
	}
	f.Fuzz(func(t *testing.T, source string) { checkSource(t, source, "{}") })
}

var sourceToken = regexp.MustCompile(`"[^"\n]*"|\w+ ?|(?s:.)`)

func TestScrambledRules(t *testing.T) {
	cases := readCases(t)
	r := rand.New(rand.NewPCG(4, 4))
	compiling := 0
	for range 2000 {
		c := cases[r.IntN(len(cases))]
		tokens := sourceToken.FindAllString(c.files[mainFile], -1)
		other := sourceToken.FindAllString(cases[r.IntN(len(cases))].files[mainFile], -1)
		// Most cases differ in their last line.
		at := len(tokens) - 1 - r.IntN(min(len(tokens), 20))
		from := len(other) - 1 - r.IntN(min(len(other), 20))
		source := strings.Join(tokens[:at], "") + strings.Join(other[from:min(from+r.IntN(4), len(other))],
			"") + strings.Join(tokens[min(at+r.IntN(3), len(tokens)):], "")
		if checkSource(t, source, c.input) {
			compiling++
		}
	}
	if compiling < 200 {
		t.Errorf("only %d compile", compiling)
	}
}

// hostileSources each make a rule of about size bytes.
func hostileSources(size int) map[string]string {
	fill := func(s string) string { return strings.Repeat(s, size/len(s)) }
	numbered := func(format string) string {
		var b strings.Builder
		for i := 0; b.Len() < size; i++ {
			fmt.Fprintf(&b, format, i)
		}
		return b.String()
	}
	chain := func(format string) string {
		var b strings.Builder
		for i := 0; b.Len() < size; i++ {
			fmt.Fprintf(&b, format, i, i+1)
		}
		return b.String()
	}
	deep := func(opening, middle, closing string) string {
		return "x equals " + strings.Repeat(opening, 60) + middle + strings.Repeat(closing, 60)
	}
	return map[string]string{
		"ordinary": numbered(
			"If spend >= %[1]d and tier is \"gold\":\n  Set net fee %[1]d to round fee of plan times 1.5 to 2 decimal places\n"),
		"a sum":        "x equals 1" + fill("-1"),
		"a name":       "x equals " + fill("to in with "),
		"a word":       deep("zip ", fill("a"), " with"),
		"parentheses":  "x equals " + fill("("),
		"conditions":   deep("(", "a"+fill(" or b"), " is 1)"),
		"literals":     deep("(list of ", fill("1, ")+"y", ")"),
		"rounds":       deep("round ", "y", "") + " to 1 decimal place z\n" + fill("Print 1\n"),
		"a few rounds": fill("x equals round round round round round y + z to 1 decimal place\n"),
		"forms":        deep("replace split ", fill("a "), " by in with"),
		"splits":       "Set " + fill("a to "),
		"stops":        deep("join ", fill("b "), " with c"),
		"reductions":   "x equals list of " + fill("reduce a starting at 0 with b and c to b, ") + "1",
		"names": numbered(
			"a rather long name for the number %[1]d equals a rather long name for the numbers %[1]d\n"),
		"answers":     `Checkpoint "?" asking for ` + numbered("a%d, ") + "b",
		"permissions": "Permissions:\n" + fill("  Clock\n")[:size/16*8] + fill("Write 1 to 1\n")[:size/26*13],
		"patterns":    numbered(`x equals y matches pattern "(?i)[b-\\x{900}]%d"` + "\n"),
		"errors":      fill("x equals equals\n"),
		"ifs":         "x " + fill("if ") + "equals 1",

		"typed inputs": "inputs:\n" + numbered("  input %d: optional whole number from 1 to 9\n"),
		"typed fields": "inputs:\n  r: record\n" + numbered("    f%d: any\n") + numbered("Print r.f%d + 1\n"),
		"typos":        "inputs:\n  r: record\n" + numbered("    field%d: number\n") + numbered("Print r.feild%d\n"),
		"choices":      "inputs:\n  c: one of " + numbered(`"c%d", `) + `"z"` + "\n" + numbered("Print (c is \"c%d\")\n"),
		"a deep type":  "inputs:\n  xs: " + fill("list of ") + "text",
		"functions":    numbered("Function f%[1]d(n):\n  Return n + %[1]d\nPrint f%[1]d(1)\n"),
		"a call chain": "Function f0(n):\n  Return n\n" + chain("Function f%[2]d(n):\n  Return f%[1]d(n)\n") +
			fmt.Sprintf("Print f%d(1)", size/50),
		"nested calls": "Function f(n):\n  Return n\n" + fill(deep("f(", "1", ")")+"\n"),
		"parameters":   "Function f(" + numbered("p%d, ") + "q):\n  Return q\n",
		"record chain": "r0 equals 1\n" + chain("r%[2]d equals record with r%[1]d as a and r%[1]d as b\n"),
		"list chain":   "xs0 equals 1\n" + chain("xs%[2]d equals list of xs%[1]d, xs%[1]d\n"),
		"a late chain": chain("v%[1]d equals v%[2]d if c\n"),
		"sets":         "r equals empty record\n" + numbered("Set r.f%[1]d to %[1]d\n"),
		"set chain":    "r0 equals empty record\n" + chain("Set r%[2]d.a.b to r%[1]d\n"),
		"a long path":  "Set r" + fill(".a") + " to 1",
		"look-ups":     "r equals record with " + numbered("1 as k%d, ") + "1 as z\n" + numbered("Print look up \"k%d\" in r\n"),
		"zones":        numbered("Print \"Europe/Town%d\"\n") + "Print \"UTC\"\nPrint date from t in zone z\n",
		"holidays":     "Print add 1 business day to d skipping (list of " + fill(`"2027-12-24", `) + `"2027-12-25")`,
		"branches":     "Rule:\n  id: a\n  version: 1.0.0\n" + numbered("Respond with 1 if a%[1]d > 1 and b < %[1]d\n"),
	}
}

var sourceBytes = flag.Int("source-bytes", 8<<10, "the size of the hostile sources; the limit is just over 4190000")

// Allocation stands in for time, which -v shows. Quadratic work would take 64 times as much at 8 times the size.
func TestHostileSourcesTakeLinearWork(t *testing.T) {
	allocated := func(name, source string) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start := time.Now()
		_, err := rule.Compile(mainFile, []byte(source), rule.Limits{})
		t.Logf("%-12s %7d bytes %6d ms %.70q", name, len(source), time.Since(start).Milliseconds(), fmt.Sprint(err))
		runtime.ReadMemStats(&after)
		if _, refused := errors.AsType[*rule.CompileError](err); err != nil && (!refused || name == "ordinary") {
			t.Errorf("%s: %.200v", name, err)
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	smaller := hostileSources(*sourceBytes / 8)
	for name, source := range hostileSources(*sourceBytes) {
		if few, many := allocated(name, smaller[name]), allocated(name, source); many > 24*few+(1<<20) {
			t.Errorf("%s: %d bytes allocated, and %d at an eighth of the size", name, many, few)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(compiledWithEveryPart(f).Artifact())
	for i, c := range readCases(f) {
		if p, err := rule.Compile(mainFile, []byte(c.files[mainFile]), rule.Limits{}); i%16 == 0 && err == nil {
			f.Add(p.Artifact())
		}
	}
	f.Fuzz(func(t *testing.T, artifact []byte) {
		if p, err := rule.Load(artifact); err == nil {
			exercise(t, p, `{"a":[1,"b"]}`)
			exercise(t, p, withEveryPart.input)
		}
	})
}

// Changing bytes seldom leaves an artifact that loads, so this changes its parts.
func TestAnyArtifactThatLoadsCanRun(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	loaded := 0
	refused := 0
	for _, c := range readCases(t) {
		p, err := rule.Compile(mainFile, []byte(c.files[mainFile]), rule.Limits{})
		for round := 0; err == nil && round < 2; round++ {
			a, err := bytecode.Decode(p.Artifact())
			if err != nil {
				t.Fatal(err)
			}
			for range 1 + r.IntN(3) {
				mutate(a, r)
			}
			encoded, err := a.Encode()
			if err != nil {
				t.Fatal(err)
			}
			if mutant, err := rule.Load(encoded); err != nil {
				refused++
			} else {
				loaded++
				exercise(t, mutant, c.input)
			}
		}
	}
	if loaded < 200 || refused < 200 {
		t.Errorf("%d load and %d do not", loaded, refused)
	}
}

func mutate(a *bytecode.Artifact, r *rand.Rand) {
	in := &a.Code[r.IntN(len(a.Code))]
	register := r.Int32N(int32(a.FirstConstant()+len(a.Constants))+2) - 1
	target := r.Int32N(int32(len(a.Code))+2) - 1
	switch choice := r.IntN(9); {
	case choice < 3:
		for in.Op = bytecode.Op(r.IntN(int(bytecode.NumOps))); len(in.Op.Operands()) != len(in.Operands) && r.IntN(50) > 0; {
			in.Op = bytecode.Op(r.IntN(int(bytecode.NumOps)))
		}
	case choice < 5 && len(in.Operands) > 0:
		in.Operands[r.IntN(len(in.Operands))] = register
	case choice == 5 && len(a.Constants) > 0:
		a.Constants[r.IntN(len(a.Constants))] = a.Constants[r.IntN(len(a.Constants))]
	case choice == 6 && len(a.Probes) > 0:
		probe := &a.Probes[r.IntN(len(a.Probes))]
		*[]*int32{&probe.Start, &probe.End, &probe.Else, &probe.Variable}[r.IntN(4)] = target
	case choice == 7:
		a.Temporaries += r.IntN(3) - 1
	default:
		in.Catch = target
	}
}

func TestNoIndentationLosesALine(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	compiling := 0
	for range 5000 {
		var source string
		for n := range 2 + r.IntN(4) {
			line := []string{
				"Print 1",
				"Print 1",
				"Print 1",
				"If true:",
				"Try:",
				"Otherwise:",
				"Case 1:",
				"When 1:",
			}[r.IntN(8)]
			source += []string{"", "  ", "  ", "    ", " ", "\t"}[r.IntN(6)*min(n, 1)] + line + "\n"
		}
		if p, err := rule.Compile(mainFile, []byte(source), rule.Limits{}); err == nil {
			compiling++
			if statements, _ := p.Sites(); len(statements) != strings.Count(source, "\n")-strings.Count(source, "Otherwise") {
				t.Fatalf("only the lines %v are compiled of:\n%s", statements, source)
			}
		}
	}
	if compiling < 50 {
		t.Errorf("only %d compile", compiling)
	}
}
