package ledger

import (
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
// pack in store and then the records to the log, and keeps removals out in between. It opens a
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
	if attachments.Size() >= smallBatch || !reflect.ValueOf(store).Comparable() {
		return l.attachAndAppend(ctx, store, attachments, checked)
	}
	req := &attachedRequest{store: store, attachments: attachments, drafts: checked}
	if err := l.attached.Do(ctx, req); err != nil {
		return nil, fmt.Errorf("cannot append to %s: %w", l, err)
	}
	return req.positions, req.err
}

type attachedRequest struct {
	store       Store
	attachments *Batch
	drafts      []checkedDraft

	positions []Position
	err       error
}

// commitAttached joins neighbours that have one store, as all usually do, and gives each its outcome.
func (l *Log) commitAttached(ctx context.Context, requests []*attachedRequest) error {
	for len(requests) > 0 {
		l.joined.Reset()
		var drafts []checkedDraft
		store, n := requests[0].store, 0
		for ; n < len(requests) && requests[n].store == store; n++ {
			l.joined.entries = append(l.joined.entries, requests[n].attachments.entries...)
			l.joined.count += requests[n].attachments.count
			drafts = append(drafts, requests[n].drafts...)
		}
		positions, err := l.attachAndAppend(ctx, store, &l.joined, drafts)
		for _, req := range requests[:n] {
			if req.err = err; err == nil {
				own := len(req.drafts)
				req.positions, positions = positions[:own:own], positions[own:]
			}
		}
		requests = requests[n:]
	}
	return nil
}

func (l *Log) attachAndAppend(ctx context.Context, store Store, attachments *Batch, drafts []checkedDraft) ([]Position, error) {
	w, err := store.NewWriter(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close() // all that it wrote is durable, so this only lets go of a lock
	if err := w.PutBatch(ctx, attachments); err != nil {
		return nil, err
	}
	return l.appendChecked(ctx, nil, drafts)
}
