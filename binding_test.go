package reprise_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

// reopened returns the site as another process would have it, with the log of that name.
func (s *site) reopened(log string) *site {
	other := &site{audittest.Site{T: s.T, Options: s.Options}}
	other.Log = must(ledger.OpenFile(s.T.Context(), s.Path(log), ledger.Options{Write: true}))
	s.T.Cleanup(func() { _ = other.Log.Close() })
	if s.Journal != nil {
		journal := must(ledger.OpenDir(s.T.Context(), s.Path("journal"), ledger.Options{Write: true}))
		s.T.Cleanup(func() { _ = journal.Close() })
		other.Journal = journal
	}
	return other
}

func (s *site) wantRefused(want error) {
	s.T.Helper()
	s.probing(func() error { s.T.Error("an effect happened that could not be recorded"); return nil })
	_, err := reprise.Run(s.T.Context(), audittest.Governed("Call probe service with 1 as a\n"), []byte("{}"), s.Options)
	if _, storage := errors.AsType[*reprise.StorageError](err); !storage || !errors.Is(err, want) {
		s.T.Errorf("got %v, want %v", err, want)
	}
}

func TestALogThatLostRecordsIsRefusedUntilTheyAreBack(t *testing.T) {
	for _, journaled := range []bool{true, false} {
		for kept, refusal := range []error{ledger.ErrOtherLog, ledger.ErrCut, ledger.ErrCut} {
			s := newSite(t)
			if !journaled {
				s.Journal = nil
			}
			for range 3 {
				s.Run(audittest.Governed(greet), `{"name":"anna"}`)
			}
			whole := must(os.ReadFile(s.Path("audit.jsonl")))
			s.Write("audit.jsonl", string(bytes.Join(bytes.SplitAfter(whole, []byte("\n"))[:kept], nil)))
			s.wantRefused(ledger.ErrCut)
			s.reopened("audit.jsonl").wantRefused(refusal)
			if found := s.verify(); found.Reached != 3 || found.Unrecorded != nil || found.Conclusive() {
				t.Errorf("with %d records left, verification gives %+v", kept, found)
			}

			s.Write("audit.jsonl", string(bytes.ReplaceAll(whole, []byte("\n"), []byte("\r\n\r\n"))))
			at := s.Run(audittest.Governed(greet), `{"name":"anna"}`).Record
			if found := s.verify(); at.Line != 4 || !found.Conclusive() {
				t.Errorf("with the records back, a run is line %d, and verification gives %+v", at.Line, found)
			}
		}
	}
}

func TestAChangedLastRecordFailsAgainstTheStore(t *testing.T) {
	s := newSite(t)
	s.Labels = map[string]string{"order": "A"}
	s.Run(audittest.Governed(greet), `{"name":"anna"}`)
	s.Labels = map[string]string{"order": "B"}
	s.Run(audittest.Governed(greet), `{"name":"anna"}`)
	s.Write("audit.jsonl", string(bytes.Replace(must(os.ReadFile(s.Path("audit.jsonl"))), []byte(`"B"`), []byte(`"C"`), 1)))
	_, err := reprise.Verify(t.Context(), s.Log, reprise.VerifyOptions{Journal: s.Journal})
	if fault, ok := errors.AsType[*reprise.VerifyError](err); !ok || fault.Line != 2 {
		t.Errorf("got %v", err)
	}
}

func TestAStoreServesOneLogOrThoseThatItAlreadyDid(t *testing.T) {
	s := newSite(t)
	unbind := func() {
		for _, path := range must(filepath.Glob(s.Path("journal/marks/*"))) {
			must(0, os.Remove(path))
		}
	}
	s.Run(audittest.Governed(greet), `{"name":"anna"}`)
	s.reopened("second.jsonl").wantRefused(ledger.ErrOtherLog)
	for _, name := range []string{"second.jsonl", "third.jsonl"} {
		unjournaled := s.reopened(name)
		unjournaled.Journal = nil
		unjournaled.Run(audittest.Governed(greet), `{"name":"`+name+`"}`)
		s.reopened(name).wantRefused(ledger.ErrOtherLog)
	}

	// This is how the first release left a store that two logs shared.
	unbind()
	s.reopened("second.jsonl").Run(audittest.Governed(greet), `{"name":"bert"}`)
	unbind()
	s.reopened("empty.jsonl").wantRefused(ledger.ErrOtherLog)
	for _, name := range []string{"audit.jsonl", "second.jsonl"} {
		sharer := s.reopened(name)
		if found := sharer.verify(); !found.Conclusive() {
			t.Errorf("%s gives %+v", name, found)
		}
		sharer.Run(audittest.Governed(greet), `{"name":"cleo"}`)
	}
	s.reopened("third.jsonl").wantRefused(ledger.ErrOtherLog)
}

func TestARunWithNoJournalLeavesItsMarkerWithTheLog(t *testing.T) {
	s := newSite(t)
	s.Journal = nil
	var marker marks.Unrecorded
	s.probing(func() error {
		marker = s.verify().Unrecorded[0]
		return nil
	})
	s.Run(audittest.Governed("Call probe service with 1 as a\n"), "{}")
	if found := s.verify(); marker.Effect != "service.call" || !found.Conclusive() {
		t.Errorf("the marker was %+v, and verification gives %+v", marker, found)
	}
	// As if the run had been killed between its record and the removal of its marker.
	must(0, s.Log.Marks().Mark(t.Context(), marker.Mark, nil))
	if found := s.verify(); found.Unrecorded != nil {
		t.Errorf("a recorded run is reported: %+v", found)
	}
}
