//go:build linux

// Viewer times the start of "reprise ui" and its pages, on a long log and a long recording.
// It needs 1.2 GB of temporary space for each million runs.
//
//	go run ./viewer
package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/bench/workload"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

var (
	runs       = flag.Int("runs", 1_000_000, "how many runs the log holds")
	operations = flag.Int("operations", 100_000, "how many operations the recording holds")
	rounds     = flag.Int("rounds", 9, "how often each page is timed")
)

func main() { rig.Main(measure) }

func measure(dir string) error {
	var reprise string
	if err := rig.Build(&reprise, dir); err != nil {
		return err
	}
	if err := errors.Join(writeLog(reprise, dir), writeRecording(dir)); err != nil {
		return err
	}
	began := time.Now()
	v, err := start(reprise, dir)
	if err != nil {
		return err
	}
	defer v.Stop()
	fmt.Printf("%-44s %v\n", "start-up", time.Since(began).Round(time.Millisecond))
	for v.get("log", ">Verified<") != nil {
		time.Sleep(time.Second)
		if time.Since(began) > 10*time.Minute {
			return errors.New("the journals did not verify")
		}
	}
	fmt.Printf("%-44s %v\n", "until the journals are verified", time.Since(began).Round(time.Second))
	for _, page := range [][2]string{
		{"log", "1 to 25 of"},
		{fmt.Sprint("log?rows=", *runs/50), ">Previous</a>"},
		{"log?outcome=failed&rows=10", "226 to 250 of"}, // each row is in another part of the file
		{"log?label=batch=nightly&since=1d", "1 to 25 of"},
		{fmt.Sprint("run?line=", *runs/2+1), "tier ="},
		{fmt.Sprintf("compare?a=2&b=%d", *runs-1), "first divergence"},
		{"recording?name=long", "Matches its record"},
		{"recording?name=long&path=GET+/orders&operations=500", "24,951 to 25,000"},
		{fmt.Sprint("operation?name=long&seq=", *operations/2), "Content-Type"},
	} {
		var took []time.Duration
		for range *rounds {
			began := time.Now()
			if err := v.get(page[0], page[1]); err != nil {
				return err
			}
			took = append(took, time.Since(began))
		}
		fmt.Printf("%-52s median %v, first %v, peak %d MiB\n",
			page[0], rig.Median(took).Round(time.Millisecond), took[0].Round(time.Millisecond), v.Peak()>>10)
	}
	return nil
}

// writeLog records runs with one label each, of which one in a thousand fails.
func writeLog(reprise, dir string) error {
	var inputs []byte
	for i := range *runs {
		if i%1000 == 999 {
			inputs = append(inputs, `{"spend":"much"}`+"\n"...)
		} else {
			inputs = append(workload.AppendTierInput(inputs, i), '\n')
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "tier.dvl"), []byte(workload.Tier), 0o600); err != nil {
		return err
	}
	cmd := exec.Command(reprise, "run", "tier.dvl", "--inputs", "-", "--label", "batch=nightly",
		"--audit-log", "audit.jsonl", "--journal", "audit.jsonl.attachments")
	cmd.Dir = dir
	cmd.Stdin = bytes.NewReader(inputs)
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != 1 {
		return errors.Join(errors.New("some runs, and nothing else, should have failed"), err)
	}
	return nil
}

func writeRecording(dir string) error {
	w, err := catalog.New(filepath.Join(dir, ".reprise"), nil).Create(catalog.Options{Name: "long"})
	if err != nil {
		return err
	}
	const origin = "http://127.0.0.1:8080"
	answer := httpmsg.Message{
		Header: httpmsg.Header{{Name: "Content-Type", Value: "application/json"}},
		Body:   httpmsg.Body{Data: rig.Body},
	}
	for i := range *operations {
		w.Add(&recording.Operation{
			Direction: recording.In, Destination: origin, State: recording.Complete,
			Start: time.Now(), Duration: time.Millisecond,
			Exchange: &http1.Exchange{
				Request:  httpmsg.Request{Method: http.MethodGet, URL: fmt.Sprint(origin, "/orders/", i)},
				Response: &httpmsg.Response{Status: http.StatusOK, Message: answer},
			},
		})
	}
	_, err = w.Finish(catalog.Ending{})
	return err
}

type viewer struct {
	rig.Process
	client http.Client
	home   *url.URL
}

// start starts the viewer and returns once it has served its first page.
func start(reprise, dir string) (*viewer, error) {
	v := &viewer{Process: rig.Process{Cmd: exec.Command(reprise, "ui", "audit.jsonl")}}
	v.Cmd.Dir = dir
	v.client.Jar, _ = cookiejar.New(nil) // it never fails
	stderr, err := v.Cmd.StderrPipe()
	if err == nil {
		err = v.Cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if address, ready := strings.CutPrefix(lines.Text(), "open "); ready {
			response, err := v.client.Get(address)
			if err != nil {
				v.Stop()
				return nil, err
			}
			v.home = response.Request.URL
			return v, response.Body.Close()
		}
	}
	return nil, errors.Join(errors.New("the viewer did not listen"), v.Cmd.Wait())
}

func (v *viewer) get(page, want string) error {
	address, err := v.home.Parse(page)
	if err != nil {
		return err
	}
	response, err := v.client.Get(address.String())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && !bytes.Contains(body, []byte(want)) {
		err = fmt.Errorf("%s does not have %q", page, want)
	}
	return err
}
