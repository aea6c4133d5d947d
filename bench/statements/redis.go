//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/test/testserver"
)

func measureRedis(r recorder) (err error) {
	server, err := testserver.LaunchRedis(testserver.RedisOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	var direct []float64
	var recorded costs
	for range *rounds {
		rate, _, err := redisBenchmark(server.Addr)
		if err != nil {
			return err
		}
		direct = append(direct, rate)
		if err := r.run(&recorded, "redis://"+server.Addr, "key:", redisBenchmark); err != nil {
			return err
		}
	}
	fmt.Println("redis-benchmark -t set,get")
	fmt.Printf("  %-15s %7.0f commands/s\n", "direct", rig.Median(direct))
	fmt.Printf("  %-15s %7.0f commands/s  %v\n", "reprise record", rig.Median(recorded.rates), &recorded)
	fmt.Printf("  reprise lost nothing, at %.2f of the direct rate\n", medianRatio(recorded.rates, direct))
	return nil
}

var redisReport = regexp.MustCompile(`(?m)^"(?:SET|GET)","([\d.]+)"`)

// redisBenchmark sends SET and then GET for random keys, from its default of 50 connections.
func redisBenchmark(addr string) (rate float64, answered int, err error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return 0, 0, err
	}
	out, err := exec.Command("redis-benchmark", "-h", host, "-p", port,
		"-t", "set,get", "-r", "100000", "-n", strconv.Itoa(*commands), "--csv").CombinedOutput()
	found := redisReport.FindAllSubmatch(out, -1)
	if err != nil || len(found) != 2 {
		return 0, 0, errors.Join(fmt.Errorf("redis-benchmark: %s", out), err)
	}
	took := 0.0
	for _, test := range found {
		testRate, err := strconv.ParseFloat(string(test[1]), 64)
		if err != nil {
			return 0, 0, err
		}
		took += float64(*commands) / testRate
		answered += *commands
	}
	return float64(answered) / took, answered, nil
}
