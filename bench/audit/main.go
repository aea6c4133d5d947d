//go:build linux

// Audit times a batch of logged and journaled runs, and verifying and replaying them,
// against H: the time that openssl takes to hash the log. It needs openssl, and
// 1.2 GB of temporary space for each million runs.
//
//	go run ./audit
//	go run ./audit -runs 10000000 -rounds 1
package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/bench/workload"
)

var (
	runs   = flag.Int("runs", 1_000_000, "how many runs the log holds")
	rounds = flag.Int("rounds", 5, "how often each command is timed")
)

func main() { rig.Main(measure) }

// A command is one row of the table.
type command struct {
	name      string
	must, aim float64 // the required and the desired time, as multiples of H
	args      []string
	want      string // text that its output must contain

	wall, cpu []time.Duration
	peak      int64 // KiB
}

func measure(dir string) error {
	var reprise string
	if err := rig.Build(&reprise, dir); err != nil {
		return err
	}
	rule := filepath.Join(dir, "tier.dvl")
	if err := errors.Join(os.WriteFile(rule, []byte(workload.Tier), 0o600), writeInputs(dir)); err != nil {
		return err
	}
	const audit, journal = "audit.jsonl", "audit.jsonl.attachments"
	const alone = "alone.jsonl" // the same log, under a name that has no store beside it
	if err := os.Symlink(audit, filepath.Join(dir, alone)); err != nil {
		return err
	}
	hash := &command{name: "openssl dgst -sha256 (H)", args: []string{"openssl", "dgst", "-sha256", audit}}
	commands := []*command{
		{
			name: "run --inputs", must: 10, aim: 5,
			args: []string{
				reprise, "run", "tier.dvl", "--inputs", "inputs.jsonl", "--audit-log", audit, "--journal", journal,
			},
		},
		hash,
		{
			name: "audit-verify", must: 8, aim: 4,
			args: []string{reprise, "audit-verify", audit},
			want: fmt.Sprintf("%d runs", *runs),
		},
		{
			name: "audit-verify, no journal", must: 1.5, aim: 1.1,
			args: []string{reprise, "audit-verify", alone},
			want: fmt.Sprintf("chain of %d records", *runs),
		},
		{
			name: "replay", must: 8, aim: 4,
			args: []string{reprise, "replay", audit},
			want: fmt.Sprintf("%d passed, 0 failed", *runs),
		},
		{
			name: "replay --line", must: 2, aim: 1.2,
			args: []string{reprise, "replay", audit, "--line", strconv.Itoa(*runs / 2)},
			want: "1 passed, 0 failed",
		},
	}
	for range *rounds {
		for _, name := range []string{audit, audit + ".hint", journal} {
			if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		for _, c := range commands {
			if err := c.time(dir); err != nil {
				return err
			}
		}
	}
	fmt.Printf("%-26s %8s %8s %7s %5s %5s %9s\n",
		fmt.Sprint(*runs, " runs"), "wall", "CPU", "in H", "must", "aim", "peak")
	for _, c := range commands {
		wall := rig.Median(c.wall).Seconds()
		fmt.Printf("%-26s %6.2f s %6.2f s %7.2f %5.1f %5.1f %5d MiB\n",
			c.name, wall, rig.Median(c.cpu).Seconds(), wall/rig.Median(hash.wall).Seconds(), c.must, c.aim, c.peak>>10)
	}
	files := 0
	err := filepath.WalkDir(filepath.Join(dir, journal), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files++
		}
		return err
	})
	fmt.Printf("the journal is %d files\n", files)
	return err
}

func writeInputs(dir string) error {
	file, err := os.Create(filepath.Join(dir, "inputs.jsonl"))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	for i := range *runs {
		_, _ = w.Write(append(workload.AppendTierInput(w.AvailableBuffer(), i), '\n')) // Flush returns the error
	}
	return errors.Join(w.Flush(), file.Sync(), file.Close())
}

func (c *command) time(dir string) error {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(c.args[0], c.args[1:]...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	if c.want != "" {
		cmd.Stdout = &stdout
	}
	start := time.Now()
	if err := cmd.Run(); err != nil || !strings.Contains(stdout.String(), c.want) {
		return fmt.Errorf("%s did not give %q: %w\n%s%s", c.name, c.want, err, &stdout, &stderr)
	}
	c.wall = append(c.wall, time.Since(start))
	c.cpu = append(c.cpu, rig.CPU(cmd))
	c.peak = max(c.peak, rig.PeakKiB(cmd))
	return nil
}
