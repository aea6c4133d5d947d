package ledger

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"
)

// request is one call's share of a commit. With no drafts and no copies it only checks the log.
type request struct {
	after   *Digest
	drafts  []checkedDraft
	copies  []Record
	binding *binding // that is about to be made, and that only this request is held to

	positions []Position
	err       error // why this request alone was left out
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

// commit chains a group of requests to the head and makes them durable.
func (l *Log) commit(ctx context.Context, groups [][]*request) error {
	const maxKept = 16 << 20
	defer func() {
		if cap(l.lines) > maxKept {
			l.lines = nil
		}
	}()
	c := &pendingCommit{Log: l, index: l.keys.Load(), sightings: []sighting{{Position: l.seen}}}
	for _, group := range groups {
		c.requests = append(c.requests, group...)
	}
	bindings := l.boundStores()
	for _, b := range bindings {
		stored, err := b.beforeCommit(ctx)
		if err != nil {
			return err
		}
		c.sightings = append(c.sightings, sighting{stored, b})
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
	} else if refusal != nil {
		return refusal
	}

	l.seen = c.head
	if len(l.lines) == 0 {
		return nil // a killed writer may have left that head unsynced, so no store is told of it
	}
	if c.index != nil {
		c.index.appended(c.requests, c.time)
	}
	for _, b := range bindings {
		b.afterCommit(c.head)
	}
	return nil
}

type pendingCommit struct {
	*Log
	requests  []*request
	sightings []sighting
	index     *keyIndex // nil if keys are not indexed

	// These are set by build.
	head  Position
	time  time.Time
	taken map[Digest]int64 // the keys of this commit
}

// build sets the log's lines. It is called while other writers are shut out, perhaps more than once.
func (c *pendingCommit) build(ctx context.Context, tail Tail) error {
	// The stores come first, since only their message says how to go on without the lost records.
	for i := len(c.sightings) - 1; i >= 0; i-- {
		if err := c.sightings[i].check(ctx, tail); err != nil {
			return err
		}
	}
	if c.index != nil {
		if err := c.index.catchUp(ctx, tail); err != nil {
			return err
		}
	}
	// The clock is read under the lock, so that times follow the order of the lines.
	c.head, c.time, c.taken = tail.Head(), time.Unix(max(c.now().Unix(), 0), 0), nil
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
			c.lines = append(append(c.lines, req.copies[i].Raw...), '\n')
		}
	}
	return nil
}

// admit returns why a request cannot follow the present head.
func (c *pendingCommit) admit(ctx context.Context, tail Tail, req *request) error {
	if req.after != nil && *req.after != c.head.Hash {
		return ErrHeadMoved
	}
	if b := req.binding; b != nil {
		return sighting{b.stored, b}.check(ctx, tail)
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
