package rule_test

import (
	"bytes"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/rule"
)

func asWritten(s string) []byte { return []byte(s) }

func TestLanguage(t *testing.T) {
	var exercised [bytecode.NumOps]bool
	cases := readCases(t)
	ran := 0
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			ran++
			defer func() {
				if t.Failed() {
					t.Logf("want %s\n%s", c.want, c.files[mainFile])
				}
			}()
			c.check(t, &exercised)
		})
	}
	// No source compiles to checkpoint; the stored runs in internal/compat cover it.
	for op := range bytecode.NumOps {
		if ran == len(cases) && !exercised[op] && op != bytecode.Checkpoint {
			t.Errorf("no case runs the op %v", op)
		}
	}
}

func (c ruleCase) check(t *testing.T, exercised *[bytecode.NumOps]bool) {
	kind, text, _ := strings.Cut(c.want, ": ")
	p, err := c.compile(t, asWritten)
	if kind == "refused" {
		c.checkRefused(t, err, text)
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	if kind == "warns" || kind == "quiet" {
		if !slices.ContainsFunc(p.Warnings(), c.matches(text)) && (kind == "warns" || len(p.Warnings()) > 0) {
			t.Fatalf("the warnings are %v", p.Warnings())
		}
		return
	}
	result, err := c.run(t, newRunner(t, p), nil)
	if _, refused := errors.AsType[*rule.InputError](err); refused && kind == "bad input" &&
		strings.Contains(err.Error(), text) {
		return
	} else if err != nil {
		t.Fatal(err)
	}
	switch output, whole := strings.CutPrefix(c.want, "output "); {
	case whole && string(result.Output) == output:
	case kind == "fails" && result.Status == rule.Failed && strings.Contains(result.Error, text):
		if !c.caret.is(p.Sources()[result.At.File].Name, result.At.Line) {
			t.Fatalf("it fails at %+v, not at %+v", result.At, c.caret)
		}
	case result.Status != rule.Responded || string(result.Response) != c.want:
		t.Fatalf("got %s", result.Output)
	}
	c.checkOtherRuns(t, p, result, exercised)
	c.checkOtherSpellings(t, p, result)
}

func (c ruleCase) matches(want string) func(rule.Diagnostic) bool {
	message, hint, _ := strings.Cut(want, " | ")
	return func(d rule.Diagnostic) bool {
		return c.caret.is(d.File, d.Line) && d.Column == c.caret.column && strings.Contains(d.Message, message) &&
			d.Hint != "" && strings.Contains(d.Hint, hint)
	}
}

func (c ruleCase) checkRefused(t *testing.T, err error, want string) {
	for _, save := range append(encodings, nil) {
		refusal, ok := errors.AsType[*rule.CompileError](err)
		if !ok || !c.matches(want)(refusal.Diagnostics[0]) {
			t.Fatalf("the caret is at %v; got %v", c.caret, err)
		}
		if save != nil {
			_, err = c.compile(t, save)
		}
	}
}

// checkOtherRuns runs the program from its artifact on one runner: traced, after
// other inputs, and as it is. It notes the ops on the lines that ran.
func (c ruleCase) checkOtherRuns(t *testing.T, p *rule.Program, want *rule.Result, exercised *[bytecode.NumOps]bool) {
	loaded, err := rule.Load(p.Artifact())
	if err != nil {
		t.Fatal(err)
	}
	r := newRunner(t, loaded)
	lines := map[bytecode.Line]bool{0: want.Status == rule.Finished}
	for _, trace := range []func(rule.Event){func(e rule.Event) { lines[bytecode.Line(e.At.Line)] = true }, nil, nil} {
		if got, err := c.run(t, r, trace); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("a later run (traced: %t) gives %+v, %v; the first gave %+v", trace != nil, got, err, want)
		}
		if trace == nil {
			_, _ = ruleCase{input: `{"other":[{"a":1},{"b":2}]}`, limits: c.limits}.run(t, r, nil)
		}
	}
	artifact, err := bytecode.Decode(p.Artifact())
	if err != nil {
		t.Fatal(err)
	}
	for _, in := range artifact.Code {
		exercised[in.Op] = exercised[in.Op] || lines[in.Line] && want.Status != rule.Failed ||
			in.Op == bytecode.Fail && lines[in.Line]
	}
}

func crlf(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }

func utf16(order unicode.Endianness) func(string) []byte {
	return func(s string) []byte {
		data, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte(crlf(s)))
		if err != nil {
			panic(err)
		}
		return data
	}
}

var encodings = []func(string) []byte{
	func(s string) []byte { return []byte("\uFEFF" + crlf(s) + "\r\n\r\n") },
	func(s string) []byte { return []byte(strings.TrimSuffix(s, "\n")) },
	utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
}

var (
	indentation = regexp.MustCompile(`(?m)^(  )+`)
	wordOrText  = regexp.MustCompile(`"(\\.|[^"\\\n])*"|(?im:^import.*|^\s+(id|effective).*)|[\pL\d_']+|#.*| `)
	plainWord   = regexp.MustCompile(`^[a-z_']+$`)
)

// reformatted indents with tabs, doubles the spaces between words and writes them in capitals.
func reformatted(s string) []byte {
	s = indentation.ReplaceAllStringFunc(s, func(indent string) string { return strings.Repeat("\t", len(indent)/2) })
	return []byte(wordOrText.ReplaceAllStringFunc(s, func(word string) string {
		switch {
		case word == " ":
			return "  "
		case !plainWord.MatchString(word) || word == "a" || word == "an" || word == "the":
			return word
		}
		return strings.ToUpper(word)
	}))
}

func (c ruleCase) checkOtherSpellings(t *testing.T, p *rule.Program, want *rule.Result) {
	for i, save := range encodings {
		if other, err := c.compile(t, save); err != nil || !bytes.Equal(other.Artifact(), p.Artifact()) {
			t.Fatalf("encoding %d gives another artifact, or %v", i, err)
		}
	}
	other, err := c.compile(t, reformatted)
	if err != nil {
		t.Fatalf("in capitals: %v", err)
	}
	got, err := c.run(t, newRunner(t, other), nil)
	// A validation is quoted as it was written.
	if err != nil || !bytes.Equal(got.Output, want.Output) &&
		(len(want.Checks) == 0 || !bytes.EqualFold(got.Output, want.Output)) {
		t.Fatalf("in capitals it gives %+v, %v", got, err)
	}
}
