package s3

import (
	"context"
	"sync"
	"time"
)

// leasePool lets the writers that open within a short time share one lease, which saves three requests for each.
type leasePool struct {
	client    *client
	acquiring chan struct{} // held while a lease is being taken

	mu        sync.Mutex
	current   *sharedLease // the lease that new writers may share, if any
	releasing sync.WaitGroup
}

// A sharedLease is a writer's lease that is released when its last user leaves.
type sharedLease struct {
	*lease
	users int // the writers, and one more while it may be joined
	timer *time.Timer
}

func newLeasePool(c *client) *leasePool {
	return &leasePool{client: c, acquiring: make(chan struct{}, 1)}
}

func (p *leasePool) joinCurrent() *sharedLease {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		p.current.users++
	}
	return p.current
}

// join returns a lease for one writer. The caller must pass it to leave.
func (p *leasePool) join(ctx context.Context) (*sharedLease, error) {
	if shared := p.joinCurrent(); shared != nil {
		return shared, nil
	}
	select {
	case p.acquiring <- struct{}{}:
		defer func() { <-p.acquiring }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if shared := p.joinCurrent(); shared != nil {
		return shared, nil
	}
	l, err := acquire(ctx, p.client, asWriter)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	shared := &sharedLease{lease: l, users: 2}
	p.current = shared
	shared.timer = time.AfterFunc(leaseTime/60, func() { p.retire(shared) })
	return shared, nil
}

// retire stops new writers from sharing a lease, or the current one if shared is nil.
func (p *leasePool) retire(shared *sharedLease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if current := p.current; current != nil && (shared == nil || shared == current) {
		current.timer.Stop()
		p.current = nil
		p.drop(current)
	}
}

func (p *leasePool) leave(shared *sharedLease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(shared)
}

func (p *leasePool) drop(shared *sharedLease) {
	shared.users--
	if shared.users == 0 {
		p.releasing.Go(shared.release)
	}
}

func (p *leasePool) close() {
	p.retire(nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.releasing.Wait()
}
