package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
)

const source = `Rule:
  id: bench.rates
  version: 1.0.0

inputs:
  state: text
  age: whole number

Table rates from "rates.csv" by state, age
row equals look up rates for state, age
Respond with rate of row
`

// A row matches the ages from From to below To in one state.
type row struct {
	State          string
	From, To, Rate int
}

func (r row) band() string { return fmt.Sprintf("[%d..%d)", r.From, r.To) }

type input struct {
	State string `json:"state"`
	Age   int    `json:"age"`
}

// makeRows returns n rows in random order, in about as many states as each has bands. Every state has its own bands.
func makeRows(n int) []row {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	bands := int(math.Ceil(math.Sqrt(float64(n))))
	rows := make([]row, n)
	for i := range rows {
		r := row{State: fmt.Sprintf("S%03d", i/bands), From: 18, Rate: 100 + i}
		if i%bands > 0 {
			r.From = rows[i-1].To
		}
		r.To = r.From + 1 + random.IntN(9)
		rows[i] = r
	}
	random.Shuffle(n, func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return rows
}

// makeInputs returns inputs that match random rows, with those rows' rates.
func makeInputs(rows []row, n int) (inputs []input, rates []float64) {
	random := rand.New(rand.NewPCG(2, uint64(len(rows))))
	for range n {
		r := rows[random.IntN(len(rows))]
		inputs = append(inputs, input{r.State, r.From + random.IntN(r.To-r.From)})
		rates = append(rates, float64(r.Rate))
	}
	return inputs, rates
}

// writeRule writes the rule and its table in a new directory under dir, and returns the rule's path.
func writeRule(dir string, rows []row) string {
	dir = must(os.MkdirTemp(dir, "rule"))
	table := bytes.NewBufferString("state,age,rate\n")
	for _, r := range rows {
		fmt.Fprintf(table, "%s,%s,%d\n", r.State, r.band(), r.Rate)
	}
	path := filepath.Join(dir, "rates.dvl")
	check(os.WriteFile(filepath.Join(dir, "rates.csv"), table.Bytes(), 0o600))
	check(os.WriteFile(path, []byte(source), 0o600))
	return path
}
