package logindex

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/ledger"
)

// Records reads a few lines from the log, and verifies them against the index.
// The error matches [ErrChanged] or [ledger.ErrNoRecord], or else is a failure to read.
func (x *Index) Records(ctx context.Context, lines ...int64) ([]ledger.Record, error) {
	ends, err := x.blockEnds(lines)
	if err != nil {
		return nil, err
	}
	found := make([]ledger.Record, len(lines))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for end, first := range ends {
		group.Go(func() error {
			read, err := x.log.Scan(ctx, ledger.ScanOptions{From: first, To: end.Line},
				func(records []ledger.Record) error {
					for i := range records {
						if at := slices.Index(lines, records[i].Line); at >= 0 {
							found[at] = records[i].Clone()
						}
					}
					return nil
				})
			if read.Head != end && showsChange(err) {
				return fmt.Errorf("%w: lines %d to %d are not as they were", ErrChanged, max(first-1, 1), end.Line)
			}
			return err
		})
	}
	return found, group.Wait()
}

// blockEnds returns the last record of each block that has one of lines, mapped to the first of those lines in the
// block.
func (x *Index) blockEnds(lines []int64) (map[ledger.Position]int64, error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	ends := map[ledger.Position]int64{}
	for _, line := range lines {
		if line < 1 || line > x.head.Line {
			return nil, fmt.Errorf("line %d: %w", line, ledger.ErrNoRecord)
		}
		n := (line - 1) / blockSize
		end := ledger.Position{Line: n*blockSize + int64(len(x.blocks[n].rows)), Hash: x.blocks[n].lastHash}
		if first, ok := ends[end]; !ok || line < first {
			ends[end] = line
		}
	}
	return ends, nil
}
