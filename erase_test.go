package reprise_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

// byName picks the runs of one person.
func byName(name string) reprise.EraseOptions {
	return reprise.EraseOptions{Where: []reprise.Where{must(reprise.ParseWhere("input.name=" + name))}, Reason: "asked", Execute: true}
}

func byLine(lines ...int64) reprise.EraseOptions {
	return reprise.EraseOptions{Lines: lines, Reason: "asked", Execute: true}
}

// erase checks which lines go.
func (s *site) erase(opts reprise.EraseOptions, want ...int64) reprise.Erasure {
	s.T.Helper()
	e, err := reprise.Erase(s.T.Context(), s.Log, s.Journal, opts)
	var got []int64
	for _, run := range e.Runs {
		got = append(got, run.Line)
	}
	if err != nil || !slices.Equal(got, want) {
		s.T.Fatalf("erased %v, want %v: %v", got, want, err)
	}
	return e
}

// filesWith searches every file under dir.
func filesWith(dir, text string) (paths []string) {
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && bytes.Contains(must(os.ReadFile(path)), []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// wantErased checks that text is nowhere, and that all but the erased runs replay.
func (s *site) wantErased(text string, passed, erased int64) {
	s.T.Helper()
	counts, verdicts := s.replay()
	found := s.verify()
	if paths := filesWith(s.Dir, text); paths != nil || counts.Passed != passed || counts.Skipped != erased ||
		counts.Failed+counts.Inconclusive > 0 || found.Erased != erased || found.Unerased != nil {
		s.T.Fatalf("%q is in %q; replay gave %+v %+v; verification %+v", text, paths, counts, verdicts, found)
	}
}

// echoing registers a service that answers with its request, so often that it is an attachment.
func (s *site) echoing() {
	s.Services = map[string]reprise.Service{"Probe": func(_ context.Context, request []byte) ([]byte, error) {
		return fmt.Appendf(nil, "%q", strings.Repeat(string(request), 70_000/len(request))), nil
	}}
}

// orphan runs a rule whose record cannot be appended.
func (s *site) orphan(body, input string) {
	opts := s.Options
	defer durable.Intercept(s.Path("audit.jsonl"), func(durable.Step, func() error) error { return syscall.ENOSPC })()
	opts.Log = must(ledger.OpenFile(s.T.Context(), s.Path("audit.jsonl"), ledger.Options{Write: true}))
	defer opts.Log.Close()
	if _, err := reprise.Run(s.T.Context(), audittest.Governed(body), []byte(input), opts); !errors.Is(err, syscall.ENOSPC) {
		s.T.Fatal(err)
	}
}

const (
	greet     = "Respond with name\n"
	twoBodies = "Call probe service with name as own\nCall probe service with \"common\" as all\n" + greet
	asking    = "Checkpoint \"first\" asking for x\nCall probe service with 1 as p\nCheckpoint \"second\" asking for y\nRespond with list of name, y\n"
)

func TestErasureLeavesNoByte(t *testing.T) {
	for _, packed := range []bool{false, true} {
		s := newSite(t)
		s.Packed = packed
		s.echoing()
		s.Run(audittest.Governed(twoBodies), `{"name":"anna"}`)
		s.Run(audittest.Governed(twoBodies), `{"name":"bert"}`)
		s.Run(audittest.Governed(greet), `{"name":"anna"}`)
		s.orphan(twoBodies, `{"name":"anna","n":1}`)
		s.orphan(twoBodies+"# new\n", `{"name":"cleo"}`)

		dry := byName("anna")
		dry.Execute = false
		s.erase(dry, 1, 3)
		s.wantReplays(3)
		e := s.erase(byName("anna"), 1, 3)
		if e.Journals != 2 || e.Bodies != 1 || e.Orphans != 1 || len(e.Markers) != 1 || e.OtherOrphans != 1 || len(e.Shared) != 1 || e.Shared[0].Line != 2 {
			t.Errorf("got %+v", e)
		}
		s.wantErased("anna", 1, 2)
		if got := string(must(s.Log.Record(t.Context(), 4)).Raw); !strings.Contains(got, `"kind":"erasure","lines":[1,3],"markers":1,"nonce":`) {
			t.Errorf("got %s", got)
		}
		if e := s.erase(byLine(1)); e.Records != nil || !slices.Equal(e.Earlier, []int64{1}) || filesWith(s.Dir, `cleo""cleo`) == nil {
			t.Errorf("erasing again gave %+v, or took another's body", e)
		}
		s.erase(reprise.EraseOptions{AllOrphans: true, Reason: "tidy", Execute: true})
		s.erase(byLine(2), 2)
		s.wantErased("cleo", 0, 3)
		s.wantErased(`common""common`, 0, 3)
		if _, err := s.Journal.Get(t.Context(), audittest.Governed(twoBodies+"# new\n").Hash()); err != nil || s.verify().Unrecorded != nil {
			t.Errorf("an artifact with no record went, or a marker stayed: %v", err)
		}
	}
}

func TestErasureFollowsResumesAndSharedJournals(t *testing.T) {
	last := reprise.EraseOptions{Where: []reprise.Where{must(reprise.ParseWhere("response[1]=end"))}, Reason: "asked", Execute: true}
	for _, opts := range []reprise.EraseOptions{byLine(1), byLine(2), byLine(4), byLine(5), byLine(6), last} {
		s := newSite(t)
		s.Unsalted = true // so that equal runs share a journal
		s.probing(func() error { return nil })
		for _, name := range []string{"anna", "anna", "bert"} {
			s.Run(audittest.Governed(asking), `{"name":"`+name+`"}`)
		}
		must(reprise.Resume(t.Context(), 1, []byte(`{"x":1}`), s.Options))
		must(reprise.Resume(t.Context(), 4, []byte(`{"y":"end"}`), s.Options))
		must(reprise.Resume(t.Context(), 2, []byte(`{"x":2}`), s.Options))
		named := 0
		for _, run := range s.erase(opts, 1, 2, 4, 5, 6).Runs {
			if run.SharesWith+run.ResumedWith != 0 {
				named++
			}
		}
		s.wantErased("anna", 1, 5)
		if named != 4 || s.verify().Unrecorded != nil {
			t.Errorf("%d runs say why they go", named)
		}
	}
}

func TestAJournalThatIsStoredAgain(t *testing.T) {
	s := newSite(t)
	s.Unsalted = true
	s.probing(func() error { return nil })
	s.Run(audittest.Governed(asking), `{"name":"anna"}`)
	s.Run(audittest.Governed(asking), `{"name":"bert"}`)
	s.erase(byLine(1), 1)
	s.Run(audittest.Governed(asking), `{"name":"anna"}`)
	s.erase(byLine(2), 2)
	if _, err := reprise.Resume(t.Context(), 1, []byte(`{"x":1}`), s.Options); !errors.Is(err, reprise.ErrErased) {
		t.Errorf("resuming an erased run gave %v", err)
	}
	s.wantErased("bert", 2, 1)
	s.erase(byLine(1), 4)
	s.wantErased("anna", 0, 3)
}

func TestErasingARunThatIsBeingResumed(t *testing.T) {
	s := newSite(t)
	s.probing(func() error {
		if e := s.erase(byLine(1), 1); len(e.Claims) != 1 {
			t.Errorf("no warning of the claim: %+v", e)
		}
		return nil
	})
	s.Run(audittest.Governed(asking), `{"name":"anna"}`)
	must(reprise.Resume(t.Context(), 1, []byte(`{"x":1}`), s.Options))
	if got := s.verify().Unerased; !slices.Equal(got, []int64{3}) {
		t.Errorf("verification reports %v as unerased", got)
	}
	s.erase(byLine(1), 3)
	s.wantErased("anna", 0, 2)
}

func TestErasureExcusesNoTampering(t *testing.T) {
	for name, c := range map[string]struct {
		harm    func(s *site, r *reprise.Record)
		refused bool
	}{
		"damaged journal":  {func(s *site, r *reprise.Record) { s.Write("journal/"+r.Journal.String(), "anna") }, true},
		"missing journal":  {func(s *site, r *reprise.Record) { must(0, os.Remove(s.Path("journal/"+r.Journal.String()))) }, true},
		"missing body":     {func(s *site, _ *reprise.Record) { must(0, os.Remove(filesWith(s.Dir, `anna""anna`)[0])) }, true},
		"missing artifact": {func(s *site, r *reprise.Record) { must(0, os.Remove(s.Path("journal/"+r.Artifact.String()))) }, false},
		"damaged, under a forged erasure": {func(s *site, r *reprise.Record) {
			must(s.Log.Append(t.Context(), ledger.Draft{Kind: record.KindErasure, Members: []byte(`{"lines":[1]}`)}))
			s.Write("journal/"+r.Journal.String(), "anna")
		}, false},
	} {
		s := newSite(t)
		s.echoing()
		s.Run(audittest.Governed(twoBodies), `{"name":"anna"}`)
		record, _ := s.Record(1)
		c.harm(s, record)
		if !strings.Contains(name, "forged") {
			opts := byLine(1)
			_, err := reprise.Erase(t.Context(), s.Log, s.Journal, opts)
			if _, refused := errors.AsType[*reprise.VerifyError](err); refused != c.refused || refused && must(s.Log.Head(t.Context())).Line != 1 {
				t.Errorf("%s: got %v", name, err)
			}
			opts.DespiteDamage = true
			must(reprise.Erase(t.Context(), s.Log, s.Journal, opts))
			if filesWith(s.Dir, "anna") != nil {
				t.Errorf("%s: bytes remain", name)
			}
		}
		_, err := reprise.Verify(t.Context(), s.Log, reprise.VerifyOptions{Journal: s.Journal})
		if counts, _ := s.replay(); counts.Failed != 1 || err == nil {
			t.Errorf("%s: replay gave %+v and verification %v", name, counts, err)
		}
	}
}

func TestErasingAmongWriters(t *testing.T) {
	s := newSite(t)
	s.Packed = true
	s.echoing()
	engine := must(reprise.NewEngine(audittest.Governed(twoBodies), s.Options))
	var writers sync.WaitGroup
	for _, name := range []string{"anna", "anna", "bert"} {
		writers.Go(func() {
			for range 8 {
				must(engine.Run(t.Context(), []byte(`{"name":"`+name+`"}`), nil))
			}
		})
	}
	for range 6 {
		must(reprise.Erase(t.Context(), s.Log, s.Journal, byName("anna")))
		s.verify()
	}
	writers.Wait()
	must(reprise.Erase(t.Context(), s.Log, s.Journal, byName("anna")))
	s.wantErased("anna", 8, 16)
}

func TestSaltedHashesCannotBeGuessed(t *testing.T) {
	s := newSite(t)
	s.Salted = true
	const input = `{"name":"anna"}`
	output := s.Run(audittest.Governed(greet), input).Output
	s.Run(audittest.Governed(greet), input)
	first, _ := s.Record(1)
	second, _ := s.Record(2)
	_, salt, _ := strings.Cut(string(must(s.Journal.Get(t.Context(), first.Journal))), `"salt":"`)
	raw := must(ledger.ParseDigest(salt[:64]))
	if first.Input != ledger.Sum(append(raw[:], input...)) || first.Output != ledger.Sum(append(raw[:], output...)) || first.Input == second.Input {
		t.Errorf("got %+v and %+v", first, second)
	}
	s.erase(byLine(1), 1)
	s.wantErased(salt[:64], 1, 1)
	s.wantErased(ledger.Sum([]byte(input)).String(), 1, 1)
}
