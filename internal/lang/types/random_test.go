package types_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// samples has a few values of each scalar kind as JSON, in rising order.
var samples = map[types.Kind][]string{
	types.Text:    {`""`, `"gold"`, `"say \"no\", \\ or # é\n"`},
	types.Number:  {"-2.5", "0", "1", "18", "1e30"},
	types.Boolean: {"false", "true"},
	types.Date:    {`"1999-12-31"`, `"2024-02-29"`, `"2027-01-01"`},
	types.Time:    {`"2027-01-01T00:30:00+01:00"`, `"2027-01-01T00:00:00Z"`, `"2026-12-31T20:00:00.5-05:00"`},
}

var (
	scalarKinds = []types.Kind{types.Text, types.Number, types.Boolean, types.Date, types.Time}
	fieldKeys   = []string{"amount", "born", "promo_code"}
	strays      = []string{"null", "[]", "{}", "[null]", `"2027-02-30"`, `"2027-1-1"`, `"2027-01-01T00:00:00"`, `"18"`}
)

type random struct{ *rand.Rand }

func pick[T any](r random, from []T) T { return from[r.IntN(len(from))] }

func (r random) oneIn(n int) bool { return r.IntN(n) == 0 }

func parsed(text string) value.Value {
	v, err := value.Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return v
}

// validType returns a type with at most depth levels of lists and records.
func (r random) validType(depth int) *types.Type {
	for {
		if t := r.anyType(depth); t.Validate() == nil {
			return t
		}
	}
}

func (r random) anyType(depth int) *types.Type {
	t := &types.Type{Kind: pick(r, scalarKinds), Optional: r.oneIn(3)}
	bound := func() *types.Bound {
		if r.oneIn(2) {
			return nil
		}
		return &types.Bound{Value: parsed(pick(r, samples[t.Kind])), Exclusive: r.oneIn(2)}
	}
	switch form := r.IntN(4 + 3*depth); {
	case form == 0:
		t.Kind = pick(r, []types.Kind{types.Any, types.List, types.Record})
	case form == 1:
		for range 1 + r.IntN(3) {
			t.Choices = append(t.Choices, parsed(pick(r, samples[t.Kind])))
		}
	case form < 4:
		t.Whole = t.Kind == types.Number && r.oneIn(2)
		t.Low = bound()
		t.High = bound()
	case r.oneIn(3):
		t.Kind = types.List
		t.Element = r.validType(depth - 1)
	default:
		t.Kind = types.Record
		for _, i := range r.Perm(len(fieldKeys))[:1+r.IntN(len(fieldKeys))] {
			t.Fields = append(t.Fields, types.Field{Key: fieldKeys[i], Type: r.validType(depth - 1)})
		}
	}
	return t
}

// near returns the JSON of a value that has t's outline, with a mistake here and there.
func (r random) near(t *types.Type) string {
	var members []string
	switch {
	case r.oneIn(12):
		return pick(r, strays)
	case t.Element != nil:
		for range r.IntN(4) {
			members = append(members, r.near(t.Element))
		}
		return "[" + strings.Join(members, ",") + "]"
	case t.Fields != nil:
		for _, f := range t.Fields {
			key := f.Key
			if r.oneIn(8) {
				key = pick(r, []string{strings.ToUpper(key), "unrelated_" + key})
			}
			members = append(members, fmt.Sprintf("%q:%s", key, r.near(f.Type)))
		}
		return "{" + strings.Join(members, ",") + "}"
	case samples[t.Kind] == nil || r.oneIn(12):
		return pick(r, samples[pick(r, scalarKinds)])
	}
	return pick(r, samples[t.Kind])
}

// One checker sees many values, and one decoder gives them shared shapes, so what the checker remembers is tested too.
func TestFitsAgreesWithProblems(t *testing.T) {
	r := random{rand.New(rand.NewPCG(1, 1))}
	counts := map[bool]int{}
	var decoder value.Decoder
	for range 500 {
		typ := r.validType(3)
		checker := types.NewChecker(typ)
		for range 20 {
			v, err := decoder.Decode([]byte(r.near(typ)), new(value.Arena))
			if err != nil {
				t.Fatal(err)
			}
			fits := checker.Fits(&v)
			if problems := typ.Problems(v); fits != (problems == nil) {
				t.Fatalf("%v fits: %t, with the problems %v, of\n%s", v, fits, problems, declaration("", "x", typ))
			}
			counts[fits]++
		}
	}
	if counts[true] < 1500 || counts[false] < 1500 {
		t.Errorf("the values are too much alike: %v", counts)
	}
}

// declaration returns the lines that declare a name, with the fields that String leaves out.
func declaration(indent, name string, t *types.Type) string {
	lines := fmt.Sprintf("%s%s: %v\n", indent, name, t)
	for t.Element != nil {
		t = t.Element
	}
	for _, f := range t.Fields {
		lines += declaration(indent+"  ", f.Key, f.Type)
	}
	return lines
}

func TestStringIsParsedAsTheSameType(t *testing.T) {
	r := random{rand.New(rand.NewPCG(2, 2))}
	stored := func(typ *types.Type) string {
		data, err := json.Marshal(typ)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for range 500 {
		want := r.validType(3)
		source := "inputs:\n" + declaration("  ", "x", want)
		program := syntax.Parse(syntax.Source{Text: source}, nil, 200)
		artifact := compile.Program(program, nil)
		if artifact == nil {
			t.Fatalf("%s\n%s", source, program.Errors[0].Message)
		}
		if got := artifact.InputType().Field("x"); stored(got) != stored(want) {
			t.Fatalf("%s\ngives %s\nwant  %s", source, stored(got), stored(want))
		}
	}
}
