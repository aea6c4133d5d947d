package workload

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// An Example is one of the rules in the repository's examples directory, ready to run.
type Example struct {
	Name    string
	Program *rule.Program
	// Options answers the rule's effects from memory, so that no disk, network or clock is timed.
	Options rule.Options
	Inputs  [][]byte
}

// An exampleSpec says how to run an example, and what it must respond.
type exampleSpec struct {
	name      string
	dataFile  string   // the JSON file that the rule reads, if any
	inputFile string   // JSON Lines, or one JSON document
	inputs    []string // for an example that has no input file
	responses []string // worked out separately from the rule, one for each input
}

const (
	today        = `"2027-03-01"`
	creditReport = `{"body":"{\"score\": 781, \"monthly_debt\": 310, \"defaults\": [{\"date\": \"2019-04-02\"}]}",` +
		`"headers":[["Content-Type","application/json"]],"status":200}`
)

func quote(discount, net, tax, total string) string {
	return fmt.Sprintf(`{"discount":%s,"net":%s,"tax":%s,"total":%s,"valid_until":"2027-03-15"}`,
		discount, net, tax, total)
}

func application(income, principal, months int) string {
	return fmt.Sprintf(`{"applicant":{"id":"A-100","born":"1988-06-14","monthly_income":%d},`+
		`"principal":%d,"term_in_months":%d}`, income, principal, months)
}

var exampleSpecs = []exampleSpec{
	{
		name:      "pricing",
		dataFile:  "rates.json",
		inputFile: "orders.jsonl",
		responses: []string{
			quote("0", "40", "8", "48"),
			quote("17.5", "232.5", "11.63", "244.13"),
			quote("210", "990", "198", "1188"),
			quote("0.17", "8.33", "1.67", "10"),
			quote("32", "608", "0", "608"),
			quote("7.5", "92.49", "4.62", "97.11"),
			quote("4000", "16000", "3200", "19200"),
			quote("372", "2728", "545.6", "3273.6"),
		},
	},
	{
		name:      "cart",
		inputFile: "cart.json",
		responses: []string{
			`{"discount":6.82,"shipping":0,"subtotal":68.12,"tax_breakdown":[{"net":14.98,"tax":0.75,"tax_class":"reduced"},` +
				`{"net":46.32,"tax":9.26,"tax_class":"standard"}],"total":"71.31"}`,
		},
	},
	{
		name:     "loan",
		dataFile: "policy.json",
		inputs:   []string{application(4200, 8000, 36), application(6100, 15000, 60), application(1500, 30000, 24)},
		responses: []string{
			`{"apr":0.069,"decision":"approve","monthly_payment":246.66}`,
			`{"apr":0.069,"decision":"approve","monthly_payment":296.32}`,
			`{"decision":"decline","reasons":["repayments would pass 45% of income","a large loan"]}`,
		},
	},
}

// Examples compiles the pricing, cart and loan examples under dir, and checks the response to each of their inputs.
func Examples(dir string) ([]*Example, error) {
	var examples []*Example
	for _, spec := range exampleSpecs {
		e, err := spec.load(filepath.Join(dir, spec.name))
		if err == nil {
			err = e.check(spec.responses)
		}
		if err != nil {
			return nil, fmt.Errorf("the %s example: %w", spec.name, err)
		}
		examples = append(examples, e)
	}
	return examples, nil
}

func (s exampleSpec) load(dir string) (*Example, error) {
	program, err := rule.CompileFile(filepath.Join(dir, s.name+".dvl"), rule.Limits{})
	if err != nil {
		return nil, err
	}
	inputs, err := s.readInputs(dir)
	if err != nil {
		return nil, err
	}
	frames, err := s.frames(dir)
	if err != nil {
		return nil, err
	}
	opts := rule.Options{Frames: func(ability string) *tape.Frame { return frames[ability] }}
	return &Example{Name: s.name, Program: program, Options: opts, Inputs: inputs}, nil
}

func (s exampleSpec) readInputs(dir string) ([][]byte, error) {
	if s.inputFile == "" {
		var inputs [][]byte
		for _, input := range s.inputs {
			inputs = append(inputs, []byte(input))
		}
		return inputs, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, s.inputFile))
	if filepath.Ext(s.inputFile) == ".jsonl" {
		return slices.Collect(bytes.Lines(data)), err
	}
	return [][]byte{data}, err
}

// frames returns, by ability, frames that always give the same answer.
func (s exampleSpec) frames(dir string) (map[string]*tape.Frame, error) {
	type answer struct{ ability, op, json string }
	answers := []answer{{"clock", "today", today}, {"http", "request", creditReport}}
	if s.dataFile != "" {
		data, err := os.ReadFile(filepath.Join(dir, s.dataFile))
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer{"file", "read_json", string(data)})
	}
	frames := map[string]*tape.Frame{}
	for _, a := range answers {
		result, err := tape.JSON([]byte(a.json))
		if err != nil {
			return nil, err
		}
		handler := func(context.Context, tape.Value) (tape.Value, error) { return result, nil }
		frames[a.ability] = tape.NewFrame(a.ability, tape.Op{Name: a.op, Handler: handler})
	}
	return frames, nil
}

func (e *Example) check(responses []string) error {
	if len(e.Inputs) != len(responses) {
		return fmt.Errorf("it has %d inputs, and responses are known for %d", len(e.Inputs), len(responses))
	}
	for i, input := range e.Inputs {
		result, err := e.Program.Run(context.Background(), input, e.Options)
		if err != nil {
			return err
		}
		if string(result.Response) != responses[i] {
			return fmt.Errorf("input %d gives %s, want the response %s", i+1, result.Output, responses[i])
		}
	}
	return nil
}
