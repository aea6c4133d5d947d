package erase_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestErasureLeavesNoByte(t *testing.T) {
	for _, packed := range []bool{false, true} {
		s := audittest.NewSite(t)
		s.Packed = packed
		s.EchoProbe()
		s.Run(audittest.Governed(audittest.TwoBodies), `{"name":"anna"}`)
		s.Run(audittest.Governed(audittest.TwoBodies), `{"name":"bert"}`)
		s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
		s.Orphan(audittest.TwoBodies, `{"name":"anna","n":1}`)
		s.Orphan(audittest.TwoBodies+"# new\n", `{"name":"cleo"}`)

		dry := audittest.ByName("anna")
		dry.Execute = false
		s.Erase(dry, 1, 3)
		s.WantReplays(3)
		e := s.Erase(audittest.ByName("anna"), 1, 3)
		if e.Journals != 2 || e.Bodies != 1 || e.Orphans != 1 || len(e.Markers) != 1 || e.OtherOrphans != 1 ||
			len(e.Shared) != 1 || e.Shared[0].Line != 2 {
			t.Errorf("got %+v", e)
		}
		s.WantErased("anna", 1, 2)
		got := string(must(s.Log.Record(t.Context(), 4)).Raw)
		if !strings.Contains(got, `"kind":"erasure","lines":[1,3],"markers":1,"nonce":`) {
			t.Errorf("got %s", got)
		}
		e = s.Erase(audittest.ByLine(1))
		if e.Records != nil || !slices.Equal(e.Earlier, []int64{1}) || audittest.FilesWith(s.Dir, `cleo""cleo`) == nil {
			t.Errorf("erasing again gave %+v, or took another's body", e)
		}
		s.Erase(reprise.EraseOptions{AllOrphans: true, Reason: "tidy", Execute: true})
		s.Erase(audittest.ByLine(2), 2)
		s.WantErased("cleo", 0, 3)
		s.WantErased(`common""common`, 0, 3)
		_, err := s.Journal.Get(t.Context(), audittest.Governed(audittest.TwoBodies+"# new\n").Hash())
		if err != nil || s.Verify().Unrecorded != nil {
			t.Errorf("an artifact with no record was removed, or a marker stayed: %v", err)
		}
	}
}

func TestErasureFollowsResumesAndSharedJournals(t *testing.T) {
	all := []reprise.EraseOptions{audittest.ByWhere("response[1]=end")}
	for _, line := range []int64{1, 2, 4, 5, 6} {
		all = append(all, audittest.ByLine(line))
	}
	for _, opts := range all {
		s := audittest.NewSite(t)
		s.Unsalted = true // so that equal runs share a journal
		s.OnProbe(func() error { return nil })
		for _, name := range []string{"anna", "anna", "bert"} {
			s.Run(audittest.Governed(audittest.PauseTwice), `{"name":"`+name+`"}`)
		}
		must(reprise.Resume(t.Context(), 1, []byte(`{"x":1}`), s.Options))
		must(reprise.Resume(t.Context(), 4, []byte(`{"y":"end"}`), s.Options))
		must(reprise.Resume(t.Context(), 2, []byte(`{"x":2}`), s.Options))
		named := 0
		for _, run := range s.Erase(opts, 1, 2, 4, 5, 6).Runs {
			if run.SharesWith+run.ResumedWith != 0 {
				named++
			}
		}
		s.WantErased("anna", 1, 5)
		if named != 4 || s.Verify().Unrecorded != nil {
			t.Errorf("%d runs say why they were erased", named)
		}
	}
}

func TestAJournalThatIsStoredAgain(t *testing.T) {
	s := audittest.NewSite(t)
	s.Unsalted = true
	s.OnProbe(func() error { return nil })
	s.Run(audittest.Governed(audittest.PauseTwice), `{"name":"anna"}`)
	s.Run(audittest.Governed(audittest.PauseTwice), `{"name":"bert"}`)
	s.Erase(audittest.ByLine(1), 1)
	s.Run(audittest.Governed(audittest.PauseTwice), `{"name":"anna"}`)
	s.Erase(audittest.ByLine(2), 2)
	if _, err := reprise.Resume(t.Context(), 1, []byte(`{"x":1}`), s.Options); !errors.Is(err, reprise.ErrErased) {
		t.Errorf("resuming an erased run gave %v", err)
	}
	s.WantErased("bert", 2, 1)
	s.Erase(audittest.ByLine(1), 4)
	s.WantErased("anna", 0, 3)
}

func TestErasingARunThatIsBeingResumed(t *testing.T) {
	s := audittest.NewSite(t)
	s.OnProbe(func() error {
		if e := s.Erase(audittest.ByLine(1), 1); len(e.Claims) != 1 {
			t.Errorf("no warning of the claim: %+v", e)
		}
		return nil
	})
	s.Run(audittest.Governed(audittest.PauseTwice), `{"name":"anna"}`)
	must(reprise.Resume(t.Context(), 1, []byte(`{"x":1}`), s.Options))
	if got := s.Verify().Unerased; !slices.Equal(got, []int64{3}) {
		t.Errorf("verification reports %v as unerased", got)
	}
	s.Erase(audittest.ByLine(1), 3)
	s.WantErased("anna", 0, 2)
}

func TestErasureExcusesNoTampering(t *testing.T) {
	for name, c := range map[string]struct {
		harm    func(s *audittest.Site, r *reprise.Record)
		refused bool
	}{
		"damaged journal": {func(s *audittest.Site, r *reprise.Record) {
			s.Write("journal/"+r.Journal.String(), "anna")
		}, true},
		"missing journal": {func(s *audittest.Site, r *reprise.Record) {
			must(0, os.Remove(s.Path("journal/"+r.Journal.String())))
		}, true},
		"missing body": {func(s *audittest.Site, _ *reprise.Record) {
			must(0, os.Remove(audittest.FilesWith(s.Dir, `anna""anna`)[0]))
		}, true},
		"missing artifact": {func(s *audittest.Site, r *reprise.Record) {
			must(0, os.Remove(s.Path("journal/"+r.Artifact.String())))
		}, false},
		"damaged, under a forged erasure": {func(s *audittest.Site, r *reprise.Record) {
			must(s.Log.Append(t.Context(), ledger.Draft{Kind: record.KindErasure, Members: []byte(`{"lines":[1]}`)}))
			s.Write("journal/"+r.Journal.String(), "anna")
		}, false},
	} {
		s := audittest.NewSite(t)
		s.EchoProbe()
		s.Run(audittest.Governed(audittest.TwoBodies), `{"name":"anna"}`)
		record, _ := s.Record(1)
		c.harm(s, record)
		if !strings.Contains(name, "forged") {
			opts := audittest.ByLine(1)
			_, err := reprise.Erase(t.Context(), s.Log, s.Journal, opts)
			_, refused := errors.AsType[*reprise.VerifyError](err)
			if refused != c.refused || refused && must(s.Log.Head(t.Context())).Line != 1 {
				t.Errorf("%s: got %v", name, err)
			}
			opts.DespiteDamage = true
			must(reprise.Erase(t.Context(), s.Log, s.Journal, opts))
			if audittest.FilesWith(s.Dir, "anna") != nil {
				t.Errorf("%s: bytes remain", name)
			}
		}
		_, err := reprise.Verify(t.Context(), s.Log, reprise.VerifyOptions{Journal: s.Journal})
		if counts, _ := s.Replay(); counts.Failed != 1 || err == nil {
			t.Errorf("%s: replay gave %+v and verification %v", name, counts, err)
		}
	}
}

func TestErasingAmongWriters(t *testing.T) {
	s := audittest.NewSite(t)
	s.Packed = true
	s.EchoProbe()
	engine := must(reprise.NewEngine(audittest.Governed(audittest.TwoBodies), s.Options))
	var writers sync.WaitGroup
	for _, name := range []string{"anna", "anna", "bert"} {
		writers.Go(func() {
			for range 8 {
				must(engine.Run(t.Context(), []byte(`{"name":"`+name+`"}`), nil))
			}
		})
	}
	for range 6 {
		must(reprise.Erase(t.Context(), s.Log, s.Journal, audittest.ByName("anna")))
		s.Verify()
	}
	writers.Wait()
	must(reprise.Erase(t.Context(), s.Log, s.Journal, audittest.ByName("anna")))
	s.WantErased("anna", 8, 16)
}

func TestSaltedHashesCannotBeGuessed(t *testing.T) {
	s := audittest.NewSite(t)
	s.Salted = true
	const input = `{"name":"anna"}`
	output := s.Run(audittest.Governed(audittest.Greet), input).Output
	s.Run(audittest.Governed(audittest.Greet), input)
	first, _ := s.Record(1)
	second, _ := s.Record(2)
	_, salt, _ := strings.Cut(string(must(s.Journal.Get(t.Context(), first.Journal))), `"salt":"`)
	raw := must(ledger.ParseDigest(salt[:64]))
	salted := func(text string) ledger.Digest { return ledger.Sum(append(raw[:], text...)) }
	if first.Input != salted(input) || first.Output != salted(string(output)) || first.Input == second.Input {
		t.Errorf("got %+v and %+v", first, second)
	}
	s.Erase(audittest.ByLine(1), 1)
	s.WantErased(salt[:64], 1, 1)
	s.WantErased(ledger.Sum([]byte(input)).String(), 1, 1)
}
