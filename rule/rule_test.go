package rule_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

func TestHeader(t *testing.T) {
	got := compiled(t, `
Rule:
  id: "depot.fuel_levy"
  version: 4.0.12
  author: "Ops: north"  # a note
  effective from 2027-04-01
  effective until 2027-09-30
Permissions:
  Filesystem operations on "work"
  Read files
  HTTP requests to "example.com"
  Call language models via "anthropic"
  Call the Credit Check service
  Current time
  Randomness
Boundaries:
  No writes outside "work/out"
  Never email a customer
Callers:
  Billing
inputs:
  net weight
Ask "?" as driver's bonus`).Header()
	want := rule.Header{
		ID: "depot.fuel_levy", Version: "4.0.12", Author: "Ops: north", EffectiveFrom: "2027-04-01",
		EffectiveUntil: "2027-09-30",
		Inputs:         []string{"net_weight", "driver_bonus"},
		Permissions: []rule.Permission{
			{Kind: "read", Scope: "work"}, {Kind: "write", Scope: "work"}, {Kind: "read"},
			{Kind: "http", Scope: "example.com"},
			{Kind: "model", Scope: "anthropic"}, {Kind: "service", Scope: "credit_check"}, {Kind: "clock"}, {Kind: "random"},
		},
		WriteBounds: []string{"work/out"}, Boundaries: []string{"Never email a customer"}, Callers: []string{"Billing"},
	}
	if !reflect.DeepEqual(got, want) || !got.Governed() || compiled(t, "Print 1").Header().Governed() {
		t.Errorf("got %+v", got)
	}
}

func TestCompileErrorsAsShown(t *testing.T) {
	for source, want := range map[string]string{
		"If true:\n\tcafé equals 1,000\nPrint $4": `main.dvl:2:14: a number has no separators
     café equals 1,000
                 ^
hint: write 1000; between the members of a list, put a space after the comma
main.dvl:3:7: a number has no currency sign
    Print $4
          ^
hint: write 4`,
		"Print \"caf\xe9\"":               "main.dvl:1:11: the file is not UTF-8 text",
		"P\x00r\x00i\x00n\x00t\x00":       "UTF-16 with a byte-order mark",
		strings.Repeat("#", 4<<20) + "\n": "larger than 4194304 bytes (limits.source_bytes)",
	} {
		if _, err := rule.Compile(mainFile, []byte(source), rule.Limits{}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestTheHashCoversTheTextOfEveryFile(t *testing.T) {
	compile := func(imported string, limits rule.Limits) (*rule.Program, error) {
		dir := t.TempDir()
		for name, text := range map[string]string{"a.dvl": `Import "b.dvl"`, "b.dvl": imported} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return rule.CompileFile(filepath.Join(dir, "a.dvl"), limits)
	}
	var hashes [][32]byte
	for _, imported := range []string{"Print 1", "Print 1", "Print 1 # a note"} {
		p, err := compile(imported, rule.Limits{})
		if err != nil || p.Hash() != sha256.Sum256(p.Artifact()) {
			t.Fatal(err)
		}
		hashes = append(hashes, p.Hash())
	}
	if hashes[0] != hashes[1] || hashes[0] == hashes[2] {
		t.Errorf("the hashes are %x", hashes)
	}
	if _, err := compile("Print 1", rule.Limits{SourceBytes: 20}); err == nil ||
		!strings.Contains(err.Error(), "limits.source_bytes") {
		t.Errorf("two files over the limit together: %v", err)
	}
}

func TestLoadRefuses(t *testing.T) {
	artifact := compiled(t, "Respond with 1").Artifact()
	for _, c := range [][3]string{
		{`"format":1`, `"format":2`, "newer version"}, {`"instruction_set":2`, `"instruction_set":3`, "newer version"},
		{`"instruction_set":2`, `"instruction_set":0`, "no instruction set 0"},
		{`"format":1`, `"format":0`, "canonical"}, {`"format":1`, `"format": 1`, "canonical"},
		{`"format":1`, `"format":1,"g":1`, "canonical"},
		{`"artifact"`, `"tape"`, "its kind"}, {"respond 1", "respond 2", "out of range"},
		{"respond 1", "move 1 0", "out of range"},
		{"respond 1", "explode 1", "unknown op"}, {`"finish"`, `"jump 0"`, "does not end with finish"},
		{"[1]", "[1e100]", "too large"},
	} {
		_, err := rule.Load(bytes.Replace(artifact, []byte(c[0]), []byte(c[1]), 1))
		if err == nil || !strings.Contains(err.Error(), c[2]) || errors.Is(err, rule.ErrNewer) != (c[2] == "newer version") {
			t.Errorf("with %s for %s: %v", c[1], c[0], err)
		}
	}
}

func TestTrace(t *testing.T) {
	p := compiled(t, `For each n in list of 1, 2:
  x equals n if n > 1
Try:
  y equals 1 / 0
Require x is 2`)
	var got []string
	run(t, p, "{}", rule.Options{Trace: func(e rule.Event) {
		switch e.Kind {
		case rule.Statement:
			got = append(got, fmt.Sprint(e.At.Line))
		case rule.Condition:
			got = append(got, fmt.Sprintf("%d:%t", e.At.Line, e.Result))
		case rule.Assignment:
			got = append(got, fmt.Sprintf("%d:%s=%s", e.At.Line, e.Name, e.AppendValue(nil, 100)))
		}
	}})
	want := `1 1:true 1:n=1 2 2:false 1:true 1:n=2 2 2:true 2:x=2 1:false 3 4 3:last_error={"message":"Division by zero"} 5 5:true`
	if strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
	if statements, conditions := p.Sites(); len(statements) != 5 || len(conditions) != 3 {
		t.Errorf("the sites are %v and %v", statements, conditions)
	}
}

func TestTraceOfNestedCalls(t *testing.T) {
	p := compiled(t, `Function size(n):
  Return -n if n < 0
  Return n
Function near(p, q):
  gap equals size(p - q)
  Return gap < size(-2)
found equals near(size(1), 4) or near(3, 4)
If not near(9, 0):
  far equals size(5)`)
	var got []string
	run(t, p, "{}", rule.Options{Trace: func(e rule.Event) {
		switch e.Kind {
		case rule.Condition:
			got = append(got, fmt.Sprintf("%d:%t", e.At.Line, e.Result))
		case rule.Assignment:
			got = append(got, fmt.Sprintf("%d:%s=%s", e.At.Line, e.Name, e.AppendValue(nil, 100)))
		}
	}})
	const want = "2:false 2:true 5:gap=3 2:true 2:true 5:gap=1 2:true 7:found=true " +
		"2:false 5:gap=9 2:true 8:true 2:false 9:far=5"
	if strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func TestTryCannotSwallowADivergence(t *testing.T) {
	p := compiled(t, "Try:\n  Get the current time as now\nRespond with 1")
	empty := new(tape.Tape).Play().Wrap(tape.NewFrame("clock", tape.Op{Name: "now"}))
	result, err := p.Run(t.Context(), []byte("{}"), rule.Options{Frames: func(string) *tape.Frame { return empty }})
	if _, diverged := errors.AsType[*tape.MismatchError](err); !diverged {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestOneInputServesManyGoroutines(t *testing.T) {
	p := compiled(t, "inputs:\n  xs\nPop from xs and save as top\nAppend top times 2 to xs\nRespond with xs")
	text := []byte(`{"xs":[1,2]}`)
	input, err := rule.ParseInput(text, rule.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	clear(text)
	var wg sync.WaitGroup
	for range 4 {
		r := newRunner(t, p)
		wg.Go(func() {
			for range 50 {
				pooled, _ := p.Run(t.Context(), input.JSON(), rule.Options{})
				if result, err := r.RunInput(t.Context(), input); err != nil || string(result.Response) != "[1,4]" ||
					string(pooled.Response) != "[1,4]" {
					t.Errorf("got %+v and %+v, %v", result, pooled, err)
				}
			}
		})
	}
	wg.Wait()
}

func TestARunnerAllocatesNothing(t *testing.T) {
	r := newRunner(t, compiled(t,
		`Respond with record with sum of (map (filter lines where price > 1) to price of item times 1.2) as total`))
	input := []byte(`{"lines":[{"price":19.99},{"price":0.5},{"price":3}]}`)
	if n := testing.AllocsPerRun(20, func() {
		if result, err := r.Run(t.Context(), input); err != nil || string(result.Response) != `{"total":27.588}` {
			t.Fatalf("got %+v, %v", result, err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
