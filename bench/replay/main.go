//go:build linux

// Replay measures how fast reprise replays and verifies a recording, as a share of the rate that wrk
// reaches on the same server, and its peak memory. It needs wrk, and 1.5 GB of temporary space.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

const connections = 32

var (
	sizes  = flag.String("operations", "100000,1000000", "the lengths of the recordings")
	rounds = flag.Int("rounds", 3, "rounds for a recording of up to 100,000 operations; a longer one gets one")
	kind   = flag.String("kind", "exact",
		"exact: reads; noisy: reads with a timestamp to --ignore; writes: each mints an id to carry")
	binary = flag.String("reprise", "", "measure this binary, and do not build one")
)

func main() {
	// The server and the recorder run in other processes, so that their memory is not counted in reprise's peak.
	rig.Main(measure,
		rig.Role{Name: "serve", Run: serve},
		rig.Role{Name: "record", Run: func() error { return record(flag.Arg(0), flag.Arg(1)) }},
	)
}

// items makes a response about 1 KB of JSON.
var items = strings.TrimSuffix(strings.Repeat(rig.Item+",", 12), ",")

// body is on the measured server's hot path, so it builds its JSON by appending.
func body(path string) []byte {
	b := append(make([]byte, 0, 1100), `{"path":"`...)
	b = append(b, path...)
	b = append(b, `","items":[`...)
	b = append(b, items...)
	b = append(b, ']')
	switch *kind {
	case "noisy":
		b = strconv.AppendInt(append(b, `,"at":`...), time.Now().UnixNano(), 10)
	case "writes":
		b = fmt.Appendf(b, `,"id":"line_%016x"`, rand.Uint64())
	}
	return append(b, '}')
}

func serve() error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println("http://" + l.Addr().String())
	return http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body(r.URL.Path))
	}))
}

// record writes a recording of 32 clients, in which every request has a different path.
func record(dir, count string) error {
	n, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	options := catalog.Options{Name: "bench", Header: recording.Header{Source: recording.Relay}}
	w, err := catalog.Catalog{Dir: dir}.Create(options)
	if err != nil {
		return err
	}
	method := http.MethodGet
	if *kind == "writes" {
		method = http.MethodPost
	}
	for i := range n {
		path := "/carts/" + strconv.Itoa(i)
		data := body(path)
		w.Add(&recording.Operation{
			Direction: recording.In, Connection: int64(i % connections), Destination: "http://shop.test",
			Start: time.Now(), Duration: time.Millisecond, State: recording.Complete,
			Exchange: &http1.Exchange{
				Request: httpmsg.Request{Method: method, URL: "http://shop.test" + path, Message: httpmsg.Message{
					Header: httpmsg.Header{{Name: "Host", Value: "shop.test"}},
				}},
				Response: &httpmsg.Response{Status: http.StatusOK, Message: httpmsg.Message{
					Header: httpmsg.Header{
						{Name: "Content-Type", Value: "application/json"},
						{Name: "Date", Value: "Mon, 05 Jan 2026 10:00:00 GMT"},
						{Name: "Content-Length", Value: strconv.Itoa(len(data))},
					},
					Body: httpmsg.Body{Data: data},
				}},
			},
		})
	}
	_, err = w.Finish(catalog.Ending{})
	return err
}

// roleCommand returns a command that runs this program in one of its roles.
func roleCommand(role string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", append([]string{"-role", role, "-kind", *kind}, args...)...)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func measure(dir string) error {
	if err := rig.Build(binary, dir); err != nil {
		return err
	}
	server := roleCommand("serve")
	out, err := server.StdoutPipe()
	if err := errors.Join(err, server.Start()); err != nil {
		return err
	}
	defer func() { _ = server.Process.Kill() }()
	url, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return err
	}
	for size := range strings.SplitSeq(*sizes, ",") {
		if err := measureSize(filepath.Join(dir, "data"), strings.TrimSpace(url), size); err != nil {
			return err
		}
	}
	return nil
}

// A round is one run of wrk and then one of reprise.
type round struct{ wrk, rate, cpuMicros, peakMiB float64 }

func measureSize(dir, url, size string) error {
	defer func() { _ = os.RemoveAll(dir) }()
	n, err := strconv.Atoi(size)
	if err := errors.Join(err, roleCommand("record", dir, size).Run()); err != nil {
		return err
	}
	var all []round
	for len(all) == 0 || len(all) < *rounds && n <= 100_000 {
		peer, err := wrk(url)
		if err != nil {
			return err
		}
		r, err := replay(dir, url, n)
		if err != nil {
			return err
		}
		r.wrk = peer
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b round) int { return int(1e6 * (a.rate/a.wrk - b.rate/b.wrk)) })
	median := all[len(all)/2]
	peak := 0.0
	for _, r := range all {
		peak = max(peak, r.peakMiB)
	}
	ratio := func(r round) float64 { return r.rate / r.wrk }
	fmt.Printf("%8d operations: reprise %6.0f/s, wrk %6.0f/s, ratio %.2f (%.2f to %.2f); "+
		"%.1f µs of CPU each; peak %.0f MiB\n",
		n, median.rate, median.wrk, ratio(median), ratio(all[0]), ratio(all[len(all)-1]), median.cpuMicros, peak)
	return nil
}

var wrkRate = regexp.MustCompile(`Requests/sec:\s+([0-9.]+)`)

// wrk returns the better rate of one thread and two.
func wrk(url string) (best float64, err error) {
	for _, threads := range []string{"1", "2"} {
		cmd := exec.Command("wrk", "-t", threads, "-c", strconv.Itoa(connections), "-d", "2s", url+"/carts/1")
		out, err := cmd.Output()
		found := wrkRate.FindSubmatch(out)
		if err != nil || found == nil {
			return 0, fmt.Errorf("wrk: %w\n%s", err, out)
		}
		rate, _ := strconv.ParseFloat(string(found[1]), 64)
		best = max(best, rate)
	}
	return best, nil
}

// replay times the whole command: hashing and planning, sending and verifying, and recording the verdict.
func replay(dir, url string, n int) (round, error) {
	cmd := exec.Command(*binary, "replay", "bench", "--data-dir", dir, "--json",
		"--concurrency", strconv.Itoa(connections),
		"--target", url, "--allow-host", "127.0.0.1", "--allow-read", "--execute")
	switch *kind {
	case "noisy":
		cmd.Args = append(cmd.Args, "--ignore", "body.at")
	case "writes":
		cmd.Args = append(cmd.Args, "--allow-write")
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	out, err := cmd.Output()
	took := time.Since(began)
	var report struct{ Counts struct{ Passed int } }
	if err := errors.Join(err, json.Unmarshal(out, &report)); err != nil || report.Counts.Passed != n {
		return round{}, fmt.Errorf("%d of %d passed: %w\n%s", report.Counts.Passed, n, err, &stderr)
	}
	return round{
		rate:      float64(n) / took.Seconds(),
		cpuMicros: float64(rig.CPU(cmd).Microseconds()) / float64(n),
		peakMiB:   float64(rig.PeakKiB(cmd)) / 1024,
	}, nil
}
