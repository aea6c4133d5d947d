package types_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// inputs compiles declarations, in which a semicolon starts a new line.
func inputs(declarations string) *types.Type {
	source := "inputs:\n  " + strings.ReplaceAll(declarations, ";", "\n ") + "\nRespond with 1\n"
	return compiled.Of(must(rule.Compile("t.dvl", []byte(source), rule.Limits{}))).Artifact.InputType()
}

// world returns types of the one field x, and enough values to tell any two of them apart.
func world() (all []*types.Type, values []value.Value) {
	for _, written := range []string{
		"any", "text", "boolean", "number", "whole number", "date", "time", "list", "record",
		"number at least 1", "number greater than 1", "number greater than 0.5", "number from 1 to 2",
		"number from 2 to 2", "number greater than 1 and less than 3", "number at most 2",
		"whole number at least 1", "whole number greater than 0", "whole number from 1 to 2",
		"whole number from 1 to 3", "whole number greater than 0.5 and less than 2.5", "whole number less than 3",
		"one of 1, 2", "one of 2, 1", "one of 2", "one of 1, 1.5, 2", `one of "a"`, `one of "a", "2027-01-01"`,
		`one of "2027-01-01"`, `date at least "2027-01-01"`, `date greater than "2026-12-31"`,
		`date from "2027-01-01" to "2027-01-01"`, `date less than "2027-01-02"`,
		`time at least "2027-01-01T00:00:00Z"`, `time greater than "2027-01-01T01:00:00+01:00"`,
		"list of numbers", "list of whole numbers", "list of optional numbers", "list of lists of text",
	} {
		all = append(all, inputs("x: "+written), inputs("x: optional "+written))
	}
	xs := must(value.ParseString(`[null, true, "a", "b", -1, 0, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.25, 2.75, 3, 4, 4.5,
		"2026-12-31", "2027-01-01", "2027-01-02", "2026-12-31T00:00:00Z", "2027-01-01T00:00:00Z",
		"2027-01-02T00:00:00Z", [], [1], [1.5], [null], ["a"], [["a"]], {}]`))
	values = []value.Value{value.Record()}
	for _, x := range xs.Items() {
		values = append(values, value.Record().With("x", x))
	}
	return all, values
}

func TestAChangeIsStricterExactlyIfItRefusesAValueThatFitted(t *testing.T) {
	all, values := world()
	refusesSome := func(before, after *types.Type) bool {
		return slices.ContainsFunc(values, func(v value.Value) bool {
			return before.Problems(v) == nil && after.Problems(v) != nil
		})
	}
	for _, before := range all {
		for _, after := range all {
			changes := types.Diff(before, after)
			differ := refusesSome(before, after) || refusesSome(after, before)
			if differ != (len(changes) == 1) || differ && changes[0].Stricter != refusesSome(before, after) {
				t.Errorf("%v -> %v: %+v", before.Field("x"), after.Field("x"), changes)
			}
		}
	}
}

func TestDiffNamesNestedPaths(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"a: text; b: number", "b: number; a: text", ""},
		{"a: text", "b: number; c: optional text", "b:  > number !, c:  > optional text, a: text > "},
		{"p:;   a: text;   b: text", "p:;   a: date", "p.a: text > date !, p.b: text > "},
		{"p: list of records;   n: number", "p: list of records;   n: any", "p[*].n: number > any"},
		{"p: record", "p:;   a: text", "p.a:  > text !"},
		{"p: list", "p: list of records;   a: text", "p: list > list of record !, p[*].a:  > text !"},
		{"a: text", "a: text; p: optional record;   n: number", "p:  > optional record, p.n:  > number"},
		{"p: text", "p: list of records;   n: date", "p: text > list of record !, p[*].n:  > date"},
	} {
		var got []string
		for _, change := range types.Diff(inputs(c.before), inputs(c.after)) {
			s := fmt.Sprintf("%s: %s > %s", change.Path, change.Old, change.New)
			if change.Stricter {
				s += " !"
			}
			got = append(got, s)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s -> %s: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

func TestAnOpenAPIValidatorAgreesWithTheChecker(t *testing.T) {
	all, values := world()
	for _, declared := range all {
		text := declared.Schema(types.OpenAPI30).String()
		if strings.Contains(text, "description") {
			continue // the range of a date or a time
		}
		schema := new(openapi3.Schema)
		if err := schema.UnmarshalJSON([]byte(text)); err != nil || schema.Validate(t.Context()) != nil {
			t.Fatalf("%s is not a schema", text)
		}
		for _, v := range values {
			var decoded any
			if err := json.Unmarshal([]byte(v.String()), &decoded); err != nil {
				t.Fatal(err)
			}
			if err := schema.VisitJSON(decoded); (err == nil) != (declared.Problems(v) == nil) {
				t.Errorf("%v under %s: %v", v, text, err)
			}
		}
	}
}

func TestSchemaInJSONSchema2020(t *testing.T) {
	declared := inputs(`a: optional one of "x", "y"; b: number greater than 0 and at most 1; c: any;` +
		` d: list of records;   e: date at least "2027-01-01"`)
	want := must(value.ParseString(`{"type": "object", "required": ["b", "c", "d"], "properties": {
		"a": {"type": ["string", "null"], "enum": ["x", "y", null]},
		"b": {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
		"c": {"not": {"enum": [null]}},
		"d": {"type": "array", "items": {"type": "object", "required": ["e"], "properties": {
			"e": {"type": "string", "format": "date", "description": "A date at least \"2027-01-01\"."}}}}}}`))
	if got := declared.Schema(types.JSONSchema2020); !got.Equal(want) {
		t.Errorf("got %v", got)
	}
}
