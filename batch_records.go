package reprise

import (
	"context"
	"errors"
	"strconv"

	"github.com/reprise/reprise/ledger"
)

// attemptRecords reads the records of one attempt at a batch, a page at a time.
type attemptRecords struct {
	log   *ledger.Log
	id    string
	from  int64 // the first line that has not been read
	page  []batchRun
	count int // of its records that have been read
}

type batchRun struct {
	Record
	ordinal int64
}

// seek returns the first run that is not before an ordinal, or nil if the log has none now.
func (r *attemptRecords) seek(ctx context.Context, ordinal int64) (*batchRun, error) {
	for {
		for len(r.page) > 0 && r.page[0].ordinal < ordinal {
			r.page = r.page[1:]
		}
		if len(r.page) > 0 {
			return &r.page[0], nil
		}
		if err := r.readPage(ctx); err != nil || len(r.page) == 0 {
			return nil, err
		}
	}
}

func (r *attemptRecords) readPage(ctx context.Context) error {
	// Most attempts turn out to be of other batches, which their first record shows.
	size := min(16*r.count+1, 8192)
	errFull := errors.New("the page is full")
	member := strconv.Quote(r.id)
	_, err := r.log.Scan(ctx, ledger.ScanOptions{From: r.from}, func(lines []ledger.Record) error {
		for i := range lines {
			r.from = lines[i].Line + 1
			if string(lines[i].Member("batch_id")) != member {
				continue
			}
			var run batchRun
			if err := run.Read(&lines[i]); err != nil {
				return err
			}
			run.ordinal, _ = strconv.ParseInt(string(lines[i].Member("batch_input")), 10, 64) // 0 matches no input
			r.page = append(r.page, run)
			r.count++
			if len(r.page) == size {
				return errFull
			}
		}
		return nil
	})
	if errors.Is(err, errFull) {
		return nil
	}
	return err
}
