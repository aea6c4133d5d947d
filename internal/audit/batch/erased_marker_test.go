package batch_test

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
func killBatch(s *audittest.Site, payment int, numbers ...int) {
	s.T.Helper()
	killed, kill := context.WithCancel(s.T.Context())
	defer kill()
	s.OnProbe(func() error {
		payment--
		if payment == 0 {
			kill()
		}
		return killed.Err()
	})
	err := s.RunAll(killed, audittest.Governed(payingN), &listed{numbers: numbers}, audittest.IgnoreAnswers)
	if !errors.Is(err, context.Canceled) {
		s.T.Fatal(err)
	}
}

// person is an id that is too long to appear in a hash or a time by chance.
const person = 777000111222

func TestABatchDoesNotPayAgainForAnInputWhoseMarkerWasErased(t *testing.T) {
	for name, tookOver := range map[string]bool{"after a record": false, "in an attempt that has no record": true} {
		t.Run(name, func(t *testing.T) {
			s := audittest.NewSite(t)
			var paid []string
			if tookOver {
				payingInto(s, &paid)
				wantBatch(s, "1", errInterrupted, payingN, 1, 1)
				killBatch(s, 1, 1, person, 3)
			} else {
				killBatch(s, 2, 1, person, 3)
			}
			if e := s.Erase(audittest.ByWhere("input.n=777000111222")); len(e.Markers) != 1 {
				t.Fatalf("got %+v", e)
			}
			s.WantErased("777000111222", 1, 0)
			paid = nil
			payingInto(s, &paid)
			wantBatch(s, "3", nil, payingN, 0, 8) // another batch
			wantBatch(s, "=1 ? 4", nil, payingN, 0, 1, person, 3)
			wantBatch(s, "5 6", nil, payingN, 0, 8, 9) // and one with an input at that position
			if found := s.Verify(); !slices.Equal(paid, []string{"8", "3", "8", "9"}) || !found.Conclusive() {
				t.Errorf("paid %q, and verification gives %+v", paid, found)
			}
		})
	}
}

func TestABatchIdentifiedOnlyByAnErasedMarkerIsRefused(t *testing.T) {
	s := audittest.NewSite(t)
	killBatch(s, 1, person, 2)
	s.Erase(audittest.ByWhere("input.n=777000111222"))
	s.WantErased("777000111222", 0, 0)
	var paid []string
	payingInto(s, &paid)
	wantBatch(s, "", reprise.ErrBatchChanged, payingN, 0, person, 2)
	s.Restart = true
	wantBatch(s, "2", nil, payingN, 0, 2)
	s.Restart = false
	wantBatch(s, "3", nil, payingN, 0, 4)
	if !slices.Equal(paid, []string{"2", "4"}) {
		t.Errorf("paid %q", paid)
	}
}

func TestErasingTheMarkerOfARunThatHadNoStore(t *testing.T) {
	s := audittest.NewSite(t)
	s.Run(audittest.Governed(audittest.Greet), `{"n":777000111222}`)
	bare := *s
	bare.Journal = nil
	killBatch(&bare, 1, person)
	if e := s.Erase(audittest.ByLine(1), 1); len(e.Markers) != 1 || s.Verify().Unrecorded != nil {
		t.Errorf("got %+v", e)
	}
	s.WantErased(ledger.Sum([]byte(`{"n":777000111222}`)).String(), 0, 1)
}
