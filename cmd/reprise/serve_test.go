//go:build unix

package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const onFiles = "--listen 127.0.0.1:0 --audit-log log --journal log.attachments"

func TestSIGTERMLetsARunFinish(t *testing.T) {
	s := newShell(t)
	called, gate := make(chan struct{}), make(chan struct{})
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(called)
		<-gate
		_, _ = io.WriteString(w, "{}")
	}))
	defer service.Close()
	s.writeRule("r.dvl",
		fmt.Sprintf("Permissions:\n  HTTP requests\nGet the url at %q as reply\nRespond with 1\n", service.URL))
	s.write("reprise.toml", "[serve]\ndrain_delay = \"2s\"\n")
	s.run(0, "keygen k")
	s.run(0, "check r.dvl")
	server := s.start("serve r.dvl --seal-key k.key --seal-every 1h", onFiles)
	url := server.url()
	answered := make(chan answer)
	go func() { answered <- decide(http.DefaultClient, url, "{}", "") }()
	<-called
	check(server.Process.Signal(syscall.SIGTERM))
	server.await(`"draining","in_flight":1`)
	for {
		resp, err := http.Get(url + "/readyz")
		if err != nil {
			break // the server has stopped listening
		}
		_ = resp.Body.Close()
		if resp.StatusCode != http.StatusServiceUnavailable {
			t.Errorf("/readyz gave %d while draining", resp.StatusCode)
		}
	}
	close(gate)
	if a := <-answered; a.status != 200 || a.Line != 1 {
		t.Errorf("got %+v", a)
	}
	server.exits(0)
	s.run(0, "audit-verify log --seal log.seals/000000000000001.seal --key k.pub")
	s.run(0, "replay log")
}

func TestServeWithTLSAndATokenWhileCommandsUseTheLog(t *testing.T) {
	const token = "a-token-for-this-test"
	s := newShell(t)
	s.env = append(s.env, "REPRISE_SERVE_TOKEN="+token)
	// This server is only a source of a certificate for 127.0.0.1, and of a client that trusts it.
	certSource := httptest.NewTLSServer(nil)
	defer certSource.Close()
	key := must(x509.MarshalPKCS8PrivateKey(certSource.TLS.Certificates[0].PrivateKey))
	s.write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certSource.Certificate().Raw})))
	s.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.writeRule("r.dvl", "Respond with n\n")
	server := s.start("serve r.dvl --salted --access-log --tls-cert cert --tls-key key", onFiles)
	url := server.url()
	if a := decide(certSource.Client(), url, `{"n":1}`, "wrong"); a.status != 401 || !strings.HasPrefix(url, "https://") {
		t.Errorf("%s gave %+v", url, a)
	}

	stop, served := make(chan struct{}), make(chan int)
	go func() {
		for n := 0; ; n++ {
			select {
			case <-stop:
				served <- n
				return
			default:
			}
			if a := decide(certSource.Client(), url, `{"n":1}`, token); a.status != 200 {
				t.Errorf("got %+v", a)
			}
		}
	}()
	for range 3 {
		s.run(0, `run r.dvl --input {"n":2} --audit-log log --journal log.attachments`)
		s.run(0, "audit-verify log --journal log.attachments")
	}
	close(stop)
	want := fmt.Sprint(<-served+3, " passed, 0 failed")
	if got := s.run(0, "replay log"); !strings.HasPrefix(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
	if strings.Contains(server.stderr(), token) {
		t.Error("the token was logged")
	}
}

func TestARefusedServerLeavesNoFiles(t *testing.T) {
	s := newShell(t)
	s.writeRule("r.dvl", "Respond with 1\n")
	s.write("plain.dvl", "Respond with 1\n")
	for args, want := range map[string]string{
		"":                                       "either the rules",
		"r.dvl --governed reg":                   "either the rules",
		"plain.dvl":                              "no Rule: header",
		"r.dvl r.dvl":                            "both t.rule",
		"--governed absent":                      "absent",
		"--governed=":                            "is empty",
		"r.dvl --seal-every 1s":                  "needs --seal-key",
		"r.dvl --tls-cert r.dvl --tls-key r.dvl": "PEM",
		"r.dvl --listen 80":                      "HOST:PORT",
	} {
		p := s.start("serve", onFiles, args)
		p.exits(2)
		if !strings.Contains(p.stderr(), want) {
			t.Errorf("%s: got %s", args, p.stderr())
		}
	}
	if left := must(filepath.Glob(filepath.Join(s.dir, "log*"))); left != nil {
		t.Errorf("left %v", left)
	}
}
