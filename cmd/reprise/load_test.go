//go:build unix

package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
)

// A node is a server that may be killed and started again at a new URL.
type node struct {
	*process
	url      atomic.Pointer[string]
	answered atomic.Int64
}

func TestEveryAnswerIsLoggedOnceWhileEverythingRestarts(t *testing.T) {
	s := newShell(t)
	database, s3 := testserver.StartPostgres(t), testserver.StartS3(t)
	location := database.NewDatabase(t)
	journal := "--journal " + s3.NewPrefix()
	s.env = append(s.env, s3.Env()...)
	s.writeRule("r.dvl", "Respond with n\n")
	var nodes [3]node
	start := func(n *node) {
		n.process = s.start("serve r.dvl --salted=false --listen 127.0.0.1:0 --audit-log", location, journal)
		n.url.Store(new(n.process.url()))
	}
	for i := range nodes {
		start(&nodes[i])
	}

	var (
		sent, unanswered atomic.Int64
		done             atomic.Bool
		answers          sync.Map // by input
		clients          sync.WaitGroup
	)
	finish := func() {
		done.Store(true)
		clients.Wait()
	}
	defer finish()
	for i := range 8 * len(nodes) {
		clients.Go(func() {
			client := &http.Client{Transport: new(http.Transport), Timeout: time.Minute}
			to := &nodes[i%len(nodes)]
			for !done.Load() {
				n := fmt.Sprint(sent.Add(1))
				input := `{"n":` + n + "}"
				a := decide(client, *to.url.Load(), input, "")
				switch {
				case a.status == 200 && string(a.Response) == n:
					answers.Store(ledger.Sum([]byte(input)), ledger.Position{Line: a.Line, Hash: a.Hash})
					to.answered.Add(1)
				case a.status == 503 && a.Response == nil, a.status == 0:
					unanswered.Add(1)
					time.Sleep(20 * time.Millisecond)
				default:
					t.Errorf("%s got %+v", input, a)
					return
				}
			}
		})
	}
	allAnswer := func() {
		for i := range nodes {
			want := nodes[i].answered.Load() + 100
			s.eventually("answers from every server", func() bool { return nodes[i].answered.Load() >= want })
		}
	}
	restart := func(server *testserver.Process) {
		server.Stop()
		check(server.Start())
		allAnswer()
	}
	allAnswer()
	for i := range nodes {
		nodes[i].kill()
		start(&nodes[i])
		allAnswer()
	}
	restart(database.Process)
	restart(s3.Process)
	finish()

	log := must(postgres.Open(t.Context(), location, ledger.Options{}))
	defer log.Close()
	logged := map[ledger.Digest]ledger.Position{}
	must(log.Scan(t.Context(), ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			input, _ := records[i].Digest("input_sha256")
			if first, twice := logged[input]; twice {
				t.Errorf("lines %d and %d record the same request", first.Line, records[i].Line)
			}
			logged[input] = records[i].Position
		}
		return nil
	}))
	answered := 0
	for input, at := range answers.Range {
		answered++
		if logged[input.(ledger.Digest)] != at {
			t.Errorf("a response named %v, but the log does not have that record", at)
		}
	}
	s.run(0, "audit-verify", location, journal)
	got := s.run(0, "replay --strict", location, journal)
	if !strings.HasPrefix(got, fmt.Sprint(len(logged), " passed")) || unanswered.Load() == 0 {
		t.Errorf("of %d records, with %d requests unanswered: %s", len(logged), unanswered.Load(), got)
	}
	t.Logf("%d answered, %d not, %d records", answered, unanswered.Load(), len(logged))
}
