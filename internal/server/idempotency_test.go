package server

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
)

func TestARetryGetsTheFirstAnswer(t *testing.T) {
	s := newSite(t, nil)
	const key = `Idempotency-Key: "PRIVATE"`
	var first reply
	var slow sync.WaitGroup
	slow.Go(func() { first = s.want(200, "probed", effect, `{"n":1}`, key) })
	<-s.called
	s.want(409, "key-in-use", effect, `{"n":1}`, key)
	s.want(422, "key-reused", effect, `{"n":2}`, key)
	close(s.gate)
	slow.Wait()
	failed := s.want(422, "rule-failed", "POST /v1/rules/t.fail", `{"why":"no"}`, key)
	paused := s.want(202, "sure?", "POST /v1/rules/t.pause", `{"n":1}`, key)
	resumed := s.want(200, `"yes"`, "POST "+paused.Resume, `{"reply":"yes"}`, key)

	// The next server does not even have the rules.
	check(s.stop())
	s.source.Programs = programs[:1]
	s.opts.Log = must(ledger.OpenFile(t.Context(), s.path("audit.jsonl"), ledger.Options{Write: true}))
	s.start()
	s.want(200, first.Text, effect+"?label=try=2", ` {"n": 1}`, "Idempotency-Key: PRIVATE")
	s.want(422, failed.Text, "POST /v1/rules/t.fail", `{"why":"no"}`, key)
	s.want(202, paused.Text, "POST /v1/rules/t.pause", `{"n":1}`, key)
	s.want(200, resumed.Text, "POST "+paused.Resume, `{"reply":"yes"}`, key)
	s.want(422, "key-reused", effect, `{"n":2}`, key)
	s.want(422, "key-reused", effect+"?as_of=2020-01-01", `{"n":1}`, key)
	s.want(422, "key-reused", "POST "+paused.Resume, `{"reply":"no"}`, key)
	s.wantReplays(4)

	// A request that is refused leaves its key free.
	s.want(400, "bad-input", double, `[]`, key)
	s.want(200, `"line":5`, double, `{"n":1}`, key)
	for _, bad := range []string{"", `""`, `"open`, "a, b", `"a", "b"`, "é", strings.Repeat("k", 256)} {
		s.want(400, keyHeader, double, `{"n":1}`, "Idempotency-Key: "+bad)
	}
	must(reprise.Erase(t.Context(), s.opts.Log, s.opts.Journal, reprise.EraseOptions{
		Lines:   []int64{5},
		Reason:  "asked",
		Execute: true,
	}))
	s.want(410, "answer-gone", double, `{"n":1}`, key)
	stored := s.read("audit.jsonl") + s.read("stderr")
	if len(s.called) != 1 || strings.Contains(stored, "PRIVATE") {
		t.Errorf("%d more calls; stored %s", len(s.called), stored)
	}
}

func TestARetryOfAKilledRunThatWasErasedIsGone(t *testing.T) {
	s := newSite(t, func(s *site) { s.opts.Unsalted = true }) // so that the marker has the input's hash
	const input, key = `{"n":1}`, "Idempotency-Key: k"
	s.want(200, `"line":1`, double, input)
	killed, kill := context.WithCancel(t.Context())
	go func() {
		<-s.called
		kill()
	}()
	engine := must(reprise.NewEngine(compile("t.call", "1.0.0", "Call probe service with n as a\n"), s.opts))
	request := reprise.KeyedRequest{Scope: "rule t.call", Key: "k", Body: []byte(input)}
	run := func(key *reprise.Key) (*reprise.Result, error) {
		return engine.Do(killed, reprise.Request{Input: request.Body, Key: key})
	}
	_, err := reprise.NewKeys(s.opts.Log, s.opts.Journal, 0).Once(killed, request, run)
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	close(s.gate)
	s.want(409, "key-in-use", effect, input, key)
	must(reprise.Erase(t.Context(), s.opts.Log, s.opts.Journal, reprise.EraseOptions{
		Lines:   []int64{1},
		Reason:  "asked",
		Execute: true,
	}))
	s.want(410, "answer-gone", effect, input, key)
	if len(s.called) > 0 {
		t.Error("the service was called again")
	}
}

func TestAKeyExpires(t *testing.T) {
	s := newSite(t, func(s *site) {
		s.opts.Journal = nil
		s.config.Limits.KeyLifetime = time.Second
	})
	s.want(200, `"line":1`, double, `{"n":1}`, "Idempotency-Key: k")
	s.eventually("a second decision", func() bool {
		return s.want(200, `"response":2`, double, `{"n":1}`, "Idempotency-Key: k").Line == 2
	})

	marks := s.opts.Log.Marks()
	check(marks.Mark(t.Context(), "answer-400000-old", nil))
	check(s.keys.Expire(t.Context()))
	if left := must(ledger.ListMarks(t.Context(), marks, "answer-")); len(left) == 0 || left[0] == "answer-400000-old" {
		t.Errorf("these answers are left: %q", left)
	}
}
