//go:build linux

// Statements measures the rate of a database behind reprise record: pgbench -S beside PgBouncer, which records nothing,
// and redis-benchmark beside its direct rate. It needs PostgreSQL, PgBouncer and Redis, and about 1 GB of temporary
// space.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/test/testserver"
)

var (
	only     = flag.String("only", "", "postgres or redis")
	seconds  = flag.Int("seconds", 2, "the length of each run of pgbench")
	commands = flag.Int("commands", 100_000, "how many times each run of redis-benchmark sends SET, and then GET")
	rounds   = flag.Int("rounds", 11, "how many times each is run, in turn")
	binary   = flag.String("reprise", "", "measure this binary, and do not build one")
)

func main() { rig.Main(measure, rig.Role{Name: "serve", Run: rig.Serve}) }

func measure(dir string) error {
	if *only != "" && *only != "postgres" && *only != "redis" {
		return fmt.Errorf("-only is %q, not postgres or redis", *only)
	}
	if err := rig.Build(binary, dir); err != nil {
		return err
	}
	// A recorder needs a service, though this one gets no requests.
	service, err := rig.Start(os.Args[0], "-role", "serve")
	if err != nil {
		return err
	}
	defer service.Stop()
	r := recorder{dir: filepath.Join(dir, "data"), upstream: service.URL}
	if *only != "redis" {
		if err := measurePostgres(r); err != nil {
			return err
		}
	}
	if *only != "postgres" {
		return measureRedis(r)
	}
	return nil
}

// A load sends statements to the server at an address, and returns their rate and how many were answered.
type load func(addr string) (rate float64, answered int, err error)

// A recorder runs loads through reprise record.
type recorder struct{ dir, upstream string }

// costs are what the runs through a recorder took.
type costs struct {
	rates, cpuMicros []float64
	peakKiB          int64
}

func (c *costs) String() string {
	return fmt.Sprintf("%4.1f us of CPU each  peak %d MiB", rig.Median(c.cpuMicros), c.peakKiB>>10)
}

// run adds one run to c. Each of the load's statements has the text mark, by which it is found in the recording.
func (r recorder) run(c *costs, origin, mark string, send load) error {
	defer func() { _ = os.RemoveAll(r.dir) }()
	ports, err := testserver.FreePorts(1)
	if err != nil {
		return err
	}
	addr := fmt.Sprint("127.0.0.1:", ports[0])
	p, err := rig.Start(*binary, "record", "--json", "--name", "bench", "--data-dir", r.dir,
		"--upstream", r.upstream, "--dependency", addr+"="+origin)
	if err != nil {
		return err
	}
	rate, answered, err := send(addr)
	c.peakKiB = max(c.peakKiB, p.Peak())
	p.Stop()
	if err != nil {
		return err
	}
	c.rates = append(c.rates, rate)
	c.cpuMicros = append(c.cpuMicros, float64(rig.CPU(p.Cmd).Microseconds())/float64(answered))
	return r.check(p.Stdout.Bytes(), mark, answered)
}

// check checks that the summary and the lines on disk cover the statements that were answered.
func (r recorder) check(stdout []byte, mark string, answered int) error {
	var summary struct{ Statements, Lost int }
	if err := json.Unmarshal(stdout, &summary); err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(r.dir, "recordings", "bench", "recording.jsonl"))
	if err != nil {
		return err
	}
	defer file.Close()
	stored := 0
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		line := lines.Bytes()
		if bytes.HasSuffix(line, []byte(`"state":"complete"}`)) && bytes.Contains(line, []byte(mark)) {
			stored++
		}
	}
	if summary.Lost > 0 || stored < answered || summary.Statements < stored {
		err = fmt.Errorf("%d statements were answered; %d are stored, and the summary is %s", answered, stored, stdout)
	}
	return errors.Join(err, lines.Err())
}

// medianRatio returns the median of the ratios of the rates that were measured in the same round.
func medianRatio(rates, peers []float64) float64 {
	var ratios []float64
	for i := range rates {
		ratios = append(ratios, rates[i]/peers[i])
	}
	return rig.Median(ratios)
}
