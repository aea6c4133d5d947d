package answer

import (
	"maps"
	"sync"
)

const (
	// maxReadAhead bounds the calls that wait in memory. Each is from a short line.
	maxReadAhead = 256
	// readAheadLead is how far to read past a request's calls, so that the next one's first are ready too.
	readAheadLead = 32
)

// A readAhead parses the calls that are about to be asked for, on another goroutine. A service waits for each
// answer before it asks again, so whatever is done only then adds to the time of the replay.
type readAhead struct {
	index   *Index
	reading sync.WaitGroup

	mu      sync.Mutex
	ready   map[int]*storedCall // by position
	wanted  span                // what is still to be read
	running bool
}

func newReadAhead(index *Index) *readAhead {
	return &readAhead{index: index, ready: map[int]*storedCall{}}
}

// expect begins to read the calls of a request, and forgets those before them.
func (r *readAhead) expect(during span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	end := min(during.end+readAheadLead, during.first+maxReadAhead, len(r.index.calls))
	maps.DeleteFunc(r.ready, func(at int, _ *storedCall) bool {
		return at < during.first || at >= during.first+maxReadAhead
	})
	r.wanted = span{first: max(r.wanted.first, during.first), end: end}
	if !r.running && r.wanted.first < r.wanted.end {
		r.running = true
		r.reading.Go(r.read)
	}
}

func (r *readAhead) read() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.wanted.first < r.wanted.end {
		at := r.wanted.first
		r.wanted.first++
		r.mu.Unlock()
		call := r.readShort(at)
		r.mu.Lock()
		if call != nil {
			r.ready[at] = call
		}
	}
	r.running = false
}

// readShort returns nil for a long line, and after an error. The book then reads the line itself, and meets the error.
func (r *readAhead) readShort(at int) *storedCall {
	op, ok := r.index.rec.ShortAt(r.index.calls[at].offset)
	if !ok {
		return nil
	}
	return storedCallOf(op)
}

// take returns the call at a position if it is ready, and otherwise nil. It gives each out once.
func (r *readAhead) take(at int) *storedCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	call := r.ready[at]
	delete(r.ready, at)
	return call
}

// stop returns when nothing is being read.
func (r *readAhead) stop() {
	r.mu.Lock()
	r.wanted.end = 0
	r.mu.Unlock()
	r.reading.Wait()
}
