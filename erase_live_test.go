package reprise_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

// interposed is a store that lets a test act just before and after a removal takes its snapshot.
type interposed struct {
	ledger.Store
	before, after func()
}

func (s *interposed) BeginRemoval(ctx context.Context) (ledger.Removal, error) {
	s.before()
	removal, err := s.Store.BeginRemoval(ctx)
	s.after()
	return removal, err
}

// TestRunsGoOnDuringAnErasure records runs from within the erasure, so it would never end if they waited for it.
func TestRunsGoOnDuringAnErasure(t *testing.T) {
	for _, packed := range []bool{false, true} {
		for moment := range 3 {
			s := newSite(t)
			s.Packed = packed
			s.echoing()
			s.Run(audittest.Governed(twoBodies), `{"name":"anna"}`)
			steps := []func(){func() {}, func() {}, func() {}}
			steps[moment] = sync.OnceFunc(func() {
				s.Run(audittest.Governed(twoBodies), `{"name":"bert"}`) // with a body that only the erased run had
				s.Run(audittest.Governed(greet), `{"name":"anna"}`)
			})
			opts := byName("anna")
			opts.Progress = func(int64, int64) { steps[2]() }
			e := must(reprise.Erase(t.Context(), s.Log, &interposed{s.Journal, steps[0], steps[1]}, opts))
			// After the survey has read the log, it cannot know of more runs.
			if len(e.Runs) != 1 || slices.Equal(e.Later, []int64{3}) != (moment < 2) {
				t.Errorf("at moment %d: %+v", moment, e)
			}
			s.wantErased(`anna""anna`, 2, 1)
			s.erase(byName("anna"), 3)
			s.wantErased("anna", 1, 2)
		}
	}
}

func TestAClaimTakenDuringAnErasureIsReported(t *testing.T) {
	s := newSite(t)
	claimed, erased := make(chan struct{}), make(chan struct{})
	s.probing(func() error {
		close(claimed)
		<-erased
		return nil
	})
	s.Run(audittest.Governed(asking), `{"name":"anna"}`)
	var resuming sync.WaitGroup
	resume := sync.OnceFunc(func() {
		resuming.Go(func() { must(reprise.Resume(t.Context(), 1, []byte(`{"x":1}`), s.Options)) })
		<-claimed
	})
	opts := byLine(1)
	opts.Progress = func(int64, int64) { resume() }
	if e := s.erase(opts, 1); len(e.Claims) != 1 {
		t.Errorf("no warning of the claim: %+v", e)
	}
	close(erased)
	resuming.Wait()
}

func TestTheStoreIsLetGoBeforeTheReport(t *testing.T) {
	s := newSite(t)
	s.Run(audittest.Governed(greet), `{"name":"anna"}`)
	opts, reported := byLine(1), 0
	opts.Report = func(reprise.ErasedRun) error {
		reported++
		return s.Journal.Remove(t.Context(), audittest.Choosing()) // which waits for any other removal
	}
	s.erase(opts)
	if reported != 1 {
		t.Errorf("%d runs were reported", reported)
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// TestErasingManyRunsTakesLittleMemory allows what would be 128 MB for two million runs.
func TestErasingManyRunsTakesLittleMemory(t *testing.T) {
	const inputs, bytesEach, fixed = 101_000, 64, 8 << 20
	const runs = inputs - inputs/1000 // the others are refused
	s := newSite(t)
	s.Packed = true
	engine := must(reprise.NewEngine(audittest.Governed("Respond with 1\n"), s.Options))
	must(0, engine.RunAll(t.Context(), &counting{last: inputs, ready: true}, func([]reprise.Answer) error { return nil }))
	opts := reprise.EraseOptions{Where: []reprise.Where{must(reprise.ParseWhere("response=1"))}, Reason: "asked", Execute: true}
	before, grown, reported := liveHeap(), int64(0), 0
	opts.Report = func(reprise.ErasedRun) error {
		reported++
		if reported == runs {
			grown = liveHeap() - before
		}
		return nil
	}
	e := s.erase(opts)
	if reported != runs || len(e.Records) != 2 || grown > fixed+runs*bytesEach {
		t.Errorf("%d runs in %d records took %d bytes", reported, len(e.Records), grown)
	}
	if found := s.verify(); found.Erased != runs || found.Unerased != nil {
		t.Errorf("verification found %d erased and %d unerased runs", found.Erased, len(found.Unerased))
	}
}

// snapshotsOnly is a store whose other readers, which pay for every miss, fail.
type snapshotsOnly struct{ ledger.Store }

func (s snapshotsOnly) NewReader() ledger.Reader { return s }

func (snapshotsOnly) Get(_ context.Context, hash ledger.Digest) ([]byte, error) {
	return nil, fmt.Errorf("%v was not read through a snapshot", hash)
}

func TestScansReadThroughSnapshots(t *testing.T) {
	s := newSite(t)
	s.Run(audittest.Governed(greet), `{"name":"anna"}`)
	s.Run(audittest.Governed(greet), `{"name":"bert"}`)
	s.Journal = snapshotsOnly{s.Journal}
	s.erase(byName("anna"), 1)
	s.wantErased("anna", 1, 1)
	filter := reprise.Filter{Where: byName("bert").Where}
	must(reprise.List(t.Context(), s.Log, s.Journal, filter, ledger.ScanOptions{}, func(*ledger.Record, *reprise.Record) error { return nil }))
	must(reprise.Backtest(t.Context(), audittest.Governed(greet), s.Log, s.Journal, reprise.BacktestOptions{}))
}
