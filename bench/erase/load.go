//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// Each caller pauses between decisions, so that they add few runs to the log that is measured.
const (
	callers = 2
	pause   = 20 * time.Millisecond
)

// whileDeciding starts a server, and times its decisions while work runs.
func (s *site) whileDeciding(work func() error) (err error) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := probe.Addr().String()
	server := s.command("serve", "rule.dvl", "--listen", address, "--audit-log", log)
	if err := errors.Join(probe.Close(), server.Start()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Process.Signal(syscall.SIGTERM), server.Wait()) }()
	for start := time.Now(); ; time.Sleep(pause) {
		if err := decide(address); err == nil {
			break
		} else if time.Since(start) > time.Minute {
			return err
		}
	}

	var done atomic.Bool
	var group errgroup.Group
	times := make([][]time.Duration, callers)
	for i := range times {
		group.Go(func() error {
			for ; len(times[i]) == 0 || !done.Load(); time.Sleep(pause) {
				start := time.Now()
				if err := decide(address); err != nil {
					return err
				}
				times[i] = append(times[i], time.Since(start))
			}
			return nil
		})
	}
	err = work()
	done.Store(true)
	if err := errors.Join(err, group.Wait()); err != nil {
		return err
	}
	all := slices.Sorted(slices.Values(slices.Concat(times...)))
	fmt.Printf("%d decisions meanwhile: median %d ms, slowest %d ms\n",
		len(all), all[len(all)/2].Milliseconds(), all[len(all)-1].Milliseconds())
	return nil
}

func decide(address string) error {
	input := strings.NewReader(`{"customer":"another","order":1}`)
	response, err := http.Post("http://"+address+"/v1/rules/bench.erase", "application/json", input)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("a decision gave %s: %s", response.Status, body)
	}
	return err
}
