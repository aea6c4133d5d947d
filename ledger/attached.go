package ledger

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"
)

const (
	// gatherFor is the longest that a commit is put off for callers who are expected back.
	gatherFor = 2 * time.Millisecond
	// smallBatch is the size below which batches are copied together, to make one write.
	smallBatch = 32 << 10
)

// AppendWith is [Log.Append] for records that name attachments. It adds the attachments to a
// pack in store and then the records to the log, and no removal takes them in between. It opens a
// [Writer] for that, so the caller must hold none. Nothing is retained.
//
// Concurrent calls go through both steps together, which takes fewer syncs than
// [Writer.PutBatch] and Append do. To that end a call that overlaps others may be held back,
// for about 2 ms at most. After an error the attachments may be stored, with no record to name them.
func (l *Log) AppendWith(ctx context.Context, store Store, attachments *Batch, drafts ...Draft) ([]Position, error) {
	if l.attached == nil {
		return nil, fmt.Errorf("cannot append to %s: %w", l, ErrReadOnly)
	}
	if err := attachments.Err(); err != nil || len(drafts) == 0 {
		return nil, err
	}
	checked, err := checkDrafts(drafts)
	if err != nil {
		return nil, err
	}
	req := &attachedRequest{store: store, attachments: attachments, request: newRequest(checked)}
	if attachments.Size() >= smallBatch || !reflect.ValueOf(store).Comparable() {
		err = l.attachAndAppend(ctx, store, attachments, []*request{req.request})
	} else {
		err = l.attached.Do(ctx, req)
	}
	if err := cmp.Or(err, req.err); err != nil {
		return nil, fmt.Errorf("cannot append to %s: %w", l, err)
	}
	return req.positions, nil
}

type attachedRequest struct {
	*request
	store       Store
	attachments *Batch
}

// commitAttached joins neighbours that have one store, as all usually do, and gives each its outcome.
func (l *Log) commitAttached(ctx context.Context, waiting []*attachedRequest) error {
	for len(waiting) > 0 {
		l.joined.Reset()
		store, requests := waiting[0].store, make([]*request, 0, len(waiting))
		for ; len(waiting) > 0 && waiting[0].store == store; waiting = waiting[1:] {
			l.joined.entries = append(l.joined.entries, waiting[0].attachments.entries...)
			l.joined.count += waiting[0].attachments.count
			requests = append(requests, waiting[0].request)
		}
		if err := l.attachAndAppend(ctx, store, &l.joined, requests); err != nil {
			for _, req := range requests {
				req.err = err
			}
		}
	}
	return nil
}

func (l *Log) attachAndAppend(ctx context.Context, store Store, attachments *Batch, requests []*request) error {
	w, err := store.NewWriter(ctx)
	if err != nil {
		return err
	}
	defer w.Close() // all that it wrote is durable, so this only lets go of a lock
	if err := w.PutBatch(ctx, attachments); err != nil {
		return err
	}
	return l.enqueue(ctx, requests)
}
