package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// attemptRecords reads the records of one attempt at a batch, a page at a time.
type attemptRecords struct {
	log   *ledger.Log
	id    string
	from  int64 // the first line that has not been read
	page  []batchRun
	count int // of its records that have been read
	// lastAlive, if set, is when the attempt was last known to be alive. The log is not read far beyond that.
	lastAlive time.Time
}

// A batchRun is a run with the position of its input in the batch.
type batchRun struct {
	record.Record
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
		// Pages start at one record and grow, since the first usually shows that an attempt ran another batch.
		if err := r.readPage(ctx, min(16*r.count+1, 8192), 0); err != nil || len(r.page) == 0 {
			return nil, err
		}
	}
}

// at returns the run at a line. last is the line of the attempt's last run.
func (r *attemptRecords) at(ctx context.Context, line, last int64) (*batchRun, error) {
	byLine := func(run batchRun, line int64) int { return cmp.Compare(run.Line, line) }
	if i, found := slices.BinarySearchFunc(r.page, line, byLine); found {
		return &r.page[i], nil
	}
	const pageSize = 256
	r.from = line
	r.page = nil
	if err := r.readPage(ctx, pageSize, last); err != nil {
		return nil, err
	} else if len(r.page) == 0 || r.page[0].Line != line {
		return nil, fmt.Errorf("line %d, of an interrupted batch: %w", line, ledger.ErrNoRecord)
	}
	return &r.page[0], nil
}

// readPage reads up to size runs. It stops after the line to, unless that is 0.
func (r *attemptRecords) readPage(ctx context.Context, size int, to int64) error {
	// Clocks differ, and a heartbeat is not durable.
	const longestSilence = 3 * time.Hour
	errFull := errors.New("the page is full")
	member := strconv.Quote(r.id)
	_, err := r.log.Scan(ctx, ledger.ScanOptions{From: r.from, To: to}, func(lines []ledger.Record) error {
		longDead := !r.lastAlive.IsZero() && lines[0].Time().Sub(r.lastAlive) > longestSilence
		if longDead && !mentions(lines, member) {
			return errFull
		}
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
			if !r.lastAlive.IsZero() && run.Time.After(r.lastAlive) {
				r.lastAlive = run.Time
			}
			if len(r.page) == size {
				return errFull
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errFull) {
		return fmt.Errorf("reading the records of an interrupted batch: %w", err)
	}
	return nil
}

func mentions(lines []ledger.Record, id string) bool {
	return slices.ContainsFunc(lines, func(line ledger.Record) bool { return string(line.Member("batch_id")) == id })
}
