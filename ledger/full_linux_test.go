package ledger_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/ledger"
)

func TestFullFileSystem(t *testing.T) {
	testenv.OnSmallDisk(t, func(dir string) {
		// Each page of ballast moves the point at which the space runs out.
		for pages := 16; pages < 28; pages++ {
			for _, batchSize := range []int{1, 7} {
				fillUp(t, filepath.Join(dir, "trial"), pages, batchSize)
			}
		}
	})
}

func fillUp(t *testing.T, dir string, pages, batchSize int) {
	must(t, os.Mkdir(dir, 0o700))
	defer func() { must(t, os.RemoveAll(dir)) }()
	ballast := filepath.Join(dir, "ballast")
	must(t, os.WriteFile(ballast, bytes.Repeat([]byte{1}, pages*4096), 0o600))
	j, err := openLogAndStore(t.Context(), dir)
	must(t, err)
	var acknowledged []ledger.Position
	record := func(n int) error {
		batch := make([][]byte, batchSize)
		for i := range batch {
			batch[i] = fmt.Appendf(nil, "%300d %d", n, i)
		}
		at, err := j.record(t.Context(), batch...)
		acknowledged = append(acknowledged, at...)
		return err
	}
	for n, refusals := 0, 0; refusals < 3; n++ {
		if err := record(n); errors.Is(err, syscall.ENOSPC) {
			refusals++
		} else if err != nil || n > 1000 {
			t.Fatalf("batch %d: got %v, want the disk to fill", n, err)
		}
	}
	summary, err := verify(t, filepath.Join(dir, "audit.jsonl"))
	if err != nil || summary.Torn != 0 || summary.Records != int64(len(acknowledged)) {
		t.Fatalf("%d records were acknowledged, and the full disk has %+v, %v", len(acknowledged), summary, err)
	}
	must(t, os.Remove(ballast))
	must(t, record(-1))
	must(t, j.close())
	checkRecovered(t, dir, acknowledged)
}
