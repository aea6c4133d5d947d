package marks_test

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

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantRefused(s *audittest.Site, want error) {
	s.T.Helper()
	s.OnProbe(func() error {
		s.T.Error("an effect happened that could not be recorded")
		return nil
	})
	program := audittest.Governed("Call probe service with 1 as a\n")
	_, err := reprise.Run(s.T.Context(), program, []byte("{}"), s.Options)
	if _, storage := errors.AsType[*reprise.StorageError](err); !storage || !errors.Is(err, want) {
		s.T.Errorf("got %v, want %v", err, want)
	}
}

func TestALogThatLostRecordsIsRefusedUntilTheyAreBack(t *testing.T) {
	for _, journaled := range []bool{true, false} {
		for kept, refusal := range []error{ledger.ErrOtherLog, ledger.ErrCut, ledger.ErrCut} {
			s := audittest.NewSite(t)
			if !journaled {
				s.Journal = nil
			}
			for range 3 {
				s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
			}
			whole := must(os.ReadFile(s.Path("audit.jsonl")))
			s.Write("audit.jsonl", string(bytes.Join(bytes.SplitAfter(whole, []byte("\n"))[:kept], nil)))
			wantRefused(s, ledger.ErrCut)
			wantRefused(s.Reopen("audit.jsonl"), refusal)
			if found := s.Verify(); found.Reached != 3 || found.Unrecorded != nil || found.Conclusive() {
				t.Errorf("with %d records left, verification gives %+v", kept, found)
			}

			s.Write("audit.jsonl", string(bytes.ReplaceAll(whole, []byte("\n"), []byte("\r\n\r\n"))))
			at := s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`).Record
			if found := s.Verify(); at.Line != 4 || !found.Conclusive() {
				t.Errorf("with the records back, a run is line %d, and verification gives %+v", at.Line, found)
			}
		}
	}
}

func TestAChangedLastRecordFailsAgainstTheStore(t *testing.T) {
	s := audittest.NewSite(t)
	s.Labels = map[string]string{"order": "A"}
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
	s.Labels = map[string]string{"order": "B"}
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
	log := must(os.ReadFile(s.Path("audit.jsonl")))
	s.Write("audit.jsonl", string(bytes.Replace(log, []byte(`"B"`), []byte(`"C"`), 1)))
	_, err := reprise.Verify(t.Context(), s.Log, reprise.VerifyOptions{Journal: s.Journal})
	if fault, ok := errors.AsType[*reprise.VerifyError](err); !ok || fault.Line != 2 {
		t.Errorf("got %v", err)
	}
}

func TestAStoreAcceptsOnlyTheLogsThatAlreadyUseIt(t *testing.T) {
	s := audittest.NewSite(t)
	unbind := func() {
		for _, path := range must(filepath.Glob(s.Path("journal/marks/*"))) {
			must(0, os.Remove(path))
		}
	}
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
	wantRefused(s.Reopen("second.jsonl"), ledger.ErrOtherLog)
	for _, name := range []string{"second.jsonl", "third.jsonl"} {
		unjournaled := s.Reopen(name)
		unjournaled.Journal = nil
		unjournaled.Run(audittest.Governed(audittest.Greet), `{"name":"`+name+`"}`)
		wantRefused(s.Reopen(name), ledger.ErrOtherLog)
	}

	// This is how the first release left a store that two logs shared.
	unbind()
	s.Reopen("second.jsonl").Run(audittest.Governed(audittest.Greet), `{"name":"bert"}`)
	unbind()
	wantRefused(s.Reopen("empty.jsonl"), ledger.ErrOtherLog)
	for _, name := range []string{"audit.jsonl", "second.jsonl"} {
		sharer := s.Reopen(name)
		if found := sharer.Verify(); !found.Conclusive() {
			t.Errorf("%s gives %+v", name, found)
		}
		sharer.Run(audittest.Governed(audittest.Greet), `{"name":"cleo"}`)
	}
	wantRefused(s.Reopen("third.jsonl"), ledger.ErrOtherLog)
}

func TestARunWithNoStoreLeavesItsMarkerWithTheLog(t *testing.T) {
	s := audittest.NewSite(t)
	s.Journal = nil
	var marker marks.Unrecorded
	s.OnProbe(func() error {
		marker = s.Verify().Unrecorded[0]
		return nil
	})
	s.Run(audittest.Governed("Call probe service with 1 as a\n"), "{}")
	if found := s.Verify(); marker.Effect != "service.call" || !found.Conclusive() {
		t.Errorf("the marker was %+v, and verification gives %+v", marker, found)
	}
	// As if the run had been killed between its record and the removal of its marker.
	must(0, s.Log.Marks().Mark(t.Context(), marker.Mark, nil))
	if found := s.Verify(); found.Unrecorded != nil {
		t.Errorf("a recorded run is reported: %+v", found)
	}
}
