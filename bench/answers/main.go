//go:build linux

// Answers records a service that reads from PostgreSQL, and measures the time and the peak memory of recording it,
// replaying it with recorded answers, replaying it against the real database under --forward, and inspecting it. No two
// statements have the same parameter. It needs PostgreSQL, and about 1 GB of temporary space.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/test/testserver"
)

var (
	sizes       = flag.String("statements", "100000", "the lengths of the recordings, separated by commas")
	rounds      = flag.Int("rounds", 3, "rounds of replays for up to 100,000 statements; a longer recording gets one")
	concurrency = flag.Int("concurrency", 0, "give each replay this --concurrency")
	binary      = flag.String("reprise", "", "measure this binary, and do not build one")
)

func main() {
	rig.Main(measure, rig.Role{Name: "serve", Run: func() error { return serve(flag.Arg(0)) }})
}

func measure(dir string) (err error) {
	if err := rig.Build(binary, dir); err != nil {
		return err
	}
	server, err := testserver.LaunchScratchPostgres(testserver.PostgresOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	if err := testserver.Exec(context.Background(), server.URL, schema); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for size := range strings.SplitSeq(*sizes, ",") {
		statements, err := strconv.Atoi(size)
		if err != nil || statements < perRequest {
			return fmt.Errorf("-statements: %q is not a number of %d or more", size, perRequest)
		}
		b := bench{
			dir:      filepath.Join(dir, "data"),
			server:   server,
			service:  []string{"--", self, "-role", "serve", server.URL},
			requests: statements / perRequest,
		}
		if err := b.run(); err != nil {
			return err
		}
	}
	return nil
}

// A bench is the measurements of one recording.
type bench struct {
	dir      string
	server   *testserver.ScratchPostgres
	service  []string // the end of a command line that starts it
	requests int
}

// A cost is what one command took. Its peak is that of the largest process, which may be the service.
type cost struct {
	took    time.Duration
	peakKiB int64
}

func (b bench) run() error {
	defer func() { _ = os.RemoveAll(b.dir) }()
	statements := b.requests * perRequest
	fmt.Printf("%d statements in %d requests\n", statements, b.requests)
	recorded, err := b.record()
	if err != nil {
		return fmt.Errorf("record: %w", err)
	}
	b.print("record", recorded)
	_, inspected, err := b.command("inspect")
	if err != nil {
		return fmt.Errorf("inspect: %w", err)
	}
	b.print("inspect", inspected)

	var answered, forwarded []cost
	for len(answered) == 0 || len(answered) < *rounds && statements <= 100_000 {
		withAnswers, err := b.replayWithServerStopped()
		if err != nil {
			return fmt.Errorf("replay: %w", err)
		}
		withDatabase, err := b.replay("--forward", fmt.Sprint(b.server.Port, "=", b.server.Addr))
		if err != nil {
			return fmt.Errorf("replay --forward: %w", err)
		}
		answered = append(answered, withAnswers)
		forwarded = append(forwarded, withDatabase)
	}
	b.print("replay", typical(answered))
	b.print("replay --forward", typical(forwarded))
	fmt.Printf("  all passed; with answers, a replay takes %.2f of its time against the database\n",
		typical(answered).took.Seconds()/typical(forwarded).took.Seconds())
	return nil
}

// typical returns the median time and the highest peak.
func typical(costs []cost) (c cost) {
	var times []time.Duration
	for _, one := range costs {
		times = append(times, one.took)
		c.peakKiB = max(c.peakKiB, one.peakKiB)
	}
	c.took = rig.Median(times)
	return c
}

func (b bench) print(name string, c cost) {
	fmt.Printf("  %-17s %6.1f s  %6.1f us a statement  peak %d MiB\n",
		name, c.took.Seconds(), float64(c.took.Microseconds())/float64(b.requests*perRequest), c.peakKiB>>10)
}

func (b bench) record() (cost, error) {
	args := append([]string{"record", "--json", "--name", "bench", "--data-dir", b.dir}, b.service...)
	p, err := rig.Start(*binary, args...)
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	err = load(p.URL, b.requests)
	p.Stop()
	took := time.Since(began)
	var summary struct {
		Inbound, Outbound, Statements, Lost int
		States                              struct{ Complete int }
	}
	if err := errors.Join(err, json.Unmarshal(p.Stdout.Bytes(), &summary)); err != nil {
		return cost{}, err
	}
	if summary.Lost > 0 || summary.Inbound != b.requests || summary.Statements < b.requests*perRequest ||
		summary.States.Complete != summary.Inbound+summary.Outbound {
		return cost{}, fmt.Errorf("something was lost: %s", &p.Stdout)
	}
	return cost{took, rig.PeakKiB(p.Cmd)}, nil
}

func (b bench) replayWithServerStopped() (cost, error) {
	b.server.Stop()
	c, err := b.replay()
	return c, errors.Join(err, b.server.Start())
}

func (b bench) replay(flags ...string) (cost, error) {
	flags = append(flags, "--json")
	if *concurrency > 0 {
		flags = append(flags, "--concurrency", strconv.Itoa(*concurrency))
	}
	out, c, err := b.command("replay", append(flags, b.service...)...)
	var report struct{ Counts struct{ Passed int } }
	if err == nil {
		err = json.Unmarshal(out, &report)
	}
	if err == nil && report.Counts.Passed != b.requests {
		err = fmt.Errorf("%d of %d passed", report.Counts.Passed, b.requests)
	}
	return c, err
}

// command times a whole command on the recording, and returns what it printed.
func (b bench) command(name string, args ...string) ([]byte, cost, error) {
	cmd := exec.Command(*binary, append([]string{name, "bench", "--data-dir", b.dir}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	out, err := cmd.Output()
	if err != nil {
		return nil, cost{}, fmt.Errorf("%w\n%.2000s\n%.2000s", err, out, &stderr)
	}
	return out, cost{time.Since(began), rig.PeakKiB(cmd)}, nil
}
