// Tape times loading and playing recorded HTTP calls with httptape and with go-vcr.
//
//	go run ./tape
//
// Both record the same calls from a handler in this process, and every replayed body is
// checked. go-vcr's latency simulation is off, and it has its default matcher. Its time
// grows with the square of the calls, so it is stopped after -patience, and the ratio is
// then a lower bound.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"gopkg.in/dnaeon/go-vcr.v4/pkg/recorder"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

var (
	most     = flag.Int("calls", 10000, "the length of the longest tape")
	patience = flag.Duration("patience", 15*time.Second, "how long one run may take")
)

var errStopped = errors.New("it ran out of time")

func main() { rig.Main(compare) }

func compare(dir string) error {
	fmt.Printf("%7s %10s %9s %20s %12s %8s\n",
		"calls", "httptape", "per call", "by request, shuffled", "go-vcr", "ratio")
	for _, n := range []int{*most / 100, *most / 10, *most} {
		inOrder := make([]int, n)
		for i := range inOrder {
			inOrder[i] = i
		}
		shuffled := rand.New(rand.NewPCG(1, 2)).Perm(n)
		path := filepath.Join(dir, fmt.Sprint(n))
		if err := errors.Join(recordTape(path, inOrder), runVCR(path, recorder.ModeRecordOnly, inOrder)); err != nil {
			return err
		}
		ours, errOurs := median(func() error { return playTape(path, inOrder) })
		unordered, errUnordered := median(func() error { return playTape(path, shuffled, tape.ByRequest) })
		theirs, errTheirs := median(func() error { return runVCR(path, recorder.ModeReplayOnly, inOrder) })
		bound := ""
		if errors.Is(errTheirs, errStopped) {
			theirs = *patience
			bound = ">"
			errTheirs = nil
		}
		if err := errors.Join(errOurs, errUnordered, errTheirs); err != nil {
			return err
		}
		ms := func(d time.Duration) float64 { return d.Seconds() * 1e3 }
		fmt.Printf("%7d %7.1f ms %6.1f µs %17.1f ms %9s ms %7sx\n",
			n, ms(ours), ms(ours)*1e3/float64(n), ms(unordered),
			fmt.Sprintf("%s%.1f", bound, ms(theirs)), fmt.Sprintf("%s%.0f", bound, ms(theirs)/ms(ours)))
	}
	return nil
}

// median runs work up to 15 times, for about two seconds, and returns its median time.
func median(work func() error) (time.Duration, error) {
	var times []time.Duration
	for began := time.Now(); len(times) < 15 && time.Since(began) < 2*time.Second; {
		runtime.GC()
		start := time.Now()
		if err := work(); err != nil {
			return 0, err
		}
		times = append(times, time.Since(start))
	}
	return rig.Median(times), nil
}

func recordTape(path string, calls []int) error {
	recorder := tape.NewRecorder()
	transport, err := httptape.New(recorder, httptape.Options{Live: service{}})
	if err != nil {
		return err
	}
	return errors.Join(call(transport.Client(), calls), recorder.Tape().Save(path))
}

func playTape(path string, calls []int, opts ...tape.PlayOption) error {
	recorded, err := tape.Load(path)
	if err != nil {
		return err
	}
	playback := recorded.Play(opts...)
	return errors.Join(call(httptape.NewClient(playback), calls), playback.Stop())
}

func runVCR(path string, mode recorder.Mode, calls []int) error {
	r, err := recorder.New(
		path,
		recorder.WithMode(mode),
		recorder.WithRealTransport(service{}),
		recorder.WithSkipRequestLatency(true),
	)
	if err != nil {
		return err
	}
	return errors.Join(call(r.GetDefaultClient(), calls), r.Stop())
}

// call makes the numbered calls: GETs, and a POST of JSON for every fourth.
func call(client *http.Client, calls []int) error {
	start := time.Now()
	for _, i := range calls {
		if time.Since(start) > *patience {
			return errStopped
		}
		method, body := http.MethodGet, ""
		if i%4 == 0 {
			method = http.MethodPost
			body = fmt.Sprintf(`{"customer":%d,"items":[{"sku":"tea-%d","count":2}]}`, i, i%97)
		}
		path := fmt.Sprintf("/v1/orders/%d", i)
		req, err := http.NewRequest(method, "https://api.example.com"+path+"?expand=items", strings.NewReader(body))
		if err != nil {
			return err
		}
		req.Header.Set("Accept", "application/json")
		req.Header.Set("Authorization", "Bearer sk-bench-0123456789abcdef")
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		got, err := io.ReadAll(resp.Body)
		if err = errors.Join(err, resp.Body.Close()); err != nil || string(got) != answer(path) {
			return errors.Join(err, fmt.Errorf("call %d got a wrong answer: %.80s", i, got))
		}
	}
	return nil
}

var items = strings.Repeat(`{"sku":"tea-12","name":"Green tea, 100 g","cents":450,"count":2},`, 8)

// answer is about 600 bytes of JSON.
func answer(path string) string {
	return `{"path":"` + path + `","items":[` + items + `null],"status":"paid"}`
}

type service struct{}

func (service) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return nil, err
		}
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", fmt.Sprint(len(answer(req.URL.Path))))
	_, err := w.WriteString(answer(req.URL.Path))
	return w.Result(), err
}
