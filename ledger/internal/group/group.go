// Package group lets concurrent callers share one slow commit. Start with [New].
package group

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Queue commits requests in groups, one group at a time. A group is whatever
// arrived while the one before it was being committed.
type Queue[R any] struct {
	commit   func(context.Context, []R) error
	patience time.Duration

	mu      sync.Mutex
	next    *round[R]
	running bool
	closed  bool
	idle    sync.WaitGroup

	expected int           // the size of group that is being waited for
	gathered chan struct{} // closed when next has that size
}

type round[R any] struct {
	requests []*R
	waiting  int                // callers that still want the outcome
	cancel   context.CancelFunc // set once the commit has begun
	done     chan struct{}
	err      error
}

// New returns a queue that hands each group to commit. The context that commit
// gets is cancelled once that of every caller in the group is.
func New[R any](commit func(context.Context, []R) error) *Queue[R] {
	return &Queue[R]{commit: commit}
}

// NewGathering is [New] for callers that come back as soon as they are answered. Left to
// themselves they settle into groups that wait for each other's commits. So after a commit this
// queue waits until as many are there as were in it or behind it, but no longer than that
// commit took, nor than patience. A caller who is alone never waits.
func NewGathering[R any](commit func(context.Context, []R) error, patience time.Duration) *Queue[R] {
	return &Queue[R]{commit: commit, patience: patience}
}

// Do returns the outcome of the commit that request was part of. If ctx ends
// before that commit begins, the request is withdrawn. Afterwards Do waits, so
// that the outcome is never in doubt.
func (q *Queue[R]) Do(ctx context.Context, request R) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := q.join(&request)
	if r == nil {
		return fs.ErrClosed
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		if q.leave(r, &request) {
			return ctx.Err()
		}
		<-r.done
		if errors.Is(r.err, context.Canceled) {
			return ctx.Err()
		}
	}
	return r.err
}

func (q *Queue[R]) join(request *R) *round[R] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil
	}
	if q.next == nil {
		q.next = &round[R]{done: make(chan struct{})}
	}
	q.next.requests = append(q.next.requests, request)
	q.next.waiting++
	if q.gathered != nil && len(q.next.requests) >= q.expected {
		close(q.gathered)
		q.gathered = nil
	}
	if !q.running {
		q.running = true
		q.idle.Go(q.run)
	}
	return q.next
}

func (q *Queue[R]) leave(r *round[R], request *R) (withdrawn bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r.waiting--
	if r.cancel == nil {
		r.requests = slices.DeleteFunc(r.requests, func(other *R) bool { return other == request })
		return true
	}
	if r.waiting == 0 {
		r.cancel()
	}
	return false
}

func (q *Queue[R]) run() {
	for {
		// Callers tend to come together, woken by one earlier commit. Without this the
		// first would have a commit to itself, and the others would wait for a second.
		runtime.Gosched()
		q.mu.Lock()
		r := q.next
		q.next = nil
		if r == nil || len(r.requests) == 0 {
			q.running = false
			q.mu.Unlock()
			return
		}
		ctx, cancel := context.WithCancel(context.Background())
		r.cancel = cancel
		q.mu.Unlock()

		requests := make([]R, len(r.requests))
		for i, request := range r.requests {
			requests[i] = *request
		}
		began := time.Now()
		r.err = q.commit(ctx, requests)
		cancel()
		if q.patience == 0 {
			close(r.done)
			continue
		}
		gathered := q.expect(len(requests))
		close(r.done)
		select {
		case <-gathered:
		case <-time.After(min(time.Since(began), q.patience)):
		}
	}
}

// expect returns a channel that is closed once the next group has grown by n.
func (q *Queue[R]) expect(n int) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.next != nil {
		n += len(q.next.requests)
	}
	q.expected, q.gathered = n, make(chan struct{})
	return q.gathered
}

// Close waits for the requests under way. Later ones fail with [fs.ErrClosed].
func (q *Queue[R]) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.idle.Wait()
}
