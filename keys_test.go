package reprise_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/rule"
)

const paying = "Call probe service with name as paid\nRespond with name\n"

// once sends a request with the key "order-4711" to a process that has just started.
func (s *site) once(ctx context.Context, program *rule.Program, body string, lifetime time.Duration) (*reprise.Result, error) {
	request := reprise.KeyedRequest{Scope: "t", Key: "order-4711", Body: []byte(body)}
	return reprise.NewKeys(s.Log, s.Journal, lifetime).Once(ctx, request, func(key *reprise.Key) (*reprise.Result, error) {
		return must(reprise.NewEngine(program, s.Options)).Do(ctx, reprise.Request{Input: request.Body, Key: key})
	})
}

func TestOfRacingProcessesOneDecides(t *testing.T) {
	for _, journaled := range []bool{true, false} {
		for body, payments := range map[string]int32{greet: 0, paying: 1} {
			s := newSite(t)
			if !journaled {
				s.Journal = nil
			}
			var paid, decided atomic.Int32
			s.probing(func() error { paid.Add(1); return nil })
			var racers sync.WaitGroup
			for i := range 8 {
				process := s.reopened("audit.jsonl")
				racers.Go(func() {
					input := []string{`{"name":"anna","n":1}`, `{ "n": 1, "name": "anna" }`}[i%2]
					result, err := process.once(t.Context(), audittest.Governed(body), input, 0)
					for errors.Is(err, reprise.ErrKeyInUse) {
						result, err = process.once(t.Context(), audittest.Governed(body), input, 0)
					}
					if err != nil || result.Record.Line != 1 || string(result.Response) != `"anna"` {
						t.Errorf("got %+v, %v", result, err)
					} else if result.Earlier == nil {
						decided.Add(1)
					}
				})
			}
			racers.Wait()
			if found := s.verify(); paid.Load() != payments || decided.Load() != 1 || found.Records != 1 || !found.Conclusive() {
				t.Errorf("%d paid and %d decided; verification gives %+v", paid.Load(), decided.Load(), found)
			}
			if _, err := s.once(t.Context(), audittest.Governed(body), `{"name":"bert","n":1}`, 0); !errors.Is(err, reprise.ErrKeyReused) {
				t.Errorf("another body gave %v", err)
			}
			if paths := filesWith(s.Dir, "order-4711"); paths != nil || !journaled && filesWith(s.Dir, "anna") != nil {
				t.Errorf("the key is in %q, and the answer in %q", paths, filesWith(s.Dir, "anna"))
			}
		}
	}
}

func TestARetryAfterAnyFaultPaysAtMostOnce(t *testing.T) {
	t.Parallel()
	const input = `{"name":"anna"}`
	var payments int
	var first *reprise.Result
	throughFaults(t, func(s *site) {
		s.probing(func() error { payments++; return nil })
		must(0, marks.Bind(t.Context(), s.Log, s.Journal))
	}, func(s *site) {
		payments = 0
		first, _ = s.once(t.Context(), audittest.Governed(paying), input, 0)
	}, func(s *site) {
		retry, err := s.once(t.Context(), audittest.Governed(paying), input, 0)
		found := s.verify()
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

func TestAKeyIsFreedByDeletingItsMarkerAndGoneWithAnErasure(t *testing.T) {
	s := newSite(t)
	const input = `{"name":"anna"}`
	killed, kill := context.WithCancel(t.Context())
	s.probing(func() error { kill(); return killed.Err() })
	if _, err := s.once(killed, audittest.Governed(paying), input, 0); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	s.probing(func() error { return nil })
	// Not even a run that would write nothing may decide in its place.
	if _, err := s.once(t.Context(), audittest.Governed("Get the current time as now\n"), input, 0); !errors.Is(err, reprise.ErrKeyInUse) {
		t.Errorf("got %v", err)
	}
	must(0, s.Journal.Unmark(t.Context(), s.verify().Unrecorded[0].Mark))
	if result := must(s.once(t.Context(), audittest.Governed(paying), input, 0)); result.Earlier != nil {
		t.Errorf("got %+v", result)
	}
	s.erase(byLine(1), 1)
	if _, err := s.once(t.Context(), audittest.Governed(paying), input, 0); !errors.Is(err, reprise.ErrErased) {
		t.Errorf("after an erasure: %v", err)
	}
}

func TestAKeyOutlastsTheAddingOfAJournal(t *testing.T) {
	s := newSite(t)
	s.probing(func() error { return nil })
	bare := s.reopened("audit.jsonl")
	bare.Journal = nil
	first := must(bare.once(t.Context(), audittest.Governed(paying), `{"name":"anna"}`, 0))
	again, err := s.once(t.Context(), audittest.Governed(paying), `{"name":"anna"}`, 0)
	if err != nil || again.Earlier == nil || again.Record != first.Record || string(again.Response) != `"anna"` {
		t.Errorf("got %+v, %v", again, err)
	}
}

func TestARetryOfAResumeThatIsStillGoingIsToldToWait(t *testing.T) {
	s := newSite(t)
	resume := func(process *site) (*reprise.Result, error) {
		request := reprise.KeyedRequest{Scope: "resume", Key: "k", Body: []byte(`{"verdict":1}`)}
		return reprise.NewKeys(process.Log, process.Journal, 0).Once(t.Context(), request, func(key *reprise.Key) (*reprise.Result, error) {
			return new(reprise.Resumer).Do(t.Context(), 1, reprise.Request{Input: request.Body, Key: key}, process.Options)
		})
	}
	var meanwhile error
	s.probing(func() error {
		_, meanwhile = resume(s.reopened("audit.jsonl"))
		return nil
	})
	s.Run(audittest.Governed("Checkpoint \"Review\" asking for verdict\n"+paying), `{"name":"anna"}`)
	first := must(resume(s))
	if again := must(resume(s.reopened("audit.jsonl"))); !errors.Is(meanwhile, reprise.ErrKeyInUse) || again.Record != first.Record {
		t.Errorf("meanwhile %v, and then %+v", meanwhile, again)
	}
}
