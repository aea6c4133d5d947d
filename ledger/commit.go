package ledger

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"
)

// request is what one call adds to a commit. With no drafts and no copies, it only checks the log.
type request struct {
	after   *Digest
	drafts  []checkedDraft
	copies  []Record
	binding *binding // a binding that is being made; only this request is checked against it

	positions []Position
	err       error // why this request was refused, when the rest of the commit was not
}

func (l *Log) submit(ctx context.Context, req *request) error {
	if err := cmp.Or(l.enqueue(ctx, []*request{req}), req.err); err != nil {
		return fmt.Errorf("cannot append to %s: %w", l, err)
	}
	return nil
}

// enqueue puts some requests in one commit, and returns the error that they all share.
func (l *Log) enqueue(ctx context.Context, requests []*request) error {
	if l.queue == nil {
		return ErrReadOnly
	}
	return l.queue.Do(ctx, requests)
}

// commit chains a group of requests to the head and makes them durable with one call of [Backend.Extend]. The queue
// runs one commit at a time; see package group.
func (l *Log) commit(ctx context.Context, groups [][]*request) error {
	const maxKept = 16 << 20
	defer func() {
		if cap(l.lines) > maxKept {
			l.lines = nil
		}
	}()
	c := &pendingCommit{Log: l, index: l.keys.Load()}
	c.required = []seenRecord{{Position: l.seen}}
	for _, group := range groups {
		c.requests = append(c.requests, group...)
	}
	bindings := l.boundStores()
	for _, b := range bindings {
		stored, err := b.beforeCommit(ctx)
		if err != nil {
			return err
		}
		c.required = append(c.required, seenRecord{stored, b})
	}

	var refusal error
	err := l.backend.Extend(ctx, func(tail Tail) ([]byte, Position) {
		refusal = c.build(ctx, tail)
		if refusal != nil {
			return nil, tail.Head()
		}
		return l.lines, c.head
	})
	if err != nil {
		return err
	}
	if refusal != nil {
		return refusal
	}

	l.seen = c.head
	if len(l.lines) == 0 {
		// Nothing was synced, and a killed writer may have left this head unsynced. So no store may record it.
		return nil
	}
	if c.index != nil {
		c.index.appended(c.requests, c.time)
	}
	for _, b := range bindings {
		b.afterCommit(c.head)
	}
	return nil
}

// pendingCommit is the state of the commit in progress.
type pendingCommit struct {
	*Log
	requests []*request
	required []seenRecord
	index    *keyIndex // nil if keys are not indexed

	// These are set by build.
	head  Position
	time  time.Time
	taken map[Digest]int64 // the line of each key in this commit
}

// build checks the log and sets c.lines to the lines to add. The back end calls it with the log locked, and calls
// it again if it retries.
func (c *pendingCommit) build(ctx context.Context, tail Tail) error {
	// The stores are checked first, because only their error explains how to continue without the lost records.
	for i := len(c.required) - 1; i >= 0; i-- {
		if err := c.required[i].check(ctx, tail); err != nil {
			return err
		}
	}
	if c.index != nil {
		if err := c.index.catchUp(ctx, tail); err != nil {
			return err
		}
	}
	// The clock is read under the lock, so that times follow the order of the lines.
	c.head = tail.Head()
	c.time = time.Unix(max(c.now().Unix(), 0), 0)
	c.taken = nil
	timestamp := strconv.AppendInt(nil, c.time.Unix(), 10)
	c.lines = c.lines[:0]
	for _, req := range c.requests {
		req.err = c.admit(ctx, tail, req)
		if req.err != nil {
			continue
		}
		for i := range req.drafts {
			start := len(c.lines)
			c.lines = req.drafts[i].appendLine(c.lines, &c.head.Hash, timestamp)
			c.head = Position{c.head.Line + 1, Sum(c.lines[start:])}
			req.positions[i] = c.head
			c.lines = append(c.lines, '\n')
		}
		for i := range req.copies {
			c.head = Position{c.head.Line + 1, req.copies[i].Hash}
			c.lines = append(c.lines, req.copies[i].Raw...)
			c.lines = append(c.lines, '\n')
		}
	}
	return nil
}

// admit returns an error if req cannot be appended after c.head. Otherwise it reserves the request's key, if any.
func (c *pendingCommit) admit(ctx context.Context, tail Tail, req *request) error {
	if req.after != nil && *req.after != c.head.Hash {
		return ErrHeadMoved
	}
	if b := req.binding; b != nil {
		return seenRecord{b.stored, b}.check(ctx, tail)
	}
	if len(req.drafts) != 1 || req.drafts[0].Key.IsZero() {
		return nil
	}
	key := req.drafts[0].Key
	if c.index == nil {
		return errNoKeyIndex
	}
	line, err := c.FindKey(key)
	if err != nil {
		return err
	}
	line = max(line, c.taken[key])
	if line != 0 {
		return &DuplicateError{line}
	}
	if c.taken == nil {
		c.taken = map[Digest]int64{}
	}
	c.taken[key] = c.head.Line + 1
	return nil
}
