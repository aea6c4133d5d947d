package logcopy_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/logcopy"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func TestADestinationThatEndsBeforeAnErasureIsUnfinishedAndNotDamaged(t *testing.T) {
	ctx, from, to := t.Context(), open(t, t.TempDir()), open(t, t.TempDir())
	program, err := rule.Compile("r.dvl", []byte("Rule:\n  id: r\n  version: 1.0.0\nRespond with 1\n"), rule.Limits{})
	must(t, err)
	run := func(s logcopy.Side) error {
		_, err := reprise.Run(ctx, program, []byte("{}"), reprise.Options{Log: s.Log, Journal: s.Store})
		return err
	}
	must(t, errors.Join(run(from), run(from)))
	opts := reprise.EraseOptions{Lines: []int64{1}, Reason: "asked", Execute: true}
	_, err = reprise.Erase(ctx, from.Log, from.Store, opts)
	must(t, err)
	_, err = logcopy.Copy(ctx, from, to, nil)
	must(t, err)
	whole, err := os.ReadFile(to.Log.String())
	must(t, err)

	for lines := range 3 {
		start := strings.Join(strings.SplitAfter(string(whole), "\n")[:lines], "")
		must(t, os.WriteFile(to.Log.String(), []byte(start), 0o600))
		log, err := ledger.OpenFile(ctx, to.Log.String(), ledger.Options{Write: true})
		must(t, err)
		defer log.Close()
		partial := logcopy.Side{Log: log, Store: to.Store}
		found, err := reprise.Verify(ctx, log, reprise.VerifyOptions{Journal: to.Store})
		must(t, err)
		replayed, err := reprise.Replay(ctx, log, to.Store, reprise.ReplayOptions{})
		inconclusive := !found.Conclusive() && !replayed.Counts.OK() && replayed.Counts.Failed == 0
		if err != nil || !inconclusive || found.Reached != 3 || run(partial) == nil {
			t.Errorf("with %d records, verification gives %+v and replay %+v (%v)", lines, found, replayed.Counts, err)
		}
		_, err = logcopy.Copy(ctx, from, partial, nil)
		must(t, err)
		found, err = reprise.Verify(ctx, log, reprise.VerifyOptions{Journal: to.Store})
		if err != nil || !found.Conclusive() {
			t.Errorf("once it is finished: %+v, %v", found, err)
		}
	}

	stranger := open(t, t.TempDir())
	record(t, stranger, "other", 0, 0)
	_, err = logcopy.Copy(ctx, stranger, logcopy.Side{Log: open(t, t.TempDir()).Log, Store: to.Store}, nil)
	if !errors.Is(err, ledger.ErrOtherLog) {
		t.Errorf("copying into another log's store: %v", err)
	}
}

func TestAttachmentsAreCopiedAgainDuringARemoval(t *testing.T) {
	ctx, from, to := t.Context(), open(t, t.TempDir()), open(t, t.TempDir())
	record(t, from, "first", 2, 10)
	w, err := to.Store.NewWriter(ctx)
	must(t, err)
	orphan, err := w.Put(ctx, []byte("journal of first")) // as an interrupted copy leaves it
	must(t, errors.Join(err, w.Close()))
	must(t, to.Store.Remove(ctx, func() ([]ledger.Digest, error) {
		_, err := logcopy.Copy(ctx, from, to, nil)
		return []ledger.Digest{orphan}, err
	}))
	wantSame(t, from, to)
}

func TestOnlyTheLogsOwnDataIsCopiedFromASharedStore(t *testing.T) {
	ctx, from, to := t.Context(), open(t, t.TempDir()), open(t, t.TempDir())
	own, other, both := []byte("own body"), []byte("other body"), []byte("common body")
	journal := func(body []byte) []byte {
		const format = `{"kind":"journal"}` + "\n" + `{"attachments":[{"sha256":"%v"},{"sha256":"%v"}]}`
		return fmt.Appendf(nil, format, ledger.Sum(body), ledger.Sum(both))
	}
	w, err := from.Store.NewWriter(ctx)
	must(t, err)
	for _, data := range [][]byte{own, other, both, journal(own), journal(other)} {
		_, err := w.Put(ctx, data)
		must(t, err)
	}
	members := fmt.Appendf(nil, `{"journal_sha256":"%v"}`, ledger.Sum(journal(own)))
	_, err = from.Log.Append(ctx, ledger.Draft{Kind: "run", Members: members})
	must(t, errors.Join(err, w.Close()))
	_, err = logcopy.Copy(ctx, from, to, nil)
	must(t, err)
	copied := map[string]bool{string(own): true, string(both): true, string(other): false, string(journal(other)): false}
	for data, want := range copied {
		if _, err := to.Store.Get(ctx, ledger.Sum([]byte(data))); (err == nil) != want {
			t.Errorf("%s: %v", data, err)
		}
	}
}
