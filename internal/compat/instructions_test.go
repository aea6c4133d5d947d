package compat

import (
	"bytes"
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// A pastRun is a run recorded in instructions.jsonl.
type pastRun struct {
	line    int64
	count   int64
	program *rule.Program
	*reprise.Journal
}

func pastRuns(t *testing.T) (runs []pastRun) {
	log, store := open(t, "instructions.jsonl")
	programs := map[ledger.Digest]*rule.Program{}
	must(log.Scan(t.Context(), ledger.ScanOptions{}, func(lines []ledger.Record) error {
		for _, line := range lines {
			archive := reprise.NewArchive(store)
			record := new(reprise.Record)
			check(record.Read(&line))
			if programs[record.Artifact] == nil {
				programs[record.Artifact] = must(archive.Program(t.Context(), record))
			}
			runs = append(runs,
				pastRun{line.Line, record.Instructions, programs[record.Artifact], must(archive.Journal(t.Context(), record))})
		}
		return nil
	}))
	return runs
}

func (r pastRun) on(t *testing.T, p *rule.Program, limits rule.Limits) *rule.Result {
	playback := r.Tape.Play()
	result, err := p.Run(t.Context(), r.Input, rule.Options{Limits: limits, Frames: playback.Frame})
	if err != nil || playback.Stop() != nil {
		t.Fatalf("line %d: %v, %v", r.line, err, playback.Err())
	}
	return result
}

func TestEveryRunGivesItsOutputAndItsCount(t *testing.T) {
	for _, r := range pastRuns(t) {
		if got := r.on(t, r.program, r.Limits); !bytes.Equal(got.Output, r.Output) || got.Instructions != r.count {
			t.Errorf("line %d, on %s, gives %s in %d instructions; it gave %s in %d",
				r.line, r.Input, got.Output, got.Instructions, r.Output, r.count)
		}
	}
}

// A stepper runs an artifact with a probe on every instruction, whose line is that instruction's position.
type stepper struct {
	artifact *bytecode.Artifact
	machine  *vm.Machine
}

func newStepper(p *rule.Program) stepper {
	a := must(bytecode.Decode(p.Artifact()))
	a.Probes = nil
	for pc := range a.Code {
		a.Probes = append(a.Probes, bytecode.Probe{Kind: bytecode.ProbeStatement, Line: bytecode.Line(pc), Start: int32(pc)})
	}
	return stepper{a, vm.Load(a).NewMachine()}
}

// done returns the instructions that r completed without an error. A fail counts, since raising is what it does.
func (s stepper) done(t *testing.T, r pastRun) (done []bytecode.Instruction) {
	var begun []int32
	m := s.machine
	m.Limits = vm.Limits{Instructions: r.Limits.Instructions, Memory: r.Limits.MemoryBytes, Nesting: r.Limits.Nesting}
	m.Frames = r.Tape.Play().Frame
	m.Trace = func(e vm.Event) { begun = append(begun, int32(e.Line)) }
	outcome := must(m.Run(t.Context(), must(value.Parse(r.Input))))
	if outcome.Instructions != r.count {
		t.Fatalf("line %d takes %d instructions step by step, and took %d", r.line, outcome.Instructions, r.count)
	}
	for i, pc := range begun {
		in := s.artifact.Code[pc]
		raised := outcome.Status == vm.Failed
		if i+1 < len(begun) {
			raised = in.Catch != 0 && begun[i+1] == in.Catch
		}
		if !raised || in.Op == bytecode.Fail {
			done = append(done, in)
		}
	}
	return done
}

// walk calls visit with every node of a syntax tree.
func walk(v reflect.Value, visit func(node any)) {
	switch v.Kind() {
	case reflect.Interface:
		if !v.IsNil() {
			visit(v.Interface())
		}
		fallthrough
	case reflect.Pointer:
		walk(v.Elem(), visit)
	case reflect.Slice:
		for _, element := range v.Seq2() {
			walk(element, visit)
		}
	case reflect.Struct:
		for field, member := range v.Fields() {
			if field.IsExported() {
				walk(member, visit)
			}
		}
	}
}

// inspect calls visit with every node of the Go files that match glob, except tests.
func inspect(glob string, visit func(ast.Node) bool) {
	for _, path := range must(filepath.Glob(glob)) {
		if !strings.HasSuffix(path, "_test.go") {
			ast.Inspect(must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)), visit)
		}
	}
}

func stringOf(n ast.Node) string {
	if literal, ok := n.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		return must(strconv.Unquote(literal.Value))
	}
	return ""
}

// A built-in is an op, or else a form that the compiler makes a loop of, or a mode of rounding.
func TestEveryOpAndBuiltInRuns(t *testing.T) {
	wanted := []any{"reduce"}
	for op := range bytecode.NumOps {
		if op.InstructionSet() <= bytecode.LastReleasedSet {
			wanted = append(wanted, op)
		}
	}
	for mode := range value.Floor + 1 {
		wanted = append(wanted, mode)
	}
	others := len(wanted)
	inspect("../lang/syntax/*.go", func(n ast.Node) bool {
		if spec, ok := n.(*ast.ValueSpec); ok && spec.Type != nil && types.ExprString(spec.Type) == "EachForm" &&
			spec.Values != nil {
			wanted = append(wanted, syntax.EachForm(stringOf(spec.Values[0])))
		}
		return true
	})
	if len(wanted) == others {
		t.Fatal("the forms that walk a list were not found")
	}

	counts := map[any]int{}
	steppers := map[*rule.Program]stepper{}
	ran := map[*rule.Program]map[bytecode.Line]bool{}
	for _, r := range pastRuns(t) {
		if ran[r.program] == nil {
			steppers[r.program] = newStepper(r.program)
			ran[r.program] = map[bytecode.Line]bool{}
		}
		for _, in := range steppers[r.program].done(t, r) {
			counts[in.Op]++
			ran[r.program][in.Line] = ran[r.program][in.Line] || bytes.HasSuffix(r.Output, []byte(vm.AfterResponse))
		}
	}
	for p, lines := range ran {
		walk(reflect.ValueOf(syntax.Parse(syntax.Source{Text: p.Sources()[0].Text}, nil, 200).Body), func(node any) {
			if e, ok := node.(syntax.Expr); !ok || !lines[e.Position().Line] {
				return
			}
			switch node := node.(type) {
			case *syntax.Each:
				counts[node.Form]++
			case *syntax.Reduce:
				counts["reduce"]++
			case *syntax.Round:
				counts[node.Mode]++
			}
		})
	}
	for _, part := range wanted {
		if counts[part] == 0 {
			t.Errorf("no released run carries out the %T %[1]v", part)
		}
	}
	t.Logf("%d ops and other built-ins", len(wanted))
}

// wordings returns the VM's error messages: every string literal with a space in it, except regular expressions
// and the errors that abort a run, which no rule can read.
func wordings() (found []string) {
	inspect("../lang/vm/*.go", func(n ast.Node) bool {
		if text := stringOf(n); strings.Contains(text, " ") && text[0] != '^' {
			found = append(found, text)
		}
		literal, ok := n.(*ast.CompositeLit)
		return !ok || literal.Type == nil || types.ExprString(literal.Type) != "aborted"
	})
	for _, err := range []error{
		value.ErrTooLarge,
		value.ErrTooSmall,
		value.ErrTooPrecise,
		value.ErrDivisionByZero,
		value.ErrPowerBase,
		value.ErrTooDeep,
	} {
		found = append(found, err.Error()[1:]) // its first letter may be raised
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// Every message of the VM must be raised by a released run or, if it is newer than those, by a case of the language.
// A case cannot excuse a change to a released message: TestEveryRunGivesItsOutputAndItsCount compares each released
// run's output byte for byte.
func TestEveryErrorIsRaised(t *testing.T) {
	runs := pastRuns(t)
	messages := slices.Concat(errorsOfOtherFrames(t, runs), errorsOfCases(t))
	for _, r := range runs {
		output := must(value.Parse(r.Output))
		messages = append(messages, output.Field("error").Text(), output.Field("response").Field("message").Text())
	}
	all := wordings()
	for _, wording := range all {
		re := regexp.MustCompile(regexp.MustCompile(`%[sdvq]`).ReplaceAllString(regexp.QuoteMeta(wording), ".*"))
		if !slices.ContainsFunc(messages, re.MatchString) {
			t.Errorf("nothing raises %q; add a case to rule/testdata that fails with the whole message", wording)
		}
	}
	t.Logf("%d wordings", len(all))
	if len(all) < 50 {
		t.Error("the VM's messages were not found")
	}
}

// errorsOfCases returns the messages that the language's cases expect. Package rule's tests check that they are raised.
func errorsOfCases(t *testing.T) (messages []string) {
	expectation := regexp.MustCompile(`(?m)^(?:[?!] .* )?=> (?:fails: |output \{"error":")(.+)$`)
	for _, path := range must(filepath.Glob("../../rule/testdata/*.cases")) {
		for _, match := range expectation.FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
			messages = append(messages, match[1])
		}
	}
	if len(messages) == 0 {
		t.Error("the cases were not found")
	}
	return messages
}

func TestTheManualSaysWhichSetsAreReleased(t *testing.T) {
	page := string(must(os.ReadFile("../../docs/formats.md")))
	rows := map[string]bool{}
	for op := range bytecode.NumOps {
		released := "No"
		if op.InstructionSet() <= bytecode.LastReleasedSet {
			released = "Yes"
		}
		rows["| "+strconv.Itoa(op.InstructionSet())+" | "+released+" |"] = true
	}
	for row := range rows {
		if !strings.Contains(page, row) {
			t.Errorf("the table of instruction sets has no row that starts with %q", row)
		}
	}
}

// errorsOfOtherFrames raises the two errors that need frames other than the host's, and so are in no stored log.
func errorsOfOtherFrames(t *testing.T, runs []pastRun) (messages []string) {
	r := runs[slices.IndexFunc(runs, func(r pastRun) bool {
		return r.Tape.Len() == 1 && r.Tape.Entries()[0].Ability == "http"
	})]
	withheld := tape.NewFrame("http",
		tape.Op{Name: "request", Handler: func(context.Context, tape.Value) (tape.Value, error) {
			return tape.JSON([]byte(`{"body":{"omitted":"withheld","size":1},"headers":[],"status":200}`))
		}})
	for want, frame := range map[string]*tape.Frame{
		"This run has no handler for http effects": nil,
		"The response was not kept":                withheld,
	} {
		got := must(r.program.Run(t.Context(), r.Input,
			rule.Options{Frames: func(string) *tape.Frame { return frame }})).Error
		messages = append(messages, got)
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	return messages
}
