//go:build linux

// Record measures the rate of a service behind reprise record, as a share of its direct rate, beside
// two proxies that record nothing. It needs wrk and nginx, and about 1 GB of temporary space.
// With -bodies it measures peak memory under 32 concurrent bodies of 60 MB instead, which needs 2 GB.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
)

var (
	seconds = flag.Int("seconds", 4, "the length of each run")
	rounds  = flag.Int("rounds", 3, "how many times each is run, in turn")
	bearer  = flag.Bool("bearer", false, "send a bearer token, which must be redacted and looked for in every response")
	binary  = flag.String("reprise", "", "measure this binary, and do not build one")
	bodies  = flag.Bool("bodies", false, "measure memory under large bodies")
	clients = flag.Int("clients", 32, "with -bodies, how many are moved at once")
	only    = flag.String("only", "", "with -bodies, run only the transfers whose names have this text")
)

const token = "tok_5f2b8c1d9e7a4b30"

func main() {
	rig.Main(
		measure,
		rig.Role{Name: "serve", Run: rig.Serve},
		rig.Role{Name: "proxy", Run: func() error { return reverseProxy(flag.Arg(0)) }},
		rig.Role{Name: "bodies", Run: serveBodies},
		rig.Role{Name: "caller", Run: func() error { return callOut(flag.Arg(0)) }},
	)
}

// contender is one proxy in front of the service.
type contender struct {
	name  string
	start func(dir, upstream string) (*rig.Process, error)
	// check is given what the process printed, and how many responses wrk counted.
	check func(dir string, stdout []byte, responses int) error

	shares, rates, cpu []float64
	peak               int64
}

func measure(dir string) error {
	if err := rig.Build(binary, dir); err != nil {
		return err
	}
	if *bodies {
		return measureBodies(dir)
	}
	service, err := rig.Start(os.Args[0], "-role", "serve")
	if err != nil {
		return err
	}
	defer service.Stop()
	contenders := []*contender{
		{name: "reprise record", check: rig.CheckRecording, start: func(dir, upstream string) (*rig.Process, error) {
			return rig.Start(*binary, "record", "--json", "--data-dir", filepath.Join(dir, "data"), "--upstream", upstream)
		}},
		{name: "httputil.ReverseProxy", start: func(_, upstream string) (*rig.Process, error) {
			return rig.Start(os.Args[0], "-role", "proxy", upstream)
		}},
		{name: "nginx", start: startNginx},
	}
	var direct []float64
	for range *rounds {
		rate, _, err := wrk(service.URL)
		if err != nil {
			return err
		}
		direct = append(direct, rate)
		for _, c := range contenders {
			if err := c.run(dir, service.URL, rate); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	fmt.Printf("%-22s %8.0f requests/s\n", "direct", rig.Median(direct))
	for _, c := range contenders {
		fmt.Printf("%-22s %8.0f requests/s  %.2f of direct  %5.1f us of CPU a request  peak %d MiB\n",
			c.name, rig.Median(c.rates), rig.Median(c.shares), rig.Median(c.cpu), c.peak>>10)
	}
	fmt.Printf("reprise lost nothing, at %.2f times the rate of httputil.ReverseProxy and %.2f of nginx's\n",
		rig.Median(contenders[0].rates)/rig.Median(contenders[1].rates),
		rig.Median(contenders[0].rates)/rig.Median(contenders[2].rates))
	return nil
}

func wrk(url string) (rate float64, responses int, err error) {
	if *bearer {
		return rig.Wrk(url, *seconds, "-H", "Authorization: Bearer "+token)
	}
	return rig.Wrk(url, *seconds)
}

func (c *contender) run(dir, upstream string, direct float64) error {
	p, err := c.start(dir, upstream)
	if err != nil {
		return err
	}
	rate, responses, err := wrk(p.URL)
	peak := p.Peak()
	p.Stop()
	if err != nil {
		return err
	}
	c.rates = append(c.rates, rate)
	c.shares = append(c.shares, rate/direct)
	c.peak = max(c.peak, peak)
	c.cpu = append(c.cpu, float64(rig.CPU(p.Cmd).Microseconds())/float64(responses))
	if c.check == nil {
		return nil
	}
	return c.check(dir, p.Stdout.Bytes(), responses)
}

func startNginx(dir, upstream string) (*rig.Process, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	addr := l.Addr().String()
	config := filepath.Join(dir, "nginx.conf")
	text := fmt.Sprintf(nginxConfig, dir, strings.TrimPrefix(upstream, "http://"), addr)
	p := &rig.Process{Cmd: exec.Command("nginx", "-e", "stderr", "-c", config), URL: "http://" + addr}
	p.Cmd.Stderr = os.Stderr
	if err := errors.Join(l.Close(), os.WriteFile(config, []byte(text), 0o600)); err != nil {
		return nil, err
	}
	if err := p.Cmd.Start(); err != nil {
		return nil, err
	}
	for range 500 {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return p, conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	p.Stop()
	return nil, errors.New("it did not listen")
}
