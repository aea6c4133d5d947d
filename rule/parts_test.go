package rule_test

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/rule"
)

// withEveryPart has types of each form, tables of several policies, a zone, a file and a function.
var withEveryPart = ruleCase{
	files: map[string]string{
		"rates.csv": "state,age,since,rate,band\nCA,[18..25),-,1.5,high\n\"NY, NJ\",>= 18,< 2027-01-01,2,low\n" +
			"not(CA),-,>= 2026-01-01,3,none\n",
		"fees.json": `{"flat": 0}`,
		mainFile: `Rule:
  id: parts
  version: 1.0.0
Permissions:
  Read files from "fees.json"
inputs:
  state: one of "CA", "NY", "TX"
  sent: time at least "2020-01-01T00:00:00Z"
  drivers: list of records
    age: whole number from 18 to 120
    since: optional date less than "2030-01-01"
Table leading from "rates.csv" by state, age, since with hit policy first
Table added from "rates.csv" by state, age, since with hit policy collect sum of rate
Table ranked from "rates.csv" by state, age, since with hit policy priority
  band: one of "high", "low", "none"
Read JSON from "fees.json" as fees
Function rate for(driver):
  row equals look up leading for state, driver.age, driver.since
  best equals look up ranked for state, driver.age, driver.since
  Return fees.flat + row.rate + best.rate + (look up added for state, driver.age, driver.since)
Respond with list of (map drivers to rate for(item)), (date from sent in zone "Asia/Kathmandu")
`,
	},
	input: `{"state":"NY","sent":"2027-03-04T20:00:00Z","drivers":[{"age":30,"since":"2026-05-05"}]}`,
}

func compiledWithEveryPart(t testing.TB) *rule.Program {
	p, err := withEveryPart.compile(t, asWritten)
	if err != nil {
		t.Fatal(err)
	}
	if got := run(t, p, withEveryPart.input, rule.Options{}); string(got.Response) != `[[9],"2027-03-05"]` {
		t.Fatalf("got %s", got.Output)
	}
	return p
}

var jsonScalar = regexp.MustCompile(`"(\\.|[^"\\])*"|-?\d+(\.\d+)?|true|false|null`)

// Each value of the artifact's JSON in turn gives way to others, from the artifact itself and from the edges.
func TestAnyTypeTableOrZoneThatLoadsCanRun(t *testing.T) {
	artifact := compiledWithEveryPart(t).Artifact()
	var places [][]int
	var values []string
	for _, at := range jsonScalar.FindAllIndex(artifact, -1) {
		if artifact[at[1]] != ':' {
			places = append(places, at)
			values = append(values, string(artifact[at[0]:at[1]]))
		}
	}
	edges := strings.Fields(`null true 0 -1 0.5 2147483647 -2147483648 9223372036854775807 "" "-" "null" "not(null)" ` +
		`"[5..1]" "any" "list" "record" "boolean" "date" "time" "unique" "collect" [] {}`)
	r := rand.New(rand.NewPCG(9, 9))
	loads := 0
	refused := 0
	for _, at := range places {
		for round := range 12 {
			from := [][]string{edges, values}[round%2]
			mutant := slices.Concat(artifact[:at[0]], []byte(from[r.IntN(len(from))]), artifact[at[1]:])
			p, err := rule.Load(mutant)
			if err != nil {
				refused++
				continue
			}
			loads++
			exercise(t, p, withEveryPart.input)
			exercise(t, p, `{"state":"TX","sent":"2199-12-31T23:59:59Z","drivers":[{"age":18}]}`)
		}
	}
	if loads < 200 || refused < 200 {
		t.Errorf("%d load and %d do not", loads, refused)
	}
}

func TestLoadRefusesBrokenParts(t *testing.T) {
	artifact := compiledWithEveryPart(t).Artifact()
	for name, breakPart := range map[string]func(*bytecode.Artifact){
		"a field with no type": func(a *bytecode.Artifact) { a.InputType().Field("drivers").Element.Fields[0].Type = nil },
		"an unknown kind":      func(a *bytecode.Artifact) { a.InputType().Field("sent").Kind = "money" },
		"a bound of another kind": func(a *bytecode.Artifact) {
			a.InputType().Field("sent").Low = a.InputType().Field("drivers").Element.Field("age").Low
		},
		"a table that is gone":        func(a *bytecode.Artifact) { a.Tables = a.Tables[1:] },
		"a table twice":               func(a *bytecode.Artifact) { a.Tables = append(a.Tables, a.Tables[0]) },
		"a row that lacks a test":     func(a *bytecode.Artifact) { a.Tables[0].Rows[0].Tests = a.Tables[0].Rows[0].Tests[1:] },
		"a result of another kind":    func(a *bytecode.Artifact) { slices.Reverse(a.Tables[0].Rows[0].Results) },
		"a zone with no rules":        func(a *bytecode.Artifact) { a.Zones[0] = &calendar.Zone{Name: a.Zones[0].Name} },
		"a zone out of order":         func(a *bytecode.Artifact) { slices.Reverse(a.Zones[0].Starts) },
		"a zone that lacks an offset": func(a *bytecode.Artifact) { a.Zones[0].Offsets = a.Zones[0].Offsets[1:] },
		"parts in instruction set 1":  func(a *bytecode.Artifact) { a.InstructionSet = 1 },
	} {
		a, err := bytecode.Decode(artifact)
		if err != nil {
			t.Fatal(err)
		}
		breakPart(a)
		broken, err := a.Encode()
		if err != nil || bytes.Equal(broken, artifact) {
			t.Fatalf("%s changes nothing, or %v", name, err)
		}
		if _, err := rule.Load(broken); err == nil {
			t.Errorf("it loads with %s", name)
		}
	}
}
