package postgres_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
)

// signalWaiter waits until a commit is waiting for the standby, and applies a function such as pg_cancel_backend to it.
func signalWaiter(t *testing.T, primary *testserver.Postgres, function string) {
	t.Helper()
	testserver.Await(t, primary.URL,
		`SELECT count(`+function+`(pid)) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
}

func eitherHost(t *testing.T, first, second *testserver.Postgres) string {
	u, err := url.Parse(second.URL)
	must(t, err)
	return strings.Replace(first.URL, "/postgres?", ","+u.Host+"/postgres?", 1)
}

func inBackground(operation func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- operation() }()
	return done
}

func wantUnconfirmed(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || errors.Is(err, fs.ErrExist) {
		t.Errorf("%s with the standby down: got %v", what, err)
	}
}

func TestNothingIsAcknowledgedWithoutTheStandby(t *testing.T) {
	primary := testserver.StartPostgres(t)
	standby := primary.StartStandby(t)
	pooled := testserver.BehindPgBouncer(t, primary.URL, "pool_mode = transaction")
	signal := func(function string) func() { return func() { signalWaiter(t, primary, function) } }
	cases := []struct {
		name, location string
		interrupt      func() // if nil, our own time runs out
		log            *ledger.Log
	}{
		{name: "timeout", location: primary.URL},
		{name: "local", location: primary.URL + "&synchronous_commit=local"},
		{name: "statement_timeout", location: primary.URL + "&statement_timeout=900"},
		{name: "pooled_timeout", location: pooled + "&synchronous_commit=off"},
		{name: "cancel", location: primary.URL + "&client_min_messages=error", interrupt: signal("pg_cancel_backend")},
		{name: "pooled_cancel", location: pooled + "&client_min_messages=error", interrupt: signal("pg_cancel_backend")},
		{name: "terminate", location: primary.URL, interrupt: signal("pg_terminate_backend")},
		{name: "restart", location: primary.URL, interrupt: func() {
			signalWaiter(t, primary, "abs")
			primary.Stop()
			must(t, primary.Start())
		}},
	}
	acknowledged := map[string]ledger.Position{}
	for i := range cases {
		c := &cases[i]
		c.log = open(t, c.location+"&log="+c.name, writing)
		at, err := c.log.Append(t.Context(), draft("replicated"))
		must(t, err)
		acknowledged[c.name] = at[0]
	}
	last := primary.URL + "&log=restart"
	rival := open(t, eitherHost(t, primary, standby)+"&log=restart", writing)
	must(t, rival.IndexKeys(t.Context(), time.Hour))
	reader := open(t, last+"&default_transaction_read_only=on", ledger.Options{})
	if head, err := reader.Head(t.Context()); err != nil || head != acknowledged["restart"] {
		t.Errorf("a reader's head is %v, %v", head, err)
	}
	must(t, rival.Marks().Mark(t.Context(), "kept", nil))

	standby.Stop()
	t.Run("standby down", func(t *testing.T) {
		postgres.SetRetryPeriod(t, 500*time.Millisecond)
		for _, c := range cases {
			postgres.SetAttemptTimeout(t, time.Minute)
			if c.interrupt == nil {
				postgres.SetAttemptTimeout(t, time.Second)
			}
			if c.name == "restart" {
				postgres.SetRetryPeriod(t, 4*time.Second)
			}
			done := inBackground(func() error {
				_, err := c.log.Append(t.Context(), draft("local only"))
				return err
			})
			if c.interrupt != nil {
				c.interrupt()
			}
			err := <-done
			wantUnconfirmed(t, c.name, err)
			if c.name == "cancel" && !strings.Contains(fmt.Sprint(err), "a failover could lose them: the synchronous standby") {
				t.Errorf("the message is %v", err)
			}
			testserver.Await(t, primary.URL, `SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')`)
		}
		testserver.Await(t, primary.URL, fmt.Sprint(`SELECT count(*) = `, len(cases), ` FROM reprise_records WHERE line = 2`))

		// Others can see that row, and must not report it as durable.
		postgres.SetRetryPeriod(t, 300*time.Millisecond)
		postgres.SetAttemptTimeout(t, time.Second)
		_, err := reader.Head(t.Context())
		wantUnconfirmed(t, "Head", err)
		wantUnconfirmed(t, "Check", rival.Check(t.Context()))
		_, err = rival.Record(t.Context(), 2)
		wantUnconfirmed(t, "a writer's Record", err)
		_, err = postgres.Open(t.Context(), last, writing)
		wantUnconfirmed(t, "Open", err)
		marks := rival.Marks()
		wantUnconfirmed(t, "Mark", marks.Mark(t.Context(), "local", nil))
		wantUnconfirmed(t, "Mark of a name that is taken", marks.Mark(t.Context(), "local", nil))
		wantUnconfirmed(t, "SetMark", marks.SetMark(t.Context(), "local", []byte("x")))
		wantUnconfirmed(t, "Unmark", marks.Unmark(t.Context(), "local"))
		wantUnconfirmed(t, "Unmark of a mark that is gone", marks.Unmark(t.Context(), "local"))
	})

	primary.Stop()
	must(t, standby.Start())
	must(t, testserver.Exec(t.Context(), standby.URL, `SELECT pg_promote()`))
	for name, want := range acknowledged {
		if head, err := open(t, standby.URL+"&log="+name, ledger.Options{}).Head(t.Context()); err != nil || head != want {
			t.Errorf("%s: after the failover the head is %v (%v), want %v", name, head, err, want)
		}
	}
	_, err := open(t, standby.URL+"&log=restart", ledger.Options{}).Marks().ReadMark(t.Context(), "kept")
	must(t, err)
	if err := rival.Check(t.Context()); !errors.Is(err, ledger.ErrCut) {
		t.Errorf("a writer whose index of keys has read a lost record: %v", err)
	}
}

func TestWritersContinueWhenTheStandbyReturnsOrIsPromoted(t *testing.T) {
	primary := testserver.StartPostgres(t)
	standby := primary.StartStandby(t)
	l := open(t, eitherHost(t, primary, standby), writing)
	var acknowledged []ledger.Position
	add := func() error {
		at, err := l.Append(t.Context(), draft("same"))
		acknowledged = append(acknowledged, at...)
		return err
	}

	for _, operation := range []func() error{add, func() error { return l.Marks().Mark(t.Context(), "claim", nil) }} {
		standby.Stop()
		done := inBackground(operation)
		signalWaiter(t, primary, "pg_cancel_backend")
		testserver.Await(t, primary.URL, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')`)
		must(t, standby.Start())
		must(t, <-done)
	}

	// This record is lost with the primary, so its writer must add it again. The writer reaches the standby before
	// that is promoted.
	standby.Stop()
	done := inBackground(add)
	signalWaiter(t, primary, "abs")
	primary.Stop()
	must(t, standby.Start())
	must(t, testserver.Exec(t.Context(), standby.URL, `SELECT pg_sleep(0.5), pg_promote()`))
	must(t, <-done)

	survivor := open(t, standby.URL, writing)
	summary, err := survivor.Scan(t.Context(), ledger.ScanOptions{}, nil)
	if err != nil || summary.Records != 2 || len(acknowledged) != 2 || summary.Head != acknowledged[1] {
		t.Errorf("%v were acknowledged, and the log has %+v, %v", acknowledged, summary, err)
	}
	if err := survivor.Marks().Mark(t.Context(), "claim", nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("taking the claim again: %v", err)
	}
}
