//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/reprise/reprise/bench/workload"
)

// serveEcho decodes each body and encodes it again, and keeps nothing.
func serveEcho() error {
	echo := func(w http.ResponseWriter, r *http.Request) {
		var input map[string]any
		if err := json.NewDecoder(r.Body).Decode(&input); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(input)
	}
	web := &http.Server{Addr: flag.Arg(0), ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(echo)}
	return web.ListenAndServe()
}

func startEcho(dir string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &server{dir: dir, path: "/", body: "%s", check: func(int) error { return nil }}
	return s, s.start(func(address string) *exec.Cmd { return exec.Command(self, "-role", "echo", address) })
}

// startOPA starts OPA with its request log off and its decision log going to a file, which it does not sync.
func startOPA(opa, dir string) (*server, error) {
	if err := os.WriteFile(filepath.Join(dir, "tier.rego"), []byte(workload.TierRego), 0o600); err != nil {
		return nil, err
	}
	s := &server{dir: dir, path: "/v1/data/bench/result", body: `{"input":%s}`}
	s.check = func(responses int) error {
		text, err := os.ReadFile(filepath.Join(dir, "stderr"))
		if logged := bytes.Count(text, []byte(`"tier":`)); err == nil && logged < responses {
			return fmt.Errorf("wrk had %d responses, and %d decisions were logged", responses, logged)
		}
		return err
	}
	return s, s.start(func(address string) *exec.Cmd {
		return exec.Command(opa, "run", "--server", "--addr", address, "--skip-version-check",
			"--log-level", "error", "--set", "decision_logs.console=true", "tier.rego")
	})
}
