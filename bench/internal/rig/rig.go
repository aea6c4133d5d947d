//go:build linux

package rig

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// Body is about 1 KB of JSON.
var Body = []byte("[" + strings.Repeat(Item+",", 12) + `{"sku":"end"}]`)

// Item is one element of Body.
const Item = `{"sku":"A-1042","name":"Walnut desk organiser","price_cents":4250,"in_stock":true}`

// Listen serves h on a free loopback port, and prints its URL to standard error.
func Listen(h http.Handler) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "listening on http://%s\n", l.Addr())
	return http.Serve(l, h)
}

// Serve is the service under test, which answers everything with Body.
func Serve() error {
	return Listen(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(Body)
	}))
}

// CheckRecording checks that the summary and the lines on disk cover the responses that wrk counted.
// It then removes the recording.
func CheckRecording(dir string, stdout []byte, responses int) error {
	defer func() { _ = os.RemoveAll(filepath.Join(dir, "data")) }()
	var summary struct {
		Name   string
		Lost   int
		States struct{ Complete int }
	}
	if err := json.Unmarshal(stdout, &summary); err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(dir, "data", "recordings", summary.Name, "recording.jsonl"))
	if err != nil {
		return err
	}
	defer file.Close()
	stored := 0
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		if bytes.HasSuffix(lines.Bytes(), []byte(`"state":"complete"}`)) && len(lines.Bytes()) > len(Body) {
			stored++
		}
	}
	if summary.Lost > 0 || stored < responses || stored != summary.States.Complete {
		return fmt.Errorf("wrk had %d responses; %d are stored, and the summary is %s", responses, stored, stdout)
	}
	return lines.Err()
}

var wrkReport = regexp.MustCompile(`(?s)(\d+) requests in.*Requests/sec:\s+([\d.]+)`)

// Wrk loads a service from 32 connections.
func Wrk(url string, seconds int, more ...string) (rate float64, responses int, err error) {
	args := []string{"-t1", "-c32", fmt.Sprintf("-d%ds", seconds), "--timeout", "30s", url + "/products"}
	out, err := exec.Command("wrk", append(args, more...)...).Output()
	m := wrkReport.FindSubmatch(out)
	if err != nil || m == nil || bytes.Contains(out, []byte("Non-2xx")) || bytes.Contains(out, []byte("Socket errors")) {
		return 0, 0, errors.Join(fmt.Errorf("wrk: %s", out), err)
	}
	responses, _ = strconv.Atoi(string(m[1]))
	rate, err = strconv.ParseFloat(string(m[2]), 64)
	return rate, responses, err
}

// Process is a running server.
type Process struct {
	Cmd    *exec.Cmd
	URL    string
	Stdout bytes.Buffer
}

// Start starts a program and waits until it prints the URL that it listens on.
func Start(program string, args ...string) (*Process, error) {
	return StartCommand(exec.Command(program, args...))
}

// StartCommand is Start for a command that has been set up.
func StartCommand(cmd *exec.Cmd) (*Process, error) {
	p := &Process{Cmd: cmd}
	p.Cmd.Stdout = &p.Stdout
	stderr, err := p.Cmd.StderrPipe()
	if err == nil {
		err = p.Cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		var ready bool
		p.URL, ready = strings.CutPrefix(lines.Text(), "listening on ")
		if ready {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return p, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("%s did not listen", cmd.Path), p.Cmd.Wait())
}

// Peak returns the process's peak resident size so far, in KiB.
func (p *Process) Peak() int64 { return MemoryKiB(p.Cmd, "VmHWM") }

// Stop asks the process to end, and waits.
func (p *Process) Stop() {
	_ = p.Cmd.Process.Signal(syscall.SIGTERM)
	_ = p.Cmd.Wait()
}
