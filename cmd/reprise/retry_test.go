//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

// A bank counts the payments of each claim.
type bank struct {
	mu    sync.Mutex
	paid  map[string]int
	total atomic.Int64
}

// writePayingRule starts a bank, and writes r.dvl, which asks it to pay the claim numbered by the input's n.
func (s *shell) writePayingRule() *bank {
	b := &bank{paid: map[string]int{}}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claim, _ := io.ReadAll(r.Body)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.paid[string(claim)]++
		if b.paid[string(claim)] > 1 {
			s.Errorf("claim %s was paid twice", claim)
		}
		b.total.Add(1)
		w.WriteHeader(http.StatusNoContent)
	}))
	s.Cleanup(service.Close)
	s.writeRule("r.dvl",
		fmt.Sprintf("Permissions:\n  HTTP requests\nPost to %q with n as reply\nRespond with n\n", service.URL))
	return b
}

// decideOnce sends claim n with an idempotency key of its own.
func decideOnce(url string, n int) answer {
	return post(http.DefaultClient, url, fmt.Sprintf(`{"n":%d}`, n), "Idempotency-Key", fmt.Sprintf(`"claim-%d"`, n))
}

func TestRetriesAcrossKilledServersPayOnce(t *testing.T) {
	for _, place := range []string{"files", "servers"} {
		t.Run(place, func(t *testing.T) {
			s := newShell(t)
			log, journal := "log", "--journal log.attachments"
			if place == "servers" {
				s3 := testserver.UseS3(t)
				log = testserver.UsePostgres(t).NewDatabase(t)
				journal = "--journal " + s3.NewPrefix()
				s.env = append(s.env, s3.Env()...)
			}
			bank := s.writePayingRule()
			var nodes [2]node
			start := func(n *node) {
				n.process = s.start("serve r.dvl --listen 127.0.0.1:0 --audit-log", log, journal)
				n.url.Store(new(n.process.url()))
			}
			start(&nodes[0])
			start(&nodes[1])

			// Each claim goes to both servers at once, while they are killed in turn.
			var done atomic.Bool
			var claims atomic.Int64
			var answers sync.Map
			var clients sync.WaitGroup
			for range 4 {
				clients.Go(func() {
					for !done.Load() {
						n := int(claims.Add(1))
						var both sync.WaitGroup
						for i := range nodes {
							both.Go(func() {
								if a := decideOnce(*nodes[i].url.Load(), n); a.status == 200 {
									answers.Store(n, a.Hash)
								} else if a.status == 0 {
									time.Sleep(10 * time.Millisecond)
								}
							})
						}
						both.Wait()
					}
				})
			}
			for i := range 4 {
				want := bank.total.Load() + 15
				s.eventually("payments", func() bool { return bank.total.Load() >= want })
				nodes[i%2].kill()
				start(&nodes[i%2])
			}
			done.Store(true)
			clients.Wait()

			var decided, unresolved int
			for n := 1; n <= int(claims.Load()); n++ {
				a := decideOnce(*nodes[n%2].url.Load(), n)
				first, answered := answers.Load(n)
				switch {
				case a.status == 200 && string(a.Response) == fmt.Sprint(n) && (!answered || first == a.Hash):
					decided++
				case a.status == 409 && !answered:
					unresolved++
				default:
					t.Errorf("claim %d, first answered with %v, now gets %+v", n, first, a)
				}
			}
			verify := s.start("audit-verify --json", log, journal)
			_ = verify.Wait() // the report tells more than the exit code
			var report struct {
				Records    int
				Unrecorded []json.RawMessage
			}
			check(json.Unmarshal(verify.stdout.Bytes(), &report))
			if report.Records != decided || len(report.Unrecorded) < unresolved {
				t.Errorf("%d were decided and %d are unresolved, but the log gives %s", decided, unresolved, &verify.stdout)
			}
		})
	}
}

func TestAKilledBatchPaysNobodyTwice(t *testing.T) {
	s := newShell(t)
	bank := s.writePayingRule()
	const rows = 150
	var csv strings.Builder
	for n := range rows {
		fmt.Fprintf(&csv, "%d,x\n", n+1)
	}
	s.write("claims.csv", "n,note\n"+csv.String())
	const batch = "run r.dvl --inputs claims.csv --audit-log log --journal log.attachments"
	for _, after := range []int64{10, 30} {
		p := s.start(batch)
		s.eventually("payments", func() bool { return bank.total.Load() >= after })
		p.kill()
	}
	last := s.start(batch)
	_ = last.Wait() // it exits 8 if a kill came between a run's marker and its record
	out := last.stdout.String()
	answered := strings.Count(out, `"responded":true`)
	unresolved := strings.Count(out, "may have happened")
	code := last.ProcessState.ExitCode()
	if answered+unresolved != rows || unresolved > 2 || code != 8*min(unresolved, 1) ||
		bank.total.Load() < int64(answered) {
		t.Errorf("exit %d, with %d answered and %d unresolved: %s", code, answered, unresolved, last.stderr())
	}
	if got := s.run(0, "replay log"); !strings.HasPrefix(got, fmt.Sprint(answered, " passed")) {
		t.Errorf("of %d answered: %s", answered, got)
	}
}

func TestLogrotateStopsTheServerAndRun(t *testing.T) {
	logrotate := testenv.Need(t, "logrotate")
	for _, mode := range []string{"create", "copytruncate"} {
		t.Run(mode, func(t *testing.T) {
			s := newShell(t)
			s.writeRule("r.dvl", "Respond with n\n")
			server := s.start("serve r.dvl", onFiles)
			url := server.url()
			log := filepath.Join(s.dir, "log")
			decide(http.DefaultClient, url, `{"n":1}`, "")
			s.write("rotate.conf", fmt.Sprintf("%q {\nrotate 1\n%s\n}\n", log, mode))
			rotate := exec.Command(logrotate, "-f", "-s", log+".state", filepath.Join(s.dir, "rotate.conf"))
			if out, err := rotate.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			if a := decide(http.DefaultClient, url, `{"n":2}`, ""); a.status != 503 {
				t.Errorf("got %+v", a)
			}
			server.await("put the records back")
			run := s.start(`run r.dvl --input {"n":3} --audit-log log --journal log.attachments`)
			run.exits(3)
			run.await("put its records back")
			s.run(8, "audit-verify log")

			check(syscall.Rename(log+".1", log))
			if a := decide(http.DefaultClient, url, `{"n":4}`, ""); a.Line != 2 {
				t.Errorf("with the log back: %+v", a)
			}
			// Closing a terminal sends SIGHUP twice.
			check(server.Process.Signal(syscall.SIGHUP))
			_ = server.Process.Signal(syscall.SIGHUP) // fails if it has already exited
			server.exits(0)
		})
	}
}

func TestIdleConnectionsLeaveFilesForCommits(t *testing.T) {
	s := newShell(t)
	s.writeRule("r.dvl", "Respond with n\n")
	s.prefix = []string{"sh", "-c", `ulimit -n 128 && exec "$@"`, "sh"}
	url := s.start("serve r.dvl", onFiles).url()
	established := &http.Client{Transport: new(http.Transport)}
	decide(established, url, `{"n":1}`, "")
	for range 150 {
		conn := must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
		defer conn.Close()
	}
	for _, client := range []*http.Client{established, {Transport: new(http.Transport)}, established} {
		if a := decide(client, url, `{"n":1}`, ""); a.status != 200 {
			t.Errorf("got %+v", a)
		}
	}
}
