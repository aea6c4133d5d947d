package compat

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

// open opens a released log and its attachments, in a copy.
func open(t *testing.T, name string) (*ledger.Log, ledger.Store) {
	path := filepath.Join(released(t), name)
	log, store := must(ledger.OpenFile(t.Context(), path, ledger.Options{})), must(ledger.OpenDir(t.Context(), path+".attachments", ledger.Options{}))
	t.Cleanup(func() { check(errors.Join(log.Close(), store.Close())) })
	return log, store
}

func TestTheLibraryVerifiesAndReplaysTheLog(t *testing.T) {
	log, store := open(t, "audit.jsonl")
	v := must(reprise.Verify(t.Context(), log, reprise.VerifyOptions{Journal: store}))
	if v.Journals != 11 || v.Erased != 2 || v.Unjournaled != 1 || len(v.Unerased)+len(v.Unrecorded) > 0 {
		t.Errorf("verifying gives %+v", v)
	}
	var others []string
	summary := must(reprise.Replay(t.Context(), log, store, reprise.ReplayOptions{
		Functions: []reprise.Function{world{}.quote()},
		Report: func(v reprise.Verdict) error {
			others = append(others, fmt.Sprint(v.Line, " ", v.Outcome))
			return nil
		},
	}))
	if want := []string{"8 skipped", "10 skipped", "12 inconclusive", "16 unsupported"}; summary.Counts.Passed != 11 || !slices.Equal(others, want) {
		t.Errorf("replaying gives %+v and %q", summary.Counts, others)
	}
	if own := must(log.Record(t.Context(), 16)); own.Kind() != "refund" || string(own.Member("order")) != "9007199254740993" {
		t.Errorf("line 16 is a %s of order %s", own.Kind(), own.Member("order"))
	}
}

func TestTheTapePlays(t *testing.T) {
	dir := filepath.Join(released(t), "tapes")
	for _, order := range [][]tape.PlayOption{nil, {tape.ByRequest}} {
		playback := must(tape.Load(filepath.Join(dir, "visit.tape.jsonl"))).Play(order...)
		saw, err := world{}.visit(t.Context(), playback)
		if err := errors.Join(err, playback.Stop()); err != nil || saw != read(filepath.Join(dir, "visit.txt")) {
			t.Errorf("the program ends with %v, and sees:\n%s", err, saw)
		}
	}
	audit := read(filepath.Join(dir, "stock.audit.json"))
	if again := must(tape.ParseAudit([]byte(audit))); again.Len() != 2 || string(again.AuditJSON()) != audit {
		t.Errorf("the audit form is read as %s", again.AuditJSON())
	}
}

func TestTheRecordingServesAsATape(t *testing.T) {
	calls, opts, err := httptape.LoadRecording(filepath.Join(released(t), "data/recordings/shop"))
	check(err)
	playback := calls.Play()
	if eur, err := rate(must(httptape.New(playback, opts)).Client()); eur != "1.08" || errors.Join(err, playback.Stop()) != nil {
		t.Errorf("the rate is %q, with %v", eur, err)
	}
}

func TestANewerArtifactOrJournalIsRefused(t *testing.T) {
	log, store := open(t, "audit.jsonl")
	line, record := must(log.Record(t.Context(), 1)), new(reprise.Record)
	check(record.Read(&line))
	artifact := string(must(reprise.NewArchive(store).Program(t.Context(), record)).Artifact())
	for _, member := range []string{`"format":`, `"instruction_set":`} {
		if _, err := rule.Load([]byte(strings.Replace(artifact, member+"1", member+"99", 1))); !errors.Is(err, rule.ErrNewer) {
			t.Errorf("an artifact with %s99 gives %v", member, err)
		}
	}
	dir := filepath.Join(released(t), "audit.jsonl.attachments")
	journal := []byte(strings.Replace(read(filepath.Join(dir, record.Journal.String())), `"format":1`, `"format":2`, 1))
	record.Journal = ledger.Sum(journal)
	check(os.WriteFile(filepath.Join(dir, record.Journal.String()), journal, 0o600))
	newer := must(ledger.OpenDir(t.Context(), dir, ledger.Options{}))
	defer newer.Close()
	if _, err := reprise.NewArchive(newer).Journal(t.Context(), record); !errors.Is(err, ledger.ErrNewerFormat) {
		t.Errorf("a newer journal gives %v", err)
	}
}
