package reprise_test

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/rule"
)

const twoCheckpoints = `Append "a" to file "out.txt"
Checkpoint "first" asking for x
Append "b" to file "out.txt"
Call probe service with x as p
Checkpoint "second" asking for y
Append "c" to file "out.txt"
Respond with list of n, x, y
`

func TestResumeRepeatsNoEffect(t *testing.T) {
	s := audittest.NewSite(t)
	s.Salted = true
	s.OnProbe(func() error { return nil })
	if refused := s.Run(audittest.Governed(twoCheckpoints), `{"n": 0, "x": 1}`); refused.Status != rule.Failed {
		t.Fatalf("the input answered its own checkpoint: %s", refused.Output)
	}
	paused := s.Run(audittest.Governed(twoCheckpoints), `{"n": 0}`)
	later := reprise.Options{Log: s.Log, Journal: s.Journal, Services: s.Services}

	var wins atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if _, err := reprise.Resume(t.Context(), paused.Record.Line, []byte(`{"x": 1}`), later); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, reprise.ErrResumed) {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	done := must(reprise.Resume(t.Context(), 3, []byte(`{"y": "z"}`), later))
	third, _ := s.Record(3)
	fourth, _ := s.Record(4)
	out := string(must(os.ReadFile(s.Path("out.txt"))))
	if wins.Load() != 1 || out != "abc" || string(done.Response) != `[0,1,"z"]` || s.Verify().Unrecorded != nil ||
		third.Resumes != paused.Record.Hash || fourth.Resumes != third.Hash || !fourth.Salted {
		t.Fatalf("%d resumed, wrote %q, gave %s, %+v", wins.Load(), out, done.Output, fourth)
	}
	s.WantReplays(4)

	// The last journal stands alone.
	second, _ := s.Record(2)
	if err := s.Journal.Remove(t.Context(), ledgertest.Choosing(second.Journal, third.Journal)); err != nil {
		t.Fatal(err)
	}
	if v := must(reprise.NewArchive(s.Journal.NewReader()).Replay(t.Context(), fourth)); v.Outcome != reprise.Passed {
		t.Errorf("got %+v", v)
	}
}

func TestAResumeCanBeRetriedAfterAMissingCredential(t *testing.T) {
	s := audittest.NewSite(t)
	t.Setenv("TEST_KEY", "0123456789")
	s.Credentials = []reprise.Credential{{Env: "TEST_KEY", Header: "X-Key", Scope: "http://127.0.0.1/"}}
	s.Run(audittest.Governed("Checkpoint \"go on?\"\n"), "{}")
	_, unbound := reprise.Resume(t.Context(), 1, []byte("{}"), reprise.Options{Log: s.Log, Journal: s.Journal})
	t.Setenv("TEST_KEY", "")
	_, unset := reprise.Resume(t.Context(), 1, []byte("{}"), s.Options)
	t.Setenv("TEST_KEY", "0123456789")
	_, err := reprise.Resume(t.Context(), 1, []byte("{}"), s.Options)
	if err != nil || !errors.Is(unbound, reprise.ErrNoCredential) || !errors.Is(unset, reprise.ErrNoCredential) {
		t.Error(unbound, unset, err)
	}
}

func TestAClaimWithNoRecordIsReportedAndNeverRetried(t *testing.T) {
	s := audittest.NewSite(t)
	s.Run(audittest.Governed(twoCheckpoints), `{"n": 0}`)
	ctx, stop := context.WithCancel(t.Context())
	s.OnProbe(func() error {
		stop()
		return ctx.Err()
	})
	if _, err := reprise.Resume(ctx, 1, []byte(`{"x": 1}`), s.Options); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	_, err := reprise.Resume(t.Context(), 1, []byte(`{"x": 1}`), s.Options)
	out := string(must(os.ReadFile(s.Path("out.txt"))))
	if !errors.Is(err, reprise.ErrResumed) || out != "ab" || s.Verify().Unrecorded[0].Resumes != 1 {
		t.Errorf("wrote %q: %v, %+v", out, err, s.Verify().Unrecorded)
	}
}

func TestAResumedRunKeepsItsProtectedPaths(t *testing.T) {
	s := audittest.NewSite(t)
	s.Protected = []string{s.Path("our registry.jsonl")}
	s.Run(audittest.Governed(`Checkpoint "one"
Checkpoint "two"
Append "x" to file "our registry.jsonl"
`), "{}")
	s.Protected = nil
	must(reprise.Resume(t.Context(), 1, []byte("{}"), s.Options))
	result := must(reprise.Resume(t.Context(), 2, []byte("{}"), s.Options))
	if _, err := os.Stat(s.Path("our registry.jsonl")); err == nil || result.Status != rule.Failed {
		t.Errorf("it wrote there: %s", result.Output)
	}
	s.WantReplays(3)
}
