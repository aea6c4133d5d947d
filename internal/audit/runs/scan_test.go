package runs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newLog returns the path and a query of a log that has three runs, a run with no journal,
// the erasure of line 2, and a malformed run.
func newLog(t *testing.T) (string, runs.Query) {
	ctx, dir := t.Context(), t.TempDir()
	path := filepath.Join(dir, "audit.jsonl")
	log := must(ledger.OpenFile(ctx, path, ledger.Options{Write: true}))
	store := must(ledger.OpenDir(ctx, filepath.Join(dir, "store"), ledger.Options{Write: true}))
	t.Cleanup(func() {
		_ = log.Close()
		_ = store.Close()
	})

	source := []byte("Rule:\n  id: t.rule\n  version: 1.0.0\nRespond with n\n")
	program := must(rule.Compile("t.dvl", source, rule.Limits{}))
	for i, to := range []ledger.Store{store, store, store, nil} {
		var settings engine.Settings
		settings.Storage = engine.Storage{Log: log, Store: to}
		e := must(engine.New(program, settings))
		must(e.Do(ctx, engine.Request{Input: fmt.Appendf(nil, `{"n":%d}`, i+1)}))
	}
	must(erase.Erase(ctx, log, store, erase.Options{Lines: []int64{2}, Reason: "a test", Execute: true}))
	must(log.Append(ctx, ledger.Draft{Kind: record.KindRun, Members: []byte(`{"success":true}`)}))
	return path, runs.Query{Log: log, Store: store, Depth: runs.WithArtifact}
}

// states scans a log, and fails at the given line unless that is 0.
func states(t *testing.T, q runs.Query, failAt int64) (got []runs.State, err error) {
	_, err = runs.Scan(t.Context(), q, func() runs.Handler[runs.State] {
		return runs.Handler[runs.State]{
			Examine: func(run *runs.Run) (runs.State, bool, error) {
				if run.Stored.Line == failAt {
					return 0, false, journal.ErrBadJournal
				}
				return run.State, true, nil
			},
			Emit: func(_ *ledger.Record, state *runs.State) error {
				got = append(got, *state)
				return nil
			},
		}
	})
	return got, err
}

func TestScanGivesEachLineItsState(t *testing.T) {
	_, whole := newLog(t)
	third := &runs.Filter{Where: []runs.Where{must(runs.ParseWhere("input.n=3"))}}
	for name, c := range map[string]struct {
		change func(*runs.Query)
		want   []runs.State
	}{
		"everything": {
			func(*runs.Query) {},
			[]runs.State{runs.Available, runs.Erased, runs.Available, runs.NoJournal, runs.NotRun, runs.Malformed},
		},
		"a condition": {
			func(q *runs.Query) { q.Filter, q.Range.To = third, 3 },
			[]runs.State{runs.Excluded, runs.Erased, runs.Available},
		},
		"another rule": {
			func(q *runs.Query) { q.Filter, q.Range.To = &runs.Filter{RuleID: "other"}, 2 },
			[]runs.State{runs.Excluded, runs.Excluded},
		},
		"no store":     {func(q *runs.Query) { q.Store, q.Range.To = nil, 1 }, []runs.State{runs.NoStore}},
		"records only": {func(q *runs.Query) { q.Depth, q.Range.To = runs.RecordOnly, 1 }, []runs.State{runs.NotRead}},
		"skipping": {
			func(q *runs.Query) { q.Skip = func(line *ledger.Record) bool { return line.Line != 2 } },
			[]runs.State{runs.Erased},
		},
	} {
		q := whole
		c.change(&q)
		if got, err := states(t, q, 0); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, got, err, c.want)
		}
	}
}

func TestScanEmitsWhatPrecedesAFault(t *testing.T) {
	_, q := newLog(t)
	got, err := states(t, q, 3)
	if fault, ok := errors.AsType[*runs.VerifyError](err); !ok || fault.Line != 3 || len(got) != 2 {
		t.Errorf("got %v and %v, want two results and a fault at line 3", got, err)
	}
}

func TestAnErasureAccountsOnlyForAMissingJournal(t *testing.T) {
	_, q := newLog(t)
	for _, c := range []struct {
		line int64
		err  error
		want runs.State
	}{
		{2, ledger.ErrMissing, runs.Erased},
		{1, ledger.ErrMissing, runs.Missing},
		{2, errors.Join(archive.ErrArtifact, ledger.ErrMissing), runs.Damaged},
		{2, ledger.ErrDamaged, runs.Damaged},
		{2, ledger.ErrNewerFormat, runs.Newer},
		{2, archive.UnknownRuntimeError("wasm"), runs.UnknownRuntime},
		{2, fs.ErrPermission, runs.Unreadable},
	} {
		got := runs.Diagnose(t.Context(), q.Log, q.Store, c.line, c.err)
		if got.State != c.want || (got.ErasedBy == 5) != (c.want == runs.Erased) {
			t.Errorf("line %d, %v: got %+v, want state %d", c.line, c.err, got, c.want)
		}
	}
}

func TestALogThatIsCutShortLeavesAMissingJournalUnexplained(t *testing.T) {
	path, q := newLog(t)
	var kept []byte
	for line := range int64(2) {
		kept = fmt.Appendf(kept, "%s\n", must(q.Log.Record(t.Context(), line+1)).Raw)
	}
	must(0, q.Log.Close()) // which notes its head in the store
	must(0, os.WriteFile(path, kept, 0o600))
	q.Log = must(ledger.OpenFile(t.Context(), path, ledger.Options{}))
	defer q.Log.Close()

	want := []runs.State{runs.Available, runs.Unexplained}
	if got, err := states(t, q, 0); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
