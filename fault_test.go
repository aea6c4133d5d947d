package reprise_test

import (
	"os"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/internal/test/faulttest"
	"github.com/reprise/reprise/ledger"
)

// throughFaults prepares a site, and for each fault in turn copies it, passes it to
// broken as one process would have it, and to check as the next one would.
func throughFaults(t *testing.T, prepare, broken, check func(*site)) {
	template := newSite(t)
	prepare(template)
	must(0, template.Journal.Close())
	faulttest.Each(t, func(t *testing.T, dir string, during func(func())) {
		must(0, os.CopyFS(dir, os.DirFS(template.Dir)))
		open := func() *site {
			s := &site{audittest.Site{T: t, Options: template.Options}}
			s.Dir = dir
			s.Log = must(ledger.OpenFile(t.Context(), s.Path("audit.jsonl"), ledger.Options{Write: true}))
			s.Journal = must(ledger.OpenDir(t.Context(), s.Path("journal"), ledger.Options{Write: true}))
			return s
		}
		s := open()
		during(func() { broken(s); _, _ = s.Journal.Close(), s.Log.Close() })
		s = open()
		defer func() { _, _ = s.Journal.Close(), s.Log.Close() }()
		check(s)
	})
}

// wantKept checks that all that was acknowledged is in the log, that every record replays,
// and that each of the runs that had an effect has a record or is reported.
func (s *site) wantKept(acknowledged []ledger.Position, effects int) {
	s.T.Helper()
	found := s.verify()
	s.wantReplays(found.Records)
	for _, at := range acknowledged {
		if got, err := s.Log.Record(s.T.Context(), at.Line); err != nil || got.Hash != at.Hash {
			s.T.Errorf("line %d was acknowledged and is lost: %v", at.Line, err)
		}
	}
	if int(found.Records)+len(found.Unrecorded) < effects {
		s.T.Errorf("%d runs had an effect, but verification gives %+v", effects, found)
	}
	s.Run(audittest.Governed(greet), `{"name":"next"}`)
	if s.verify().Torn != 0 {
		s.T.Error("the log is still torn")
	}
}

func TestFaultsOfRuns(t *testing.T) {
	t.Parallel()
	program := audittest.Governed("Call probe service with 1 as p\nRespond with 1\n")
	for _, batch := range []bool{false, true} {
		var acknowledged []ledger.Position
		var effects int
		throughFaults(t, func(s *site) {
			s.probing(func() error { effects++; return nil })
			s.Packed = batch
		}, func(s *site) {
			acknowledged, effects = nil, 0
			engine := must(reprise.NewEngine(program, s.Options))
			if batch {
				_ = engine.RunAll(s.T.Context(), &counting{last: 2, ready: true}, func(answers []reprise.Answer) error {
					for _, a := range answers {
						acknowledged = append(acknowledged, a.Record)
					}
					return nil
				})
			} else if result, err := engine.Run(s.T.Context(), []byte("{}"), nil); err == nil {
				acknowledged = append(acknowledged, result.Record)
			}
		}, func(s *site) { s.wantKept(acknowledged, effects) })
	}
}

func TestFaultsOfAResume(t *testing.T) {
	t.Parallel()
	var acknowledged []ledger.Position
	var effects int
	resume := func(s *site) {
		if result, err := reprise.Resume(s.T.Context(), 1, []byte(`{"x":1}`), s.Options); err == nil {
			acknowledged = append(acknowledged, result.Record)
		}
	}
	throughFaults(t, func(s *site) {
		s.probing(func() error { effects++; return nil })
		s.Run(audittest.Governed(asking), `{"name":"anna"}`)
	}, func(s *site) {
		acknowledged, effects = nil, 0
		resume(s)
	}, func(s *site) {
		resume(s)
		if effects > 1 || len(acknowledged) > 1 {
			s.T.Errorf("the run was resumed twice: %d effects, %v", effects, acknowledged)
		}
		s.wantKept(acknowledged, 1+effects)
	})
}

func TestFaultsOfAnErasure(t *testing.T) {
	t.Parallel()
	for _, opts := range []reprise.EraseOptions{byName("anna"), byLine(1, 3)} {
		var failure error
		throughFaults(t, func(s *site) {
			s.Salted = true // so that only the journals tell whose the orphan is
			s.echoing()
			s.Run(audittest.Governed("Call probe service with name as own\n"+greet), `{"name":"anna"}`)
			s.orphan("Call probe service with name as own\n", `{"name":"anna"}`)
			s.Packed = true
			s.Run(audittest.Governed(greet), `{"name":"bert"}`)
			s.Run(audittest.Governed(greet), `{"name":"anna"}`)
		}, func(s *site) {
			_, failure = reprise.Erase(s.T.Context(), s.Log, s.Journal, opts)
		}, func(s *site) {
			if failure != nil {
				if found := s.verify(); found.Records > 3 && found.Unerased == nil && filesWith(s.Dir, "anna") != nil {
					s.T.Errorf("verification does not report the unfinished erasure: %+v", found)
				}
				must(reprise.Erase(s.T.Context(), s.Log, s.Journal, opts))
			}
			s.wantErased("anna", 1, 2)
			if s.verify().Unrecorded != nil {
				s.T.Error("a marker stayed")
			}
		})
	}
}
