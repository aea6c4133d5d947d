package erase_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/internal/test/ledgertest"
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

// This records runs from within the erasure, so it would never end if they waited for it.
func TestRunsContinueDuringAnErasure(t *testing.T) {
	for _, packed := range []bool{false, true} {
		for moment := range 3 {
			s := audittest.NewSite(t)
			s.Packed = packed
			s.EchoProbe()
			s.Run(audittest.Governed(audittest.TwoBodies), `{"name":"anna"}`)
			steps := []func(){func() {}, func() {}, func() {}}
			steps[moment] = sync.OnceFunc(func() {
				// This run needs a body that only the erased run had.
				s.Run(audittest.Governed(audittest.TwoBodies), `{"name":"bert"}`)
				s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
			})
			opts := audittest.ByName("anna")
			opts.Progress = func(int64, int64) { steps[2]() }
			e := must(reprise.Erase(t.Context(), s.Log, &interposed{s.Journal, steps[0], steps[1]}, opts))
			// After the survey has read the log, it cannot know of more runs.
			if len(e.Runs) != 1 || slices.Equal(e.Later, []int64{3}) != (moment < 2) {
				t.Errorf("at moment %d: %+v", moment, e)
			}
			s.WantErased(`anna""anna`, 2, 1)
			s.Erase(audittest.ByName("anna"), 3)
			s.WantErased("anna", 1, 2)
		}
	}
}

func TestAClaimTakenDuringAnErasureIsReported(t *testing.T) {
	s := audittest.NewSite(t)
	claimed, erased := make(chan struct{}), make(chan struct{})
	s.OnProbe(func() error {
		close(claimed)
		<-erased
		return nil
	})
	s.Run(audittest.Governed(audittest.PauseTwice), `{"name":"anna"}`)
	var resuming sync.WaitGroup
	resume := sync.OnceFunc(func() {
		resuming.Go(func() { must(reprise.Resume(t.Context(), 1, []byte(`{"x":1}`), s.Options)) })
		<-claimed
	})
	opts := audittest.ByLine(1)
	opts.Progress = func(int64, int64) { resume() }
	if e := s.Erase(opts, 1); len(e.Claims) != 1 {
		t.Errorf("no warning of the claim: %+v", e)
	}
	close(erased)
	resuming.Wait()
}

func TestTheStoreIsReleasedBeforeTheReport(t *testing.T) {
	s := audittest.NewSite(t)
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
	opts := audittest.ByLine(1)
	reported := 0
	opts.Report = func(reprise.ErasedRun) error {
		reported++
		return s.Journal.Remove(t.Context(), ledgertest.Choosing()) // which waits for any other removal
	}
	s.Erase(opts)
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
	s := audittest.NewSite(t)
	s.Packed = true
	program := audittest.Governed("Respond with 1\n")
	must(0, s.RunAll(t.Context(), program, &audittest.Counter{Last: inputs, IsReady: true}, audittest.IgnoreAnswers))
	opts := audittest.ByWhere("response=1")
	before := liveHeap()
	var grown int64
	reported := 0
	opts.Report = func(reprise.ErasedRun) error {
		reported++
		if reported == runs {
			grown = liveHeap() - before
		}
		return nil
	}
	e := s.Erase(opts)
	if reported != runs || len(e.Records) != 2 || grown > fixed+runs*bytesEach {
		t.Errorf("%d runs in %d records took %d bytes", reported, len(e.Records), grown)
	}
	if found := s.Verify(); found.Erased != runs || found.Unerased != nil {
		t.Errorf("verification found %d erased and %d unerased runs", found.Erased, len(found.Unerased))
	}
}

// snapshotsOnly is a store that can be read only through a snapshot. Its other readers, for which a miss is slow, fail.
type snapshotsOnly struct{ ledger.Store }

func (s snapshotsOnly) NewReader() ledger.Reader { return s }

func (snapshotsOnly) Get(_ context.Context, hash ledger.Digest) ([]byte, error) {
	return nil, fmt.Errorf("%v was not read through a snapshot", hash)
}

func TestScansReadThroughSnapshots(t *testing.T) {
	s := audittest.NewSite(t)
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
	s.Run(audittest.Governed(audittest.Greet), `{"name":"bert"}`)
	s.Journal = snapshotsOnly{s.Journal}
	s.Erase(audittest.ByName("anna"), 1)
	s.WantErased("anna", 1, 1)
	filter := reprise.Filter{Where: audittest.ByName("bert").Where}
	ignore := func(*ledger.Record, *reprise.Record) error { return nil }
	must(reprise.List(t.Context(), s.Log, s.Journal, filter, ledger.ScanOptions{}, ignore))
	must(reprise.Backtest(t.Context(), audittest.Governed(audittest.Greet), s.Log, s.Journal, reprise.BacktestOptions{}))
}
