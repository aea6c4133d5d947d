// Command tables measures look-ups in decision tables against GoRules ZEN and expr, after checking that all give the
// right answers. It also times compiling a table. It needs node and npm, and installs ZEN in a temporary directory.
//
//	go run ./tables
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/expr-lang/expr"
	exprvm "github.com/expr-lang/expr/vm"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/rule"
)

var rounds = flag.Int("rounds", 7, "rounds in which every engine is timed; its fastest counts")

// reprise gets enough inputs to reach all over a large table, so that the processor's caches do not flatter it.
// The peers scan, and get the first few of them.
const (
	ourInputs  = 1 << 15
	peerInputs = 256
)

// A size is one table in every engine, and their best times in microseconds.
type size struct {
	rows              int
	reprise, expr     func(i int) any
	ourBest, exprBest float64
	zenBest           zenTime
}

func main() { rig.Main(measure) }

func measure(dir string) error {
	z, err := startZen(dir)
	if err != nil {
		return err
	}
	defer z.stop()
	sizes := []*size{prepare(dir, z, 10), prepare(dir, z, 1000), prepare(dir, z, 10_000)}
	// The engines take turns, so that changes in the machine's load affect them all alike.
	for range *rounds {
		for _, s := range sizes {
			keepLeast(&s.ourBest, timeEach(ourInputs, s.reprise))
			keepLeast(&s.exprBest, timeEach(peerInputs, s.expr))
			if t := z.time(strconv.Itoa(s.rows)); s.zenBest.Total == 0 || t.Total < s.zenBest.Total {
				s.zenBest = t
			}
		}
	}
	reportLookUps(sizes)
	reportCompiling(dir)
	return nil
}

func prepare(dir string, z *zen, n int) *size {
	rows := makeRows(n)
	inputs, rates := makeInputs(rows, ourInputs)
	texts := make([][]byte, len(inputs))
	for i, in := range inputs {
		texts[i] = must(json.Marshal(in))
	}
	s := &size{rows: n, reprise: inReprise(writeRule(dir, rows), texts), expr: inExpr(rows, inputs)}
	for i, rate := range rates {
		if got := string(s.reprise(i).(*rule.Result).Response); got != fmt.Sprint(rate) {
			log.Fatalf("%d rows, input %s: reprise gives %s, not %v", n, texts[i], got, rate)
		}
		if i < peerInputs && s.expr(i) != int(rate) {
			log.Fatalf("%d rows, input %s: expr gives %v, not %v", n, texts[i], s.expr(i), rate)
		}
	}
	if !slices.Equal(z.load(strconv.Itoa(n), rows, inputs[:peerInputs]), rates[:peerInputs]) {
		log.Fatalf("%d rows: ZEN gives other answers", n)
	}
	return s
}

// inReprise times a whole run: it decodes the JSON, checks its types, looks up and encodes the result.
func inReprise(path string, inputs [][]byte) func(i int) any {
	runner := must(must(rule.CompileFile(path, rule.Limits{})).NewRunner(rule.Options{}))
	return func(i int) any { return must(runner.Run(context.Background(), inputs[i])) }
}

// inExpr scans typed rows, since expr has no tables. Its input is already decoded.
func inExpr(rows []row, inputs []input) func(i int) any {
	type environment struct {
		Rows  []*row
		State string
		Age   int
	}
	env := new(environment)
	for i := range rows {
		env.Rows = append(env.Rows, &rows[i])
	}
	program := must(expr.Compile(`find(Rows, .State == State && .From <= Age && Age < .To).Rate`, expr.Env(env)))
	machine := new(exprvm.VM)
	return func(i int) any {
		env.State = inputs[i].State
		env.Age = inputs[i].Age
		return must(machine.Run(program, env))
	}
}

var sink any //nolint:unused // Storing each result keeps the compiler from dropping the work.

// timeEach returns the microseconds of one run, over whole passes through the inputs.
func timeEach(inputs int, run func(i int) any) float64 {
	runtime.GC()
	runs := 0
	start := time.Now()
	for runs == 0 || time.Since(start) < 60*time.Millisecond {
		for i := range inputs {
			sink = run(i)
		}
		runs += inputs
	}
	return time.Since(start).Seconds() * 1e6 / float64(runs)
}

func keepLeast(best *float64, t float64) { *best = min(cmp.Or(*best, t), t) }

func reportLookUps(sizes []*size) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "Rows\treprise\tZEN\tof which Node\texpr\tZEN / reprise\tZEN's core / reprise\texpr / reprise")
	for _, s := range sizes {
		node := s.zenBest.Total - s.zenBest.Core
		fmt.Fprintf(out, "%d\t%.3f µs\t%.1f µs\t%.1f µs (%.0f%%)\t%.2f µs\t%.0fx\t%.0fx\t%.1fx\n",
			s.rows, s.ourBest, s.zenBest.Total, node, 100*node/s.zenBest.Total, s.exprBest,
			s.zenBest.Total/s.ourBest, s.zenBest.Core/s.ourBest, s.exprBest/s.ourBest)
	}
	check(out.Flush())
	smallest, largest := sizes[0], sizes[len(sizes)-1]
	fmt.Printf("\nA look-up in %d rows costs %.2f times one in %d.\n\n",
		largest.rows, largest.ourBest/smallest.ourBest, smallest.rows)
}

// reportCompiling times reading the file, the searches for overlaps and gaps, and the first run, which builds the index.
func reportCompiling(dir string) {
	for _, n := range []int{10_000, 100_000} {
		rows := makeRows(n)
		path := writeRule(dir, rows)
		inputs, _ := makeInputs(rows, 1)
		var times []time.Duration
		for range 3 {
			start := time.Now()
			inReprise(path, [][]byte{must(json.Marshal(inputs[0]))})(0)
			times = append(times, time.Since(start))
		}
		fmt.Printf("Compiling %d rows and running once takes %.2f s.\n", n, rig.Median(times).Seconds())
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
