package rule_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// A ruleCase is one expectation of a file in testdata, whose README gives the format.
type ruleCase struct {
	name    string // the file and line
	files   map[string]string
	input   string
	limits  rule.Limits
	effects []string
	want    string
	caret   place
}

type place struct {
	file         string
	line, column int
}

const mainFile, caret = "main.dvl", "‸"

func readCases(t testing.TB) (cases []ruleCase) {
	paths, err := filepath.Glob("testdata/*.cases")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var c ruleCase
		var file string
		for i, line := range strings.Split(string(data), "\n") {
			c.name = fmt.Sprintf("%s:%d", filepath.Base(path), i+1)
			word, rest, _ := strings.Cut(line, " ")
			tail, want, _ := strings.Cut(rest, " => ")
			switch directive, argument, _ := strings.Cut(rest, " "); {
			case word == "==":
				c = ruleCase{files: map[string]string{}, input: "{}"}
				file = mainFile
			case word == "?":
				cases = append(cases, c.ending("Respond with "+tail, want))
				c.effects = nil
			case word == "!":
				cases = append(cases, c.ending(strings.ReplaceAll(tail, "⏎", "\n"), want))
				c.effects = nil
			case word == "=>":
				cases = append(cases, c.ending("", rest))
				c.effects = nil
			case word != ">":
				c.files[file] += line + "\n"
			case directive == "given":
				c.input = argument
			case directive == "effect":
				c.effects = append(c.effects, argument)
			case directive == "file":
				file = argument
				c.files[file] += "" // it may stay empty
			case directive != "limits" || json.Unmarshal([]byte(argument), &c.limits) != nil:
				t.Fatalf("%s: cannot read %q", c.name, line)
			}
		}
	}
	return cases
}

// ending returns a copy of c whose rule ends in tail, with the placeholder removed.
func (c ruleCase) ending(tail, want string) ruleCase {
	c.files = maps.Clone(c.files)
	c.want = want
	c.files[mainFile] = strings.TrimRight(c.files[mainFile]+tail, "\n") + "\n"
	c.caret = place{mainFile, strings.Count(c.files[mainFile], "\n"), 0}
	for name, text := range c.files {
		if before, after, found := strings.Cut(text, caret); found {
			start := strings.LastIndexByte(before, '\n') + 1
			c.files[name] = before + after
			c.caret = place{name, strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[start:]) + 1}
		}
	}
	return c
}

// compile compiles c's files as save writes them.
func (c ruleCase) compile(t testing.TB, save func(string) []byte) (*rule.Program, error) {
	if len(c.files) == 1 {
		return rule.Compile(mainFile, save(c.files[mainFile]), c.limits)
	}
	dir := filepath.Join(t.TempDir(), "rules")
	for name, text := range c.files {
		path := filepath.Join(dir, name)
		data := []byte(text)
		if filepath.Ext(name) == ".dvl" {
			data = save(text)
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return rule.CompileFile(filepath.Join(dir, mainFile), c.limits)
}

func (p place) is(file string, line int) bool {
	return filepath.Base(file) == filepath.Base(p.file) && line == p.line
}

var abilities = map[string][]string{
	"http": {"request"}, "clock": {"now", "today"}, "random": {"draw"}, "model": {"ask"}, "service": {"call"},
	"checkpoint": {"answer"},
	"file":       {"read_text", "read_json", "read_csv", "write", "append", "exists", "info", "list", "find"},
}

// run runs c's input on r, which must make exactly c's effects.
func (c ruleCase) run(t *testing.T, r *rule.Runner, trace func(rule.Event)) (*rule.Result, error) {
	left := c.effects
	frames := func(ability string) *tape.Frame {
		if len(c.effects) == 0 {
			return nil
		}
		var ops []tape.Op
		for _, op := range abilities[ability] {
			ops = append(ops, tape.Op{Name: op, Handler: func(_ context.Context, args tape.Value) (tape.Value, error) {
				call := ability + "." + op + " " + args.String()
				if len(left) == 0 || !strings.HasPrefix(left[0], call+" -> ") {
					t.Fatalf("the rule calls %s; want %q", call, left)
				}
				answer := left[0][len(call+" -> "):]
				left = left[1:]
				if message, failed := strings.CutPrefix(answer, "error "); failed {
					return tape.Value{}, errors.New(message)
				}
				return tape.JSON([]byte(answer))
			}})
		}
		return tape.NewFrame(ability, ops...)
	}
	if err := r.Configure(rule.Options{Limits: c.limits, Frames: frames, Trace: trace}); err != nil {
		t.Fatal(err)
	}
	result, err := r.Run(t.Context(), []byte(c.input))
	if len(left) > 0 {
		t.Errorf("the rule never calls %s", left[0])
	}
	if err != nil {
		return nil, err
	}
	return result.Clone(), nil
}

func newRunner(t testing.TB, p *rule.Program) *rule.Runner {
	r, err := p.NewRunner(rule.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}
