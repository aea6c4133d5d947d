package logindex_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/ui/logindex"
	"github.com/reprise/reprise/ledger"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var epoch = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

// grow appends n runs in a few batches, whose times are in no order.
func grow(t *testing.T, path string, random *rand.Rand, n int) *ledger.Log {
	now := func() time.Time { return epoch.Add(time.Duration(random.IntN(10)) * time.Hour) }
	log := must(ledger.OpenFile(t.Context(), path, ledger.Options{Write: true, Now: now}))
	t.Cleanup(func() { _ = log.Close() })
	for drafts := range slices.Chunk(make([]ledger.Draft, n), 60) {
		for i := range drafts {
			drafts[i] = ledger.Draft{Kind: record.KindRun, Members: fmt.Appendf(nil,
				`{"artifact_sha256":"%v","input_sha256":"%[1]v","instruction_count":1,"labels":{"a":"%d","b":"%d"},"output_sha256":"%[1]v","rule_id":"r%[4]d","rule_version":"1","runtime":{"kind":"native"},"success":%t}`,
				ledger.Sum(nil), random.IntN(4), random.IntN(4), random.IntN(3), random.IntN(4) > 0)}
		}
		must(log.Append(t.Context(), drafts...))
	}
	return log
}

func TestASearchFindsWhatAScanDoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	random := rand.New(rand.NewPCG(5, 6))
	log := grow(t, path, random, 0)
	index := logindex.New(log)
	for _, more := range []int{0, 1, 126, 1, 1, 0, 600} {
		grow(t, path, random, more)
		if err := index.CatchUp(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		for range 8 {
			f := reprise.Filter{
				RuleID: fmt.Sprint("r", random.IntN(3)),
				Since:  epoch.Add(time.Duration(random.IntN(4)) * time.Hour),
				Until:  epoch.Add(8 * time.Hour),
			}
			q := logindex.Query{
				Class: func(c logindex.Class) bool { return c.RuleID == f.RuleID },
				Since: f.Since,
				Until: f.Until,
			}
			if random.IntN(2) == 0 {
				q.LabelKey = "b"
				q.Label = fmt.Sprint(random.IntN(4))
				f.Labels = map[string]string{"b": q.Label}
			}
			var want []int64
			hashes := map[int64]ledger.Digest{}
			failures := make([]int64, 5)
			must(reprise.List(t.Context(), log, nil, f, ledger.ScanOptions{},
				func(_ *ledger.Record, run *reprise.Record) error {
					want = slices.Insert(want, 0, run.Line)
					hashes[run.Line] = run.Hash
					if !run.Success {
						failures[run.Time.Sub(epoch)/(2*time.Hour)]++
					}
					return nil
				}))
			skip := random.IntN(len(want) + 1)
			found := index.Search(q, int64(skip), 20)
			if found.Total != int64(len(want)) || !slices.Equal(found.Lines, want[skip:min(skip+20, len(want))]) {
				t.Fatalf("%+v after %d finds %+v, want those of %v", f, skip, found, want)
			}
			for i, record := range must(index.Records(t.Context(), found.Lines...)) {
				if record.Hash != hashes[found.Lines[i]] {
					t.Fatalf("line %d is read as line %d", found.Lines[i], record.Line)
				}
			}
			got := index.Tally(q, epoch, 2*time.Hour, 5)[logindex.Class{
				Kind:        record.KindRun,
				RuleID:      f.RuleID,
				RuleVersion: "1",
				Ending:      reprise.EndedInFailure,
			}]
			if !slices.Equal(got, failures) && (got != nil || slices.Max(failures) > 0) {
				t.Fatalf("%+v tallies %v, want %v", f, got, failures)
			}
		}
	}
}

func TestARecordThatChangedIsNeverReturned(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	index := logindex.New(grow(t, path, rand.New(rand.NewPCG(7, 8)), 260))
	if err := index.CatchUp(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	lines := bytes.SplitAfter(must(os.ReadFile(path)), []byte("\n"))
	wantChanged := func(how string, line int64) {
		if _, err := index.Records(t.Context(), line); !errors.Is(err, logindex.ErrChanged) {
			t.Errorf("line %d, %s, gives %v", line, how, err)
		}
	}
	for _, line := range []int64{1, 2, 127, 128, 129, 256, 257, 260} {
		changed := slices.Clone(lines)
		changed[line-1] = bytes.Replace(lines[line-1], []byte(`count":1`), []byte(`count":2`), 1)
		must(0, os.WriteFile(path, bytes.Join(changed, nil), 0o600))
		wantChanged("changed", line)

		must(0, os.WriteFile(path, bytes.Join(lines[:line-1], nil), 0o600))
		wantChanged("cut off", line)

		grow(t, path, rand.New(rand.NewPCG(9, 9)), 300-int(line))
		wantChanged("in a chain that was rewritten", line)
		if err := index.CatchUp(t.Context(), nil); !errors.Is(err, logindex.ErrChanged) || index.Head().Line != 260 {
			t.Errorf("rewritten from line %d, the log is indexed to %d with %v", line, index.Head().Line, err)
		}
	}
}
