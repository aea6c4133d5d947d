package ledger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sort"
	"sync"
	"time"

	"github.com/reprise/reprise/ledger/internal/keytable"
)

// KeyMember is the member in which a record has its key, as a hash. See [Draft.Key].
const KeyMember = "idempotency_sha256"

var errNoKeyIndex = errors.New("the log's keys have not been indexed")

// DuplicateError means that a draft was not appended, because a recent record has its key.
type DuplicateError struct{ Line int64 }

func (e *DuplicateError) Error() string { return fmt.Sprintf("line %d has the same key", e.Line) }

// keyIndex finds the recent records that have a key. It is only a cache of the log: each process rebuilds it, and
// reads what other processes have appended while it holds the log's lock. So a key is as durable as its record,
// needs no sync of its own, and cannot be used twice.
type keyIndex struct {
	mu    sync.Mutex
	table *keytable.Table
	head  Position // the last record that was looked at
}

// IndexKeys prepares the log for drafts with a [Draft.Key]. A key is refused as a duplicate for lifetime after its
// record was appended. IndexKeys reads the records of that period. Calling it again does nothing.
//
// The index takes 4 MiB of memory. Beyond 65,000 keys it spills to temporary files, at about 100 bytes a key.
func (l *Log) IndexKeys(ctx context.Context, lifetime time.Duration) error {
	if l.keys.Load() != nil {
		return nil
	}
	l.indexing.Lock()
	defer l.indexing.Unlock()
	if l.keys.Load() != nil {
		return nil
	}
	// Timestamps come from many clocks, so they are only roughly in order.
	const skew = time.Hour
	from, err := l.firstSince(ctx, l.now().Add(-lifetime-skew))
	if err != nil {
		return err
	}
	index := &keyIndex{table: keytable.New(lifetime, l.now)}
	if _, err := l.Scan(ctx, ScanOptions{From: from}, index.addRecords); err != nil {
		return errors.Join(err, index.table.Close())
	}
	l.keys.Store(index)
	return nil
}

// firstSince returns the first line that is not older than t, or else the last.
func (l *Log) firstSince(ctx context.Context, t time.Time) (int64, error) {
	head, err := l.Head(ctx)
	if err != nil {
		return 0, err
	}
	older := sort.Search(int(head.Line), func(i int) bool {
		if err != nil {
			return true
		}
		var r Record
		r, err = l.Record(ctx, int64(i+1))
		return !r.Time().Before(t)
	})
	return min(int64(older+1), head.Line), err
}

// FindKey returns the line of the recent record that has a key, or 0. It sees other processes' records only up to
// this process's last append or [Log.Check]. It requires [Log.IndexKeys].
func (l *Log) FindKey(key Digest) (int64, error) {
	index := l.keys.Load()
	if index == nil {
		return 0, errNoKeyIndex
	}
	index.mu.Lock()
	defer index.mu.Unlock()
	return index.table.Find(key)
}

func (x *keyIndex) addRecords(records []Record) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range records {
		if key, ok := records[i].Digest(KeyMember); ok {
			if err := x.table.Add(key, records[i].Line, records[i].Time()); err != nil {
				return err
			}
		}
		x.head = records[i].Position
	}
	return nil
}

// catchUp reads the records that the index has not seen. Like appended, it is called only by a commit.
func (x *keyIndex) catchUp(ctx context.Context, tail Tail) error {
	// The index may have read records that a standby never got, and that a failover has since lost.
	if err := (seenRecord{Position: x.head}).check(ctx, tail); err != nil {
		return err
	}
	if x.head.Line >= tail.Head().Line {
		return nil
	}
	lines := func(ctx context.Context, from int64) (io.ReadCloser, int64, error) {
		r, err := tail.Lines(ctx, from)
		return io.NopCloser(r), 0, err
	}
	newWorker := func() Worker { return Worker{Visit: x.addRecords} }
	_, err := scanLines(ctx, lines, ScanOptions{From: x.head.Line + 1}, newWorker)
	return err
}

// appended adds this process's own records, which saves reading them back. If it stops early, the next catchUp
// reads the rest.
func (x *keyIndex) appended(requests []*request, at time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, req := range requests {
		if req.err != nil {
			continue
		}
		for i, position := range req.positions {
			if position.Line != x.head.Line+1 {
				return
			}
			if key := req.drafts[i].Key; !key.IsZero() && x.table.Add(key, position.Line, at) != nil {
				return
			}
			x.head = position
		}
	}
}

func (x *keyIndex) close() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.table.Close()
}
