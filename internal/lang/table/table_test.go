package table

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// tableOf makes a table from lines such as "CA | [18..25) | 1.2", in which the last cell is the result.
func tableOf(t testing.TB, policy Policy, by []Column, lines ...string) *Table {
	t.Helper()
	made := &Table{Name: "rates", File: "rates.csv", Policy: policy, By: by}
	made.Results = []Column{{Key: "rate", Type: &types.Type{Kind: types.Number}}}
	made.Aggregate = either(policy.Aggregates(), "rate", "")
	for i, line := range lines {
		cells := strings.Split(line, " | ")
		rate := must(value.ParseNumber(cells[len(by)]))
		made.Rows = append(made.Rows, Row{Line: i + 2, Tests: cells[:len(by)], Results: []value.Value{rate}})
	}
	if err := made.Validate(); err != nil {
		t.Fatal(err)
	}
	return made
}

func inferred(key string, kind types.Kind) Column {
	return Column{Key: key, Type: &types.Type{Kind: kind}, Inferred: true}
}

func declared(key, typeJSON string) Column { return Column{Key: key, Type: typeOf(typeJSON)} }

func typeOf(stored string) (t *types.Type) {
	if err := json.Unmarshal([]byte(stored), &t); err != nil {
		panic(err)
	}
	return t
}

var (
	state       = inferred("state", types.Text)
	age         = inferred("age", types.Number)
	stateAndAge = []Column{state, age}
)

// A rule can read these texts, so they must never change.
func TestKeysThatAColumnAcceptsAndRefuses(t *testing.T) {
	zip := inferred("zip", types.Number)
	tier := declared("tier", `{"kind":"text","choices":["gold","silver"]}`)
	const cannot = "table rates cannot look up "
	for _, c := range []struct {
		column          Column
		test, key, want string // want is the rate, which is 1 for the test and 2 for "-", or the error
	}{
		{age, "[18..25)", `24.999999999999999999999999999999`, "1"},
		{age, "[18..25)", `25.00`, "2"},
		{age, "[0.5..25)", `9223372036854775807`, "2"},
		{age, "(18..25)", `18.000000000000000000000000000001`, "1"},
		{age, "< -0.5", `-1e30`, "1"},
		{age, "> 0.5", `1e30`, "1"},
		{age, "< -0.5", `-0.4999999999999999999999999`, "2"},
		{age, "< -0.5", `-0.51`, "1"},
		{age, "[-9223372036854775807..9223372036854775807)", `7`, "1"},
		{age, "[18..25)", `"30"`, cannot + `the text "30" as age: it must be a number; ` +
			`declare the input as a number, or use "numeric value of"`},
		{age, "[18..25)", `null`, cannot + "nil as age: it must be a number; " +
			"give it a value, or add a row whose test of age is null"},
		{age, "[18..25)", `[30]`, cannot + "a list as age: it must be a number; correct the key"},
		{declared("age", `{"kind":"number","whole":true}`), "< 9", `2.5`,
			cannot + "the number 2.5 as age: it must be a whole number; correct the key"},
		{declared("age", `{"kind":"number","optional":true}`), "not(5)", `null`, "1"},
		{declared("age", `{"kind":"number","optional":true}`), "not(< 5)", `null`, "2"},
		{zip, "2134, 10001", `10001`, "1"},
		{zip, "2134, 10001", `"10001"`, "1"},
		{zip, "2134, 10001", `"90210"`, "2"},
		{zip, "2134, 10001", `"02135"`, "2"},
		{zip, "2134, 10001", `"02134"`, cannot + `the text "02134" as zip: the table has the number 2134; ` +
			`if the zeros matter, write them in its cells and declare "zip: text" under the table`},
		{zip, "10001", `"10001.0"`, cannot + `the text "10001.0" as zip: its tests are whole numbers; ` +
			`correct the key, or declare "zip: text" under the table`},
		{declared("zip", `{"kind":"number"}`), "10001", `"10001"`, cannot + `the text "10001" as zip: ` +
			`it must be a number; declare the input as a number, or use "numeric value of"`},
		{inferred("zip", types.Text), "02134", `2134`,
			cannot + "the number 2134 as zip: it must be text; give the key as text, with any leading zeros"},
		{state, "not(TX)", `"tx "`, cannot + `the text "tx " as state: the table has "TX"; ` +
			`correct the key, or declare "state: text" under the table if they differ`},
		{declared("state", `{"kind":"text"}`), "TX", `"tx"`, "2"},
		{state, `"", "null"`, `""`, "1"},
		{tier, "gold", `"silver"`, "2"},
		{tier, "gold", `"sliver"`, cannot + `the text "sliver" as tier: it must be one of "gold", "silver"; closest is "silver"`},
		{tier, "gold", `"tin"`, cannot + `the text "tin" as tier: it must be one of "gold", "silver"; ` +
			"correct the key, or add it to the column's type"},
		{inferred("day", types.Date), ">= 2027-03-01", `"2027-3-1"`, "1"},
		{inferred("day", types.Date), ">= 2027-03-01", `"2027-02-30"`, cannot + `the text "2027-02-30" as day: ` +
			`it must be a date written YYYY-MM-DD; correct the key, or use "date from" if it is a time`},
		{inferred("at", types.Time), "< 2027-03-01T00:00:00Z", `"2027-03-01T00:59:59.9+01:00"`, "1"},
		{inferred("smoker", types.Boolean), "true", `"yes"`,
			cannot + `the text "yes" as smoker: it must be true or false; correct the key`},
		{inferred("spare", types.Any), "-", `{}`, "1"},
	} {
		x := NewIndex(tableOf(t, First, []Column{c.column}, c.test+" | 1", "- | 2"))
		result, _, err := x.LookUp([]value.Value{must(value.ParseString(c.key))}, nil)
		got := result.Field("rate").String()
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s against %s:\n got %s\nwant %s", c.key, c.test, got, c.want)
		}
	}
}

func TestTheOtherErrorsOfALookUp(t *testing.T) {
	huge := "9" + strings.Repeat("0", 99)
	rates := tableOf(t, CollectSum, stateAndAge, "CA | - | "+huge, "- | - | "+huge)
	keys := []value.Value{value.Text("CA"), value.Int(3)}
	_, _, err := NewIndex(rates).LookUp(keys, nil)
	got := []string{fmt.Sprint(err), rates.NoMatch(keys).Error()}
	want := []string{
		"table rates cannot add up rate: number is too large: its magnitude must be below 10^100",
		`table rates has no row for state "CA", age 3; add one, or give the look-up an "otherwise"`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALookUpAllocatesNothing(t *testing.T) {
	check := func(name string, x *Index, keys []value.Value) {
		scratch := make([]int32, 1)
		if n := testing.AllocsPerRun(10, func() { _, _, _ = x.LookUp(keys, scratch) }); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
	for _, s := range shapes {
		if s.policy.SingleHit() {
			made, keys := s.make(2000)
			check(s.name, NewIndex(made), keys[1500])
		}
	}
	by := []Column{state, age, inferred("zip", types.Number), inferred("day", types.Date)}
	x := NewIndex(tableOf(t, First, by, "CA | < 0.35 | 10001 | > 2027-01-01 | 1", "- | - | - | - | 2"))
	keys := must(value.ParseString(`["NV", 0.333, "10001", "2027-05-05"]`))
	check("other kinds", x, keys.Items())
}

func TestTheIndexIsNearLinear(t *testing.T) {
	const rows = 5000
	for _, s := range shapes {
		made, _ := s.make(rows)
		tree := NewIndex(made).tree
		size := 0
		for _, b := range tree.branches {
			size += 4 * (len(b.cuts) + len(b.children))
		}
		for _, l := range tree.leaves {
			size += 4 * len(l.rows)
			if l.sieve != nil {
				size += 8 * l.sieve.words * leafBuckets * len(l.sieve.columns)
			}
		}
		if perCell := size / rows / len(made.By); perCell > 200 {
			t.Errorf("%s: %d bytes for each test", s.name, perCell)
		}
	}
}

func TestCheckKeyType(t *testing.T) {
	rates := tableOf(t, Unique, []Column{state, age, inferred("zip", types.Number)}, "CA | < 5 | 10001 | 1")
	var got []bool
	for c := range rates.By {
		for _, kind := range []types.Kind{types.Text, types.Number, types.Date, types.Any} {
			got = append(got, rates.CheckKeyType(c, &types.Type{Kind: kind}) == nil)
		}
	}
	want := []bool{true, false, true, true, false, true, false, true, true, true, false, true}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestParsePolicy(t *testing.T) {
	for words, want := range map[string]string{
		"":             "unique",
		"Rule  Order":  "collect",
		"collect sum":  "collect sum",
		"output order": "output order",
		"frist":        `there is no hit policy "frist"; closest is "first"`,
	} {
		policy, err := ParsePolicy(words)
		if string(policy) != want && fmt.Sprint(err) != want {
			t.Errorf("%q gave %q, %v", words, policy, err)
		}
	}
}

func TestGaps(t *testing.T) {
	const whole = `{"kind":"number","whole":true}`
	tier := declared("tier", `{"kind":"text","choices":["gold","silver"]}`)
	bands := []string{"CA | [18..24] | 1", "CA | [25..64] | 1", "NY | [18..24] | 1", "NY | [25..64] | 1"}
	trivial := []string{`beyond: state "CA", age 17`, `unlisted: state "other", age 18`}
	for _, c := range []struct {
		by      []Column
		rows    []string
		domains []string
		want    []string
	}{
		{stateAndAge, bands, nil, append([]string{`between: state "CA", age 24.5`}, trivial...)},
		{stateAndAge, bands, []string{"null", whole}, trivial},
		{stateAndAge, bands[:3], []string{"null", whole}, append([]string{`combination: state "NY", age 25`}, trivial...)},
		{stateAndAge, bands, []string{
			`{"kind":"text","choices":["NY","TX"]}`, `{"kind":"number","whole":true,"low":{"value":18},"high":{"value":64}}`,
		}, []string{`choice: state "TX", age 18`}},
		{[]Column{tier}, []string{"gold | 1"}, nil, []string{`choice: tier "silver"`}},
		{[]Column{tier}, []string{"- | 1"}, []string{`{"kind":"text","choices":["gold","tin"]}`}, []string{`choice: tier "tin"`}},
		{[]Column{state}, []string{"CA | 1", "- | 1"}, []string{`{"kind":"text","choices":["ca"]}`}, []string{`choice: state "ca"`}},
		{[]Column{inferred("smoker", types.Boolean)}, []string{"true | 1"}, nil, []string{"choice: smoker false"}},
		{[]Column{inferred("class", types.Number)}, []string{"1 | 1", "2 | 1"},
			[]string{`{"kind":"text","choices":["1","2","3"]}`}, []string{`choice: class "3"`}},
		{[]Column{inferred("day", types.Date)},
			[]string{"<= 2027-02-28 | 1", "[2027-03-01..2027-03-30] | 1", "[2027-04-01..9999-12-31] | 1"},
			nil, []string{`between: day "2027-03-31"`}},
	} {
		rates := tableOf(t, First, c.by, c.rows...)
		var domains []*types.Type
		for _, domain := range c.domains {
			domains = append(domains, typeOf(domain))
		}
		gaps, complete := rates.Gaps(domains)
		var got []string
		for _, gap := range gaps {
			got = append(got, fmt.Sprintf("%s: %s", gap.Sort, rates.DescribeKeys(gap.Keys)))
		}
		if diff := cmp.Diff(c.want, got); diff != "" || !complete {
			t.Errorf("%v with %v: %s", c.rows, c.domains, diff)
		}
	}
}

// The rows say that two of 13 pigeons share one of 12 holes. That always holds, and no sweep can prove it quickly.
func TestAHardSearchSaysThatItWasCutShort(t *testing.T) {
	const holes = 12
	var by []Column
	var rows []string
	for pigeon := range holes + 1 {
		by = append(by, declared(fmt.Sprint("p", pigeon), `{"kind":"number","whole":true,"low":{"value":1},"high":{"value":12}}`))
		for pair := range pigeon * holes {
			cells := slices.Repeat([]string{"-"}, holes+1)
			cells[pigeon] = fmt.Sprint(1 + pair%holes)
			cells[pair/holes] = cells[pigeon]
			rows = append(rows, strings.Join(cells, " | ")+" | 1")
		}
	}
	if gaps, complete := tableOf(t, First, by, rows...).Gaps(nil); complete || gaps != nil {
		t.Errorf("found %v, and complete is %v", gaps, complete)
	}
}

func TestUnreachableNamesTheRowsThatWin(t *testing.T) {
	rates := tableOf(t, First, stateAndAge, "CA | < 30 | 1", "- | >= 30 | 1", "CA | - | 1", "NY | 40 | 1", "- | - | 1")
	hidden, _ := rates.Unreachable()
	const want = "[line 4 can never be hit: every key that it matches goes to lines 2, 3 " +
		"line 5 can never be hit: every key that it matches goes to line 3]"
	if got := fmt.Sprint(hidden); got != want {
		t.Error(got)
	}
}

func TestDiff(t *testing.T) {
	before := tableOf(t, First, stateAndAge, "CA | < 30 | 1", "CA | >= 30 | 2", "NY | - | 3", "TX | - | 4", "- | - | 5")
	after := tableOf(t, First, stateAndAge, "- | - | 5", "CA | < 30 | 1.00", "NV | - | 6", "CA | >= 30 | 2.5", "NY | - | 3")
	row := func(line int, cells ...string) ShownRow { return ShownRow{line, cells} }
	want := &Changes{
		OldHeadings: []string{"state", "age", "rate"},
		NewHeadings: []string{"state", "age", "rate"},
		Added:       []ShownRow{row(4, "NV", "-", "6")},
		Removed:     []ShownRow{row(5, "TX", "-", "4")},
		Changed:     []RowChange{{row(3, "CA", ">= 30", "2"), row(5, "CA", ">= 30", "2.5"), []string{"rate"}}},
		Moved:       []RowChange{{Old: row(6, "-", "-", "5"), New: row(2, "-", "-", "5")}},
	}
	if diff := cmp.Diff(want, Diff(before, after)); diff != "" {
		t.Error(diff)
	}

	before = tableOf(t, CollectSum, stateAndAge, "CA | 1 | 1", "CA | 1 | 2", "NY | 1 | 3")
	if c := Diff(before, tableOf(t, CollectSum, stateAndAge, "NY | 1 | 3", "CA | 1 | 2", "CA | 1 | 1")); !c.IsEmpty() {
		t.Errorf("sorting rows whose order does not matter gave %+v", c)
	}
	after = tableOf(t, CollectMax, []Column{age, state, inferred("zip", types.Any)},
		"1 | CA | - | 1", "1 | CA | - | 2", "1 | NY | - | 3")
	const changed = `{"policy":{"old":"collect sum of rate","new":"collect max of rate"},` +
		`"columns":[{"key":"zip","new":"test of any (inferred)"}],"column_order":{"old":"state, age","new":"age, state"},` +
		`"old_headings":["state","age","rate"],"new_headings":["age","state","zip","rate"]}`
	if got := string(must(json.Marshal(Diff(before, after)))); got != changed {
		t.Error(got)
	}
	if added, removed := Diff(nil, after).Added, Diff(before, nil).Removed; len(added) != 3 || len(removed) != 3 {
		t.Errorf("a new table added %v, and a dropped one removed %v", added, removed)
	}
}

const storedSample = `{"name":"rates","file":"rates.csv","policy":"unique","by":[` +
	`{"key":"state","type":{"kind":"text"},"inferred":true},{"key":"age","type":{"kind":"number"},"inferred":true}],` +
	`"results":[{"key":"rate","type":{"kind":"number"}}],` +
	`"rows":[[2,["CA, \"New York\"","[18..25)"],[1.2]],[3,["not(TX)","< 5, >= 65"],[2]]]}`

func TestTheStoredForm(t *testing.T) {
	rates := tableOf(t, Unique, stateAndAge, `CA, "New York" | [18..25) | 1.20`, "not(TX) | < 5, >= 65 | 2")
	if got := string(must(json.Marshal(rates))); got != storedSample {
		t.Error(got)
	}
	if got := rates.DescribeRow(1); got != "state not(TX); age < 5, >= 65 -> rate 2" {
		t.Error(got)
	}
	for _, damage := range [][2]string{
		{"[18..25)", "[18..25.0)"}, {"[18..25)", "[25..18)"}, {"[18..25)", "[18..18]"}, {"[18..25)", "[18..25["},
		{"[18..25)", "null"}, {"[18..25)", ""}, {"[18..25)", "CA"}, {"< 5, >= 65", ">= 65, < 5"}, {"< 5,", "<5,"},
		{"not(TX)", "not(TX"}, {"not(TX)", "not()"}, {"not(TX)", "TX, TX"}, {"not(TX)", `\"TX\"`}, {"not(TX)", "< TX"},
		{"[1.2]", `["1.2"]`}, {"[1.2]", "[null]"}, {"[1.2]", "[]"}, {"[1.2]", "[1e999]"}, {"[3,", "[2,"}, {"[3,", "[3.5,"},
		{`"not(TX)",`, ""}, {`"not(TX)"`, "7"}, {"unique", "priority"}, {"unique", "collect sum"}, {"unique", "some"},
		{`"age"`, `"rate"`}, {`{"kind":"text"}`, "null"}, {`{"kind":"text"}`, `{"kind":"list"}`},
		{`{"kind":"text"}`, `{"kind":"text","choices":[]}`}, {`"by":`, `"aggregate":"rate","by":`},
	} {
		var loaded Table
		damaged := strings.Replace(storedSample, damage[0], damage[1], 1)
		if json.Unmarshal([]byte(damaged), &loaded) == nil && loaded.Validate() == nil {
			t.Errorf("%s in place of %s was accepted", damage[1], damage[0])
		}
	}
}

// Whatever validates can be used, and has one encoding, which keeps its rows as they were written.
func FuzzStoredForm(f *testing.F) {
	f.Add([]byte(storedSample))
	r := rand.New(rand.NewPCG(7, 7))
	for i := range 30 {
		f.Add(must(json.Marshal(newWorld(f, r, policies[i%len(policies)], smallSize(r)).Table)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var loaded, again Table
		if json.Unmarshal(data, &loaded) != nil || loaded.Validate() != nil {
			return
		}
		encoded := must(json.Marshal(loaded))
		if err := json.Unmarshal(encoded, &again); err != nil || !bytes.Equal(must(json.Marshal(again)), encoded) {
			t.Fatalf("%s does not encode back to itself: %v", encoded, err)
		}
		if changes := Diff(&loaded, &again); !changes.IsEmpty() {
			t.Fatalf("encoding changed %+v", changes)
		}
		x := NewIndex(&loaded)
		loaded.Unreachable()
		for _, c := range loaded.Conflicts() {
			if _, rows, err := x.LookUp(c.Keys, nil); len(rows) == 0 {
				t.Fatalf("the conflict %v matches nothing: %v", c, err)
			}
		}
		gaps, _ := loaded.Gaps(nil)
		for _, gap := range gaps {
			if _, rows, err := x.LookUp(gap.Keys, nil); len(rows) > 0 || err != nil {
				t.Fatalf("the gap %v gave %v, %v", gap, rows, err)
			}
		}
	})
}
