//go:build linux

// Serve measures reprise serve on the tier rule, with its log and journal on, beside a bare net/http
// JSON echo and OPA with its decision log. It needs wrk, PostgreSQL and 2 GB of temporary space.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/bench/workload"
	"github.com/reprise/reprise/internal/test/testserver"
)

var (
	seconds     = flag.Int("seconds", 3, "the length of each run")
	rounds      = flag.Int("rounds", 3, "how many times each is run, in turn")
	connections = flag.Int("connections", 32, "how many wrk keeps open")
	decisions   = flag.Int("memory", 0, "instead, watch memory over this many decisions, each with a key")
	withS3      = flag.Bool("s3", false, "also measure PostgreSQL with journals in SeaweedFS")
	binary      = flag.String("reprise", "", "measure this binary, and do not build one")
)

func main() {
	rig.Main(measure, rig.Role{Name: "echo", Run: serveEcho})
}

// A contender is started again, in an empty directory, for each run.
type contender struct {
	name  string
	start func(dir string) (*server, error)

	rates, cpu, p50, p99 []float64
}

func measure(dir string) error {
	if err := rig.Build(binary, dir); err != nil {
		return err
	}
	onFiles := func(dir string) (*server, error) { return startReprise(dir, "audit.jsonl", "journal") }
	withKeys := func(dir string) (*server, error) {
		s, err := onFiles(dir)
		if err == nil {
			s.keyed = true
		}
		return s, err
	}
	if *decisions > 0 {
		return watchMemory(dir, withKeys)
	}
	opa, err := exec.Command("go", "tool", "-n", "opa").Output()
	if err != nil {
		return fmt.Errorf("building OPA: %w", err)
	}
	database, err := testserver.LaunchPostgres()
	if err != nil {
		return err
	}
	defer database.Close()
	onPostgres := func(journal func() string, env ...string) func(string) (*server, error) {
		return func(dir string) (*server, error) {
			if err := testserver.Exec(context.Background(), database.URL, "CHECKPOINT"); err != nil {
				return nil, err
			}
			return startReprise(dir, database.URL+"&log="+filepath.Base(dir), journal(), env...)
		}
	}
	contenders := []*contender{
		{name: "net/http echo", start: startEcho},
		{name: "OPA, decision log", start: func(dir string) (*server, error) {
			return startOPA(strings.TrimSpace(string(opa)), dir)
		}},
		{name: "reprise, files", start: onFiles},
		{name: "reprise, files, keys", start: withKeys},
		{name: "reprise, PostgreSQL", start: onPostgres(func() string { return "journal" })},
	}
	if *withS3 {
		s3, err := testserver.LaunchS3()
		if err != nil {
			return err
		}
		defer s3.Close()
		contenders = append(
			contenders,
			&contender{name: "reprise, PostgreSQL, S3", start: onPostgres(s3.NewPrefix, s3.Env()...)},
		)
	}
	for range *rounds {
		for _, c := range contenders {
			if err := c.run(dir); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	for _, c := range contenders {
		fmt.Printf("%-24s %6.0f/s  %.2f of the echo  %5.2f times OPA  p50 %5.2f ms  p99 %6.2f ms  "+
			"%5.1f us of CPU a request\n",
			c.name, rig.Median(c.rates), c.against(contenders[0]), c.against(contenders[1]),
			rig.Median(c.p50), rig.Median(c.p99), rig.Median(c.cpu))
	}
	return nil
}

// against returns the median, over the rounds, of c's rate divided by peer's.
func (c *contender) against(peer *contender) float64 {
	var ratios []float64
	for i, rate := range c.rates {
		ratios = append(ratios, rate/peer.rates[i])
	}
	return rig.Median(ratios)
}

func (c *contender) run(parent string) error {
	dir, err := os.MkdirTemp(parent, "run")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	s, err := c.start(dir)
	if err != nil {
		return err
	}
	load, err := s.load()
	s.stop()
	if err != nil {
		return err
	}
	cpu := rig.CPU(s.cmd)
	c.rates = append(c.rates, load.rate)
	c.p50 = append(c.p50, load.p50)
	c.p99 = append(c.p99, load.p99)
	c.cpu = append(c.cpu, float64(cpu.Microseconds())/float64(load.responses))
	return s.check(load.responses)
}

func watchMemory(dir string, start func(string) (*server, error)) error {
	s, err := start(dir)
	if err != nil {
		return err
	}
	defer s.stop()
	answered := 0
	for answered < *decisions {
		load, err := s.load()
		if err != nil {
			return err
		}
		answered += load.responses
		fmt.Printf("%8d decisions  resident %3d MiB  peak %3d MiB\n",
			answered, rig.MemoryKiB(s.cmd, "VmRSS")>>10, rig.MemoryKiB(s.cmd, "VmHWM")>>10)
	}
	return s.check(answered)
}

func startReprise(dir, log, journal string, env ...string) (*server, error) {
	if err := os.WriteFile(filepath.Join(dir, "tier.dvl"), []byte(workload.Tier), 0o600); err != nil {
		return nil, err
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(*binary, append(args, "--journal", journal)...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), env...)
		return cmd
	}
	s := &server{dir: dir, path: "/v1/rules/bench.tier", body: "%s"}
	s.check = func(responses int) error {
		var report struct{ Counts struct{ Passed int } }
		out, err := command("replay", "--json", log).Output()
		if err = errors.Join(err, json.Unmarshal(out, &report)); err != nil || report.Counts.Passed < responses {
			summary := strings.TrimSpace(string(out))
			return errors.Join(fmt.Errorf("wrk had %d responses, and the replay gave %.500s", responses, summary), err)
		}
		return nil
	}
	return s, s.start(func(address string) *exec.Cmd {
		return command("serve", "tier.dvl", "--listen", address, "--audit-log", log)
	})
}
