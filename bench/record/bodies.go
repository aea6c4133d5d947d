//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
)

const bodySize = 60_000_000

// A transfer is one way for a large body to pass through the recorder.
type transfer struct {
	name     string
	path     string // see serveBodies
	upload   bool
	outbound bool
}

var transfers = []transfer{
	{name: "download", path: "/random"},
	{name: "chunked", path: "/random?chunked"},
	{name: "upload", path: "/sink", upload: true},
	{name: "outbound", path: "/random", outbound: true},
	{name: "JSON", path: "/json"},
	{name: "JSON with a secret", path: "/secret"},
	{name: "gzip JSON with a secret", path: "/secret?gzip"},
	{name: "gzip random", path: "/random?gzip"},
}

func randomBody() []byte {
	data := make([]byte, bodySize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

func jsonBody(last string) []byte {
	return []byte("[" + strings.Repeat(rig.Item+",", bodySize/(len(rig.Item)+1)) + last + "]")
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // the level is valid
	_, _ = w.Write(data)                              // writing to a buffer cannot fail
	_ = w.Close()
	return out.Bytes()
}

// serveBodies is a service whose paths name a body, and whose queries say how to send it.
func serveBodies() error {
	bodies := map[string][]byte{
		"/random": randomBody(),
		"/json":   jsonBody(rig.Item),
		"/secret": jsonBody(`{"token":"tok_91c4e07ab3d85f62"}`),
	}
	bodies["/random?gzip"] = gzipped(bodies["/random"])
	bodies["/secret?gzip"] = gzipped(bodies["/secret"])
	return rig.Listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		body := bodies[r.URL.Path]
		if r.URL.RawQuery == "gzip" {
			body = bodies[r.URL.RequestURI()]
			w.Header().Set("Content-Encoding", "gzip")
		}
		if r.URL.RawQuery != "chunked" {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/random" {
			w.Header().Set("Content-Type", "application/octet-stream")
		}
		for piece := range slices.Chunk(body, 32<<10) {
			_, _ = w.Write(piece)
		}
	}))
}

// callOut is a service that fetches each request's path from upstream.
func callOut(upstream string) (err error) {
	client := &http.Client{Transport: &http.Transport{DisableCompression: true}}
	// Its own address must not be taken for the recorder's.
	if os.Stderr, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0); err != nil {
		return err
	}
	return rig.Listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := send(client, upstream+r.URL.RequestURI(), nil); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	}))
}

func send(client *http.Client, url string, body []byte) error {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPut
	}
	req, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if *bearer {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// measureBodies prints the recorder's peak memory while many clients each move one large body.
func measureBodies(dir string) error {
	service, err := rig.Start(os.Args[0], "-role", "bodies")
	if err != nil {
		return err
	}
	defer service.Stop()
	for _, t := range transfers {
		if !strings.Contains(t.name, *only) {
			continue
		}
		if err := t.run(filepath.Join(dir, "data"), service.URL); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return nil
}

func (t transfer) run(dataDir, upstream string) error {
	defer func() { _ = os.RemoveAll(dataDir) }()
	source := []string{"--upstream", upstream}
	operations := *clients
	if t.outbound {
		source = []string{"--", os.Args[0], "-bearer=" + strconv.FormatBool(*bearer), "-role", "caller", upstream}
		operations *= 2
	}
	var body []byte
	if t.upload {
		body = randomBody()
	}
	p, err := rig.Start(*binary, append([]string{"record", "--json", "--data-dir", dataDir}, source...)...)
	if err != nil {
		return err
	}
	began := time.Now()
	client := &http.Client{Transport: &http.Transport{DisableCompression: true}}
	failures := make([]error, *clients)
	var wg sync.WaitGroup
	for i := range failures {
		wg.Go(func() { failures[i] = send(client, p.URL+t.path, body) })
	}
	wg.Wait()
	peak := stopWithPeak(p)
	if err := errors.Join(append(failures, checkBodies(dataDir, p.Stdout.Bytes(), operations))...); err != nil {
		return err
	}
	fmt.Printf("%-24s peak %4d MiB  %5.1f s  %5.1f s of CPU\n",
		t.name, peak>>10, time.Since(began).Seconds(), rig.CPU(p.Cmd).Seconds())
	return nil
}

// stopWithPeak stops the recorder, and returns its peak in KiB. It goes on reading the peak while the last bodies are
// stored, because the figure that the kernel gives at the end is at least this process's own size.
func stopWithPeak(p *rig.Process) (peak int64) {
	_ = p.Cmd.Process.Signal(syscall.SIGTERM)
	for now := p.Peak(); now > 0; now = p.Peak() {
		peak = now
		time.Sleep(5 * time.Millisecond)
	}
	_ = p.Cmd.Wait() // its summary is checked instead
	return peak
}

// checkBodies checks that every operation is complete, and that no body was left out.
func checkBodies(dataDir string, stdout []byte, operations int) error {
	var summary struct {
		Name   string
		States struct{ Complete int }
	}
	if err := json.Unmarshal(stdout, &summary); err != nil {
		return err
	}
	lines, err := os.ReadFile(filepath.Join(dataDir, "recordings", summary.Name, "recording.jsonl"))
	if summary.States.Complete != operations || bytes.Contains(lines, []byte(`"omitted"`)) {
		return fmt.Errorf("not every body was stored: %s", stdout)
	}
	return err
}
