//go:build linux

// Record measures the rate of a service behind reprise record, as a share of its direct rate, beside
// two proxies that record nothing. It needs wrk and nginx, and about 1 GB of temporary space.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	seconds = flag.Int("seconds", 4, "the length of each run")
	rounds  = flag.Int("rounds", 3, "how many times each is run, in turn")
	bearer  = flag.Bool("bearer", false, "send a bearer token, which must be redacted and looked for in every response")
	binary  = flag.String("reprise", "", "measure this binary, and do not build one")
	role    = flag.String("role", "", "internal")
)

func main() {
	flag.Parse()
	var err error
	switch *role {
	case "serve":
		err = serve()
	case "proxy":
		err = reverseProxy(flag.Arg(0))
	default:
		err = measure()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// contender is one way of standing in front of the service.
type contender struct {
	name  string
	start func(dir, upstream string) (*process, error)
	// check is given what the process printed, and how many responses wrk counted.
	check func(dir string, stdout []byte, responses int) error

	shares, rates, cpu []float64
	peak               int64
}

func measure() error {
	dir, err := os.MkdirTemp("", "reprise-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if *binary == "" {
		*binary = filepath.Join(dir, "reprise")
		build := exec.Command("go", "build", "-C", "..", "-o", *binary, "./cmd/reprise")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
	}
	service, err := start(os.Args[0], "-role", "serve")
	if err != nil {
		return err
	}
	defer service.stop()
	contenders := []*contender{
		{name: "reprise record", check: checkRecording, start: func(dir, upstream string) (*process, error) {
			return start(*binary, "record", "--json", "--data-dir", filepath.Join(dir, "data"), "--upstream", upstream)
		}},
		{name: "httputil.ReverseProxy", start: func(_, upstream string) (*process, error) { return start(os.Args[0], "-role", "proxy", upstream) }},
		{name: "nginx", start: startNginx},
	}
	var direct []float64
	for range *rounds {
		rate, _, err := wrk(service.url)
		if err != nil {
			return err
		}
		direct = append(direct, rate)
		for _, c := range contenders {
			if err := c.run(dir, service.url, rate); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	fmt.Printf("%-22s %8.0f requests/s\n", "direct", median(direct))
	for _, c := range contenders {
		fmt.Printf("%-22s %8.0f requests/s  %.2f of direct  %5.1f us of CPU a request  peak %d MiB\n",
			c.name, median(c.rates), median(c.shares), median(c.cpu), c.peak>>10)
	}
	fmt.Printf("reprise lost nothing, at %.2f times the rate of httputil.ReverseProxy and %.2f of nginx's\n",
		median(contenders[0].rates)/median(contenders[1].rates), median(contenders[0].rates)/median(contenders[2].rates))
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (c *contender) run(dir, upstream string, direct float64) error {
	p, err := c.start(dir, upstream)
	if err != nil {
		return err
	}
	rate, responses, err := wrk(p.url)
	peak := p.peak()
	if p.stop(); err != nil {
		return err
	}
	state := p.cmd.ProcessState
	c.rates, c.shares, c.peak = append(c.rates, rate), append(c.shares, rate/direct), max(c.peak, peak)
	c.cpu = append(c.cpu, float64((state.UserTime()+state.SystemTime()).Microseconds())/float64(responses))
	if c.check == nil {
		return nil
	}
	return c.check(dir, p.stdout.Bytes(), responses)
}

// checkRecording holds the summary, and the lines on disk, against wrk's count.
func checkRecording(dir string, stdout []byte, responses int) error {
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
	stored, lines := 0, bufio.NewScanner(file)
	for lines.Scan() {
		if bytes.HasSuffix(lines.Bytes(), []byte(`"state":"complete"}`)) && len(lines.Bytes()) > len(body) {
			stored++
		}
	}
	if summary.Lost > 0 || stored < responses || stored != summary.States.Complete {
		return fmt.Errorf("wrk had %d responses; %d are stored, and the summary is %s", responses, stored, stdout)
	}
	return lines.Err()
}

var wrkReport = regexp.MustCompile(`(?s)(\d+) requests in.*Requests/sec:\s+([\d.]+)`)

func wrk(url string) (rate float64, responses int, err error) {
	args := []string{"-t1", "-c32", fmt.Sprintf("-d%ds", *seconds), "--timeout", "30s", url + "/products"}
	if *bearer {
		args = append(args, "-H", "Authorization: Bearer tok_5f2b8c1d9e7a4b30")
	}
	out, err := exec.Command("wrk", args...).Output()
	m := wrkReport.FindSubmatch(out)
	if err != nil || m == nil || bytes.Contains(out, []byte("Non-2xx")) || bytes.Contains(out, []byte("Socket errors")) {
		return 0, 0, errors.Join(fmt.Errorf("wrk: %s", out), err)
	}
	responses, _ = strconv.Atoi(string(m[1]))
	rate, err = strconv.ParseFloat(string(m[2]), 64)
	return rate, responses, err
}

type process struct {
	cmd    *exec.Cmd
	url    string
	stdout bytes.Buffer
}

// start runs a program until it says where it listens.
func start(program string, args ...string) (*process, error) {
	p := &process{cmd: exec.Command(program, args...)}
	p.cmd.Stdout = &p.stdout
	stderr, err := p.cmd.StderrPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		var ready bool
		if p.url, ready = strings.CutPrefix(lines.Text(), "listening on "); ready {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return p, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("%s did not listen", program), p.cmd.Wait())
}

// peak returns the most memory that the process has held, in KiB.
func (p *process) peak() (kib int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &kib)
	return kib
}

func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	_ = p.cmd.Wait()
}

func startNginx(dir, upstream string) (*process, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	addr, config := l.Addr().String(), filepath.Join(dir, "nginx.conf")
	text := fmt.Sprintf(nginxConfig, dir, strings.TrimPrefix(upstream, "http://"), addr)
	p := &process{cmd: exec.Command("nginx", "-e", "stderr", "-c", config), url: "http://" + addr}
	p.cmd.Stderr = os.Stderr
	if err := errors.Join(l.Close(), os.WriteFile(config, []byte(text), 0o600)); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	for range 500 {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return p, conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	p.stop()
	return nil, errors.New("it did not listen")
}
