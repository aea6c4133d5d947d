//go:build linux

// Erase measures an erasure while a server makes decisions on the same log and store: the erasure's
// memory, the slowest decision, and audit-verify before and after. It needs 1.2 GB of temporary
// space for each million runs.
//
//	go run ./erase
//	go run ./erase -runs 15000 -batches 150 -every 10 -s3
package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/test/testserver"
)

var (
	runs    = flag.Int("runs", 2_000_000, "how many runs the log holds")
	batches = flag.Int("batches", 1, "how many batches record them, each in packs of its own")
	every   = flag.Int("every", 1, "erase one run in this many")
	onS3    = flag.Bool("s3", false, "keep the journals in SeaweedFS")
	binary  = flag.String("reprise", "", "measure this binary, and do not build one")
)

const (
	source = "Rule:\n  id: bench.erase\n  version: 1.0.0\n\ninputs:\n  customer\n  order\n\nRespond with order\n"
	log    = "audit.jsonl"
)

func main() { rig.Main(measure) }

// A site is a log and its store.
type site struct {
	dir, store string
	env        []string
}

func measure(dir string) error {
	if err := rig.Build(binary, dir); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "rule.dvl"), []byte(source), 0o600); err != nil {
		return err
	}
	s := &site{dir: dir, store: "journal"}
	if *onS3 {
		bucket, err := testserver.LaunchS3()
		if err != nil {
			return err
		}
		defer bucket.Close()
		s.store = bucket.NewPrefix()
		s.env = bucket.Env()
	}
	for batch := range *batches {
		if err := s.record(*runs*batch / *batches, *runs*(batch+1) / *batches); err != nil {
			return err
		}
	}
	if err := s.time("audit-verify before", "", "audit-verify", log); err != nil {
		return err
	}
	erased := (*runs + *every - 1) / *every
	err := s.whileDeciding(func() error {
		return s.time("erase", fmt.Sprintf("erased %d runs", erased),
			"erase", log, "--where", "input.customer=customer-0", "--reason", "bench", "--execute")
	})
	if err != nil {
		return err
	}
	// This also shows that every decision made meanwhile has its journal.
	return s.time("audit-verify after", fmt.Sprintf("%d erased run", erased), "audit-verify", log)
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(*binary, append(args, "--journal", s.store)...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), s.env...)
	return cmd
}

// record runs one batch. Its inputs go through a file, since a child's peak memory includes its parent's.
func (s *site) record(from, to int) error {
	file, err := os.Create(filepath.Join(s.dir, "inputs.jsonl"))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	for i := from; i < to; i++ {
		fmt.Fprintf(w, `{"customer":"customer-%d","order":%d}`+"\n", i%*every, i)
	}
	if err := errors.Join(w.Flush(), file.Close()); err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd := s.command("run", "rule.dvl", "--inputs", "inputs.jsonl", "--audit-log", log)
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("recording: %w\n%s", err, &stderr)
	}
	return nil
}

func (s *site) time(name, want string, args ...string) error {
	cmd := s.command(args...)
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), want) {
		return errors.Join(fmt.Errorf("%s did not give %q:\n%s", name, want, out), err)
	}
	fmt.Printf("%-20s %6.2f s, %6.2f s of CPU, %4d MiB\n",
		name, time.Since(start).Seconds(), rig.CPU(cmd).Seconds(), rig.PeakKiB(cmd)>>10)
	return nil
}
