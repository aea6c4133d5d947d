// Package group implements group commit: concurrent callers share one slow operation, such as a sync. Start with
// [New].
//
// A sync takes about as long for a hundred records as for one. So callers do not commit for themselves. Each adds
// its request to the next group and waits. One goroutine takes that whole group, commits it, and wakes all its
// callers with the same result; requests that arrive meanwhile form the next group. A caller that is alone is
// committed at once, and under load the groups grow by themselves, with no batch size to tune. The goroutine exits
// when no request is waiting.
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
	commit  func(context.Context, []R) error
	maxWait time.Duration

	mu      sync.Mutex
	next    *group[R]
	running bool
	closed  bool
	idle    sync.WaitGroup

	expected int           // how many requests a gathering queue is waiting for
	gathered chan struct{} // closed when next has that size
}

// A group is the requests that share one commit.
type group[R any] struct {
	requests []*R
	waiting  int                // callers whose contexts have not ended
	cancel   context.CancelFunc // set once the commit has begun
	done     chan struct{}
	err      error
}

// New returns a queue that passes each group to commit. The context of a commit is cancelled once the contexts of
// all its callers are.
func New[R any](commit func(context.Context, []R) error) *Queue[R] {
	return &Queue[R]{commit: commit}
}

// NewGathering is [New] for callers that call again as soon as they are answered. With New, such callers split into
// two groups that take turns, each waiting for the other's commit. So after a commit, this queue waits until the
// next group has grown by as many requests as were just committed. It waits no longer than that commit took, and no
// longer than maxWait. A caller that is alone is never delayed.
func NewGathering[R any](commit func(context.Context, []R) error, maxWait time.Duration) *Queue[R] {
	return &Queue[R]{commit: commit, maxWait: maxWait}
}

// Do adds request to the next group and returns the result of its commit. If ctx ends before that commit begins,
// the request is withdrawn. Once it has begun, Do waits for it, so the caller always learns whether it succeeded.
func (q *Queue[R]) Do(ctx context.Context, request R) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	g := q.join(&request)
	if g == nil {
		return fs.ErrClosed
	}
	select {
	case <-g.done:
	case <-ctx.Done():
		if q.leave(g, &request) {
			return ctx.Err()
		}
		<-g.done
		if errors.Is(g.err, context.Canceled) {
			return ctx.Err()
		}
	}
	return g.err
}

// join adds request to the next group and returns that group, or nil if the queue is closed.
func (q *Queue[R]) join(request *R) *group[R] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil
	}
	if q.next == nil {
		q.next = &group[R]{done: make(chan struct{})}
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

// leave handles a caller whose context has ended. It withdraws the request if the commit has not begun, and
// otherwise cancels the commit if no caller is left.
func (q *Queue[R]) leave(g *group[R], request *R) (withdrawn bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	g.waiting--
	if g.cancel == nil {
		g.requests = slices.DeleteFunc(g.requests, func(other *R) bool { return other == request })
		return true
	}
	if g.waiting == 0 {
		g.cancel()
	}
	return false
}

func (q *Queue[R]) run() {
	for {
		// Callers tend to arrive together, woken by the same earlier commit. Yield so that they can all join.
		// Otherwise the first would be committed alone, and the others would wait for a second commit.
		runtime.Gosched()
		q.mu.Lock()
		g := q.next
		q.next = nil
		if g == nil || len(g.requests) == 0 {
			q.running = false
			q.mu.Unlock()
			return
		}
		ctx, cancel := context.WithCancel(context.Background())
		g.cancel = cancel
		q.mu.Unlock()

		requests := make([]R, len(g.requests))
		for i, request := range g.requests {
			requests[i] = *request
		}
		began := time.Now()
		g.err = q.commit(ctx, requests)
		cancel()
		if q.maxWait == 0 {
			close(g.done)
			continue
		}
		gathered := q.expect(len(requests))
		close(g.done)
		select {
		case <-gathered:
		case <-time.After(min(time.Since(began), q.maxWait)):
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
	q.expected = n
	q.gathered = make(chan struct{})
	return q.gathered
}

// Close waits for the requests in progress. Later ones fail with [fs.ErrClosed].
func (q *Queue[R]) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.idle.Wait()
}
