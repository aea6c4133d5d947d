package release

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/internal/value"
)

const (
	maxFileSize = 64 << 20 // of cases or of evidence
	maxCases    = 100_000  // the evidence for this many fits in maxFileSize, unless their names are long
)

// Expectation is what a case expects of its run.
type Expectation string

// The expectations.
const (
	ExpectsResponse Expectation = "response" // this response
	ExpectsFailure  Expectation = "failure"  // this error message, or any if it is true
	ExpectsPause    Expectation = "pause"    // this prompt, or any if it is true
	ExpectsOutput   Expectation = "output"   // this whole output, as for a rule that runs off its end
)

var expectationKeys = map[string]Expectation{
	"expected":        ExpectsResponse,
	"expected_error":  ExpectsFailure,
	"expected_pause":  ExpectsPause,
	"expected_output": ExpectsOutput,
}

var (
	caseKeys = []string{
		"name", "input", "expected", "expected_error", "expected_pause", "expected_output", "effects", "description",
		"comment",
	}
	answerKeys = []string{"ability", "op", "args", "result", "error", "seq", "description", "comment"}
)

// Case is an input, the answers to its effects, and the result that the rule must give.
type Case struct {
	Name     string
	Input    value.Value
	Expects  Expectation
	Expected value.Value
	Effects  []Answer
}

// Answer is the result that a case supplies for one effect.
type Answer struct {
	Ability, Op string
	Args        value.Value // null matches any arguments
	Result      value.Value
	Error       string // if set, the effect fails with it
}

// CasesPath returns where a rule's cases are by default: pricing.cases.json for pricing.dvl.
func CasesPath(rulePath string) string {
	return strings.TrimSuffix(rulePath, filepath.Ext(rulePath)) + ".cases.json"
}

// ReadText reads a file of cases or of evidence, in any common text encoding.
func ReadText(path string) ([]byte, error) { return textfile.ReadFile(path, maxFileSize) }

// ReadCases reads a JSON array of cases, or one case. There must be at least one, and each needs its own name.
func ReadCases(path string) ([]Case, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	cases, err := ParseCases(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cases, nil
}

var errNoCases = errors.New("it has no cases, and evidence needs at least one")

// ParseCases is [ReadCases] for text.
func ParseCases(text []byte) ([]Case, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errNoCases
	}
	all, err := value.Parse(text)
	if err != nil {
		return nil, err
	}
	items := all.Items()
	// An object is a single case, unless it looks like a wrapper around a list of them.
	isCasesKey := func(key string) bool { return strings.EqualFold(key, "cases") }
	if all.Kind() == value.KindRecord && !slices.ContainsFunc(all.Keys(), isCasesKey) {
		items = []value.Value{all}
	} else if all.Kind() != value.KindList {
		return nil, errors.New(`it must be an array of cases, such as [{"name": "small", "input": {"amount": 10}, ` +
			`"expected": 12}]`)
	}
	if len(items) == 0 {
		return nil, errNoCases
	} else if len(items) > maxCases {
		return nil, fmt.Errorf("it has %d cases, and the limit is %d\n"+
			"hint: to try a rule on many recorded runs, use reprise backtest", len(items), maxCases)
	}
	cases := make([]Case, len(items))
	numbers := map[string]int{}
	for i, item := range items {
		c := &cases[i]
		if err := c.read(item); err != nil && c.Name != "" {
			return nil, fmt.Errorf("case %d (%.80q): %w", i+1, c.Name, err)
		} else if err != nil {
			return nil, fmt.Errorf("case %d: %w", i+1, err)
		}
		if c.Name == "" {
			c.Name = fmt.Sprintf("case %d", i+1)
		}
		if earlier := numbers[c.Name]; earlier != 0 {
			return nil, fmt.Errorf("cases %d and %d have the duplicate name %.80q; give each its own", earlier, i+1,
				c.Name)
		}
		numbers[c.Name] = i + 1
	}
	return cases, nil
}

func normalizeKey(written string) string { return strings.ToLower(strings.TrimSpace(written)) }

// membersOf returns an object's members under their known keys, whatever case they were written in.
func membersOf(object value.Value, known []string) (members map[string]value.Value, err error) {
	if object.Kind() != value.KindRecord {
		return nil, errors.New("it must be a JSON object")
	}
	members = map[string]value.Value{}
	for i, written := range object.Keys() {
		key := normalizeKey(written)
		_, twice := members[key]
		switch {
		case twice:
			err = fmt.Errorf("it has the member %q twice", key)
		case slices.Contains(known, key):
			members[key] = object.At(i)
		case near.Closest(key, known) != "":
			err = fmt.Errorf("it has the unknown member %.80q; closest is %q", written, near.Closest(key, known))
		default:
			err = fmt.Errorf("it has the unknown member %.80q; the members are %s", written, strings.Join(known, ", "))
		}
	}
	return members, err
}

func (c *Case) read(item value.Value) error {
	members, err := membersOf(item, caseKeys)
	c.Name = strings.TrimSpace(members["name"].Text())
	if err != nil {
		return err
	}
	var given bool
	c.Input, given = members["input"]
	if !given {
		c.Input = value.Record()
	}
	stated := 0
	for key, expects := range expectationKeys {
		if expected, ok := members[key]; ok {
			c.Expects = expects
			c.Expected = expected
			stated++
		}
	}
	effects := members["effects"]
	switch {
	case c.Name == "" && !members["name"].IsNil():
		return errors.New(`its "name" must be text that is not blank`)
	case c.Input.Kind() != value.KindRecord:
		return errors.New(`its "input" must be a JSON object`)
	case stated != 1:
		return errors.New(`it needs exactly one of "expected", "expected_error", "expected_pause" and "expected_output"`)
	case (c.Expects == ExpectsFailure || c.Expects == ExpectsPause) && c.Expected.Kind() != value.KindText &&
		!c.Expected.Bool():
		return fmt.Errorf("the %s that it expects must be its whole message, or true for any", c.Expects)
	case effects.Kind() != value.KindList && !effects.IsNil():
		return errors.New(`its "effects" must be an array`)
	}
	c.Effects = make([]Answer, effects.Len())
	for i, item := range effects.Items() {
		if err := c.Effects[i].read(item); err != nil {
			return fmt.Errorf("effect %d: %w", i+1, err)
		}
	}
	return nil
}

func (a *Answer) read(item value.Value) error {
	members, err := membersOf(item, answerKeys)
	if err != nil {
		return err
	}
	*a = Answer{
		Ability: normalizeKey(members["ability"].Text()),
		Op:      normalizeKey(members["op"].Text()),
		Args:    members["args"],
		Result:  members["result"],
		Error:   members["error"].Text(),
	}
	_, hasResult := members["result"]
	_, hasError := members["error"]
	switch {
	case a.Ability == "" || a.Op == "":
		return errors.New(`it needs an "ability" and an "op", such as "clock" and "today"`)
	case hasResult == hasError || hasError && a.Error == "":
		return errors.New(`it needs either a "result", which may be null, or an "error", which is text`)
	case !a.Args.IsNil() && a.Args.Kind() != value.KindRecord:
		return errors.New(`its "args" must be a JSON object, or be left out to answer any call`)
	}
	return nil
}

func (a *Answer) value() value.Value {
	v := value.Record(value.Field{Key: "ability", Value: value.Text(a.Ability)},
		value.Field{Key: "op", Value: value.Text(a.Op)})
	if !a.Args.IsNil() {
		v = v.With("args", a.Args)
	}
	if a.Error != "" {
		return v.With("error", value.Text(a.Error))
	}
	return v.With("result", a.Result)
}

func (c *Case) answers() value.Value {
	items := make([]value.Value, len(c.Effects))
	for i := range c.Effects {
		items[i] = c.Effects[i].value()
	}
	return value.List(items)
}

// JSON returns the case in the form of a cases file, with its members in reading order.
func (c *Case) JSON() []byte {
	members := []value.Field{{Key: "name", Value: value.Text(c.Name)}, {Key: "input", Value: c.Input}}
	if len(c.Effects) > 0 {
		members = append(members, value.Field{Key: "effects", Value: c.answers()})
	}
	for key, expects := range expectationKeys {
		if expects == c.Expects {
			members = append(members, value.Field{Key: key, Value: c.Expected})
		}
	}
	var lines []string
	for _, m := range members {
		indented := strings.ReplaceAll(string(value.AppendIndented(nil, m.Value)), "\n", "\n  ")
		lines = append(lines, fmt.Sprintf("  %q: %s", m.Key, indented))
	}
	return []byte("{\n" + strings.Join(lines, ",\n") + "\n}")
}

// CaseOf returns the case that expects what a recorded run gave, for its input and answers.
func CaseOf(record *record.Record, j *journal.Journal) (Case, error) {
	c := Case{Name: fmt.Sprintf("line %d (%.8s)", record.Line, record.Hash.String())}
	var problem error
	parse := func(text string) value.Value {
		v, err := value.Parse([]byte(text))
		problem = errors.Join(problem, err)
		return v
	}
	output := parse(string(j.Output))
	c.Input = parse(string(j.Input))
	switch {
	case record.Paused:
		c.Expects = ExpectsPause
		c.Expected = output.Field("prompt")
	case !record.Success:
		c.Expects = ExpectsFailure
		c.Expected = output.Field("error")
	case output.Field("responded").Bool():
		c.Expects = ExpectsResponse
		c.Expected = output.Field("response")
	default:
		c.Expects = ExpectsOutput
		c.Expected = output
	}
	for _, e := range j.Tape.Entries() {
		a := Answer{Ability: e.Ability, Op: e.Op, Args: parse(e.Args.String()), Result: parse(e.Result.String())}
		if e.Err != nil {
			a.Error = e.Err.Error()
		}
		c.Effects = append(c.Effects, a)
	}
	return c, problem
}
