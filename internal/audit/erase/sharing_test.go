package erase_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

// unbound returns a site for each group of inputs. They share a store, as they could before stores were bound.
func unbound(t *testing.T, inputs ...[]string) (sites []*audittest.Site) {
	dir := t.TempDir()
	store := must(ledger.OpenDir(t.Context(), dir, ledger.Options{Write: true}))
	t.Cleanup(func() { _ = store.Close() })
	for _, group := range inputs {
		s := audittest.NewSite(t)
		s.EchoProbe()
		for _, input := range group {
			s.Run(audittest.Governed(audittest.TwoBodies), input)
		}
		w := must(store.NewWriter(t.Context()))
		must(0, s.Journal.Walk(t.Context(), func(_ ledger.Digest, data []byte) error {
			_, err := w.Put(t.Context(), data)
			return err
		}))
		must(0, errors.Join(w.Close(), os.RemoveAll(s.Path("journal"))))
		log := must(ledger.OpenFile(t.Context(), s.Path("audit.jsonl"), ledger.Options{Write: true}))
		t.Cleanup(func() { _ = log.Close() })
		s.Log = log
		s.Journal = store
		s.Dir = dir
		sites = append(sites, s)
	}
	return sites
}

// wantNoErasure tries a dry run, which must write nothing, and then an erasure.
func wantNoErasure(s *audittest.Site, opts reprise.EraseOptions, want error) {
	s.T.Helper()
	head := must(s.Log.Head(s.T.Context()))
	files := audittest.FilesWith(s.Dir, "")
	marks := must(ledger.ListMarks(s.T.Context(), s.Journal, ""))
	for _, opts.Execute = range []bool{false, true} {
		_, err := reprise.Erase(s.T.Context(), s.Log, s.Journal, opts)
		if !errors.Is(err, want) || must(s.Log.Head(s.T.Context())) != head {
			s.T.Fatalf("with Execute %t, got %v, want %v", opts.Execute, err, want)
		}
		if !opts.Execute && !slices.Equal(audittest.FilesWith(s.Dir, ""), files) {
			s.T.Fatal("the dry run wrote to the store")
		}
		if now := must(ledger.ListMarks(s.T.Context(), s.Journal, "")); !slices.Equal(now, marks) {
			s.T.Fatalf("a refusal changed the marks from %q to %q", marks, now)
		}
	}
}

func with(opts reprise.EraseOptions, others ...*audittest.Site) reprise.EraseOptions {
	opts.NoOtherLogs = len(others) == 0
	for _, other := range others {
		opts.OtherLogs = append(opts.OtherLogs, other.Log)
	}
	return opts
}

func TestASharedStoreLosesNothing(t *testing.T) {
	sites := unbound(t,
		[]string{`{"name":"anna"}`, `{"name":"anna","year":1}`},
		[]string{`{"name":"anna","year":2}`, `{"name":"bert"}`},
	)
	old, current := sites[0], sites[1]
	all := reprise.EraseOptions{AllOrphans: true, Reason: "tidy", Execute: true}
	wantNoErasure(current, audittest.ByName("anna"), reprise.ErrSharedStore)
	wantNoErasure(current, all, reprise.ErrSharedStore)
	wantNoErasure(current, with(all, current), reprise.ErrSharedStore)

	current.Erase(with(all, old))
	e := current.Erase(with(audittest.ByName("anna"), old), 1)
	if e.Journals != 1 || e.Bodies+e.Orphans+e.Strays > 0 ||
		len(e.Holders) != 2 || e.Holders[0].Log != old.Log.String() ||
		!slices.ContainsFunc(e.Shared, func(a erase.SharedAttachment) bool { return a.Log == old.Log.String() }) {
		t.Errorf("got %+v", e)
	}
	old.WantReplays(2)
	current.WantErased(`"year":2`, 1, 1)

	// The store knows both logs by now.
	wantNoErasure(current, with(audittest.ByName("bert")), reprise.ErrSharedStore)
	old.Erase(with(audittest.ByName("anna"), current), 1, 2)
	old.WantErased("anna", 0, 2)
	current.WantErased("anna", 1, 1)
}

func TestTwoLogsThatNameOneJournal(t *testing.T) {
	sites := unbound(t, []string{`{"name":"anna"}`, `{"name":"bert"}`}, nil)
	first, second := sites[0], sites[1]
	_, stored := first.Record(1)
	var members []byte
	for _, key := range []string{
		"artifact_sha256", "input_sha256", "instruction_count", "journal_sha256", "output_sha256",
		"rule_id", "rule_version", "runtime", "salted", "success",
	} {
		if key == "output_sha256" { // or else the two logs would begin with one record, and be copies
			members = append(members, `,"nonce":"00000000000000000000000000000001"`...)
		}
		if member := stored.Member(key); member != nil {
			members = fmt.Appendf(members, ",%q:%s", key, member)
		}
	}
	members[0] = '{'
	must(second.Log.Append(t.Context(), ledger.Draft{Kind: record.KindRun, Members: append(members, '}')}))

	e := second.Erase(with(audittest.ByLine(1), first), 1)
	if e.Journals+e.Bodies > 0 || !slices.Equal(e.Kept, []int64{1}) {
		t.Errorf("got %+v", e)
	}
	first.WantReplays(2)
	if found := second.Verify(); found.Unerased != nil {
		t.Errorf("a journal that had to stay counts as an unfinished erasure: %+v", found)
	}
	first.Erase(with(audittest.ByLine(1), second), 1)
	first.WantErased("anna", 1, 1)
	second.WantErased("anna", 0, 1)
}

func TestAStoreNeedsConfirmingAsUnsharedOnlyOnce(t *testing.T) {
	for _, orphaned := range []bool{false, true} {
		s := unbound(t, []string{`{"name":"anna"}`, `{"name":"bert"}`})[0]
		orphan := func(name string) {
			journal := `{"artifact_sha256":"` + ledger.Sum(nil).String() + `","format":1,"kind":"journal"}` + "\n" +
				`{"input":{"name":"` + name + `"}}` + "\n" + `{"output":1}` + "\n"
			s.Write(ledger.Sum([]byte(journal)).String(), journal)
		}
		opts := audittest.ByName("anna")
		if orphaned {
			orphan("anna")
			wantNoErasure(s, opts, reprise.ErrSharedStore)
			opts = with(opts)
		}
		s.Erase(opts, 1)
		s.WantErased("anna", 1, 1)
		orphan("bert")
		s.Erase(audittest.ByName("bert"), 2)
		s.WantErased("bert", 0, 2)
	}
}

func TestErasingThroughTheWrongLog(t *testing.T) {
	s, other := audittest.NewSite(t), audittest.NewSite(t)
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
	other.Write("copy.jsonl", string(must(os.ReadFile(s.Path("audit.jsonl")))))
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna","n":2}`)
	other.Run(audittest.Governed(audittest.Greet), `{"name":"cleo"}`)
	stale := must(ledger.OpenFile(t.Context(), other.Path("copy.jsonl"), ledger.Options{Write: true}))
	defer stale.Close()
	for log, want := range map[*ledger.Log]error{stale: ledger.ErrCut, other.Log: ledger.ErrOtherLog} {
		wrong := *s
		wrong.Log = log
		wantNoErasure(&wrong, audittest.ByName("anna"), want)
	}
	s.WantReplays(2)
}
