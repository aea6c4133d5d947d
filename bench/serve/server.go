//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/reprise/reprise/bench/workload"
)

// server is a process under load.
type server struct {
	dir, path string
	body      string // a format that wraps an input
	keyed     bool   // each request has an Idempotency-Key of its own
	// check compares what was logged with the number of responses that wrk counted.
	check func(responses int) error

	cmd     *exec.Cmd
	address string
}

func (s *server) start(command func(address string) *exec.Cmd) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.address = l.Addr().String()
	stderr, err := os.Create(filepath.Join(s.dir, "stderr"))
	if err := errors.Join(err, l.Close()); err != nil {
		return err
	}
	defer stderr.Close()
	s.cmd = command(s.address)
	s.cmd.Dir = s.dir
	s.cmd.Stderr = stderr
	if err := s.cmd.Start(); err != nil {
		return err
	}
	for range 2000 {
		if conn, err := net.Dial("tcp", s.address); err == nil {
			time.Sleep(200 * time.Millisecond) // for it to open its storage
			return conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.stop()
	text, _ := os.ReadFile(stderr.Name())
	return fmt.Errorf("it did not listen: %s", text)
}

func (s *server) stop() {
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	_ = s.cmd.Wait()
}

// script is a format for wrk's Lua script. It takes the bodies, whether to send keys, and a prefix for the keys.
const script = `local bodies, keyed, keyPrefix, requests, n = {%s}, %t, "%d-", {}, 0
function init()
  for i, body in ipairs(bodies) do
    requests[i] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  n = n + 1
  local text = requests[n %% #requests + 1]
  if not keyed then return text end
  return (text:gsub("\r\n", "\r\nIdempotency-Key: " .. keyPrefix .. n .. "\r\n", 1))
end
function done(s, latency)
  local e = s.errors
  print("result", e.connect + e.read + e.write + e.status + e.timeout, s.requests, s.requests / s.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3)
end
`

type load struct {
	responses      int
	rate, p50, p99 float64
}

func (s *server) load() (l load, err error) {
	var bodies []byte
	for i := range 10_000 {
		bodies = fmt.Appendf(bodies, "[["+s.body+"]],\n", workload.AppendTierInput(nil, i))
	}
	path := filepath.Join(s.dir, "load.lua")
	text := fmt.Appendf(nil, script, bodies, s.keyed, time.Now().UnixNano())
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return l, err
	}
	out, err := exec.Command("wrk", "-t1", fmt.Sprint("-c", *connections), fmt.Sprint("-d", *seconds),
		"--timeout", "30s", "-s", path, "http://"+s.address+s.path).CombinedOutput()
	var failures int
	_, result, _ := bytes.Cut(out, []byte("\nresult"))
	_, scanErr := fmt.Sscan(string(result), &failures, &l.responses, &l.rate, &l.p50, &l.p99)
	if err != nil || scanErr != nil || failures > 0 || l.responses == 0 {
		return l, errors.Join(fmt.Errorf("wrk: %s", out), err)
	}
	return l, nil
}
