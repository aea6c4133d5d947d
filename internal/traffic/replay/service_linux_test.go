package replay

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/sandboxtest"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

const serviceArg = "-be-a-service"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == serviceArg {
		var b behaviour
		if err := json.Unmarshal([]byte(os.Args[2]), &b); err != nil {
			panic(err)
		}
		b.serve()
	}
	if len(os.Args) == 3 && os.Args[1] == bankArg {
		serveBank(os.Args[2])
	}
	os.Exit(m.Run())
}

// A behaviour is a service: for each path, and for "start", "stop" and "later PATH", a list of steps.
// What the steps say is the response. In a step, NEW is a random id, NEXT a count from 2, NOW a time
// and SELF the service's origin.
type behaviour map[string][]string

func (b behaviour) serve() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	act(b["start"], io.Discard)
	l, err := net.Listen("tcp", ":0")
	if err != nil {
		panic(err)
	}
	var count atomic.Int64
	go func() {
		_ = http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fill := strings.NewReplacer(
				"NEW", "ord_"+rand.Text()[:8], "NEXT", fmt.Sprint(count.Add(1)+1), "NOW", fmt.Sprint(time.Now().UnixNano()),
				"SELF", "http://"+r.Host, "AUTH", r.Header.Get("Authorization"))
			steps := func(key string) (steps []string) {
				for _, step := range b[key] {
					steps = append(steps, fill.Replace(step))
				}
				return steps
			}
			w.Header()["Content-Type"] = nil
			act(steps(r.URL.Path), w)
			time.AfterFunc(50*time.Millisecond, func() { act(steps("later "+r.URL.Path), io.Discard) })
		}))
	}()
	<-stop
	act(b["stop"], io.Discard)
	syscall.Exit(0)
}

func act(steps []string, w io.Writer) {
	for _, step := range steps {
		if err := actOne(step, w); err != nil {
			fmt.Fprintln(os.Stderr, "the service gives up:", err)
			syscall.Exit(9)
		}
	}
}

func actOne(step string, w io.Writer) error {
	verb, arg, _ := strings.Cut(step, " ")
	switch verb {
	case "say":
		fmt.Fprint(w, arg)
	case "log":
		fmt.Fprintln(os.Stderr, arg)
	case "die":
		return errors.New(arg)
	case "listen":
		_, err := net.Listen("tcp", arg)
		return err
	case "need", "try":
		c, err := net.Dial("tcp", arg)
		if err == nil {
			_, _ = io.WriteString(c, "GET /raw HTTP/1.1\r\nConnection: close\r\n\r\n")
			_, _ = c.Read(make([]byte, 1))
		}
		if verb == "need" {
			return err
		}
	case "sh":
		cmd := exec.Command("sh", "-c", arg)
		cmd.Stdout = w
		cmd.Stderr = w
		_ = cmd.Run()
	case "call", "quietly", "direct":
		r := parseRequest(arg)
		req, err := http.NewRequest(r.Method, r.URL, strings.NewReader(string(r.Body.Data)))
		if err != nil {
			return err
		}
		req.Header = r.Header.HTTP()
		client := http.DefaultClient
		if verb == "direct" {
			client = &http.Client{Transport: new(http.Transport)}
		}
		if verb == "quietly" {
			w = io.Discard
		}
		resp, err := client.Do(req)
		if err != nil {
			fmt.Fprint(w, "no answer")
			break
		}
		defer resp.Body.Close()
		if _, err := io.Copy(w, resp.Body); err != nil {
			fmt.Fprint(w, " (cut off)")
		}
	}
	return nil
}

// isolated runs b as a copy with a network of its own, so that the hosts that it names are never looked
// for outside.
func isolated(t *testing.T, b behaviour) Options {
	t.Helper()
	sandboxtest.Need(t)
	return command(t, b, IsolateAlways)
}

func command(t *testing.T, b behaviour, isolate Isolation) Options {
	t.Helper()
	self, err := os.Executable()
	script, jsonErr := json.Marshal(b)
	if err := errors.Join(err, jsonErr); err != nil {
		t.Fatal(err)
	}
	return Options{
		Copy:  Copy{Command: []string{self, serviceArg, string(script)}, Isolate: isolate},
		Gates: Gates{Allowed: Allowed{Write: true}}, KeepResults: true, Environ: os.Environ(),
	}
}

func recordStarted(t *testing.T, ops ...*recording.Operation) catalog.Catalog {
	t.Helper()
	return record(t, recording.Header{StartedService: true}, ops...)
}
