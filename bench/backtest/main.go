//go:build linux

// Backtest measures "reprise backtest" against "reprise replay" on one log of the tier
// rule, for drafts that change more and more of its runs.
//
//	go run ./backtest
package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/bench/workload"
)

var (
	runs   = flag.Int("runs", 1_000_000, "how many runs the log has")
	rounds = flag.Int("rounds", 2, "how often each command is timed; the fastest counts")
)

// A trial is one command. edit is the old and new text that turn the tier rule into the draft.
type trial struct {
	name  string
	edit  [2]string
	flags []string

	wall, cpu time.Duration
	peak      int64 // KiB
	changed   int
}

func main() { rig.Main(compare) }

func compare(dir string) error {
	if err := prepare(dir); err != nil {
		return err
	}
	threshold := [2]string{"spend >= 10000", "spend >= 12000"}
	discount := [2]string{"discount equals 15", "discount equals 12.5"}
	trials := []*trial{
		{name: "replay"},
		{name: "backtest, reworded", edit: [2]string{"age >= 18", "18 <= age"}},
		{name: "backtest, a threshold moved", edit: threshold},
		{name: "  with --json", edit: threshold, flags: []string{"--json"}},
		{name: "  with --csv", edit: threshold, flags: []string{"--csv", "changes.csv"}},
		{name: "backtest, a discount changed", edit: discount},
		{name: "  with --json", edit: discount, flags: []string{"--json"}},
		{name: "backtest, every run changed", edit: [2]string{"discount as discount", "(discount + 1) as discount"}},
	}
	for range *rounds {
		for _, t := range trials {
			if err := t.time(dir); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	fmt.Printf("%d runs\n%-30s %8s %8s %10s %8s %10s %9s\n",
		*runs, "command", "changed", "time", "of replay", "CPU", "of replay", "peak MiB")
	for _, t := range trials {
		fmt.Printf("%-30s %8d %7.2fs %10.2f %7.2fs %10.2f %9d\n", t.name, t.changed,
			t.wall.Seconds(), t.wall.Seconds()/trials[0].wall.Seconds(),
			t.cpu.Seconds(), t.cpu.Seconds()/trials[0].cpu.Seconds(), t.peak>>10)
	}
	return nil
}

// prepare builds the command and records the runs.
func prepare(dir string) error {
	var binary string
	if err := rig.Build(&binary, dir); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "tier.dvl"), []byte(workload.Tier), 0o600); err != nil {
		return err
	}
	inputs, err := os.Create(filepath.Join(dir, "inputs.jsonl"))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(inputs)
	for i := range *runs {
		_, _ = w.Write(append(workload.AppendTierInput(w.AvailableBuffer(), i), '\n')) // Flush returns the error
	}
	if err := errors.Join(w.Flush(), inputs.Close()); err != nil {
		return err
	}
	return command(dir, nil, "run", "tier.dvl", "--inputs", "inputs.jsonl",
		"--audit-log", "audit.jsonl", "--journal", "audit.jsonl.attachments").Run()
}

func command(dir string, stdout io.Writer, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(dir, "reprise"), args...)
	cmd.Dir = dir
	cmd.Stdout = stdout
	cmd.Stderr = os.Stderr
	return cmd
}

func (t *trial) time(dir string) error {
	args := []string{"replay", "audit.jsonl"}
	if t.edit[0] != "" {
		args = append([]string{"backtest", "draft.dvl", "audit.jsonl"}, t.flags...)
		draft := strings.Replace(workload.Tier, t.edit[0], t.edit[1], 1)
		if err := os.WriteFile(filepath.Join(dir, "draft.dvl"), []byte(draft), 0o600); err != nil {
			return err
		}
	}
	out, err := os.Create(filepath.Join(dir, "out"))
	if err != nil {
		return err
	}
	defer out.Close()
	cmd := command(dir, out, args...)
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	wall, cpu := time.Since(start), rig.CPU(cmd)
	if t.wall == 0 {
		t.wall, t.cpu = wall, cpu
	}
	t.wall = min(t.wall, wall)
	t.cpu = min(t.cpu, cpu)
	t.peak = max(t.peak, rig.PeakKiB(cmd))
	return t.readCounts(out)
}

// readCounts reads the counts at the end of the command's output, and checks that they cover every run.
func (t *trial) readCounts(out *os.File) error {
	info, err := out.Stat()
	if err != nil {
		return err
	}
	tail := make([]byte, min(info.Size(), 64<<10))
	if _, err := out.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
		return err
	}
	var same int
	if _, counts, isJSON := bytes.Cut(tail, []byte(`"counts":`)); isJSON {
		_, err = fmt.Sscanf(string(counts), `{"same":%d,"changed":%d`, &same, &t.changed)
	} else if t.edit[0] != "" {
		_, err = fmt.Sscanf(string(tail), "bench.tier@1.0.0: %d same, %d changed", &same, &t.changed)
	} else {
		_, err = fmt.Sscanf(string(tail), "%d passed", &same)
	}
	if err == nil && same+t.changed != *runs {
		err = fmt.Errorf("it compared %d runs of %d", same+t.changed, *runs)
	}
	return err
}
