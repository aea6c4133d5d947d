package reprise_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

// killBatch runs a batch that is killed in a payment, counting from 1.
func (s *site) killBatch(payment int, numbers ...int) {
	s.T.Helper()
	killed, kill := context.WithCancel(s.T.Context())
	defer kill()
	s.probing(func() error {
		payment--
		if payment == 0 {
			kill()
		}
		return killed.Err()
	})
	engine := must(reprise.NewEngine(audittest.Governed(payingN), s.Options))
	if err := engine.RunAll(killed, &listed{numbers: numbers}, func([]reprise.Answer) error { return nil }); !errors.Is(err, context.Canceled) {
		s.T.Fatal(err)
	}
}

// person is in no hash or time by chance.
const person = 777000111222

func TestABatchDoesNotPayAgainForAnInputWhoseMarkerWasErased(t *testing.T) {
	for name, tookOver := range map[string]bool{"after a record": false, "in an attempt that has no record": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			var paid []string
			if tookOver {
				s.payingInto(&paid)
				s.wantBatch("1", errInterrupted, payingN, 1, 1)
				s.killBatch(1, 1, person, 3)
			} else {
				s.killBatch(2, 1, person, 3)
			}
			if e := s.erase(byWhere("input.n=777000111222")); len(e.Markers) != 1 {
				t.Fatalf("got %+v", e)
			}
			s.wantErased("777000111222", 1, 0)
			paid = nil
			s.payingInto(&paid)
			s.wantBatch("3", nil, payingN, 0, 8) // another batch
			s.wantBatch("=1 ? 4", nil, payingN, 0, 1, person, 3)
			s.wantBatch("5 6", nil, payingN, 0, 8, 9) // and one with an input at that place
			if found := s.verify(); !slices.Equal(paid, []string{"8", "3", "8", "9"}) || !found.Conclusive() {
				t.Errorf("paid %q, and verification gives %+v", paid, found)
			}
		})
	}
}

func TestABatchThatOnlyAnErasedMarkerCouldTellIsRefused(t *testing.T) {
	s := newSite(t)
	s.killBatch(1, person, 2)
	s.erase(byWhere("input.n=777000111222"))
	s.wantErased("777000111222", 0, 0)
	var paid []string
	s.payingInto(&paid)
	s.wantBatch("", reprise.ErrBatchChanged, payingN, 0, person, 2)
	s.Restart = true
	s.wantBatch("2", nil, payingN, 0, 2)
	s.Restart = false
	s.wantBatch("3", nil, payingN, 0, 4)
	if !slices.Equal(paid, []string{"2", "4"}) {
		t.Errorf("paid %q", paid)
	}
}

func TestARetryDoesNotPayAgainAfterItsMarkerWasErased(t *testing.T) {
	const input = `{"name":"anna"}`
	s := newSite(t)
	s.Run(audittest.Governed(greet), input)
	s.Unsalted = true // so that the marker has the input's hash
	killed, kill := context.WithCancel(t.Context())
	payments := 0
	s.probing(func() error { payments++; kill(); return killed.Err() })
	if _, err := s.once(killed, audittest.Governed(paying), input, 0); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if e := s.erase(byName("anna"), 1); len(e.Markers) != 1 {
		t.Fatalf("got %+v", e)
	}
	s.wantErased(ledger.Sum([]byte(input)).String(), 0, 1)
	if _, err := s.once(t.Context(), audittest.Governed(paying), input, 0); !errors.Is(err, reprise.ErrErased) || payments != 1 {
		t.Errorf("got %v after %d payments", err, payments)
	}
}

func TestErasingTheMarkerOfARunThatHadNoJournal(t *testing.T) {
	s := newSite(t)
	s.Run(audittest.Governed(greet), `{"n":777000111222}`)
	bare := *s
	bare.Journal = nil
	bare.killBatch(1, person)
	if e := s.erase(byLine(1), 1); len(e.Markers) != 1 || s.verify().Unrecorded != nil {
		t.Errorf("got %+v", e)
	}
	s.wantErased(ledger.Sum([]byte(`{"n":777000111222}`)).String(), 0, 1)
}
