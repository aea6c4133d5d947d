package replay

import (
	"container/heap"
	"sync"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A job is an operation that is to be sent.
type job struct {
	op    *recording.Operation
	write bool
	// skippedWrite is the seq of a write before it that was not sent, or 0.
	skippedWrite int
	// awaits are the earlier jobs that hold a name which it needs. done, if it holds any, is closed when it ends.
	awaits []chan struct{}
	done   chan struct{}
	holds  []string

	weight int
	next   *job // on the same recorded connection
}

// windowBytes bounds the memory of the jobs that have been read and not finished.
const windowBytes = 8 << 20

// A schedule hands out jobs: always the earliest one whose recorded connection has no earlier job left.
// So one worker gets them in recorded order, and a job that awaits an earlier one cannot starve it.
type schedule struct {
	mu          sync.Mutex
	room, ready sync.Cond
	heads       jobHeap
	tails       map[int64]*job // by connection
	holders     map[string]*job
	weight      int
	closed      bool
}

func newSchedule() *schedule {
	s := &schedule{tails: map[int64]*job{}, holders: map[string]*job{}}
	s.room.L, s.ready.L = &s.mu, &s.mu
	return s
}

// add waits for room. The job will await the last one to hold each name that it needs.
func (s *schedule) add(j *job, needs []string) {
	// A body is held twice: in its line, and decoded.
	j.weight = 2048 + 2*(len(http1.Of(j.op).Request.Body.Data)+len(http1.Of(j.op).Response.Body.Data))
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.weight > windowBytes {
		s.room.Wait()
	}
	s.weight += j.weight
	for _, name := range needs {
		if earlier := s.holders[name]; earlier != nil {
			j.awaits = append(j.awaits, earlier.done)
		}
	}
	if len(j.holds) > 0 {
		j.done = make(chan struct{})
	}
	for _, name := range j.holds {
		s.holders[name] = j
	}
	if tail := s.tails[j.op.Connection]; tail != nil {
		tail.next = j
	} else {
		heap.Push(&s.heads, j)
		s.ready.Signal()
	}
	s.tails[j.op.Connection] = j
}

// close says that no more jobs will be added.
func (s *schedule) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.ready.Broadcast()
}

// next ends the job that a worker has finished, if any, and waits for its next. nil means there is none.
func (s *schedule) next(finished *job) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	if finished != nil {
		s.finish(finished)
	}
	for len(s.heads) == 0 {
		if s.closed {
			return nil // each job that is left follows one that a worker has
		}
		s.ready.Wait()
	}
	return heap.Pop(&s.heads).(*job)
}

func (s *schedule) finish(j *job) {
	if j.next != nil {
		heap.Push(&s.heads, j.next)
	} else {
		delete(s.tails, j.op.Connection)
	}
	if j.done != nil {
		close(j.done)
	}
	for _, name := range j.holds {
		if s.holders[name] == j {
			delete(s.holders, name)
		}
	}
	// Waking the reader for each job would cost more than the job.
	s.weight -= j.weight
	if s.weight <= windowBytes*7/8 {
		s.room.Signal()
	}
}

// jobHeap implements heap.Interface, with the earliest job first.
type jobHeap []*job

func (h jobHeap) Len() int           { return len(h) }
func (h jobHeap) Less(i, j int) bool { return h[i].op.Seq < h[j].op.Seq }
func (h jobHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *jobHeap) Push(x any)        { *h = append(*h, x.(*job)) }

func (h *jobHeap) Pop() any {
	old, last := *h, len(*h)-1
	j := old[last]
	old[last], *h = nil, old[:last]
	return j
}
