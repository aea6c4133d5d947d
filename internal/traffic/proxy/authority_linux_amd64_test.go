package proxy

import (
	"crypto/tls"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/sandboxtest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

func TestClientsWithAMovedClockAcceptTheCertificates(t *testing.T) {
	const year = 365 * 24 * time.Hour
	a, addr := serveAs(t)
	dir := t.TempDir()
	env, err := a.Trust(dir, append(os.Environ(), "no_proxy=*", "NO_PROXY=*"))
	if err != nil {
		t.Fatal(err)
	}
	offsets := []time.Duration{-15 * year, 2 * year}
	for _, offset := range offsets {
		now := func() time.Time { return time.Now().Add(offset) }
		c, err := tls.Dial("tcp", addr, &tls.Config{RootCAs: a.Pool(), Time: now})
		if err != nil {
			t.Fatalf("Go, at %v: %v", now(), err)
		}
		_ = c.Close()
	}
	for program, args := range clients(t, dir) {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			box := sandboxtest.WithClock(t)
			command := append(append([]string{testenv.Need(t, program)}, args...), "https://"+addr)
			for _, offset := range offsets {
				box.SetClock(offset)
				var out strings.Builder
				err := box.Run(t.Context(), sandbox.Command{Args: command, Env: env, Stdout: &out, Stderr: &out})
				if err != nil || box.ClockErr() != nil || !strings.Contains(out.String(), "hello") {
					t.Errorf("at %v: %v, %v\n%s", offset, err, box.ClockErr(), &out)
				}
			}
		})
	}
}
