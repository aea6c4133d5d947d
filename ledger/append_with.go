package ledger

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"
)

// An attachment must be durable before the record that names it, so storing a run takes two syncs in a row: one of
// the store and one of the log. If each had only its own group commit, callers would drift apart between the two,
// and both groups would be small. So AppendWith has a queue in front of both. It takes the callers that are waiting,
// joins their batches into one write to the store, and then submits all their records as one commit to the log.
// The whole group costs two syncs. A large batch skips this queue, since copying it would cost more than it saves.

const (
	// maxGatherWait is the longest that a commit waits for the callers of the previous commit to call again.
	maxGatherWait = 2 * time.Millisecond
	// smallBatch is the size below which batches are joined into one write.
	smallBatch = 32 << 10
)

// AppendWith is [Log.Append] for records that name attachments. It adds the attachments to a pack in store and then
// the records to the log, and no removal can delete them in between. It opens a [Writer] to ensure that, so the
// caller must not have one open. Neither the batch nor the drafts are retained.
//
// Concurrent calls go through both steps together, which takes fewer syncs than [Writer.PutBatch] and Append do.
// For that, a call that overlaps others may be delayed by about 2 ms at most. After an error the attachments may be
// in the store although no record names them.
func (l *Log) AppendWith(ctx context.Context, store Store, attachments *Batch, drafts ...Draft) ([]Position, error) {
	if l.attachQueue == nil {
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
		err = l.attachQueue.Do(ctx, req)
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

// commitAttached commits each run of consecutive requests that use the same store, which is usually all of them. It
// reports a failure in the err of each request that it affects.
func (l *Log) commitAttached(ctx context.Context, waiting []*attachedRequest) error {
	for len(waiting) > 0 {
		l.joined.Reset()
		store := waiting[0].store
		requests := make([]*request, 0, len(waiting))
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
	defer w.Close() // its writes are already durable, so this only releases a lock
	if err := w.PutBatch(ctx, attachments); err != nil {
		return err
	}
	return l.enqueue(ctx, requests)
}
