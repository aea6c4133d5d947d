package server

import (
	"context"
	"sync"
)

// memory is the budget for everything that requests hold: their bodies, the values and tapes of their runs,
// their journals and their responses.
//
// A run finds out how much it needs only as it executes, and it cannot be refused once it has made an effect. So
// a run that needs more memory waits for it. That alone could deadlock, with every run waiting for another to
// finish. To prevent it, runs share only a part of the budget, by default a quarter. When that part is full, one
// request at a time becomes exempt and may grow to the limit of a single run, so one run can always finish and
// free its memory. Small requests get some extra room, so that they do not queue behind large ones.
type memory struct {
	shared int64 // the size of the shared part

	mu      sync.Mutex
	used    int64 // excludes what the exempt request took after it became exempt
	exempt  *reservation
	changed chan struct{} // closed when memory is released; nil while nobody waits
}

const (
	smallRequest = 256 << 10
	roomForSmall = 32 << 20
)

// A reservation is one request's part of the budget. Only that request's goroutine may use it.
type reservation struct {
	memory    *memory
	body, run int64
}

// addBody counts n more bytes of the request's body. It never waits, because bodies have their own limit.
func (r *reservation) addBody(n int64) {
	r.memory.mu.Lock()
	defer r.memory.mu.Unlock()
	r.body += n
	r.memory.used += n
}

// reserve blocks until the request's run may hold total bytes, or ctx ends.
func (r *reservation) reserve(ctx context.Context, total int64) error {
	for {
		changed := r.try(total)
		if changed == nil {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// try reserves total bytes and returns nil, or returns a channel that is closed when it is worth trying again.
func (r *reservation) try(total int64) <-chan struct{} {
	m := r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	more := total - r.run
	limit := m.shared
	if r.body+total <= smallRequest {
		limit += roomForSmall
	}
	switch {
	case more <= 0 || m.exempt == r:
	case m.used+more <= limit:
		r.run = total
		m.used += more
	case m.exempt == nil:
		m.exempt = r
	default:
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		return m.changed
	}
	return nil
}

func (r *reservation) release() {
	m := r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used -= r.body + r.run
	if m.exempt == r {
		m.exempt = nil
	}
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}
