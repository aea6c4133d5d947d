// Command engine measures the rule engine against expr, CEL, Starlark and OPA, in one process, after checking
// that they all give the same answers. It also times the pricing, cart and loan examples. Those run in reprise
// alone, since they depend on decimal rounding and on effects, which the peers lack.
//
//	go run ./engine
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"reflect"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/reprise/reprise/bench/workload"
)

// A task is one rule in every language, with inputs that are run in turn.
type task struct {
	name   string
	inputs [][]byte
	sources
}

type sources struct{ reprise, expr, cel, starlark, rego string }

// An entry is one way to do a task. run takes the index of an input. It returns JSON
// bytes, or the engine's own value, which text turns into JSON outside the timing.
type entry struct {
	engine, task string
	decoded      bool
	run          func(i int) any
	text         func(any) []byte

	inputs int
	best   float64 // nanoseconds a run
}

const (
	ours       = "reprise"
	goccyEntry = "expr + goccy/go-json"
)

func main() {
	rounds := flag.Int("rounds", 15, "rounds in which every entry is timed; its fastest counts")
	slice := flag.Duration("slice", 60*time.Millisecond, "how long an entry runs in a round")
	only := flag.String("only", "", "time only the entries whose engine/task, such as reprise/cart, contains this")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	examplesDir := flag.String("examples", "../examples", "the repository's examples `directory`")
	flag.Parse()

	var entries []*entry
	for _, t := range tasks() {
		engines := slices.Concat(repriseEntries(t), exprEntries(t), celEntries(t), starlarkEntries(t), opaEntries(t))
		checkAgreement(t, engines)
		for _, e := range engines {
			e.task = t.name
			e.inputs = len(t.inputs)
		}
		entries = append(entries, engines...)
	}
	for _, example := range must(workload.Examples(*examplesDir)) {
		entries = append(entries, exampleEntry(example))
	}
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return !strings.Contains(e.engine+"/"+e.task, *only) })
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	// Entries take turns, so that changes in the machine's load affect them all alike.
	for range *rounds {
		for _, e := range entries {
			e.measure(*slice)
		}
	}
	report(entries, *only == "")
}

func tasks() []task {
	generate := func(n int, input func([]byte, int) []byte) (inputs [][]byte) {
		for i := range n {
			inputs = append(inputs, input(nil, i))
		}
		return inputs
	}
	return []task{
		{"tier", generate(1024, workload.AppendTierInput), tier},
		{"cart", generate(16, workload.AppendCartInput), cart},
		{"loop", [][]byte{[]byte(workload.LoopInput)}, loop},
	}
}

func checkAgreement(t task, entries []*entry) {
	for i := range t.inputs {
		var first any
		for n, e := range entries {
			var got any
			text := e.text(e.run(i))
			check(json.Unmarshal(text, &got))
			if n == 0 {
				first = got
			} else if !reflect.DeepEqual(got, first) {
				log.Fatalf("%s, input %d: %s gives %s, but %s gives %v", t.name, i, e.engine, text, entries[0].engine, first)
			}
		}
	}
}

var sink any //nolint:unused // Storing each result keeps the compiler from dropping the work.

// measure runs whole passes over the inputs, so that every entry does the same work.
func (e *entry) measure(slice time.Duration) {
	runtime.GC()
	runs := 0
	start := time.Now()
	for runs == 0 || time.Since(start) < slice {
		for i := range e.inputs {
			sink = e.run(i)
		}
		runs += e.inputs
	}
	each := float64(time.Since(start)) / float64(runs)
	e.best = min(cmp.Or(e.best, each), each)
}

func (e *entry) form() string {
	if e.decoded {
		return "decoded"
	}
	return "JSON"
}

func report(entries []*entry, withTargets bool) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "Task\tInput\tEngine\tA run")
	for _, e := range entries {
		fmt.Fprintf(out, "%s\t%s\t%s\t%.3f µs\n", e.task, e.form(), e.engine, e.best/1000)
	}
	if withTargets {
		fmt.Fprintln(out, "\nTask\tInput\tAgainst\tRatio\tMust reach\tAim\tVerdict")
		for _, t := range targets() {
			t.print(out, entries)
		}
	}
	check(out.Flush())
}

// A target is how many times faster reprise must be, and aims to be, than the fastest of some peers.
type target struct {
	task        string
	decoded     bool
	needed, aim float64
	among       func(engine string) bool
}

func targets() []target {
	all := func(string) bool { return true }
	goccy := func(engine string) bool { return engine == goccyEntry }
	notGoccy := func(engine string) bool { return engine != goccyEntry }
	var list []target
	for _, task := range []string{"tier", "cart"} {
		list = append(list,
			target{task: task, needed: 8, aim: 10, among: notGoccy},
			target{task: task, needed: 1, aim: 2, among: goccy},
			target{task: task, decoded: true, needed: 1, aim: 2, among: all})
	}
	return append(list, target{task: "loop", decoded: true, needed: 8, aim: 10, among: all})
}

// print prints the measured ratio beside the target.
func (t target) print(out *tabwriter.Writer, entries []*entry) {
	var us, peer *entry
	for _, e := range entries {
		switch {
		case e.task != t.task || e.decoded != t.decoded:
		case e.engine == ours:
			us = e
		case !strings.HasPrefix(e.engine, ours) && t.among(e.engine) && (peer == nil || e.best < peer.best):
			peer = e
		}
	}
	ratio := peer.best / us.best
	verdict := "SHORT"
	if ratio >= t.aim {
		verdict = "aim met"
	} else if ratio >= t.needed {
		verdict = "reached"
	}
	fmt.Fprintf(out, "%s\t%s\t%s\t%.1fx\t%gx\t%gx\t%s\n", t.task, us.form(), peer.engine, ratio, t.needed, t.aim, verdict)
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
