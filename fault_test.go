package reprise_test

import (
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

// wantKept checks that every acknowledged run is in the log, that every record replays,
// and that each of the runs that had an effect has a record or is reported.
func wantKept(s *audittest.Site, acknowledged []ledger.Position, effects int) {
	s.T.Helper()
	found := s.Verify()
	s.WantReplays(found.Records)
	for _, at := range acknowledged {
		if got, err := s.Log.Record(s.T.Context(), at.Line); err != nil || got.Hash != at.Hash {
			s.T.Errorf("line %d was acknowledged and is lost: %v", at.Line, err)
		}
	}
	if int(found.Records)+len(found.Unrecorded) < effects {
		s.T.Errorf("%d runs had an effect, but verification gives %+v", effects, found)
	}
	s.Run(audittest.Governed(audittest.Greet), `{"name":"next"}`)
	if s.Verify().Torn != 0 {
		s.T.Error("the log is still torn")
	}
}

func TestFaultsOfRuns(t *testing.T) {
	t.Parallel()
	program := audittest.Governed("Call probe service with 1 as p\nRespond with 1\n")
	for _, batch := range []bool{false, true} {
		var acknowledged []ledger.Position
		var effects int
		audittest.EachFault(t, func(s *audittest.Site) {
			s.OnProbe(func() error {
				effects++
				return nil
			})
			s.Packed = batch
		}, func(s *audittest.Site) {
			acknowledged = nil
			effects = 0
			engine := must(reprise.NewEngine(program, s.Options))
			if batch {
				inputs := &audittest.Counter{Last: 2, IsReady: true}
				_ = engine.RunAll(s.T.Context(), inputs, func(answers []reprise.Answer) error {
					for _, a := range answers {
						acknowledged = append(acknowledged, a.Record)
					}
					return nil
				})
			} else if result, err := engine.Run(s.T.Context(), []byte("{}"), nil); err == nil {
				acknowledged = append(acknowledged, result.Record)
			}
		}, func(s *audittest.Site) { wantKept(s, acknowledged, effects) })
	}
}

func TestFaultsOfAResume(t *testing.T) {
	t.Parallel()
	var acknowledged []ledger.Position
	var effects int
	resume := func(s *audittest.Site) {
		if result, err := reprise.Resume(s.T.Context(), 1, []byte(`{"x":1}`), s.Options); err == nil {
			acknowledged = append(acknowledged, result.Record)
		}
	}
	audittest.EachFault(t, func(s *audittest.Site) {
		s.OnProbe(func() error {
			effects++
			return nil
		})
		s.Run(audittest.Governed(audittest.PauseTwice), `{"name":"anna"}`)
	}, func(s *audittest.Site) {
		acknowledged = nil
		effects = 0
		resume(s)
	}, func(s *audittest.Site) {
		resume(s)
		if effects > 1 || len(acknowledged) > 1 {
			s.T.Errorf("the run was resumed twice: %d effects, %v", effects, acknowledged)
		}
		wantKept(s, acknowledged, 1+effects)
	})
}

func TestFaultsOfAnErasure(t *testing.T) {
	t.Parallel()
	for _, opts := range []reprise.EraseOptions{audittest.ByName("anna"), audittest.ByLine(1, 3)} {
		var failure error
		audittest.EachFault(t, func(s *audittest.Site) {
			s.Salted = true // so that only the journals show whose input the orphan has
			s.EchoProbe()
			s.Run(audittest.Governed("Call probe service with name as own\n"+audittest.Greet), `{"name":"anna"}`)
			s.Orphan("Call probe service with name as own\n", `{"name":"anna"}`)
			s.Packed = true
			s.Run(audittest.Governed(audittest.Greet), `{"name":"bert"}`)
			s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
		}, func(s *audittest.Site) {
			_, failure = reprise.Erase(s.T.Context(), s.Log, s.Journal, opts)
		}, func(s *audittest.Site) {
			if failure != nil {
				found := s.Verify()
				if found.Records > 3 && found.Unerased == nil && audittest.FilesWith(s.Dir, "anna") != nil {
					s.T.Errorf("verification does not report the unfinished erasure: %+v", found)
				}
				must(reprise.Erase(s.T.Context(), s.Log, s.Journal, opts))
			}
			s.WantErased("anna", 1, 2)
			if s.Verify().Unrecorded != nil {
				s.T.Error("a marker stayed")
			}
		})
	}
}
