package server

import (
	"context"
	"sync"
)

// memory is the one budget for what requests hold: their bodies, the values and tapes of their runs,
// their journals and their answers.
//
// A run learns what it needs as it goes, and cannot be refused once it has had an effect. So it waits,
// and runs that wait for each other's memory must not deadlock. They share a part of the budget, by
// default a quarter. Beyond that, one request at a time may go on to what a run's own limits allow, so
// there is always one that can finish. Small requests have some room of their own, and so do not queue
// behind large ones.
type memory struct {
	shared int64

	mu      sync.Mutex
	used    int64 // by all but the one that is exempt
	exempt  *holding
	changed chan struct{} // closed when memory is given back; nil while nobody waits
}

const (
	smallRequest = 256 << 10
	roomForSmall = 32 << 20
)

// A holding is one request's part of the budget. It belongs to that request's goroutine.
type holding struct {
	memory    *memory
	body, run int64
}

// addBody counts bytes that have arrived. They have a limit of their own, and never wait.
func (h *holding) addBody(n int64) {
	h.memory.mu.Lock()
	defer h.memory.mu.Unlock()
	h.body += n
	h.memory.used += n
}

// reserve returns once the request's run may hold total bytes, or ctx has ended.
func (h *holding) reserve(ctx context.Context, total int64) error {
	for {
		changed := h.try(total)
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

// try returns nil if it succeeds, and otherwise what to wait for.
func (h *holding) try(total int64) <-chan struct{} {
	m := h.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	more, limit := total-h.run, m.shared
	if h.body+total <= smallRequest {
		limit += roomForSmall
	}
	switch {
	case more <= 0 || m.exempt == h:
	case m.used+more <= limit:
		h.run = total
		m.used += more
	case m.exempt == nil:
		m.exempt = h
	default:
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		return m.changed
	}
	return nil
}

func (h *holding) release() {
	m := h.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used -= h.body + h.run
	if m.exempt == h {
		m.exempt = nil
	}
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}
