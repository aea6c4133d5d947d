//go:build linux

// Ebpf measures the rate of a service under reprise record --pid, as a share of its rate with nothing
// attached. It needs root, wrk, and about 1 GB of temporary space. The service runs in a cgroup made for it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
)

var (
	seconds = flag.Int("seconds", 4, "the length of each run")
	rounds  = flag.Int("rounds", 5, "how many times each is run, in turn")
	binary  = flag.String("reprise", "", "measure this binary, and do not build one")
)

func main() {
	rig.Main(measure, rig.Role{Name: "serve", Run: rig.Serve})
}

func measure(dir string) (err error) {
	if err := rig.Build(binary, dir); err != nil {
		return err
	}
	tree, err := cgroup.Mounted()
	if err != nil {
		return err
	}
	group, err := tree.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, group.Remove()) }()
	service, err := startIn(group)
	if err != nil {
		return err
	}
	defer service.Stop()

	var alone, recorded, shares, cpu []float64
	var peak int64
	for range *rounds {
		base, _, err := rig.Wrk(service.URL, *seconds)
		if err != nil {
			return err
		}
		recorder, err := rig.Start(*binary, "record", "--json", "--data-dir", filepath.Join(dir, "data"),
			"--pid", fmt.Sprint(service.Cmd.Process.Pid))
		if err != nil {
			return err
		}
		rate, responses, err := rig.Wrk(service.URL, *seconds)
		peak = max(peak, recorder.Peak())
		recorder.Stop()
		if err := errors.Join(err, rig.CheckRecording(dir, recorder.Stdout.Bytes(), responses)); err != nil {
			return err
		}
		alone = append(alone, base)
		recorded = append(recorded, rate)
		shares = append(shares, rate/base)
		cpu = append(cpu, float64(rig.CPU(recorder.Cmd).Microseconds())/float64(responses))
	}
	fmt.Printf("alone    %8.0f requests/s\n", rig.Median(alone))
	fmt.Printf("recorded %8.0f requests/s  %.2f of that (rounds: %.2f)  "+
		"%.1f us of the recorder's CPU a request  peak %d MiB  nothing lost\n",
		rig.Median(recorded), rig.Median(shares), shares, rig.Median(cpu), peak>>10)
	return nil
}

func startIn(group cgroup.Group) (*rig.Process, error) {
	dir, err := os.Open(string(group))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	cmd := exec.Command(os.Args[0], "-role", "serve")
	cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
	return rig.StartCommand(cmd)
}
