package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

func TestLargeBodyIsRelayedWhenTheDiskIsFull(t *testing.T) {
	testenv.OnSmallDisk(t, func(dir string) {
		const size = 20 << 20
		s := newShell(t)
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			must(w.Write(make([]byte, size)))
		}))
		defer service.Close()
		p := s.start("record --json --data-dir", dir, "--upstream", service.URL)
		for range 2 {
			resp, err := http.Get(p.url())
			check(err)
			if n, err := io.Copy(io.Discard, resp.Body); n != size || err != nil {
				t.Errorf("%d bytes came: %v", n, err)
			}
			check(resp.Body.Close())
		}
		check(p.Process.Signal(syscall.SIGTERM))
		if out := p.exits(3); !strings.Contains(out, `"lost":2`) || !strings.Contains(p.stderr(), "no space left") {
			t.Errorf("%s\n%s", out, p.stderr())
		}
	})
}
