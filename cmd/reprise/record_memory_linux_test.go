//go:build !race

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Every body is in progress at once, and together they are more than twice the bound. bench/record measures larger
// ones.
func TestRecordKeepsOneMemoryBudget(t *testing.T) {
	const clients, size, boundMiB = 24, 12 << 20, 128
	s := newShell(t)
	s.env = append(s.env, "GOMEMLIMIT=", "GOGC=")
	body := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(body))

	var nearlyDone sync.WaitGroup
	nearlyDone.Add(clients)
	var arrivals [clients]sync.Once // a replay comes by again
	awaitOthers := func(client int) {
		arrivals[client].Do(nearlyDone.Done)
		nearlyDone.Wait()
	}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := must(strconv.Atoi(r.URL.Query().Get("client")))
		if r.Method == http.MethodPut {
			hash := sha256.New()
			must(io.CopyN(hash, r.Body, size-1))
			awaitOthers(client)
			must(io.Copy(hash, r.Body))
			fmt.Fprintf(w, "%d", hash.Sum(nil))
			return
		}
		if client%3 == 1 {
			w.Header().Set("Content-Length", strconv.Itoa(size))
		}
		must(w.Write(body[:size-1]))
		awaitOthers(client)
		must(w.Write(body[size-1:]))
	}))
	defer service.Close()

	p := s.start("record --name large --upstream", service.URL)
	relay := p.url()
	var done sync.WaitGroup
	for client := range clients {
		url := fmt.Sprint(relay, "/?client=", client)
		req := must(http.NewRequest(http.MethodGet, url, nil))
		if client%3 == 0 {
			req = must(http.NewRequest(http.MethodPut, url, bytes.NewReader(body)))
		}
		done.Go(func() {
			resp, err := http.DefaultClient.Do(req)
			check(err)
			defer resp.Body.Close()
			must(io.Copy(io.Discard, resp.Body))
		})
	}
	done.Wait()
	_, status, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)))), "VmHWM:")
	if peak := must(strconv.Atoi(strings.Fields(status)[0])) >> 10; peak > boundMiB {
		t.Errorf("the recorder's peak is %d MiB, which is more than %d", peak, boundMiB)
	}
	check(p.Process.Signal(syscall.SIGTERM))
	p.exits(0)

	sameBuild := httptest.NewServer(service.Config.Handler)
	defer sameBuild.Close()
	report := s.run(0, "replay large --allow-host 127.0.0.1 --allow-read --allow-write --execute --strict --json",
		"--target", sameBuild.URL)
	if !strings.Contains(report, fmt.Sprintf(`"passed":%d`, clients)) {
		t.Errorf("%.2000s", report)
	}
}
