package idempotency_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

const paying = "Call probe service with name as paid\nRespond with name\n"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestOnlyOneOfRacingProcessesDecides(t *testing.T) {
	for _, journaled := range []bool{true, false} {
		for body, payments := range map[string]int32{audittest.Greet: 0, paying: 1} {
			s := audittest.NewSite(t)
			if !journaled {
				s.Journal = nil
			}
			var paid, decided atomic.Int32
			s.OnProbe(func() error {
				paid.Add(1)
				return nil
			})
			var racers sync.WaitGroup
			for i := range 8 {
				process := s.Reopen("audit.jsonl")
				racers.Go(func() {
					input := []string{`{"name":"anna","n":1}`, `{ "n": 1, "name": "anna" }`}[i%2]
					result, err := process.Once(t.Context(), audittest.Governed(body), input)
					for errors.Is(err, reprise.ErrKeyInUse) {
						result, err = process.Once(t.Context(), audittest.Governed(body), input)
					}
					if err != nil || result.Record.Line != 1 || string(result.Response) != `"anna"` {
						t.Errorf("got %+v, %v", result, err)
					} else if result.Earlier == nil {
						decided.Add(1)
					}
				})
			}
			racers.Wait()
			found := s.Verify()
			if paid.Load() != payments || decided.Load() != 1 || found.Records != 1 || !found.Conclusive() {
				t.Errorf("%d paid and %d decided; verification gives %+v", paid.Load(), decided.Load(), found)
			}
			_, err := s.Once(t.Context(), audittest.Governed(body), `{"name":"bert","n":1}`)
			if !errors.Is(err, reprise.ErrKeyReused) {
				t.Errorf("another body gave %v", err)
			}
			paths := audittest.FilesWith(s.Dir, "order-4711")
			if paths != nil || !journaled && audittest.FilesWith(s.Dir, "anna") != nil {
				t.Errorf("the key is in %q, and the answer in %q", paths, audittest.FilesWith(s.Dir, "anna"))
			}
		}
	}
}

func TestARetryAfterAnyFaultPaysAtMostOnce(t *testing.T) {
	t.Parallel()
	const input = `{"name":"anna"}`
	var payments int
	var first *reprise.Result
	audittest.EachFault(t, func(s *audittest.Site) {
		s.OnProbe(func() error {
			payments++
			return nil
		})
		must(0, marks.Bind(t.Context(), s.Log, s.Journal))
	}, func(s *audittest.Site) {
		payments = 0
		first, _ = s.Once(t.Context(), audittest.Governed(paying), input)
	}, func(s *audittest.Site) {
		retry, err := s.Once(t.Context(), audittest.Governed(paying), input)
		found := s.Verify()
		switch {
		case payments > 1 || found.Records > 1:
			s.T.Errorf("%d payments and %d records", payments, found.Records)
		case first != nil && (err != nil || retry.Record != first.Record):
			s.T.Errorf("the first answer was %+v, and the retry got %+v, %v", first, retry, err)
		case err != nil && (!errors.Is(err, reprise.ErrKeyInUse) || found.Unrecorded == nil):
			s.T.Errorf("the retry got %v, and verification gives %+v", err, found)
		}
	})
}

func TestARetryDoesNotPayAgainAfterItsMarkerWasErased(t *testing.T) {
	const input = `{"name":"anna"}`
	s := audittest.NewSite(t)
	s.Run(audittest.Governed(audittest.Greet), input)
	s.Unsalted = true // so that the marker has the input's hash
	killed, kill := context.WithCancel(t.Context())
	payments := 0
	s.OnProbe(func() error {
		payments++
		kill()
		return killed.Err()
	})
	if _, err := s.Once(killed, audittest.Governed(paying), input); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if e := s.Erase(audittest.ByName("anna"), 1); len(e.Markers) != 1 {
		t.Fatalf("got %+v", e)
	}
	s.WantErased(ledger.Sum([]byte(input)).String(), 0, 1)
	_, err := s.Once(t.Context(), audittest.Governed(paying), input)
	if !errors.Is(err, reprise.ErrErased) || payments != 1 {
		t.Errorf("got %v after %d payments", err, payments)
	}
}

func TestDeletingItsMarkerFreesAKeyButAnErasureDoesNot(t *testing.T) {
	s := audittest.NewSite(t)
	const input = `{"name":"anna"}`
	killed, kill := context.WithCancel(t.Context())
	s.OnProbe(func() error {
		kill()
		return killed.Err()
	})
	if _, err := s.Once(killed, audittest.Governed(paying), input); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	s.OnProbe(func() error { return nil })
	// Not even a run that would write nothing may decide in its place.
	_, err := s.Once(t.Context(), audittest.Governed("Get the current time as now\n"), input)
	if !errors.Is(err, reprise.ErrKeyInUse) {
		t.Errorf("got %v", err)
	}
	must(0, s.Journal.Unmark(t.Context(), s.Verify().Unrecorded[0].Mark))
	if result := must(s.Once(t.Context(), audittest.Governed(paying), input)); result.Earlier != nil {
		t.Errorf("got %+v", result)
	}
	s.Erase(audittest.ByLine(1), 1)
	if _, err := s.Once(t.Context(), audittest.Governed(paying), input); !errors.Is(err, reprise.ErrErased) {
		t.Errorf("after an erasure: %v", err)
	}
}

func TestAKeyStaysValidWhenAStoreIsAdded(t *testing.T) {
	s := audittest.NewSite(t)
	s.OnProbe(func() error { return nil })
	bare := s.Reopen("audit.jsonl")
	bare.Journal = nil
	first := must(bare.Once(t.Context(), audittest.Governed(paying), `{"name":"anna"}`))
	again, err := s.Once(t.Context(), audittest.Governed(paying), `{"name":"anna"}`)
	if err != nil || again.Earlier == nil || again.Record != first.Record || string(again.Response) != `"anna"` {
		t.Errorf("got %+v, %v", again, err)
	}
}

func TestARetryOfAResumeThatIsStillRunningIsToldToWait(t *testing.T) {
	s := audittest.NewSite(t)
	resume := func(process *audittest.Site) (*reprise.Result, error) {
		request := reprise.KeyedRequest{Scope: "resume", Key: "k", Body: []byte(`{"verdict":1}`)}
		keys := reprise.NewKeys(process.Log, process.Journal, 0)
		return keys.Once(t.Context(), request, func(key *reprise.Key) (*reprise.Result, error) {
			answer := reprise.Request{Input: request.Body, Key: key}
			return new(reprise.Resumer).Do(t.Context(), 1, answer, process.Options)
		})
	}
	var meanwhile error
	s.OnProbe(func() error {
		_, meanwhile = resume(s.Reopen("audit.jsonl"))
		return nil
	})
	s.Run(audittest.Governed("Checkpoint \"Review\" asking for verdict\n"+paying), `{"name":"anna"}`)
	first := must(resume(s))
	again := must(resume(s.Reopen("audit.jsonl")))
	if !errors.Is(meanwhile, reprise.ErrKeyInUse) || again.Record != first.Record {
		t.Errorf("meanwhile %v, and then %+v", meanwhile, again)
	}
}
